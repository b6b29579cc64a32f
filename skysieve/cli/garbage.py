"""`skysieve garbage`."""

from pathlib import Path
from typing import Any

import click

from skysieve.cli.display import number, print_table, printable
from skysieve.cli.options import (
    FILE,
    catalogs_option,
    config_option,
    named_store,
    store_option,
)

_RESTORABLE_TO = ("eyeball", "extragalactic", "galactic", "variable")


@click.group()
def garbage() -> None:
    """See what is in garbage, and take it out."""


@garbage.command(name="list")
@click.option("--limit", type=click.IntRange(1), help="Only the newest this many.  [default: 50, or all with --out]")
@click.option("--out", type=FILE, help="Write a table instead: .parquet, .csv or .jsonl.")
@store_option
@config_option
def list_(limit: int | None, out: Path | None, store: Path | None, config: Path | None) -> None:
    """List the objects in garbage, newest first, with the reasons."""
    from skysieve.base.tables import TableWriter, check_output
    from skysieve.broker import inspection
    from skysieve.broker.store import Store

    location = named_store(config, store)
    with Store.existing(location) as opened:
        if out:
            check_output(out, location)
            with TableWriter(out) as writer:
                for page in inspection.garbage(opened, limit):
                    writer.write(page)
            return
        rows = [
            (name, survey, number(mjd, 4), number(real), number(rank), reason)
            for page in inspection.garbage(opened, limit or 50)
            for name, survey, mjd, real, rank, reason in zip(
                *map(page.__getitem__, ("object_id", "survey", "mjd", "real", "rank", "reason")), strict=True
            )
        ]
    title = f"The newest {len(rows)} in garbage" if len(rows) == (limit or 50) else f"{len(rows)} in garbage"
    print_table(title, ["Object", "Survey", "MJD", "Real", "Rank", "Reason"], rows)


@garbage.command()
@store_option
@config_option
@catalogs_option
def reported(config: Path | None, **paths: Any) -> None:
    """List the objects in garbage that are in the `transients` catalogue."""
    from skysieve.broker.remembered import settings_for_store
    from skysieve.broker.science.reported import reported_garbage
    from skysieve.broker.store import Store
    from skysieve.context.catalogs import Catalogs
    from skysieve.context.roles import Role

    settings = settings_for_store(config, paths, needs=("catalogs",))
    if Role.TRANSIENTS not in (catalogs := Catalogs.open(settings.catalogs)).added_roles:
        raise click.ClickException("No catalogue lists transients. Run `skysieve catalogs add FILE --role transients`.")
    with Store.existing(settings.store) as store:
        rows = [
            (name, report, number(sep_arcsec, 1), number(mjd, 4), reason)
            for page in reported_garbage(store, catalogs)
            for name, report, sep_arcsec, mjd, reason in zip(
                *map(page.__getitem__, ("object_id", "transient_name", "transient_sep_arcsec", "mjd", "reason")),
                strict=True,
            )
        ]
    print_table(f"{len(rows)} reported in garbage", ["Object", "Reported as", "Arcsec", "MJD", "Reason"], rows)


@garbage.command()
@click.argument("object_ids", metavar="OBJECT...", nargs=-1, required=True)
@click.option("--to", type=click.Choice(_RESTORABLE_TO), default="eyeball", help="The route to give them.")
@store_option
@config_option
def restore(object_ids: tuple[str, ...], to: str, store: Path | None, config: Path | None) -> None:
    """Take objects out of garbage for good. The broker tells subscribers, now or when it next runs."""
    from skysieve.broker.people.restoring import restore_named
    from skysieve.broker.remembered import settings_for_store
    from skysieve.broker.store import Store
    from skysieve.schemas.vocabulary import Route

    settings = settings_for_store(config, {"store": store}, needs=())
    with Store.existing(settings.store) as opened:
        restore_named(opened, object_ids, Route[to.upper()], settings)
    click.echo(printable(f"Restored to {to}: {', '.join(object_ids)}"))
