"""`skysieve train` and `skysieve evaluate`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from skysieve.cli import star_training, verdict_training
from skysieve.cli.display import print_quality
from skysieve.cli.options import (
    EXISTING_FILE,
    FOLDER,
    config_option,
    models_option,
    store_option,
)
from skysieve.cli.training import data_option, existing_data, models_out_option, needing_the_extra, save_model

if TYPE_CHECKING:
    from skysieve.training.classes.workshop import Workshop
    from skysieve.training.scorers.vra_data import Split

plots_option = click.option("--plots", type=FOLDER, default="reports", help="Folder for the plots.")
tables_option = click.option(
    "--tables", type=EXISTING_FILE, nargs=2, metavar="DAY1 DAYN", help="Your own labelled tables, to be split."
)


@click.group(invoke_without_command=True, no_args_is_help=True)
@click.option("--from-verdicts", is_flag=True, help="Retrain a survey's scorers, and promote them if they are better.")
@click.option("--dry-run", is_flag=True, help="Compare, but promote nothing.")
@click.option("--roll-back", is_flag=True, help="Undo the last promotion.")
@click.option("--survey", default="ztf", help="Whose scorers.")
@click.option(
    "--models", type=FOLDER, help="The folder of models that the broker uses.  [default: its last, or models]"
)
@store_option
@config_option
@click.pass_context
def train(
    ctx: click.Context,
    /,
    from_verdicts: bool,
    dry_run: bool,
    roll_back: bool,
    survey: str,
    config: Path | None,
    **paths: object,
) -> None:
    """Fit a model, measure it and write its card: one of those below, or one from your team's verdicts."""
    if ctx.invoked_subcommand:
        if any(ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in ctx.params):
            raise click.UsageError(
                f"The options before `{ctx.invoked_subcommand}` are only for training from verdicts."
            )
        return
    if from_verdicts == roll_back or (dry_run and roll_back):
        raise click.UsageError("Name a model, or give either --from-verdicts [--dry-run] or --roll-back.")
    from skysieve.broker.remembered import settings_for_store

    settings = settings_for_store(config, paths, needs=("models",))
    if roll_back:
        verdict_training.roll_back(settings, survey)
    else:
        verdict_training.from_verdicts(settings, survey, dry_run)


@click.group()
def evaluate() -> None:
    """Measure a model on data that it has not seen."""


@train.command(name="vra")
@data_option
@tables_option
@models_out_option
@plots_option
def train_vra(data: Path | None, tables: tuple[Path, Path] | None, out: Path, plots: Path) -> None:
    """ATLAS's real and galactic scorers, for day 1 and day N."""
    from skysieve.training.scorers import vra, vra_report

    training, validation = _vra_splits(data, tables)
    scorer = vra.train(training, validation, vra.OWN if tables else vra.PUBLISHED)
    save_model(scorer.day1, out)
    save_model(scorer.dayn, out)
    _name_plots(vra_report.plot(scorer, validation, plots))


@evaluate.command(name="vra")
@data_option
@tables_option
@models_option
@plots_option
def evaluate_vra(data: Path | None, tables: tuple[Path, Path] | None, models: Path | None, plots: Path) -> None:
    """ATLAS's scorers, on the validation rows."""
    from skysieve.classifiers.vra.atlas import AtlasScorer
    from skysieve.training.scorers import vra_report

    scorer, validation = AtlasScorer.load(models), _vra_splits(data, tables)[1]
    print_quality(f"{scorer.day1.version} and {scorer.dayn.version}", vra_report.measure(scorer, validation))
    _name_plots(vra_report.plot(scorer, validation, plots))


@train.command(name="ztf")
@data_option
@models_out_option
def train_ztf(data: Path | None, out: Path) -> None:
    """ZTF's real and galactic scorers."""
    from skysieve.training.scorers import ztf

    save_model(ztf.train(ztf.ZtfData.load(existing_data(data))), out)


@evaluate.command(name="ztf")
@data_option
@config_option
def evaluate_ztf(data: Path | None, config: Path | None) -> None:
    """ZTF's scorers, refitted for each fold, and the routes that your thresholds give."""
    from skysieve.broker.settings import Settings
    from skysieve.training.scorers import ztf

    limits = Settings.load(config).ztf.decisions
    print_quality("ZTF, out of fold", ztf.measure(ztf.ZtfData.load(existing_data(data)), limits))


@evaluate.command(name="crowd")
@data_option
@click.option("--replays", type=click.IntRange(1), default=20, help="Orders of the votes to average over.")
def evaluate_crowd(data: Path | None, replays: int) -> None:
    """The consensus, on public sets of real votes and boxes."""
    from skysieve.review.crowd import study

    folder = existing_data(data) / "crowd"
    print_quality("Accuracy, and votes given for each one used", study.measure_votes(folder, replays))
    print_quality("With a machine", study.measure_machine(folder, replays))
    print_quality("Boxes", study.measure_boxes(folder))


@evaluate.command(name="active")
@data_option
@click.option("--repeats", type=click.IntRange(1), default=30, help="Splits of the sky to average over.")
def evaluate_active(data: Path | None, repeats: int) -> None:
    """How many verdicts active choice saves, on ATLAS's labels."""
    from skysieve.review.crowd.active_study import measure_active

    print_quality("Active choice against random choice", measure_active(existing_data(data), repeats))


def _vra_splits(data: Path | None, tables: tuple[Path, Path] | None) -> "tuple[Split, Split]":
    from skysieve.training.scorers.vra_data import own_splits, published_splits

    return own_splits(*tables) if tables else published_splits(existing_data(data))


def _name_plots(paths: list[Path]) -> None:
    click.echo(f"Plots: {', '.join(map(str, paths))}")


def _add_class_model(name: str, summary: str) -> None:
    @train.command(name=name, help=summary)
    @data_option
    @models_out_option
    @plots_option
    def train_one(data: Path | None, out: Path, plots: Path) -> None:
        workshop = _workshop(data)
        for model in workshop.build(name):
            save_model(model, out)
        _name_plots(workshop.plot(name, plots))

    @evaluate.command(name=name, help=f"{summary} It is refitted for each fold.")
    @data_option
    @plots_option
    def evaluate_one(data: Path | None, plots: Path) -> None:
        workshop = _workshop(data)
        for model in workshop.build(name):
            print_quality(model.card.name, model.card.quality)
        _name_plots(workshop.plot(name, plots))


def _workshop(data: Path | None) -> "Workshop":
    with needing_the_extra(), warnings.catch_warnings(action="ignore", category=FutureWarning):  # of pgmpy's imports
        from skysieve.training.classes.workshop import Workshop
    click.echo("Fitting and cross-validating. This takes minutes.", err=True)
    return Workshop.load(existing_data(data))


_add_class_model("network", "The Bayesian network.")
_add_class_model("dmdt", "The dm-dt densities and their tree of decisions.")
_add_class_model("curve", "The light-curve feature model.")
_add_class_model("fusion", "All the class models and their fusion, for CRTS and for ZTF.")
train.add_command(star_training.train_stars)
train.add_command(star_training.train_junk)
evaluate.add_command(star_training.evaluate_stars)
