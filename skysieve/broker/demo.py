"""The real broker on a simulated night, with librdkafka's in-process cluster in place of a Kafka server."""

import io
import logging
import shutil
import tarfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from confluent_kafka import Producer

from skysieve.base.arrays import Bools
from skysieve.broker.archive.subscriber import follow
from skysieve.broker.pipeline import Pipeline
from skysieve.broker.settings import Archive, Output, Settings, Stream
from skysieve.broker.store import Store
from skysieve.broker.streaming.service import Service
from skysieve.broker.worker import Worker
from skysieve.client import Subscriber
from skysieve.context.catalogs import Catalogs
from skysieve.context.cosmology import distance_modulus_mag
from skysieve.context.roles import Role
from skysieve.schemas.messages import Message
from skysieve.simulate.night import Galaxy, Simulated, simulate_night

ALERTS = 2000
_SAMPLE_ALERTS = 250
_TOPIC = "ztf_simulated"
_MOST_IN_FLIGHT = 80
"""The in-process cluster keeps only the last 5 MB of a partition."""


class Night(NamedTuple):
    counters: dict[str, int]
    candidates: list[Message]
    """As a subscriber got them, best first."""


def run_demo(store_path: Path, archive: Path, sample: Path, on_progress: Callable[[int], object]) -> Night:
    """Replace the store at `store_path`, the `archive` and the `sample` of packets with the simulated night's."""
    shutil.rmtree(archive, ignore_errors=True)
    for suffix in ("", "-wal", "-shm"):
        Path(f"{store_path}{suffix}").unlink(missing_ok=True)
    cluster = Producer({"test.mock.num.brokers": 1, "logger": logging.getLogger(__name__)})
    (node,) = cluster.list_topics(_TOPIC, 10).brokers.values()
    address = f"{node.host}:{node.port}"
    with TemporaryDirectory() as no_catalogs:
        settings = Settings.model_construct(
            catalogs=Path(no_catalogs),
            ztf=Stream(bootstrap=address, topics=[_TOPIC], refresh_s=0.2),
            output=Output(bootstrap=address, create_topics=False),
        )
        pipeline = Pipeline.from_settings(settings)
    stop, newest = threading.Event(), deque[Simulated](maxlen=_SAMPLE_ALERTS)
    logging.getLogger("skysieve").setLevel(logging.ERROR)  # the broken packet is counted at the end
    with Store(store_path) as store, ThreadPoolExecutor(1) as threads:
        broker = threads.submit(Service(settings, Worker(store, pipeline, settings.stamp_budget_mb)).run, stop)

        def wait_for(received: int, most_unpublished: float) -> None:
            while True:
                counters = store.counters()
                on_progress(counters.get("received/ztf", 0))
                if broker.done():
                    raise broker.exception() or RuntimeError("The broker stopped early.")
                if counters.get("received/ztf", 0) >= received and counters.get("backlog", 0) <= most_unpublished:
                    return
                time.sleep(0.02)

        try:
            for sent, simulated in enumerate(simulate_night(ALERTS, _hosts(pipeline.catalogs))):
                # A real stream has the odd broken packet too.
                cluster.produce(
                    _TOPIC, simulated.packet[:-100] if sent == 700 else simulated.packet, simulated.object_id
                )
                newest.append(simulated)
                if sent % 20 == 0:
                    wait_for(sent - _MOST_IN_FLIGHT, np.inf)
            wait_for(ALERTS, 0)
        finally:
            stop.set()
        counters = store.counters()
    _save_packets(newest, sample)
    follow(settings.output, Archive(folder=archive), threading.Event(), once=True)
    with Subscriber("extragalactic", address, prefix=settings.output.prefix, stop="latest") as alerts:
        heard = list(alerts)
    return Night(counters, sorted(heard, key=lambda message: (-message["rank"], message["object_id"])))


def _save_packets(alerts: Iterable[Simulated], path: Path) -> None:
    """As ZTF's nightly archives hold them."""
    with tarfile.open(path, "w:gz", compresslevel=1) as packets:
        for alert in alerts:
            member = tarfile.TarInfo(f"{alert.object_id}.avro")
            member.size = len(alert.packet)
            packets.addfile(member, io.BytesIO(alert.packet))


def _hosts(catalogs: Catalogs) -> list[Galaxy]:
    galaxies = catalogs.sources[Role.GALAXIES]
    redshift = galaxies["redshift"]
    near: Bools = (redshift > 0.01) & (redshift < 0.03) & (galaxies["dec_deg"] > -25)
    columns = (galaxies[name][near].tolist() for name in ("ra_deg", "dec_deg", "semi_minor_arcsec"))
    return list(map(Galaxy, *columns, distance_modulus_mag(redshift[near]).tolist()))
