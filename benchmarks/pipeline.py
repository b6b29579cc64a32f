"""The whole pipeline on one core: from packets' bytes to the bytes of Kafka values, by way of the store on disk."""

import os
import resource
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.baselines import Fastavro, plain_way, seconds_each
from benchmarks.load import decode, lengthen_curves
from skysieve.broker.outbox import unpack
from skysieve.broker.publisher import BYTES_PER_TRANSACTION
from skysieve.broker.settings import Settings
from skysieve.broker.stopwatch import Stopwatch
from skysieve.broker.store import Store
from skysieve.broker.worker import Worker
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.ztf import ZtfAdapter
from skysieve.schemas.encoding import as_containers

DEFAULTS = Settings.model_construct()


class Measured(NamedTuple):
    """Seconds an alert, the baselines' timed between the same batches, and memory after each batch."""

    stage_s: dict
    cpu_s: float
    database_s: float
    read_kb: float
    written_kb: float
    fastavro_s: float
    plain_s: float
    memory_mb: list

    @property
    def each_s(self):
        return sum(self.stage_s.values())


def report(rig):
    print_stages("Today's packets", measure(*rig.loaded(), rig.pipeline, rig.batches))
    print_stages("The same, its store cached", measure(*rig.loaded(), rig.pipeline, rig.batches, cached=True))
    print_stages("Packets of 2020", measure(*rig.loaded("night-20200330"), rig.pipeline, max(rig.batches // 4, 1)))
    print_stages("One alert at a time", measure(*rig.loaded(), rig.pipeline, 5 * rig.batches, batch_size=1))
    load, path = rig.loaded(objects=20_000)
    lengthen_curves(path, 5000)
    print_stages("Stored objects of 5,000 points", measure(load, path, rig.pipeline, max(rig.batches // 20, 1)))


def print_stages(title, measured):
    stage_s, cpu_s, database_s, read_kb, written_kb, fastavro_s, plain_s, memory_mb = measured
    each_s = measured.each_s
    print(f"{title}, on one core: {1 / each_s:,.0f} alerts/s, {fastavro_s / each_s:.1f}x fastavro")
    print(f"  fastavro alone: {1 / fastavro_s:,.0f}/s. The plain way: {1 / plain_s:,.0f}/s ({plain_s / each_s:.0f}x)")
    print(f"  {each_s * 1e6:.1f} µs an alert, of which {cpu_s * 1e6:.1f} on the processor:")
    print("    " + ", ".join(f"{stage} {seconds * 1e6:.1f}" for stage, seconds in stage_s.items()))
    outside = fastavro_s / (each_s - database_s)
    print(f"  In the database: {database_s * 1e6:.1f} µs. All the rest: {outside:.1f}x fastavro")
    print(f"  Disk, kB an alert: {read_kb:.1f} read, {written_kb:.0f} written")
    tenth = max(len(memory_mb) // 10, 1)
    print(f"  Memory: {max(memory_mb[:tenth]):,.0f} MB over the first tenth, {max(memory_mb):,.0f} MB over all")


@contextmanager
def one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def resident_mb(process="self", field="VmRSS"):
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def measure(load, store_path, pipeline, batches, batch_size=DEFAULTS.batch_size, cached=False):
    """Some machines drop idle pages from memory within a minute. `cached` reads the store now and then, untimed."""
    decoder, baseline = Decoder(ZtfAdapter()), Fastavro()
    fastavro_s, plain_s, memory_mb = [], [], []
    with one_core(), Store(store_path) as store:
        worker = Worker(store, pipeline, DEFAULTS.stamp_budget_mb)
        inside = _timed(store.database, "rows", "run_each", "insert_rows", "read_ahead")
        for batch in range(-1, batches):
            if batch == 0:  # the one before loaded the compiled code
                worker.watch.total_s.clear()
                inside.total_s.clear()
                cpu_s, before_kb = 0.0, _disk_kb()
            if cached and batch % 5 == 4:
                subprocess.run(["wc", "--lines", store_path], stdout=subprocess.DEVNULL, check=True)
            packets = load.take(batch_size)
            before_cpu_s = time.process_time()
            through(worker, decoder, packets)
            if batch >= 0:
                cpu_s += time.process_time() - before_cpu_s
                fastavro_s.append(seconds_each(baseline.decode, packets[:100]))
                plain_s.append(seconds_each(plain_way, packets[:5]))
                memory_mb.append(resident_mb())
        worker.watch.restart(), inside.restart()
    worker.watch.lap("commit"), inside.lap("database")  # closing the store writes what it had put off
    alerts = batches * batch_size
    stage_s = {stage: seconds / alerts for stage, seconds in worker.watch.total_s.items()}
    costs = cpu_s / alerts, inside.total_s["database"] / alerts, *(_disk_kb() - before_kb) / alerts
    return Measured(stage_s, *costs, sum(fastavro_s) / batches, sorted(plain_s)[batches // 2], memory_mb)


def _disk_kb():
    read_kb = resource.getrusage(resource.RUSAGE_SELF).ru_inblock * 0.512
    return np.array([read_kb, psutil.Process().io_counters().write_chars / 1000])


def _timed(database, *methods):
    """Return a stopwatch that runs within these methods. Where one calls another, that is counted once."""
    watch = Stopwatch()

    def timing(method, *arguments):
        watch.restart()
        result = method(*arguments)
        watch.lap("database")
        return result

    for name in methods:
        setattr(database, name, partial(timing, getattr(database, name)))
    return watch


def through(worker, decoder, packets):
    worker.watch.restart()
    batch = decode(decoder, packets)
    worker.watch.lap("decode")
    if (scored := worker.commit(batch).scored) != len(packets):
        raise RuntimeError(f"Only {scored} of {len(packets)} packets were scored.")
    while parcels := worker.store.oldest_parcels(BYTES_PER_TRANSACTION):
        for parcel in parcels.values():
            for delivery in unpack(parcel)[0]:
                sum(map(len, as_containers(delivery.parts, delivery.schema)))
        worker.store.dequeue(list(parcels))
    worker.watch.lap("outbox")
