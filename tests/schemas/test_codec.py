import io
import tarfile

import fastavro
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysieve.consumers.ztf import ZtfAdapter
from skysieve.schemas.codec.container import MAX_PACKET_BYTES, ContainerReader
from skysieve.schemas.codec.records import ROOT, As, Projection
from skysieve.schemas.codec.spans import Spans
from skysieve.schemas.codec.writer import Writer
from skysieve.simulate import detection, ztf_packet

LONGS = st.integers(-(2**63), 2**63 - 1)
PLAIN = {
    "boolean": st.booleans(),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": LONGS,
    "float": st.floats(width=32),
    "double": st.floats(),
    "string": st.text(max_size=8),
    "bytes": st.binary(max_size=200),
}


@st.composite
def any_type(draw, name, depth=0):
    """Draw an Avro type, and the strategy for its values."""
    kind = draw(st.sampled_from([*PLAIN, "enum", "fixed"] + ["record", "array", "map", "union"] * 3 * (depth < 3)))
    if kind in PLAIN:
        return kind, PLAIN[kind]
    if kind == "enum":
        return {"type": kind, "name": name, "symbols": ["A", "B"]}, st.sampled_from("AB")
    if kind == "fixed":
        return {"type": kind, "name": name, "size": 3}, st.binary(min_size=3, max_size=3)
    inner, values = draw(any_type(f"{name}_", depth + 1))
    if kind == "record":
        return {"type": kind, "name": name, "fields": [{"name": "x", "type": inner}]}, st.fixed_dictionaries(
            {"x": values}
        )
    if kind == "array":
        return {"type": kind, "items": inner}, st.lists(values, max_size=3)
    if kind == "map":
        return {"type": kind, "values": inner}, st.dictionaries(st.text(max_size=3), values, max_size=3)
    if isinstance(inner, list):
        return inner, values
    extra = [{"type": "fixed", "name": f"{name}x", "size": 5}] * draw(st.integers(0, 1))
    return draw(st.permutations(["null", inner, *extra])), st.none() | values


def record(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": each} for field, each in types.items()]}


def container(schema, rows, **options):
    file = io.BytesIO()
    fastavro.writer(file, schema, rows, **options)
    return file.getvalue()


def at_path(value, path):
    for name in path.split("."):
        value = value and value.get(name)
    return value


def assert_reads_as_fastavro(packets, projection):
    read = ContainerReader(projection).read(packets)
    expected = [row for packet in packets for row in fastavro.reader(io.BytesIO(packet))]
    assert (read.failures, len(read)) == ({}, len(expected))
    for name, fields in projection.tables.items():
        table, groups = read.tables[name], [(row.get(name) or []) if name else [row] for row in expected]
        assert list(np.diff(table.offsets)) == list(map(len, groups))
        for path, kind in fields.items():
            values = [at_path(item, path) for group in groups for item in group]
            if kind is As.BYTES:
                spans = table.spans[path]
                ours = [None if size < 0 else each for each, size in zip(spans.to_bytes(), spans.size, strict=True)]
                assert ours == [each.encode() if isinstance(each, str) else each for each in values]
            elif kind is As.INTEGER:
                assert table[path].tolist() == [-1 if each is None else each for each in values]
            else:
                np.testing.assert_array_equal(table[path], np.array(values, float))


@given(st.data(), any_type("a"), any_type("b"), st.sampled_from(["null", "deflate", "snappy"]))
def test_wanted_fields_are_found_among_any_others(data, before, between, codec):
    item = record("Item", skipped=between[0], value=["float", "null"])
    schema = record(
        "Root", skipped=before[0], id="long", items=["null", {"type": "array", "items": item}], text=["null", "string"]
    )
    items = st.lists(st.fixed_dictionaries({"skipped": between[1], "value": st.none() | PLAIN["float"]}), max_size=4)
    row = st.fixed_dictionaries(
        {"skipped": before[1], "id": LONGS, "items": st.none() | items, "text": st.none() | st.text()}
    )
    rows = data.draw(st.lists(row, min_size=1, max_size=4))
    projection = Projection(
        {ROOT: {"id": As.INTEGER, "text": As.BYTES, "absent": As.NUMBER}, "items": {"value": As.NUMBER}}
    )
    assert_reads_as_fastavro([container(schema, rows, codec=codec, sync_interval=30)] * 2, projection)


def test_every_real_packet_in_one_batch_has_fastavros_values(data):
    packets = [path.read_bytes() for path in sorted((data / "ztf/avro").rglob("*.avro"))]
    for path in (data / "ztf/tar").iterdir():
        with tarfile.open(path) as archive:
            packets += [archive.extractfile(each).read() for each in archive if each.name.endswith(".avro")]
    assert len(packets) == 1123
    assert_reads_as_fastavro(packets, ZtfAdapter.projection)


GOOD = ztf_packet(history=[detection(60999.3, 19.0)])


@given(st.integers(0, len(GOOD) - 1))
def test_a_packet_cut_anywhere_fails_alone(size):
    read = ContainerReader(ZtfAdapter.projection).read([GOOD, GOOD[:size], GOOD])
    assert (list(read.failures), list(read.source)) == ([1], [0, 2])


def test_damaged_packets_never_disturb_their_neighbours():
    random, packets = np.random.default_rng(0), []
    for _ in range(3000):
        damaged = np.frombuffer(GOOD, np.uint8).copy()
        damaged[-random.integers(1, 1500, 3)] = random.choice([0, 1, 2, 0x7F, 0x80, 0xFF], 3)
        packets += [damaged.tobytes(), GOOD]
    read = ContainerReader(ZtfAdapter.projection).read(packets)
    assert read.failures
    assert sorted([*read.failures, *read.source]) == list(range(len(packets)))
    intact = read.source % 2 == 1
    assert (intact.sum(), set(read.root["candidate.magpsf"][intact])) == (3000, {18.5})


def nested(depth):
    return record(f"R{depth}", inner=nested(depth - 1)) if depth else "int"


def header(schema):
    metadata = io.BytesIO()
    fastavro.schemaless_writer(metadata, {"type": "map", "values": "string"}, {"avro.schema": schema})
    return b"Obj\x01" + metadata.getvalue() + bytes(16)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"<html>", "not Avro"),
        (lambda: GOOD + bytes(MAX_PACKET_BYTES), "larger than the limit"),
        (
            lambda: container(record("R", x="bytes"), [{"x": bytes(2 * MAX_PACKET_BYTES)}], codec="deflate"),
            "decompressed",
        ),
        (
            lambda: container(record("R", x="bytes"), [{"x": bytes(2 * MAX_PACKET_BYTES)}], codec="snappy"),
            "decompressed",
        ),
        (lambda: container(nested(40), []), "nests deeper"),
        (lambda: container(record("R", again=["null", "R"]), []), "nests deeper"),
        (lambda: container(record("R", x={"type": "array", "items": "null"}), []), "array of nothing"),
        (lambda: container(record("R", objectId="int"), [{"objectId": 1}]), "objectId has type int"),
        (lambda: container(record("R", x="int"), []), "no record"),
        (lambda: header('{"type": "bogus"}'), "not valid Avro"),
        (lambda: header("[" * 100_000), "corrupt"),
    ],
)
def test_what_cannot_be_read_is_named(make, cause):
    assert cause in ContainerReader(ZtfAdapter.projection).read([make()]).failures[0]


ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "id": LONGS,
            "flag": st.booleans(),
            "text": st.none() | st.text(),
            "items": st.lists(
                st.fixed_dictionaries({"value": st.none() | st.floats(-1e9, 1e9, width=32)}), max_size=70
            ),
            "last": st.floats(allow_nan=False),
        }
    )
)


@given(ROWS)
def test_the_writer_gives_fastavros_bytes(rows):
    items = {"type": "array", "items": record("Item", value=["null", "float"])}
    schema = record("Root", id="long", flag="boolean", text=["null", "string"], items=items, last="double")
    dtypes = {"id": np.int64, "flag": bool, "text": object, "last": float}
    columns = {name: np.array([row[name] for row in rows], dtype) for name, dtype in dtypes.items()}
    columns["items"] = np.cumsum([0, *(len(row["items"]) for row in rows)])
    columns["items.value"] = np.array([item["value"] for row in rows for item in row["items"]], float)
    expected = [io.BytesIO() for _ in rows]
    for file, row in zip(expected, rows, strict=True):
        fastavro.schemaless_writer(file, schema, row)
    assert Writer(schema).write(columns).to_bytes() == [file.getvalue() for file in expected]


@given(st.lists(st.tuples(st.binary(), st.binary())))
def test_pasting_joins_row_by_row(pairs):
    pasted = Spans.pasted([Spans.of([pair[side] for pair in pairs]) for side in (0, 1)])
    assert pasted.to_bytes() == [left + right for left, right in pairs]
    assert pasted.take(np.arange(len(pairs))[::-1]).to_bytes() == [left + right for left, right in reversed(pairs)]
