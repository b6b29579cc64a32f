"""`skysieve train stars`, `train junk` and `evaluate stars`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skysieve.broker.location import Location
from skysieve.cli.display import print_quality
from skysieve.cli.options import (
    EXISTING_FILE,
    EXISTING_PATH,
    config_option,
    existing_store,
    store_option,
)
from skysieve.cli.training import data_option, existing_data, models_out_option, needing_the_extra, save_model

if TYPE_CHECKING:
    from skysieve.classifiers.model_file import Model

only_option = click.option("--only", type=click.Choice(["ground", "tess"]), help="One kind of model.  [default: both]")
curves_option = click.option("--curves", type=EXISTING_PATH, multiple=True, help="Your own TESS curves, with --labels.")
labels_option = click.option("--labels", type=EXISTING_FILE, help="Table of id and label: refits the TESS models.")


@click.command(name="stars")
@data_option
@only_option
@curves_option
@labels_option
@models_out_option
def train_stars(data: Path | None, only: str | None, curves: tuple[Path, ...], labels: Path | None, out: Path) -> None:
    """The variable-star models."""
    for model in _star_models(data, only, curves, labels):
        save_model(model, out)


@click.command(name="stars")
@data_option
@only_option
@curves_option
@labels_option
def evaluate_stars(data: Path | None, only: str | None, curves: tuple[Path, ...], labels: Path | None) -> None:
    """The variable-star models, refitted for each fold."""
    for model in _star_models(data, only, curves, labels):
        print_quality(model.card.name, model.card.quality)


@click.command(name="junk")
@click.option("--curves", type=EXISTING_PATH, multiple=True, help="Ground-based curves, with --labels.")
@click.option("--labels", type=EXISTING_FILE, help="Table of id (or subject) and label, instead of the store's votes.")
@store_option
@config_option
@models_out_option
def train_junk(
    curves: tuple[Path, ...], labels: Path | None, store: Location | None, config: Path | None, out: Path
) -> None:
    """The variable stars' junk model, from the volunteers' votes."""
    from skysieve.broker.stars.labels import labelled
    from skysieve.training.stars import votes

    if bool(curves) != bool(labels):
        raise click.UsageError("--curves and --labels go together.")
    if labels:
        voted = votes.labelled_curves(curves, labels)
    else:
        with existing_store(config, store) as opened:
            voted = labelled(opened)
    save_model(votes.train(voted), out)


def _star_models(
    data: Path | None, only: str | None, curves: tuple[Path, ...], labels: Path | None
) -> "Iterator[Model]":
    if bool(curves) != bool(labels) or (labels and only == "ground"):
        raise click.UsageError("--curves and --labels go together, and refit the TESS models.")
    click.echo("Fitting and cross-validating. This takes minutes.", err=True)
    if only != "ground":
        with needing_the_extra():
            from skysieve.training.stars import space

        real = space.Labelled.read(curves, labels) if labels else space.Labelled.kepler(existing_data(data))
        yield from space.train(real, space.ground_shapes(data) if data and (data / "stars").is_dir() else {})
    if only != "tess" and not labels:
        from skysieve.training.stars import ground, ground_data

        yield from ground.train(ground_data.GroundData.load(existing_data(data)))
