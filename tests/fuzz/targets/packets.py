"""The Avro reader, and each survey's adapter."""

import ctypes
import io
import json
import mmap
import re
from functools import cache

import fastavro
import numpy as np

from skysieve.broker.ledger import FIRST_RUN
from skysieve.broker.pipeline import Pipeline
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.broker.surveys import decoder
from skysieve.broker.worker import Worker
from skysieve.schemas.alerts import DeadLetter
from skysieve.schemas.codec.container import ContainerReader
from skysieve.schemas.codec.program import UnreadableError
from skysieve.schemas.codec.reader import BLOCKS, Reader
from skysieve.schemas.codec.records import ROOT, As, Projection
from skysieve.schemas.codec.spans import Spans
from skysieve.simulate import detection, forced_point, limit, ztf_packet
from tests.fuzz import avro
from tests.fuzz.mutations import LONGS, mutated_bytes, mutated_text, mutated_tree
from tests.surveys import MJD, atlas_record, rubin_packet, rubin_schema, rubin_source

PROJECTION = Projection({ROOT: {"id": As.INTEGER, "text": As.BYTES}, "items": {"value": As.NUMBER, "text": As.BYTES}})
RUBIN_IDS = [700, 704, 900, 1101]
_FENCED_BYTES = 2**20


def _schema_and_blocks(random):
    def record(name, **wanted):
        fields = [*wanted.items(), *((f"x{at}", avro.any_type(random, f"{name}{at}")) for at in range(2))]
        return avro.record(name, dict(random.sample(fields, random.randint(1, len(fields)))))

    text = random.choice(["string", ["null", "bytes"], ["string", "null", "bytes"]])
    items = {"type": "array", "items": record("Item", value=random.choice(["int", ["float", "null"]]), text=text)}
    schema = record("Root", id="long", text=text, items=random.choice([items, ["null", items]]))
    counts = random.choices([1, 2, 5], k=random.randint(1, 2))
    return schema, [(count, b"".join(avro.any_value(random, schema) for _ in range(count))) for count in counts]


def _damaged_container(random, schema, blocks):
    match random.randrange(6):
        case 0:
            schema = mutated_tree(random, schema)
        case 1:
            blocks = [(random.choice(LONGS), body) for _, body in blocks]
        case 2 | 3:
            blocks = [(count, mutated_bytes(random, body)) for count, body in blocks]
        case 4:
            return mutated_bytes(random, avro.container(schema, blocks, random.choice(avro.CODECS)))
    return avro.container(schema, blocks, random.choice(avro.CODECS))


def read_container(packet):
    records = ContainerReader(PROJECTION).read([packet])
    assert bool(records.failures) != bool(len(records))
    for table in records.tables.values():
        table.spans["text"].to_texts()
    return not records.failures


def read_valid_container(packet):
    """What fastavro reads must be read here too, to the same values."""
    records = ContainerReader(PROJECTION).read([packet])
    if re.search("of nothing|array items", records.failures.get(0, "")):
        return False
    expected = list(fastavro.reader(io.BytesIO(packet)))
    assert not records.failures, records.failures
    assert records.root["id"].tolist() == [row.get("id", -1) for row in expected]
    values = [item.get("value") for row in expected for item in row.get("items") or []]
    np.testing.assert_array_equal(records.tables["items"]["value"], np.array(values, float))
    return True


def _schema_and_body(random):
    schema, blocks = _schema_and_blocks(random)
    if random.random() < 0.5:
        blocks = [(count, mutated_bytes(random, body)) for count, body in blocks]
    body = avro.container(None, blocks)[len(avro.container(None, [])) - 16 :]
    bare = random.random() < 0.7
    return schema, blocks[0][0] if bare else BLOCKS, blocks[0][1] if bare else mutated_bytes(random, body)


@cache
def _fenced():
    """Memory between two pages that cannot be read. Numba's checks do not cover raw addresses, and these do."""
    memory = np.frombuffer(mmap.mmap(-1, _FENCED_BYTES + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (memory, memory[-mmap.PAGESIZE :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), mmap.PAGESIZE, 0) == 0
    return memory[mmap.PAGESIZE : -mmap.PAGESIZE]


def read_between_fences(given):
    (schema, count, body), reader, memory = given, Reader(PROJECTION), _fenced()
    try:
        program = reader.compile(schema)
    except UnreadableError:
        return False
    body = body[: _FENCED_BYTES // 2]
    starts = np.array([0, _FENCED_BYTES - len(body)])
    memory[: len(body)] = memory[starts[1] :] = np.frombuffer(body, np.uint8)
    inputs = Spans(memory.ctypes.data + starts, np.full(2, len(body)), memory)
    records = reader.read(inputs, [program], np.zeros(2, np.int64), np.full(2, count))
    for table in records.tables.values():
        table.spans["text"].joined()
    assert records.failures.get(0) == records.failures.get(1)
    return not records.failures


def _encoded(schema, row):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, row)
    return stream.getvalue()


@cache
def _ztf():
    history = [limit(MJD - 3, 20.0), detection(MJD - 1, 19.0)]
    packet = ztf_packet(mjd=MJD, history=history, forced=[forced_point(MJD - 2, 400, 50)])
    reader = fastavro.reader(io.BytesIO(packet))
    return json.loads(reader.metadata["avro.schema"]), fastavro.parse_schema(reader.writer_schema), next(reader), packet


def ztf(random):
    schema, parsed, row, _ = _ztf()
    blocks = [(1, _encoded(parsed, mutated_tree(random, row, keep_types=True)))]
    return _damaged_container(random, schema, blocks) if random.random() < 0.5 else avro.container(schema, blocks)


@cache
def _rubin(schema_id):
    earlier = [rubin_source(midpointMjdTai=MJD - day) for day in (1, 2)]
    packet = rubin_packet(schema_id, {"prvDiaSources": earlier, "prvDiaForcedSources": earlier, "diaObject": {}})
    parsed = fastavro.parse_schema(rubin_schema(schema_id))
    return parsed, fastavro.schemaless_reader(io.BytesIO(packet[5:]), parsed), packet


def rubin(random):
    parsed, row, packet = _rubin(random.choice(RUBIN_IDS))
    packet = packet[:5] + _encoded(parsed, mutated_tree(random, row, keep_types=True))
    if random.random() < 0.1:
        return b"\0" + random.choice([*RUBIN_IDS, 0, 2**32 - 1]).to_bytes(4) + packet[5:]
    return mutated_bytes(random, packet) if random.random() < 0.4 else packet


def atlas(random):
    record = atlas_record(detected=random.sample(range(-5, 90), 2), missed=[-7])
    record["fp"] = [
        {"mjd_obs": MJD, "filter": "c", "uJy": 90.0, "duJy": 9.0},
        {"mjd_obs": MJD + 1, "filter": "o", "peakfit": 90.0, "dpeak": 9.0, "major": 2.0, "minor": 2.0, "zp": 22.0},
    ]
    text = json.dumps(mutated_tree(random, random.choice([record, [record]])))
    return (mutated_text(random, text) if random.random() < 0.2 else text).encode()


@cache
def _decoder(survey):
    return decoder(survey, Settings())


def decoding(survey, sound):
    """The packet is read between two sound ones, which must not notice."""

    def read(packet):
        _decoder(survey).adapter.recognises(packet)
        decoded = _decoder(survey).packets([sound(), packet, sound()], lambda row, why: DeadLetter(row, why, b""), 61e3)
        alerts, letters = decoded.alerts, decoded.dead_letters
        assert decoded.received == len(alerts) + len(letters)
        assert {letter.origin for letter in letters} <= {1}
        assert len(alerts) + len(letters) >= 3
        assert (alerts.alert_id[0], alerts.mjd[0]) == (alerts.alert_id[-1], alerts.mjd[-1])
        assert np.isfinite([alerts.mjd, alerts.ra_deg, alerts.dec_deg, alerts.flux_njy]).all()
        assert np.isfinite(alerts.points.mjd).all()
        "".join(alerts.object_id).encode()
        return not letters

    return read


def any_survey(random):
    survey, make = random.choice([("ztf", ztf), ("rubin", rubin), ("atlas", atlas)])
    return survey, [make(random) for _ in range(4)]


@cache
def _pipeline():
    return Pipeline.from_settings(Settings())


def score(given):
    """Whatever an adapter lets through, every stage must take. The broker would call its own fault a dead letter."""
    survey, packets = given
    decoded = _decoder(survey).packets(packets, lambda row, cause: DeadLetter("", f"unfit: {cause}", b""), 61e3)
    with Store(None) as store:
        store.meta(FIRST_RUN, "2026-01-01")
        Worker(store, _pipeline(), 100).commit(decoded)
        causes = [cause for (cause,) in store.database.rows("SELECT cause FROM dead_letters")]
    assert not [cause for cause in causes if "a stage failed" in cause], causes
    return bool(len(decoded.alerts))


TARGETS = {
    "avro-valid": (lambda random: avro.container(*_schema_and_blocks(random)), read_valid_container),
    "avro-container": (lambda random: _damaged_container(random, *_schema_and_blocks(random)), read_container),
    "avro-fenced": (_schema_and_body, read_between_fences),
    "ztf": (ztf, decoding("ztf", lambda: _ztf()[-1])),
    "rubin": (rubin, decoding("rubin", lambda: _rubin(1101)[-1])),
    "atlas": (atlas, decoding("atlas", cache(lambda: json.dumps(atlas_record()).encode()))),
    "pipeline": (any_survey, score),
}
