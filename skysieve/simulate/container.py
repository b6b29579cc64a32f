"""Write a ZTF message: an Avro container with one alert in it.

An Avro record is its fields end to end, so a history entry is encoded once and reused by every packet that repeats it.
"""

import io
from collections.abc import Sequence

import fastavro
from fastavro.types import Schema

from skysieve.simulate import layout
from skysieve.simulate.layout import Record

_SYNC_MARKER = b"skysieve.example"
_NULL, _NOT_NULL, _END_OF_ARRAY = b"\x00", b"\x02", b"\x00"
_HEAD = fastavro.parse_schema({**layout.ALERT, "fields": layout.ALERT["fields"][:5]})  # up to the candidate
_PREVIOUS, _FORCED, _CUTOUT = map(fastavro.parse_schema, (layout.PREVIOUS, layout.FORCED, layout.CUTOUT))


def encode_previous(entry: Record) -> bytes:
    return _encode(_PREVIOUS, entry)


def encode_forced(entry: Record) -> bytes:
    return _encode(_FORCED, entry)


def container(
    object_id: str, candidate: Record, history: Sequence[bytes], forced: Sequence[bytes], stamps: Sequence[bytes] | None
) -> bytes:
    """Return the message, given encoded entries, and the science, template and difference stamps if any."""
    alert_id = candidate["candid"]
    head = {"schemavsn": layout.VERSION, "publisher": "skysieve (simulated)", "objectId": object_id, "candid": alert_id}
    parts = [_encode(_HEAD, {**head, "candidate": candidate}), _array(history), _array(forced)]
    for index, name in enumerate(("targ_sci", "ref", "targ_refmsci")):
        cutout = stamps and {"fileName": f"candid{alert_id}_{name}.fits.gz", "stampData": stamps[index]}
        parts.append(_NOT_NULL + _encode(_CUTOUT, cutout) if cutout else _NULL)
    return b"".join([_HEADER, _encode("long", 1), _encode("bytes", b"".join(parts)), _SYNC_MARKER])


def _array(items: Sequence[bytes]) -> bytes:
    return b"".join([_NOT_NULL, _encode("long", len(items)), *items, _END_OF_ARRAY]) if items else _NULL


def _encode(schema: Schema, value: object) -> bytes:
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, value)
    return buffer.getvalue()


def _header() -> bytes:
    buffer = io.BytesIO()
    fastavro.writer(buffer, layout.ALERT, [], sync_marker=_SYNC_MARKER)
    return buffer.getvalue()


_HEADER = _header()
