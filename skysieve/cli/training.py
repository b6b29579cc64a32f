"""What the commands that fit and measure models share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skysieve.base.errors import SkysieveError
from skysieve.cli.display import print_quality
from skysieve.cli.options import FOLDER

if TYPE_CHECKING:
    from skysieve.classifiers.model_file import Model

data_option = click.option("--data", type=FOLDER, envvar="SKYSIEVE_DATA", help="Folder of the training data.")
models_out_option = click.option("--out", type=FOLDER, default="models", help="Folder for the model and its card.")


def existing_data(data: Path | None) -> Path:
    if data is None:
        raise SkysieveError("No training data comes with skysieve. Name its folder with --data or SKYSIEVE_DATA.")
    if not data.is_dir():
        raise SkysieveError(f"The training data is not in {data}. Name its folder with --data or SKYSIEVE_DATA.")
    return data


def save_model(model: "Model", folder: Path) -> None:
    model.save(folder)
    print_quality(f"{model.version}, with its card in {folder / model.card.name}.json", model.card.quality)


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SkysieveError(f"Training needs {error.name}: install skysieve with its extra, [train].") from None
