"""`skysieve stars`."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skysieve.base.errors import SkysieveError
from skysieve.base.stopping import stop_on_signals
from skysieve.broker.location import Location
from skysieve.cli.display import printable, progress_bar
from skysieve.cli.logs import log_format_option, start_logging
from skysieve.cli.options import (
    EXISTING_FILE,
    EXISTING_PATH,
    FOLDER,
    catalogs_option,
    config_option,
    models_option,
    out_option,
    store_option,
)

if TYPE_CHECKING:
    from skysieve.broker.stars.bulk import Parts
    from skysieve.broker.stars.chunks import Models


@click.group()
def stars() -> None:
    """Periods and classes of variable stars."""


@stars.command()
@click.argument("curves", nargs=-1, required=True, type=EXISTING_PATH)
@out_option
@click.option("--objects", type=EXISTING_FILE, help="Table of id, with positions, parallaxes, colours or temperatures.")
@click.option("--by-sector", is_flag=True, help="For TESS, a row for each sector instead of each star.")
@click.option("--plots", type=FOLDER, help="Folder for colour-magnitude and period-luminosity plots.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, whose workers can read the files.")
@config_option
@catalogs_option
@models_option
def classify(
    curves: tuple[Path, ...],
    out: Path,
    objects: Path | None,
    by_sector: bool,
    plots: Path | None,
    jobs: int | None,
    scheduler: str | None,
    config: Path | None,
    **folders: Path | None,
) -> None:
    """Make a catalogue from files, folders or tables of light curves, ground-based or from TESS.

    If it is interrupted, the same command goes on from where it stopped.
    """
    from skysieve.base.tables import check_output
    from skysieve.broker.settings import Settings
    from skysieve.broker.stars.bulk import Parts
    from skysieve.broker.stars.catalogue import Catalogue, read_objects, write_faults
    from skysieve.broker.stars.chunks import Models
    from skysieve.broker.stars.known import KnownVariables

    unreadable = out.with_name(f"{out.stem}.unreadable.csv")
    for written in (out, unreadable):
        check_output(written, *curves, objects)
    settings = Settings.load(config, folders)
    models = Models.at(settings.models)
    facts = read_objects(objects) if objects else None
    catalogue = Catalogue(models, KnownVariables(settings.catalogs), facts, by_sector)
    parts = Parts(out.with_name(f".{out.name}.parts"))
    _classify_with_bar(curves, [out, unreadable, *filter(None, [objects])], parts, models, jobs, scheduler)

    counts, placed = Counter[str](), []
    for frame in catalogue.write(parts, out):
        counts.update(frame["top_class"].tolist())
        if plots:
            from skysieve.broker.stars.plots import placeable

            placed.append(placeable(frame))
    faults, causes = write_faults(parts, unreadable)
    shutil.rmtree(parts.folder)
    for cause in causes:
        click.echo(printable(cause), err=True)
    if faults:
        click.echo(printable(f"{faults:,} could not be classified, and are listed in {unreadable}."), err=True)
    if not counts:
        raise SkysieveError("No curve could be classified.")
    resumed = f" {parts.resumed:,} curves were done by an earlier run." if parts.resumed else ""
    classes = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
    click.echo(printable(f"Wrote {out}: {classes}.{resumed}"), err=True)
    if plots:
        from skysieve.broker.stars.plots import plot

        drawn = ", ".join(map(str, plot(placed, plots)))
        click.echo(f"Plots: {drawn or 'none, since no variable has parallax_mas, g_mag and bp_rp_mag'}", err=True)


@stars.command()
@click.option("--once", is_flag=True, help="Stop when nothing is due, instead of waiting for more.")
@store_option
@config_option
@models_option
@log_format_option
def periods(once: bool, store: Location | None, config: Path | None, models: Path | None) -> None:
    """Give the store's variable and galactic objects periods and classes, until Ctrl-C or SIGTERM.

    It runs beside the broker, which publishes them.
    """
    stop = stop_on_signals()
    start_logging(logging.INFO)

    from skysieve.broker.remembered import settings_for_store
    from skysieve.broker.stars.periods import PeriodWorker
    from skysieve.broker.store import Store
    from skysieve.classifiers.stars.ground import GroundClassifier

    settings = settings_for_store(config, {"store": store, "models": models}, needs=("models",))
    with Store.existing(settings.store) as opened:
        count = PeriodWorker(opened, settings, GroundClassifier.load(settings.models)).run(stop, once)
    click.echo(f"Gave {count:,} objects a new period or class.", err=True)


def _classify_with_bar(
    curves: tuple[Path, ...],
    others: list[Path],
    parts: "Parts",
    models: "Models",
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """`others` are files that may lie among the curves and are none."""

    from skysieve.broker.stars.bulk import classify_files, useful_jobs
    from skysieve.consumers.stars.files import files_under

    def files() -> Iterator[Path]:
        names, whole = {each.name for each in others}, {each.resolve() for each in others}
        found = files_under(dict.fromkeys(curves))
        return (path for path in found if path in curves or path.name not in names or path.resolve() not in whole)

    count, cores = useful_jobs(files())
    if not count:
        raise SkysieveError(f"There is no file in {', '.join(map(str, curves))}.")
    so_far = "{task.fields[curves]:,} curves"
    with progress_bar(so_far) as bar:
        task = bar.add_task("Classifying", total=count, curves=0)

        def advance(files: float, curves: int) -> None:
            bar.update(task, advance=files, curves=bar.tasks[0].fields["curves"] + curves)

        classify_files(files(), parts, models, jobs or cores, scheduler, advance)
