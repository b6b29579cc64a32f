"""Every command on a store, a topic or an archive, every page and every call of the client, on little and on much."""

import gzip
import io
import os
import secrets
import shutil
import threading
from collections import deque
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
from astropy.io import fits
from confluent_kafka import Producer
from matplotlib.figure import Figure

from benchmarks.furnished import FOLLOWED, POINTS_PER_ALERT, furnish, old_name
from benchmarks.rows import call, command, heading, least, row, script
from benchmarks.visits import visit
from skysieve.broker.archive.shadow import _Comparer
from skysieve.broker.archive.subscriber import follow
from skysieve.broker.filters.file import EXAMPLES
from skysieve.broker.settings import Archive, Output, Settings
from skysieve.broker.streaming.swapping import Swapped
from skysieve.client import Subscriber, find
from skysieve.client.tns import draft_report
from tests.client.messages import alert, encoded
from tests.client.services import SECRET, SkyPortal, Slack, Webhook
from tests.kafka_server import KafkaServer, free_ports
from tests.running import Broker

SMALL_OBJECTS, FEW_DECISIONS, MANY_DECISIONS = 10_000, 4, 1000
FORWARDED = 200
_BARE_CONSUMER = """
import io, sys, fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
bootstrap, topic, count, decoding = sys.argv[1:]
consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": "bare", "fetch.queue.backoff.ms": 10})
consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(4)])
schema = None
for _ in range(int(count)):
    value = consumer.poll().value()
    if not schema:
        schema = fastavro.parse_schema(fastavro.reader(io.BytesIO(value)).writer_schema)
        header_bytes = value.index(value[-16:]) + 16
    if decoding:
        block = io.BytesIO(value[header_bytes:])
        fastavro.schemaless_reader(block, "long"), fastavro.schemaless_reader(block, "long")
        fastavro.schemaless_reader(block, schema)
consumer.close()
"""


def report(rig):
    folder = rig.folder / "lookups"
    folder.mkdir()
    small = furnish(folder / "small.db", SMALL_OBJECTS, FEW_DECISIONS, rig.pipeline)
    large = furnish(folder / "large.db", 10 * rig.objects, MANY_DECISIONS, rig.pipeline)
    os.sync()
    print(f"The large store has {large.objects:,} old objects, in {large.path.stat().st_size / 1e9:.1f} GB.")
    on_stores(small, large, folder, rig.catalogs)
    in_the_app(small, large)
    with KafkaServer(folder / "kafka") as kafka:
        on_a_broker(kafka, small, large, folder, rig.catalogs)
        on_topics(kafka, small.followed[-1:], large.followed + large.night, folder, rig.catalogs)
    shutil.rmtree(folder)


def on_stores(small, large, folder, catalogs):
    heading()
    numpy = least(script, "import numpy")

    def both(name, *arguments):
        few, many = (command(*name.split(), *arguments, "--store", each.path) for each in (small, large))
        row(f"`{name}`", "large store", many, "small store", few)

    # The first also compiles whatever is not compiled yet.
    row("`explain`", "small store", least(command, "explain", FOLLOWED, "--store", small.path), "`import numpy`", numpy)
    both("explain", FOLLOWED)
    both("explain --filter fast-riser", FOLLOWED)
    both("follow-up", FOLLOWED, "--class", "SN Ia")
    both("garbage list")
    both("garbage restore", old_name(SMALL_OBJECTS - 10))
    both("dead-letters list")
    both("dead-letters replay", 1, "--catalogs", catalogs)
    both("filter list")
    both("review users list")
    both("stars periods --once")

    binned = f"{large.objects // 10:,} in garbage"
    exported = command("garbage", "list", "--out", folder / "garbage.parquet", "--store", large.path)
    (reports := folder / "reports.csv").write_text("name,ra_deg,dec_deg,reported_mjd\nSN 2026a,20.5,30.5,61000\n")
    command("catalogs", "add", reports, "--role", "transients", "--catalogs", folder / "reports")
    reported = command("garbage", "reported", "--catalogs", folder / "reports", "--store", large.path)
    copying = "import sys, pyarrow.parquet as pq; pq.write_table(pq.read_table(sys.argv[1]), sys.argv[1])"
    copied = script(copying, folder / "garbage.parquet")
    row("`garbage list --out`", binned, exported, "pyarrow copying its output", copied)
    row("`garbage reported`", binned, reported, "the same", copied)
    backup, copy = folder / "backup.db", folder / "copy.db"
    copied = script("import sqlite3 as s, sys; s.connect(sys.argv[1]).backup(s.connect(sys.argv[2]))", small.path, copy)
    row("`store backup`", "small store", command("store", "backup", backup, "--store", small.path), "sqlite3's", copied)
    restored = command("store", "restore", backup, "--store", folder / "restored.db")
    row("`store restore`", "small store", restored, "the same", copied)
    row("`filter check`", "the examples", command("filter", "check", EXAMPLES), "`import numpy`", numpy)


def in_the_app(small, large):
    heading("Page or call")
    few, many = visit(small.path), visit(large.path)
    for name, cost in many.items():
        row(name, "large store", cost, "small store", few[name])
    points = MANY_DECISIONS * POINTS_PER_ALERT
    row("Object", f"{points:,} points", many["Object"], "matplotlib", least(call, _with_matplotlib, points))


def on_a_broker(kafka, small, large, folder, catalogs):
    heading()
    kafka.create_topic("quiet")
    costs = []
    for store in (small, large):
        with Broker(kafka, folder, "--topic", "quiet", store=store.path) as broker:
            broker.wait_for(0)
            places = "--input", kafka.bootstrap, "--output", kafka.bootstrap, "--catalogs", catalogs
            settings = {"SKYSIEVE_ZTF__TOPICS": '["quiet"]', "SKYSIEVE_METRICS__PORT": str(free_ports(1)[0])}
            doctor = command("doctor", *places, "--store", store.path, env=os.environ | settings)
            costs.append((doctor, command("status", f"127.0.0.1:{broker.port}", "--over", 0)))
    for name, few, many in zip(("`doctor`", "`status`"), *costs, strict=True):
        row(name, "large store", many, "small store", few)


def on_topics(kafka, one, many, folder, catalogs):
    for prefix, messages in {"one": one, "many": many}.items():
        topic, given = f"{prefix}.scored", f"{len(messages):,} message{'s' * (len(messages) > 1)}"
        _publish(kafka, topic, messages)
        decoded, fetched = (script(_BARE_CONSUMER, kafka.bootstrap, topic, len(messages), d) for d in ("yes", ""))
        run = partial(_on_topic, kafka, prefix)
        archive = folder / f"archive-{prefix}"
        for name, cost in {
            "`listen`": run("listen", "scored", "--count", len(messages)),
            "`download`": run("download", "scored", "--out", folder / "alerts.parquet"),
            "`archive --once`": run("archive", "--once", "--archive", archive),
        }.items():
            row(name, given, cost, "bare consumer and fastavro", decoded)
        draft = run("tns-draft", FOLLOWED, "--reporter", "Ada", "--group-id", 1)
        row("`tns-draft`", given, draft, "bare consumer", fetched)
        drawing = "import sys, matplotlib.figure as m; m.Figure().gca().figure.savefig(sys.argv[1])"
        drawn = least(script, drawing, folder / "plot.png")
        row("`plot`", given, run("plot", FOLLOWED, "--out", folder / "plot.png"), "matplotlib's empty plot", drawn)
        _on_an_archive(kafka, prefix, given, archive, catalogs)
    _forwarding(kafka, folder)
    _in_python(kafka, len(many))


def _on_an_archive(kafka, prefix, given, archive, catalogs):
    reading = "import sys, pyarrow.dataset as d; d.dataset(sys.argv[1]).to_table()"
    read, results = script(reading, archive), Archive(folder=archive.with_name(f"shadow-{prefix}"))
    with Swapped(Settings(catalogs=catalogs)) as swapped, closing(_Comparer(swapped)) as comparer:
        follow(Output(bootstrap=kafka.bootstrap, prefix=prefix), results, threading.Event(), True, comparer.compare)
    for name, arguments in {
        "filter test": ("fast-riser", "--archive", archive),
        "replay": ("--archive", archive, "--catalogs", catalogs),
        "shadow": (results.folder,),
    }.items():
        row(f"`{name}`", given, command(*name.split(), *arguments, cwd=archive.parent), "pyarrow reading it", read)


def _forwarding(kafka, folder):
    """The services are stand-ins on loopback. The baseline is a forwarder that has one alert to send."""
    alerts = [alert(object_id=f"ZTF{number}") for number in range(FORWARDED)]
    for prefix, count in {"one": 1, "many": FORWARDED}.items():
        _publish(kafka, f"{prefix}.extragalactic", [(each.object_id, encoded(each)) for each in alerts[:count]])
    for service in ("slack", "webhook", "skyportal"):
        few, many = (_forward(kafka, prefix, service, folder) for prefix in ("one", "many"))
        row(f"`forward {service}`", f"{FORWARDED} alerts", many, "one alert", few)


def _forward(kafka, prefix, service, folder):
    group = secrets.token_hex(4)
    options = ["--group", group, "--journal", folder / group, "--since", "earliest", "--rate", 100_000, "--idle", 0]
    with closing({"slack": Slack, "webhook": Webhook, "skyportal": SkyPortal}[service]()) as server:
        options += ["--url", server.url, "--filter-id", 5, "--share-with", 3] * (service == "skyportal")
        environment = {f"SKYSIEVE_{service.upper()}_URL": server.url, "SKYSIEVE_SKYPORTAL_TOKEN": SECRET}
        return _on_topic(kafka, prefix, "forward", service, "extragalactic", *options, **environment)


def _in_python(kafka, count):
    heading("Call")
    one, many = ({"bootstrap": kafka.bootstrap, "prefix": prefix} for prefix in ("one", "many"))
    importing = least(script, "import confluent_kafka, fastavro")
    row("`import skysieve.client`", "", least(script, "import skysieve.client"), "its two libraries", importing)

    def read(way, connection):
        with Subscriber("scored", stop="latest", **connection) as alerts:
            deque(way(alerts), 0)

    whole = call(read, iter, many)
    row("`batches(1)`", f"{count:,} messages", call(read, lambda each: each.batches(1), many), "a plain loop", whole)
    singly, looped = (
        least(call, read, lambda each, way=way: islice(way(each), 500), many) for way in (lambda s: s.frames(1), iter)
    )
    row("`frames(1)`", "500 messages", singly, "a plain loop", looped)
    row("`find`", f"{count:,} messages", call(partial(find, [FOLLOWED], **many)), "a plain loop", whole)
    short, long = (find([FOLLOWED], **each)[0] for each in (one, many))
    given, shorter = (f"{len(each.light_curve):,} points" for each in (long, short))
    for name, use in {
        "`photometry`": lambda each: each.photometry(),
        "`plot`, saved": lambda each: each.plot(axes=Figure().gca()).figure.savefig(io.BytesIO()),
        "`draft_report`": lambda each: draft_report(each, reporter="Ada", group_id=1),
    }.items():
        row(name, given, least(call, use, long), shorter, least(call, use, short))
    stamped = alert()
    row("`stamp`", "ZTF's", least(call, stamped.stamp), "astropy", least(call, _with_astropy, stamped.stamp_science))


def _on_topic(kafka, prefix, *arguments, **environment):
    environment |= {"SKYSIEVE_OUTPUT__PREFIX": prefix}
    return command(*arguments, "--bootstrap", kafka.bootstrap, env=os.environ | environment)


def _publish(kafka, topic, messages):
    """As the broker lays them out."""
    kafka.create_topic(topic, Output().partitions)
    settings = {"compression.type": "lz4", "partitioner": "murmur2_random", "linger.ms": 20}
    producer = Producer({"bootstrap.servers": kafka.bootstrap, **settings})
    for key, value in messages:
        producer.produce(topic, value, key)
    producer.flush()


def _with_astropy(file):
    return fits.getdata(io.BytesIO(gzip.decompress(file)))


def _with_matplotlib(points):
    figure = Figure()
    figure.gca().errorbar(*np.random.default_rng(0).random((3, points)), fmt="o")
    figure.savefig(io.BytesIO(), format="svg")
