"""`skysieve run` and `score`."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.base.stopping import stop_on_signals
from skysieve.broker.location import Location
from skysieve.cli.display import printable
from skysieve.cli.logs import start_logging
from skysieve.cli.options import (
    FOLDER,
    STORE,
    catalogs_option,
    config_option,
    filters_option,
    input_option,
    models_option,
    out_option,
    output_option,
    store_option,
)

if TYPE_CHECKING:
    from skysieve.broker.worker import Committed

LONGEST_STOP_S = 25.0

shadow_option = click.option("--shadow", is_flag=True, help="Mark what would be garbage, and leave it in `watch`.")
schemas_option = click.option("--schemas", type=FOLDER, help="Of Rubin's .avsc files.  [default: the installed ones]")
registry_option = click.option("--registry", metavar="URL", help="Rubin's schema registry.")


def _shadowed(shadow: bool) -> dict[str, Any]:
    from skysieve.broker.settings import SURVEY_NAMES

    return {f"{survey}.decisions.garbage": "shadow" for survey in SURVEY_NAMES if shadow}


@contextmanager
def _ending_in_time(stop: threading.Event) -> Iterator[None]:
    """A call to a frozen server may never return. Giving it up is a crash like any other, which loses nothing."""
    ended = threading.Event()

    def watch() -> None:
        if stop.wait() and not ended.wait(LONGEST_STOP_S):
            logging.getLogger(__name__).error("Gave up waiting for the store or Kafka. The next run redoes the rest")
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


@click.command()
@config_option
@click.option(
    "--survey",
    multiple=True,
    callback=lambda _context, _option, names: tuple(name.lower() for name in names),
    help="ztf, rubin or atlas; repeat for more. The next three flags are for these.  [default: as configured, or ztf]",
)
@input_option
@click.option("--topic", multiple=True, help="Topic to read; {date} is each night's.  [default: ztf_{date}_programid1]")
@click.option("--since", metavar="YYYY-MM-DD", help="Also read the nightly topics from this date on.")
@schemas_option
@registry_option
@output_option
@click.option("--format", "format_", type=click.Choice(["avro", "json"]), help="Of messages.  [default: avro]")
@click.option("--metrics-port", type=int, help="0 takes any free port.  [default: 9464]")
@shadow_option
@store_option
@catalogs_option
@models_option
@click.option("--shadow-models", type=FOLDER, help="Also try these models, for `skysieve shadow` to report on.")
@filters_option
def run(
    config: Path | None,
    survey: tuple[str, ...],
    schemas: Path | None,
    registry: str | None,
    input_: str | None,
    topic: tuple[str, ...],
    since: str | None,
    output: str | None,
    format_: str | None,
    metrics_port: int | None,
    shadow: bool,
    **paths: Path | None,
) -> None:
    """Run the broker, from Kafka to Kafka, until Ctrl-C or SIGTERM."""
    stop = stop_on_signals()
    start_logging(logging.INFO)

    from skysieve.broker.settings import SURVEY_NAMES, Settings
    from skysieve.broker.streaming import service

    if not set(survey) <= set(SURVEY_NAMES):
        raise click.UsageError(f"--survey must be one of {', '.join(SURVEY_NAMES)}.")
    if topic and len(set(survey)) > 1:
        raise click.UsageError("--topic is for one survey. For several, set each one's `topics` in a --config file.")
    inputs = {"bootstrap": input_, "topics": list(topic) or None, "since": since}
    flags = {
        "surveys": list(survey) or None,
        **{f"{each}.{name}": value for each in survey or ["ztf"] for name, value in inputs.items()},
        "rubin.schemas": schemas,
        "rubin.registry": registry,
        **_shadowed(shadow),
        "output.bootstrap": output,
        "output.format": format_,
        "metrics.port": metrics_port,
    }
    settings = Settings.load(config, flags | paths)
    with _ending_in_time(stop), ExitStack() as stack:
        if settings.shadow_models:
            from skysieve.broker.archive.shadow import in_shadow

            stack.enter_context(in_shadow(settings, partial(start_logging, logging.INFO)))
        service.run(settings, stop)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@out_option
@click.option("--store", type=STORE, help="Keep the objects in this store, for `explain` and for later alerts.")
@click.option("--archive", type=FOLDER, help="Also add the alerts to this archive, for `replay` and for filters.")
@schemas_option
@registry_option
@shadow_option
@config_option
@catalogs_option
@models_option
def score(
    paths: tuple[Path, ...],
    out: Path,
    store: Location | None,
    archive: Path | None,
    schemas: Path | None,
    registry: str | None,
    shadow: bool,
    config: Path | None,
    **folders: Path | None,
) -> None:
    """Score ZTF, Rubin and ATLAS alerts in files, folders and archives, one row each, with no Kafka."""
    from rich.console import Console

    from skysieve.broker.offline import score_files
    from skysieve.broker.remembered import settings_for_store
    from skysieve.broker.settings import Settings

    flags = _shadowed(shadow) | {"rubin.schemas": schemas, "rubin.registry": registry} | folders
    settings = settings_for_store(config, flags | {"store": store}) if store else Settings.load(config, flags)
    counts: Counter[str] = Counter()
    console = Console(stderr=True)
    with console.status("Starting (the first run compiles)") as status, ExitStack() as stack:
        add_to_archive = None
        if archive:
            from skysieve.broker.archive.unpublished import archiving

            add_to_archive = stack.enter_context(archiving(archive, each_batch=store is not None))

        def report(done: "Committed") -> None:
            counts.update(scored=done.scored, duplicates=done.duplicates, unreadable=len(done.dead_letters))
            for letter in done.dead_letters:
                console.out(printable(f"Unreadable: {letter.origin}: {letter.cause}"), highlight=False)
            status.update(f"Scored {counts['scored']:,} alerts")

        score_files(paths, out, settings, store, report, add_to_archive)
    click.echo(f"Wrote {out}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.", err=True)
