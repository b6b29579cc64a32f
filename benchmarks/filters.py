"""What filters cost the stream, and how long `filter test` takes on a large night."""

import resource
import shutil
import subprocess
import sys
import time
import tomllib
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.load import NIGHT_MJD, decode
from benchmarks.pipeline import DEFAULTS, one_core, through
from skysieve.broker.archive.parts import Part
from skysieve.broker.archive.rows import SCHEMA
from skysieve.broker.filters.definitions import FilterDefinition
from skysieve.broker.filters.file import EXAMPLES
from skysieve.broker.filters.keeper import Keeper
from skysieve.broker.filters.sieve import PLACE_COLUMNS, Filter
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.broker.worker import Worker
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.ztf import ZtfAdapter
from skysieve.schemas.vocabulary import spelled_out
from tests.sky_maps import sky_map

FILTERS, WATCHLIST_ROWS, MAPS = 100, 1_000_000, 10
NIGHT, NIGHT_ALERTS, ROWS_PER_GROUP, FILES = date(2025, 11, 21), 10_000_000, 20_000, 20
_EXAMPLES = tomllib.loads(EXAMPLES.read_text())["filters"]
_TRIED = {
    "Five clauses": ["--where", "real > 0.5 AND mag < 19 AND n_nights > 1 AND route != 'watch' AND dec_deg > 85"],
    "On change": ["--where", "real > 0.5 AND mag < 19 AND abs(gal_lat_deg) < 1", "--send", "change"],
    "The watchlist and the maps": ["--where", "in_watchlist('list') OR in_region('gw') AND p_sn > 0.5"],
    "Every alert matching": ["--where", "mag < 99", "--send", "first"],
}


def report(rig):
    load, store = rig.loaded()
    _report_stream(load, store, rig.pipeline, rig.folder, max(rig.batches // 4, 1))
    _report_trial(load, rig.pipeline, rig.folder)


def write_filter_file(folder):
    """Each team has a condition of about five clauses, and a patch of sky in which it can observe."""
    random = np.random.default_rng(0)
    ra_deg, dec_deg = (
        random.uniform(0, 360, WATCHLIST_ROWS),
        np.degrees(np.arcsin(random.uniform(-1, 1, WATCHLIST_ROWS))),
    )
    names = "target " + pd.Series(range(WATCHLIST_ROWS)).astype("str")
    rows = {"name": names, "ra": ra_deg, "dec": dec_deg, "radius_arcsec": random.uniform(2, 30, WATCHLIST_ROWS)}
    pd.DataFrame(rows).to_parquet(folder / "watchlist.parquet")
    (folder / "maps").mkdir(exist_ok=True)
    for number in range(MAPS):
        content = sky_map(36.0 * number, random.uniform(-20, 70), random.uniform(1, 4), NIGHT_MJD - 1, refinements=7)
        (folder / "maps" / f"S{number}.fits").write_bytes(content)
    conditions = [each["where"] for each in _EXAMPLES.values()] + [
        "real > 0.5 AND mag < 20 AND n_detections > 3 AND top_class IN ('cv', 'rest') AND abs(gal_lat_deg) > 10",
        "flux_njy / flux_err_njy > 8 AND age_days < 30 AND (host_name LIKE 'NGC%' OR colour_g_r_mag < 0.5)",
        "in_watchlist('list') AND real > 0.5 AND flux_njy > 0",
        "in_region('gw') AND credible_level('gw') < 0.8 AND real > 0.5 AND route != 'solar-system'",
    ]
    text = '[watchlists.list]\nfile = "watchlist.parquet"\n[regions.gw]\nfile = "maps"\n'
    for number in range(FILTERS):
        ra_deg, dec_deg = random.uniform(0, 300), random.uniform(-30, 50)
        patch = f"ra_deg BETWEEN {ra_deg:.1f} AND {ra_deg + 30:.1f}"
        patch += f" AND dec_deg BETWEEN {dec_deg:.1f} AND {dec_deg + 15:.1f}"
        where, send = f"{conditions[number % len(conditions)]} AND {patch}", ("every", "first", "change")[number % 3]
        text += f'[filters.team-{number}]\nsend = "{send}"\nwhere = """{where}"""\n'
    (folder / "filters.toml").write_text(text)
    return folder / "filters.toml"


def _report_stream(load, store_path, pipeline, folder, batches):
    """The same batches go in turn through two workers on copies of one store, of which one has the filters."""
    copy = shutil.copy(store_path, folder / "filtered.db")
    decoder, wall_s, cpu_s = Decoder(ZtfAdapter()), Counter(), Counter()
    with one_core(), Store(store_path) as plain, Store(copy) as filtered:
        workers = [Worker(store, pipeline, DEFAULTS.stamp_budget_mb) for store in (plain, filtered)]
        filtered.database.run("INSERT INTO marks SELECT ?, max(id) FROM decisions", time.time() - 30 * 86_400)
        keeper = Keeper(Settings.model_construct(filters=write_filter_file(folder)), workers[1], NIGHT)
        for batch in range(-1, batches):
            packets = load.take(DEFAULTS.batch_size)
            for worker in workers[:: 1 if batch % 2 else -1]:
                before_s = time.perf_counter(), time.process_time()
                through(worker, decoder, packets)
                if batch >= 0:  # the one before loaded the compiled code
                    wall_s[worker] += time.perf_counter() - before_s[0]
                    cpu_s[worker] += time.process_time() - before_s[1]
        keeper.follow(leading=False)
        if keeper.switched_off:
            raise RuntimeError("A filter was switched off.")
        sent = sum(count for name, count in filtered.counters().items() if name.startswith("filtered/"))
    copy.unlink()
    alerts = batches * DEFAULTS.batch_size
    print(f"{FILTERS} filters, a watchlist of {WATCHLIST_ROWS:,} and {MAPS} sky maps, on one core:")
    print(f"  They send {sent / (alerts + DEFAULTS.batch_size):.1%} as many messages as there are alerts")
    for name, seconds in {"In all": wall_s, "On the processor": cpu_s}.items():
        without_s, with_s = (seconds[worker] / alerts for worker in workers)
        cost = f"{1 - without_s / with_s:.0%} of the rate"
        print(f"  {name}: {without_s * 1e6:.1f} µs an alert without and {with_s * 1e6:.1f} with, which costs {cost}")


def _report_trial(load, pipeline, folder):
    archive, file = _write_night(load, pipeline, folder / "night"), write_filter_file(folder)
    print(f"filter test on a night of {NIGHT_ALERTS:,} alerts, start-up included:")
    for title, arguments in _TRIED.items():
        own = ["--filters", file] if "in_watchlist" in arguments[-1] else []
        before_s = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "skysieve", "filter", "test", *arguments, *own, "--archive", archive]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s[1]
        matched = next(line.split()[2] for line in printed.splitlines() if str(NIGHT) in line)
        print(
            f"  {title}, {matched} matches: {time.perf_counter() - before_s[0]:.1f} s, {cpu_s:.1f} s on the processor"
        )
    shutil.rmtree(archive)


def _write_night(load, pipeline, archive):
    """Real messages, drawn again and again with new names and places, and with noise that keeps them from compressing.

    Columns that no filter here reads are null, since Parquet never opens those.
    """
    with Store(None) as store:
        packets = load.take(DEFAULTS.batch_size)
        real = spelled_out(Worker(store, pipeline).commit(decode(Decoder(ZtfAdapter()), packets)).table())
    read = {name for each in _EXAMPLES.values() for name in Filter.of("", FilterDefinition(**each)).columns}
    read |= {*PLACE_COLUMNS, "survey", "kind", "late", "previous_route", "band", "revision"}
    random, texts = np.random.default_rng(0), [each.name for each in SCHEMA if each.type == pa.string()]
    count = NIGHT_ALERTS // FILES
    for number in range(FILES):
        drawn = random.integers(len(packets), size=count)
        columns = {name: pa.array(real[name], SCHEMA.field(name).type, from_pandas=True).take(drawn) for name in read}
        for name in (name for name in read if real[name].dtype == np.float32):
            noisy = real[name][drawn] * random.normal(1, 0.001, count).astype(np.float32)
            columns[name] = pa.array(noisy, from_pandas=True)
        serial = pa.array(random.integers(10**8, 10**8 + NIGHT_ALERTS // 2, count)).cast(pa.string())
        columns |= {
            "object_id": pa.compute.binary_join_element_wise("ZTF", serial, ""),
            "revision": pa.array(random.integers(1, 500, count)),
            "ra_deg": pa.array(random.uniform(0, 360, count)),
            "dec_deg": pa.array(np.degrees(np.arcsin(random.uniform(-0.5, 1, count)))),
        }
        table = pa.table([columns.get(each.name) or pa.nulls(count, each.type) for each in SCHEMA], SCHEMA.names)
        path = Part(NIGHT, "bench-0", number * count, (number + 1) * count - 1).path(archive)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path, ROWS_PER_GROUP, compression="zstd", use_dictionary=texts)
    return archive
