"""Tables and progress bars for the terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress

    from skysieve.classifiers.model_file import Quality

_MOST_ROWS_FOLDED = 200


def printable(text: object) -> str:
    """Keep text that came from a packet or a catalogue from steering the terminal."""
    text = str(text)
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def number(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None or value != value else f"{value:.{decimals}f}"


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Fit a short table to the terminal. Any other has one line a row, for grep, and is printed far more quickly."""
    cells = [[printable(cell) for cell in row] for row in rows]
    click.secho(printable(title), bold=True)
    (_print_folded if sys.stdout.isatty() and len(cells) <= _MOST_ROWS_FOLDED else _print_lines)(headings, cells)


def _print_folded(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def _print_lines(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    head, *body = ("   ".join(map(str.ljust, row, widths)) for row in (headings, *rows))
    click.echo("\n".join(f" {line}".rstrip() for line in ("", head, "─" * len(head), *body, "")))


def print_quality(title: str, quality: "Quality") -> None:
    rows = [
        (group, name, number(each.value, 4), f"{number(each.low, 4)} to {number(each.high, 4)}", each.rows)
        for group, figures in quality.items()
        for name, each in figures.items()
    ]
    print_table(title, ["", "Figure", "Value", "95% interval", "Rows"], rows)


def progress_bar(*more_columns: str) -> "Progress":
    """On standard error, and gone once it is done."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(*Progress.get_default_columns(), *more_columns, console=Console(stderr=True), transient=True)
