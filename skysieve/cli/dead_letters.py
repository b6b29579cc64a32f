"""`skysieve dead-letters`."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from skysieve.broker.location import Location
from skysieve.cli.display import print_table
from skysieve.cli.options import (
    FILE,
    catalogs_option,
    config_option,
    existing_store,
    models_option,
    store_option,
)

_ID = click.IntRange(1, 2**62)


@click.group(name="dead-letters")
def dead_letters() -> None:
    """See the records that could not be scored, and try them again."""


@dead_letters.command(name="list")
@click.option("--limit", type=click.IntRange(1, 2**62), default=50, help="Only the newest this many.")
@store_option
@config_option
def list_(limit: int, store: Location | None, config: Path | None) -> None:
    """List them, newest first, with their causes."""
    from skysieve.broker.dead_letters import newest

    with existing_store(config, store) as opened:
        letters = newest(opened, limit)
    rows = [
        (number, survey, f"{datetime.fromtimestamp(unix_s, UTC):%Y-%m-%d %H:%M}", *rest)
        for number, survey, unix_s, *rest in letters
    ]
    title = f"{'The newest ' * (len(rows) == limit)}{len(rows)} dead letter(s)"
    print_table(title, ["Id", "Survey", "Received (UTC)", "Origin", "Cause", "Bytes"], rows)


@dead_letters.command()
@click.argument("letter", metavar="ID", type=_ID)
@click.argument("file", type=FILE)
@store_option
@config_option
def save(letter: int, file: Path, store: Location | None, config: Path | None) -> None:
    """Write one record to a new FILE, as it came."""
    from skysieve.broker.dead_letters import named, payloads

    with existing_store(config, store) as opened:
        (payload,) = payloads(opened, named(opened, [letter]))
    with file.open("xb") as out:
        out.write(payload)


@dead_letters.command()
@click.argument("ids", metavar="[ID]...", nargs=-1, type=_ID)
@store_option
@config_option
@catalogs_option
@models_option
def replay(ids: tuple[int, ...], config: Path | None, **places: Any) -> None:
    """Try them again, all or those named. It scores into the live store, as the broker would."""
    from skysieve.base.units import mjd_from_unix_s
    from skysieve.broker import dead_letters
    from skysieve.broker.pipeline import Pipeline
    from skysieve.broker.remembered import settings_for_store
    from skysieve.broker.store import Store
    from skysieve.broker.worker import Worker

    settings = settings_for_store(config, places)
    with Store.existing(settings.store) as store:
        worker = Worker(store, Pipeline.from_settings(settings), settings.stamp_budget_mb)
        tally = dead_letters.replay(worker, settings, ids, mjd_from_unix_s(time.time()))
    click.echo(f"Dead letters: {', '.join(f'{count:,} {what}' for what, count in tally.items())}.")
