"""`skysieve demo`."""

import shlex
import sys
from pathlib import Path

import click

from skysieve.cli.display import number, print_table
from skysieve.cli.options import FOLDER

_BEST = 6


@click.command()
@click.option("--folder", type=FOLDER, default="skysieve-demo", help="Where to leave the store, archive and alerts.")
def demo(folder: Path) -> None:
    """Run the broker on a simulated night. It needs no server, data or network."""
    click.echo("The sky in this demo is simulated. The broker, its Kafka client and the host galaxies are real.")
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn

    from skysieve.broker.demo import ALERTS, run_demo
    from skysieve.client.plots import save_light_curves
    from skysieve.schemas.vocabulary import Route

    folder.mkdir(parents=True, exist_ok=True)
    store, archive, picture = folder / "demo.db", folder / "demo-archive", folder / "light-curves.png"
    sample = folder / "demo-alerts.tar.gz"
    with Progress(SpinnerColumn(), *Progress.get_default_columns()[:2], MofNCompleteColumn()) as progress:
        task = progress.add_task("Starting (the first run compiles)", total=ALERTS)

        def report(done: int) -> None:
            progress.update(task, completed=done, description="Alerts" if done else None)

        counters, candidates = run_demo(store, archive, sample, report)
    counts = [(route.text, counters.get(f"routed/ztf/{route.text}", 0)) for route in Route]
    counts = [*sorted(counts, key=lambda row: -row[1]), ("dead letter", counters.get("outcome/ztf/dead_letter", 0))]
    print_table("The night by route", ["Route", "Alerts"], counts)
    best = candidates[:_BEST]
    print_table(
        f"The best of {len(candidates)} on skysieve.extragalactic",
        ["Object", "P(SN)", "Rank", "Mag", "Days", "Host", "z", "Reason"],
        [
            (
                each["object_id"],
                number(each["p_sn"]),
                *(number(each[name], 1) for name in ("rank", "mag", "age_days")),
                each["host_name"] or "-",
                number(each["redshift"], 3),
                each["reason"],
            )
            for each in best
        ],
    )
    save_light_curves(best, "The best candidates of a simulated night", picture)
    click.echo(f"Their light curves are in {picture}. Next, try:")
    click.echo("  " + shlex.join([sys.argv[0], "score", str(sample), "--out", "scored.csv"]))
    for arguments in (["explain", best[0]["object_id"]], ["garbage", "list"]):
        click.echo("  " + shlex.join([sys.argv[0], *arguments, "--store", str(store)]))
    for arguments in (["filter", "test", "young-nearby-supernova"], ["replay"]):
        click.echo("  " + shlex.join([sys.argv[0], *arguments, "--archive", str(archive)]))
    click.echo("To see this night in the browser and give verdicts, run:")
    click.echo("  " + shlex.join([sys.argv[0], "review", "--store", str(store)]))
