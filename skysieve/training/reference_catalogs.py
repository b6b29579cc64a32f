"""The catalogues in the training data, as a catalogue folder."""

from pathlib import Path

from skysieve.context.add import add_catalogue, read_catalogue
from skysieve.context.roles import Role

FILES = {
    Role.GALAXIES: ["galaxies.parquet", "openngc_galaxies.parquet"],
    Role.VARIABLES: ["vsx.parquet", "gcvs.parquet"],
    Role.CVS: ["cvs.parquet", "cvs_crts.parquet", "cvs_ztf.parquet"],
    Role.AGN: ["bzcat.parquet", "fermi_4lac.parquet", "hsp3.parquet"],
    Role.RADIO: ["radio_rfc.parquet"],
    Role.STARS: ["hipparcos.parquet"],
    Role.DUST: ["dust_sfd_nside64.parquet", "extinction_coefficients.csv"],
}


def add_reference_catalogs(folder: Path, data: Path) -> Path:
    for role, names in FILES.items():
        for path in (data / "catalogs" / name for name in names):
            add_catalogue(folder, path.stem, role, read_catalogue(path, role)[0], path.name)
    return folder
