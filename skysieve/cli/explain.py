"""`skysieve explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.cli.display import number, print_table, printable
from skysieve.cli.filters import condition_text
from skysieve.cli.options import config_option, filters_option, models_option, store_option

if TYPE_CHECKING:
    from skysieve.broker.store import Store

_SAME_NIGHT_DAYS = 0.25


@click.command()
@click.argument("object_id", metavar="OBJECT")
@click.option("--filter", "filter_name", metavar="NAME", help="Say why this filter or topic did or did not get it.")
@filters_option
@store_option
@config_option
@models_option
def explain(object_id: str, filter_name: str | None, config: Path | None, **paths: Path | None) -> None:
    """Show an object's scores, what drove them, and its decisions over time. OBJECT may be SURVEY:ID."""
    from skysieve.base.units import utc_from_mjd
    from skysieve.broker import inspection, positions
    from skysieve.broker.remembered import settings_for_store
    from skysieve.broker.store import Store
    from skysieve.broker.surveys import SURVEYS
    from skysieve.classifiers.correction import corrected

    settings = settings_for_store(config, paths, needs=())
    with Store.existing(settings.store) as store:
        survey, object_id = inspection.locate(store, object_id, must_exist=filter_name is None)
        if filter_name is not None:
            _explain_filter(store, survey, object_id, filter_name, settings.filters)
            return
        scorer = corrected(SURVEYS[survey].scorer.load(settings.models), survey, settings.models)
        columns, standing, drivers = inspection.explain(store, survey, object_id, scorer)
        with store.transaction(writing=False):  # afresh, since another survey may have seen it after its last message
            ra_deg, dec_deg = (columns[name][[standing]] for name in ("mean_ra_deg", "mean_dec_deg"))
            columns["aliases"][standing] = positions.aliases(store, survey, ra_deg, dec_deg)[0]
    decisions = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    for line in _summary(decisions[standing]):
        click.echo(printable(line))
    click.echo()
    if drivers is None:
        click.echo(
            f"It was scored by {decisions[standing]['model_version']}: name that model's folder with --models.\n"
        )
    elif drivers:
        rows = [(each.score, f"{each.log_odds:+.1f}", each.meaning, number(each.value)) for each in drivers]
        print_table("What drove the scores", ["Score", "Log-odds", "From", "Value"], rows)
    _print_classes(decisions[standing])
    print_table(
        "Decisions",
        ["#", "Kind", "Alert (UTC)", "Mag", "Real", "Galactic", "Rank", "Class", "Route", "Reason"],
        [
            (
                each["revision"],
                "late" if each["late"] else each["kind"],
                f"{utc_from_mjd(each['mjd']):%Y-%m-%d %H:%M}",
                _brightness(each),
                *(number(each[name]) for name in ("real", "galactic", "rank")),
                f"{each['top_class']} {each['p_' + each['top_class']]:.2f}",
                each["route"],
                each["reason"],
            )
            for each in decisions
        ],
    )


def _print_classes(now: dict[str, Any]) -> None:
    from skysieve.schemas.vocabulary import TransientClass

    names = [each.text for each in TransientClass]
    members = {"Bayesian network": "network_", "dm-dt": "dmdt_", "feature model": "curve_", "your own": "custom_"}
    rows = [
        (title, *(number(now[f"{prefix}p_{name}"]) for name in names))
        for title, prefix in (members | {"all, with the scores and any match": ""}).items()
    ]
    print_table("What each classifier says (a dash abstains)", ["", *names], rows)
    notes = {
        "Spectrum": now["spectral_class"],
        "Anomaly": number(now["anomaly"]),
        "Advice": now["advice"] and f"{now['advice']}, for {now['advice_gain_bits']:.2f} bits",
        "Caveat": now["class_caveat"],
    }
    click.echo("".join(f"{label:<10}{printable(note)}\n" for label, note in notes.items() if note))


def _brightness(decision: dict[str, Any]) -> str:
    if decision["mjd"] - decision["detection_mjd"] > _SAME_NIGHT_DAYS:
        return "not detected"
    return f"{decision['band']}={decision['mag']:.2f}{' (negative)' if decision['flux_njy'] < 0 else ''}"


def _summary(now: dict[str, Any]) -> list[str]:
    from skysieve.schemas.vocabulary import CROSSMATCHES

    lines = [
        f"{now['object_id']} is {now['route']}: {now['reason']}",
        f"Scores    real {number(now['real'])}, galactic {number(now['galactic'])}, rank {number(now['rank'], 1)}/10",
        f"Position  {now['mean_ra_deg']:.6f} {now['mean_dec_deg']:+.6f}, b = {now['gal_lat_deg']:.1f}, "
        f"E(B-V) = {number(now['ebv_sfd'], 3)}",
        f"Curve     {now['n_detections']} detection(s), {now['n_nights']} night(s), {now['age_days']:.1f} days old, "
        f"rise rate {number(now['rise_rate_mag_per_day'])} mag/day, g-r = {number(now['colour_g_r_mag'])}",
    ]
    if now["aliases"] and now["route"] != "solar-system":
        lines.append(f"Also      {now['aliases']}")
    if now["forced_nights"] > 0:
        lines.append(
            f"Forced    {now['forced_nights']} night(s), S/N {number(now['forced_latest_snr'], 1)} now and "
            f"{number(now['forced_peak_snr'], 1)} at most, seen {number(now['forced_lead_days'], 0)} day(s) early, "
            f"baseline chi2 {number(now['forced_baseline_chi2'], 1)}"
        )
    for name in CROSSMATCHES:
        if now[f"{name}_status"] == "matched":
            label = name.upper() if len(name) < 4 else name.capitalize()
            lines.append(f"{label:<10}{now[f'{name}_name'] or 'unnamed'}, {now[f'{name}_sep_arcsec']:.1f} arcsec away")
    if now["redshift_kind"]:
        lines.append(
            f"Redshift  {now['redshift']:.4f} ({now['redshift_kind']}), absolute mag {number(now['abs_mag'], 1)}"
        )
    if unknown := [name for name in CROSSMATCHES if now[f"{name}_status"] == "not-looked-up"]:
        lines.append(f"Not looked up, for want of a catalogue: {', '.join(unknown)}")
    return lines


def _explain_filter(store: "Store", survey: str, object_id: str, name: str, file: Path | None) -> None:
    from skysieve.base.units import utc_from_mjd
    from skysieve.broker.filters.explanation import explain_filter
    from skysieve.broker.filters.finding import find_filter

    sieve, chosen = find_filter(name, file, store)
    with store.transaction(writing=False):
        verdicts, notes, whole = explain_filter(store, survey, object_id, sieve, chosen)
    sent = ", ".join(f"#{each.revision}" for each in verdicts if each.outcome.startswith("sent"))
    summary = (
        f"was sent to {name} in {sent}" if sent else f"was not sent to {name}{'' if whole else ' as it now stands'}"
    )
    for line in (f"{object_id} {summary}.", *notes, ""):
        click.echo(printable(line))
    rows = [
        (each.revision, each.kind, f"{utc_from_mjd(each.mjd):%Y-%m-%d %H:%M}", each.outcome, why)
        if not place
        else ("", "", "", "", why)
        for each in verdicts
        for place, why in enumerate(each.why or [""])
    ]
    if rows:
        print_table(condition_text(chosen), ["#", "Kind", "Alert (UTC)", "Outcome", "Why"], rows)
