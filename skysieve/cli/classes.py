"""`skysieve classify` and `skysieve follow-up`."""

import time
from pathlib import Path

import click

from skysieve.cli.display import printable
from skysieve.cli.options import EXISTING_FILE, catalogs_option, config_option, models_option, out_option, store_option


@click.command()
@click.argument("photometry", type=EXISTING_FILE)
@click.option("--objects", type=EXISTING_FILE, required=True, help="Table of id, ra_deg, dec_deg and discovery_mjd.")
@click.option("--days", type=click.IntRange(0), help="Use only the nights up to this many after the discovery.")
@click.option("--survey", help="Whose curves these are.  [default: crts with no band column, else ztf]")
@click.option("--features", is_flag=True, help="Also write the features, to fit a classifier of your own on.")
@out_option
@config_option
@catalogs_option
@models_option
def classify(
    photometry: Path,
    objects: Path,
    days: int | None,
    survey: str | None,
    features: bool,
    out: Path,
    config: Path | None,
    **folders: Path | None,
) -> None:
    """Classify transients from a table of id, mjd, mag, and optionally mag_err, band and is_limit."""
    from skysieve.base.tables import check_output, write_table
    from skysieve.broker.settings import Settings
    from skysieve.broker.tabulated import Tabulated
    from skysieve.classifiers.panel import HOME_SURVEY, Panel
    from skysieve.classifiers.vra.ztf import ZtfScorer
    from skysieve.context.catalogs import Catalogs

    check_output(out, photometry, objects)
    settings = Settings.load(config, folders)
    given = Tabulated.read(photometry, objects, Catalogs.open(settings.catalogs))
    survey = (survey or ("ztf" if given.has_bands else HOME_SURVEY)).lower()
    panel = Panel.load(survey, settings.models, settings.classes.custom, settings.classes.priors)
    table = given.classified(panel, ZtfScorer.load(settings.models), days, features)
    write_table(table, out)
    notes = [f"Wrote {out}: {len(given.objects):,} objects, taken as {survey} light curves"]
    if bare := int((table["n_points"] == 0).sum()):
        notes.append(f"{bare:,} have no photometry to go by, and are classified by position alone")
    if given.strays:
        notes.append(f"{given.strays:,} rows of photometry belong to no object")
    click.echo(printable("; ".join(notes) + "."), err=True)


@click.command(name="follow-up")
@click.argument("object_id", metavar="OBJECT")
@click.option(
    "--photometry", type=EXISTING_FILE, help="Table of mjd, band and host-subtracted mag, or ATLAS forced photometry."
)
@click.option("--class", "spectral_type", metavar="TYPE", help="From a spectrum, such as 'SN Ia', 'CV' or 'AGN'.")
@store_option
@config_option
@models_option
def follow_up(
    object_id: str, photometry: Path | None, spectral_type: str | None, config: Path | None, **paths: Path | None
) -> None:
    """Add your own observations to an object. It is classified again, and the broker republishes it."""
    from skysieve.base.units import mjd_from_unix_s
    from skysieve.broker.follow_up import apply_report
    from skysieve.broker.pipeline import Pipeline
    from skysieve.broker.remembered import settings_for_store
    from skysieve.broker.store import Store
    from skysieve.consumers.photometry import photometry_of
    from skysieve.context.catalogs import NO_CATALOGS
    from skysieve.schemas.curves import LightCurves
    from skysieve.schemas.encoding import HEAD
    from skysieve.schemas.vocabulary import spelled_out

    if not (photometry or spectral_type):
        raise click.UsageError("Give --photometry, --class or both.")
    points = photometry_of(object_id, photometry) if photometry else LightCurves.empty(1)
    settings = settings_for_store(config, paths, needs=("models", "classes.custom"))
    pipeline = Pipeline.from_settings(settings, NO_CATALOGS)
    with Store.existing(settings.store) as store:
        now_mjd = mjd_from_unix_s(time.time())
        ids = store.atomically(lambda: apply_report(store, pipeline, object_id, points, spectral_type, None, now_mjd))
        now = {name: values[0] for name, values in spelled_out(store.decisions(ids, HEAD)).items()}
    chance = now[f"p_{now['top_class']}"]
    click.echo(printable(f"{object_id} is {now['route']}, and {now['top_class']} with probability {chance:.2f}."))
