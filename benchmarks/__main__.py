"""Runs the benchmarks and prints their figures."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pyarrow.parquet as pq

from benchmarks import classes, pipeline, stream
from benchmarks.baselines import Fastavro, seconds_each
from benchmarks.load import Load
from skysieve.broker.pipeline import Pipeline
from skysieve.broker.settings import Settings
from skysieve.training.reference_catalogs import FILES
from tests.kafka_server import KafkaServer
from tests.parts import DATA

SKYSIEVE = Path(sys.executable).with_name("skysieve")
PARTS = ("pipeline", "light", "kafka", "classes", "start")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--objects", default=1_000_000, help="Objects in the store.")
@click.option("--batches", default=100, help="Batches of 2,000 alerts through the pipeline.")
def main(parts, objects, batches):
    """Run the benchmarks named, or all. They need about 10 GB in the temporary folder."""
    if not DATA.is_dir():
        raise click.ClickException(f"The benchmarks need the real data in {DATA} (set SKYSIEVE_DATA).")
    parts = parts or PARTS
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        catalogs = ["--catalogs", folder / "catalogs"]
        for role, names in FILES.items():
            _seconds("catalogs", "add", *(DATA / "catalogs" / name for name in names), "--role", role, *catalogs)
        stages = Pipeline.from_settings(Settings.model_construct(catalogs=catalogs[1]))

        def loaded(packets):
            load, store = Load(DATA / "ztf" / "avro" / packets, objects), folder / "store.db"
            store.unlink(missing_ok=True)
            load.fill_store(store, stages)
            os.sync()
            return load, store

        if "pipeline" in parts:
            _report("Today's packets", *pipeline.measure(*loaded("fp-hists"), stages, batches))
        if "light" in parts:
            _report("Packets of 2020", *pipeline.measure(*loaded("night-20200330"), stages, max(batches // 4, 1)))
        if "kafka" in parts:
            load, store = loaded("fp-hists")
            with KafkaServer(folder / "kafka") as kafka:
                fastavro_s = seconds_each(Fastavro().decode, load.take(3000))
                rate, latencies_s, peak_mb = stream.measure(kafka, load, folder, ["--store", store, *catalogs], 60_000)
            median_ms, worst_ms = 1e3 * np.percentile(latencies_s, [50, 99])
            print(f"Kafka to Kafka: {rate:,.0f} alerts/s, {rate * fastavro_s:.1f}x fastavro; {peak_mb:,.0f} MB at most")
            print(
                f"  At {stream.PACED_PER_S} alerts/s: median latency {median_ms:.0f} ms, 99% within {worst_ms:.0f} ms"
            )
        if "classes" in parts:
            ours, theirs = classes.network_against_pgmpy()
            print(f"The network: {ours:,.0f} rows/s, {ours / theirs:,.0f}x pgmpy's {theirs:,.0f}/s")
            points, listed = (DATA / "crts" / f"{name}.parquet" for name in ("photometry", "objects"))
            with pipeline.one_core():
                arguments = "classify", points, "--objects", listed, "--out", folder / "classes.parquet", *catalogs
                whole_s = np.median([_seconds(*arguments) for _ in range(3)])
            print(
                f"classify on one core, start-up included: {pq.read_metadata(listed).num_rows / whole_s:,.0f} curves/s"
            )
        if "start" in parts:
            packet = min((DATA / "ztf" / "avro" / "fp-hists").iterdir())
            score_s = np.median([_seconds("score", packet, "--out", folder / "one.csv", *catalogs) for _ in range(3)])
            print(f"--help: {np.median([_seconds('--help') for _ in range(3)]):.2f} s; one packet: {score_s:.1f} s")


def _seconds(*arguments):
    start_s = time.perf_counter()
    subprocess.run([SKYSIEVE, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start_s


def _report(title, stage_s, cpu_s, fastavro_s, plain_s, memory_mb):
    each_s = sum(stage_s.values())
    print(f"{title}, on one core: {1 / each_s:,.0f} alerts/s, {fastavro_s / each_s:.1f}x fastavro")
    print(f"  fastavro alone: {1 / fastavro_s:,.0f}/s. The plain way: {1 / plain_s:,.0f}/s ({plain_s / each_s:.0f}x)")
    print(f"  {each_s * 1e6:.1f} µs an alert, of which {cpu_s * 1e6:.1f} on the processor:")
    print("    " + ", ".join(f"{stage} {seconds * 1e6:.1f}" for stage, seconds in stage_s.items()))
    tenth = max(len(memory_mb) // 10, 1)
    print(f"  Memory: {max(memory_mb[:tenth]):,.0f} MB over the first tenth, {max(memory_mb):,.0f} MB over all")


if __name__ == "__main__":
    main()
