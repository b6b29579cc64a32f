"""`skysieve filter`."""

from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.cli.display import number, print_table, printable
from skysieve.cli.options import (
    EXISTING_FILE,
    FILE,
    archive_option,
    config_option,
    existing_store,
    filters_option,
    store_option,
)

if TYPE_CHECKING:
    from skysieve.base.arrays import Floats
    from skysieve.broker.filters.sieve import Filter, Sieve
    from skysieve.broker.filters.trial import Trial

_DATE = click.DateTime(["%Y-%m-%d"])
_SAMPLED = ("object_id", "mjd", "band", "mag", "route")
_MOST_MORE_COLUMNS = 5


@click.group(name="filter")
def filter_() -> None:
    """Write filters, and see what they would have caught."""


@filter_.command()
def examples() -> None:
    """Print a filter file of worked examples, to start from."""
    from importlib.resources import files

    click.echo((files("skysieve.broker.filters") / "examples.toml").read_text(), nl=False)


@filter_.command()
@click.argument("file", type=EXISTING_FILE)
def check(file: Path) -> None:
    """Check a filter file, with its watchlists and regions."""
    from skysieve.broker.filters.file import read_filter_file
    from skysieve.broker.filters.sieve import Sieve

    sieve = Sieve.of(read_filter_file(file))
    print_table("Filters", ["Name", "Sends", "Condition"], [(f.name, f.send, condition_text(f)) for f in sieve.filters])
    _print_places(sieve)
    if sieve.faults:
        raise click.ClickException(
            "\n".join(printable(f"{file}, [filters.{name}]: {cause}.") for name, cause in sieve.faults.items())
        )


@filter_.command(name="list")
@store_option
@config_option
def list_(config: Path | None, **flags: Any) -> None:
    """List the filters that the broker runs, with what each has sent and why any is off."""
    from skysieve.broker.filters.shelf import sieve_in_force

    with existing_store(config, flags["store"]) as store:
        sieve, counters = sieve_in_force(store), store.counters()
    if sieve is None:
        raise click.ClickException("The broker on this store has no filters. Give it some with `run --filters FILE`.")
    states = {each.name: "on" for each in sieve.filters} | {name: f"off: {why}" for name, why in sieve.faults.items()}
    rows = [
        (name, counters.get(f"filtered/{name}", 0) - (lost := counters.get(f"filter_dropped/{name}", 0)), lost, state)
        for name, state in sorted(states.items())
    ]
    print_table("Filters", ["Name", "Sent", "Refused by Kafka", "State"], rows)
    _print_places(sieve)


@filter_.command()
@click.argument("name", required=False)
@click.option("--where", metavar="CONDITION", help="Try this condition, in place of a named filter.")
@click.option("--send", type=click.Choice(["every", "first", "change", "track"]), help="In place of the filter's own.")
@click.option("--since", type=_DATE, metavar="YYYY-MM-DD", help="The first night.  [default: the last 7 are taken]")
@click.option("--until", type=_DATE, metavar="YYYY-MM-DD", help="The last night.")
@click.option("--samples", type=click.IntRange(0, 1000), default=10, help="How many of its messages to show.")
@click.option("--out", type=FILE, help="Write all that it would have sent: .parquet, .csv or .jsonl.")
@filters_option
@archive_option
@store_option
@config_option
def test(
    name: str | None,
    where: str | None,
    send: Any,
    since: datetime | None,
    until: datetime | None,
    samples: int,
    out: Path | None,
    archive: Path | None,
    config: Path | None,
    **flags: Any,
) -> None:
    """Run a filter on archived nights, with each object as it was then.

    NAME is one of your own, a shipped example, or a built-in topic such as `extragalactic`.
    """
    if (name is None) == (where is None):
        raise click.UsageError("Give either a filter's NAME or --where.")
    from dataclasses import replace

    from skysieve.base.tables import TableWriter, check_output
    from skysieve.broker.archive.rows import SCHEMA
    from skysieve.broker.filters.definitions import FilterDefinition
    from skysieve.broker.filters.finding import find_filter
    from skysieve.broker.filters.trial import Trial, nights_to_try
    from skysieve.broker.settings import Settings
    from skysieve.broker.store import Store
    from skysieve.schemas.encoding import HEAD

    settings = Settings.load(config, flags | {"archive.folder": archive})
    if out:
        check_output(out, settings.store, settings.filters)
    has_store = flags["store"] or not isinstance(settings.store, Path) or settings.store.is_file()
    with Store.existing(settings.store) if has_store else nullcontext() as store:
        definition = None if where is None else FilterDefinition(where=where)
        sieve, tried = find_filter(name or "--where", settings.filters, store, definition)
    trial = Trial(settings.archive.folder, sieve, replace(tried, send=send or tried.send))
    for night in nights_to_try(trial.archive, since.date() if since else None, until.date() if until else None):
        trial.run(night)
    _print_trial(trial, samples)
    if out:
        with TableWriter(out) as writer:
            writer.write(SCHEMA.empty_table().select(HEAD.names).to_pandas().assign(filter_matches=False))
            for batch in trial.sent_rows(HEAD.names):
                writer.write(batch.to_pandas())


def condition_text(chosen: "Filter") -> str:
    return " AND ".join(f"({each.text})" if " OR " in each.text else each.text for each in chosen.clauses)


def _print_places(sieve: "Sieve") -> None:
    rows = [
        (name, "watchlist", f"{len(each.names):,} rows, {_radii(each.sources['reach_arcsec'])}")
        for name, each in sieve.watchlists.items()
    ]
    rows += [
        (name, "region", ", ".join(f"{area.name} ({area.square_deg:,.1f} deg²)" for area in areas) or "no map now")
        for name, areas in sieve.areas.items()
    ]
    if rows:
        print_table("Watchlists and regions", ["Name", "Kind", "Holds"], rows)


def _radii(arcsec: "Floats") -> str:
    """Shown so that a column of radii that was not recognised is noticed."""
    least, most = f"{arcsec.min():.4g}", f"{arcsec.max():.4g}"
    return f"all of radius {least} arcsec" if least == most else f"of radius {least} to {most} arcsec"


def _print_trial(trial: "Trial", samples: int) -> None:
    chosen, unit = trial.filter, "Alerts" if trial.alerts_only else "Messages"
    print_table(
        f"{chosen.name}, with send = {chosen.send!r}",
        ["Night", unit, "Matched", "Sent", "Objects"],
        [
            (each.night, *(f"{n:,}" for n in (each.messages, each.matched, each.sent, each.objects)))
            for each in trial.nights
        ],
    )
    counts = zip(chosen.clauses, trial.true_of.tolist(), trial.unknown_of.tolist(), strict=True)
    rows = [(clause.text, f"{true:,}", f"{unknown:,}") for clause, true, unknown in counts]
    print_table("Each clause by itself", ["Clause", "True", "Unknown"], rows)
    named = dict.fromkeys(name for clause in chosen.clauses for name in clause.columns if name not in _SAMPLED)
    columns = [*_SAMPLED, *list(named)[:_MOST_MORE_COLUMNS]]
    found = [row for batch in trial.sent_rows(columns, samples) for row in batch.to_pylist()] if samples else []
    if found:
        cells = [[_cell(row[name]) for name in columns] + ["" if row["filter_matches"] else "left"] for row in found]
        print_table(f"{len(found)} of the {sum(each.sent for each in trial.nights):,} sent", [*columns, ""], cells)


def _cell(value: object) -> str:
    return number(value, 3) if value is None or isinstance(value, float) else str(value)
