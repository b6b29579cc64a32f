"""`skysieve catalogs` and `skysieve context`."""

from pathlib import Path

import click

from skysieve.base.errors import SkysieveError
from skysieve.cli.display import print_table, progress_bar
from skysieve.cli.options import EXISTING_FILE, catalogs_option, out_option
from skysieve.context.roles import Role

REMOTE_NAMES = ("hyperleda", "glade", "vsx", "milliquas", "bzcat", "nvss", "first", "gaia")


@click.group()
def catalogs() -> None:
    """Fill and inspect the catalogue folder."""


@catalogs.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--role", type=click.Choice([role.value for role in Role], case_sensitive=False), required=True)
@click.option("--measured-redshifts", is_flag=True, help="The column `redshift` comes from spectra.")
@catalogs_option
def add(files: tuple[Path, ...], role: str, measured_redshifts: bool, catalogs: Path | None) -> None:
    """Add your own tables (Parquet, CSV, FITS or VOTable). One with the same name and role is replaced."""
    from skysieve.context.add import add_catalogue, read_catalogue
    from skysieve.context.catalogs import Catalogs

    if len({file.stem for file in files}) < len(files):
        raise SkysieveError("Two of these files have the same name, so one would replace the other. Rename one.")
    for file in files:
        catalogue, unplaced = read_catalogue(file, Role(role), measured_redshifts)
        entry = add_catalogue(catalogs, file.stem, Role(role), catalogue, file.name)
        left_out = f", leaving out {unplaced:,} with no position" if unplaced else ""
        click.echo(f"Added {entry.name} as {role}: {entry.rows:,} rows{left_out}.")
        del catalogue  # the index needs its memory
    Catalogs.open(catalogs)  # builds the index now, so that the broker starts at once


@catalogs.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, type=click.Choice(REMOTE_NAMES, case_sensitive=False))
@click.option("--server", default="https://vizier.cds.unistra.fr", help="VizieR, or a mirror of it.")
@catalogs_option
def fetch(names: tuple[str, ...], server: str, catalogs: Path | None) -> None:
    """Download full catalogues from VizieR: those named, or all.

    They are hyperleda, glade, vsx, milliquas, bzcat, nvss, first and gaia. A failed download changes nothing.
    """

    from skysieve.context.catalogs import Catalogs
    from skysieve.context.fetch import fetch as fetch_one
    from skysieve.context.vizier import STRIP_DEG

    for name in names or REMOTE_NAMES:
        with progress_bar() as progress:
            task = progress.add_task(name, total=180 // STRIP_DEG)
            entry = fetch_one(catalogs, name, server, lambda: progress.advance(task))  # noqa: B023
        click.echo(f"Fetched {name} as {entry.role}: {entry.rows:,} rows.")
    Catalogs.open(catalogs)


@catalogs.command(name="list")
@catalogs_option
def list_(catalogs: Path | None) -> None:
    """Show the catalogues in the folder."""
    from skysieve.context.folder import default_folder, entries

    listed = sorted(entries(catalogs), key=lambda entry: (entry.role, entry.name))
    rows = [(entry.role, entry.name, f"{entry.rows:,}", entry.source) for entry in listed]
    print_table(str(catalogs or default_folder()), ["Role", "Name", "Rows", "Source"], rows)
    click.echo("Always loaded: OpenNGC galaxies, Hipparcos stars and a coarse SFD dust map.")


@catalogs.command()
@click.argument("name")
@catalogs_option
def remove(name: str, catalogs: Path | None) -> None:
    """Take a catalogue out of the folder."""
    from skysieve.context.folder import entries

    named = [entry for entry in entries(catalogs) if entry.name == name]
    if not named:
        raise SkysieveError(f"There is no catalogue named {name!r}. `skysieve catalogs list` shows them.")
    for entry in named:
        entry.path.unlink()
        click.echo(f"Removed {name} from {entry.role}.")


@click.command()
@click.argument("file", metavar="POSITIONS", type=EXISTING_FILE)
@out_option
@catalogs_option
def context(file: Path, out: Path, catalogs: Path | None) -> None:
    """Crossmatch a table of positions (ra_deg, dec_deg), as of its column `mjd` or else of now."""
    from skysieve.base.tables import TableWriter, check_output
    from skysieve.context.catalogs import Catalogs
    from skysieve.context.table import with_context

    check_output(out, file)
    parts, rows = with_context(file, Catalogs.open(catalogs)), 0
    with TableWriter(out) as writer:
        for part in parts:
            writer.write(part)
            rows += len(part)
    click.echo(f"Wrote {rows:,} rows to {out}.", err=True)
