"""Runs the benchmarks and prints their figures. Each part is a module with a function `report(rig)`."""

import pkgutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.rig import Rig
from tests.parts import DATA

_SHARED = ("__main__", "baselines", "command_inputs", "furnished", "load", "rig", "rows", "visits")
PARTS = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name not in _SHARED]


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--objects", default=1_000_000, help="Objects in the store.")
@click.option("--batches", default=100, help="Batches of 2,000 alerts through the pipeline.")
def main(parts, objects, batches):
    """Run the benchmarks named, or all. They need about 35 GB in the temporary folder."""
    if not DATA.is_dir():
        raise click.ClickException(f"The benchmarks need the real data in {DATA} (set SKYSIEVE_DATA).")
    with TemporaryDirectory() as scratch:
        rig = Rig(Path(scratch), objects, batches)
        for part in parts or PARTS:
            print(f"== {part}", flush=True)
            import_module(f"benchmarks.{part}").report(rig)


if __name__ == "__main__":
    main()
