"""Joins the catalogues of one role into the arrays that matching reads."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from skysieve.base.arrays import Bools, Columns
from skysieve.context import built_in
from skysieve.context.dust import EXTINCTION_PER_EBV
from skysieve.context.folder import Entry
from skysieve.context.hosts import SEARCH_RADII
from skysieve.context.layouts import empty_catalogue
from skysieve.context.roles import Role
from skysieve.context.sources import NO_SOURCE, Positions, Sources
from skysieve.context.stars import LAST_YEAR, TRAIL_YEARS, glare_arcsec
from skysieve.schemas.vocabulary import MISSING, RedshiftKind

MATCH_ARCSEC = {Role.VARIABLES: 2.0, Role.CVS: 3.0, Role.AGN: 2.0, Role.RADIO: 3.0, Role.TRANSIENTS: 3.0}
SAME_GALAXY_ARCSEC = (3.0, 15.0)
"""Two catalogues' rows are one galaxy within its semi-major axis, held between these."""
UNSIZED_SEMI_MAJOR_ARCSEC = 3.0

# Types as in the GCVS and VSX. A supernova on such a list must not pass for a variable star.
_NOT_VARIABLE = r"(?:SN|CST|GAL|NON-CV|MINOR|TRANSIENT)"
_TYPES_OF = {
    Role.CVS: r"(?:.*[+/])?(?:UG[A-Z]*|N[ABCLR]?|NAB|AM|DQ|CV|IBWD|CBSS)(?![A-Z])",
    Role.AGN: r"(?:QSO|BLLAC|AGN)",
}


def assemble(role: Role, listed: list[Entry]) -> Columns:
    frames = [_read(entry, role) for entry in listed]
    if role is Role.DUST:
        return _dust([*frames, built_in.dust()])
    if role is Role.GALAXIES:
        frame = _galaxies([*frames, built_in.galaxies()])
    elif role is Role.STARS:
        frame = pd.concat([*frames, built_in.stars()])
        years = LAST_YEAR + TRAIL_YEARS - frame["epoch_year"]
        travel_arcsec = np.hypot(frame["pmra_mas_yr"], frame["pmdec_mas_yr"]) * years.abs() / 1000
        frame["reach_arcsec"] = glare_arcsec(frame["mag"].to_numpy()) + np.nan_to_num(travel_arcsec)
    else:
        frame = frames[0] if len(frames) == 1 else pd.concat([empty_catalogue(role), *frames])
        frame["reach_arcsec"] = frame.pop("radius_arcsec").fillna(MATCH_ARCSEC[role])
    return dict(Sources.build(dict(frame)).arrays)


def _read(entry: Entry, role: Role) -> pd.DataFrame:
    """Rows are chosen group by group, so that a role that takes few of them needs little memory."""
    file = pq.ParquetFile(entry.path)
    groups = (file.read_row_group(number) for number in range(file.num_row_groups))
    if entry.role is Role.VARIABLES:
        groups = (group.filter(_has_role(group["type"], role)) for group in groups)
    frame: pd.DataFrame = pa.concat_tables(groups).to_pandas(split_blocks=True, self_destruct=True)
    if "name" in frame and frame["name"].hasnans:
        frame["name"] = frame["name"].fillna(f"unnamed, in {entry.name}")
    return frame


def _has_role(types: pa.ChunkedArray, role: Role) -> Bools:
    codes, distinct = pd.factorize(types.to_pandas().fillna(""))
    found = np.asarray(distinct.str.upper().str.match(_TYPES_OF.get(role, _NOT_VARIABLE)), bool)
    has_role: Bools = (found if role in _TYPES_OF else ~found)[codes]
    return has_role


def _galaxies(frames: list[pd.DataFrame]) -> pd.DataFrame:
    frame = frames[0].copy()
    for other in frames[1:]:
        frame = _merged(frame, other)
    major = (frame.pop("major_arcsec") / 2).fillna(UNSIZED_SEMI_MAJOR_ARCSEC)
    minor = (frame.pop("minor_arcsec") / 2).where(frame["pa_deg"].notna()).fillna(major)
    kind = np.where(frame.pop("redshift_measured"), RedshiftKind.MEASURED.value, RedshiftKind.ESTIMATED.value)
    return frame.assign(
        semi_major_arcsec=major,
        semi_minor_arcsec=minor,
        pa_deg=frame["pa_deg"].fillna(0),
        larger_galaxies=major.rank(method="max", ascending=False),
        redshift_kind=np.where(frame["redshift"].isna(), MISSING, kind).astype(np.int8),
        reach_arcsec=SEARCH_RADII * np.maximum(major, minor),
    )


def _merged(frame: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Add the galaxies that are new. For the others, take only a size that was missing, or a better redshift."""
    reach_arcsec = (other["major_arcsec"] / 2).fillna(0).clip(*SAME_GALAXY_ARCSEC)
    known = Sources.build(dict(other[["ra_deg", "dec_deg"]].assign(reach_arcsec=reach_arcsec)))
    pairs = known.pairs(Positions.at(frame["ra_deg"].to_numpy(), frame["dec_deg"].to_numpy()))
    # Seen from the other catalogue, so that each of its rows has one twin at most.
    pairs = pairs._replace(position_count=len(other), position=pairs.source, source=pairs.position)
    twin = pairs.best(np.hypot(pairs.east_arcsec, pairs.north_arcsec), np.ones(len(pairs.source), bool))
    rows = pairs.source[twin[twin != NO_SOURCE]]
    ours, theirs = frame.iloc[rows].reset_index(drop=True), other[twin != NO_SOURCE].reset_index(drop=True)
    better = theirs["redshift"].notna() & (
        ours["redshift"].isna() | (theirs["redshift_measured"] & ~ours["redshift_measured"])
    )
    for names, wanted in (
        (["redshift", "redshift_measured"], better),
        (["major_arcsec", "minor_arcsec", "pa_deg"], ours["major_arcsec"].isna()),
    ):
        for name in names:
            frame.loc[frame.index[rows[wanted]], name] = theirs[name][wanted].to_numpy()
    return pd.concat([frame, other[twin == NO_SOURCE]], ignore_index=True)


def _dust(frames: list[pd.DataFrame]) -> Columns:
    per_ebv = np.array(list(EXTINCTION_PER_EBV.values()))
    for frame in reversed([frame for frame in frames if "band" in frame]):
        per_ebv[frame["band"]] = frame["extinction_per_ebv"]
    images = pd.concat(frame for frame in frames if "pixels" in frame)
    images = images.sort_values("scale_pixels", ascending=False, kind="stable")
    return {
        "extinction_per_ebv": per_ebv,
        "geometry": images[["pole", "scale_pixels", "centre_x", "centre_y"]].to_numpy(np.float64),
        **{
            f"image_{number}": pixels.reshape(-1, width)
            for number, (pixels, width) in enumerate(zip(images["pixels"], images["width"], strict=True))
        },
    }
