"""What the broker reads and writes, a batch at a time."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from skysieve.base.arrays import Array, Bools, Columns, Ints, Texts
from skysieve.base.errors import SkysieveError
from skysieve.broker.decisions import MEMORY, blank_memory
from skysieve.broker.outbox import Parcel
from skysieve.broker.store.database import Database
from skysieve.schemas.alerts import DeadLetter
from skysieve.schemas.codec.spans import Spans
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.encoding import CURVE, NO_IMAGES, Codec, arrays_of, read_curves
from skysieve.schemas.vocabulary import Route

_MEMORY_NAMES = MEMORY.names or ()
_MEMORY_COLUMNS = ", ".join(_MEMORY_NAMES)
_OBJECT_VALUES = ", ".join("?" * (len(_MEMORY_NAMES) + 4))
_LISTED = "(SELECT value FROM json_each(?))"
_EMPTY_CURVE = b"\0"


@dataclass(frozen=True)
class Objects:
    survey: str
    object_id: Texts
    memory: Array
    curves: LightCurves


class Progress(NamedTuple):
    """How far a partition has been read."""

    next_offset: int
    newest_mjd: float
    topic_id: str = ""
    """Kafka's own, which changes if the topic is made anew."""


class Store:
    def __init__(self, path: Path | None) -> None:
        self._database = database = Database(path)
        self.transaction, self.checkpoint, self.close = database.transaction, database.checkpoint, database.close

    @classmethod
    def existing(cls, path: Path) -> Self:
        if not path.is_file():
            raise SkysieveError(f"There is no store at {path}. Name the one that `run` or `score` wrote with --store.")
        return cls(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Facts about the store itself

    def meta(self, name: str, first_value: str | None = None) -> str | None:
        """Return a value that never changes, storing `first_value` if there is none yet."""
        if first_value is not None:
            self._database.run("INSERT INTO meta VALUES (?, ?) ON CONFLICT DO NOTHING", name, first_value)
        return next((value for (value,) in self._database.rows("SELECT value FROM meta WHERE name = ?", name)), None)

    def counters(self) -> dict[str, int]:
        return dict(self._database.rows("SELECT name, value FROM counters"))

    def count(self, increments: Mapping[str, int]) -> None:
        self._database.run_each(
            """INSERT INTO counters VALUES (?, ?)
            ON CONFLICT (name) DO UPDATE SET value = counters.value + excluded.value""",
            (item for item in increments.items() if item[1]),
        )

    def _schema_id(self, schema: str) -> int:
        known = self._database.rows("SELECT id FROM schemas WHERE json = ?", schema)
        return int((known or self._database.rows("INSERT INTO schemas (json) VALUES (?) RETURNING id", schema))[0][0])

    def _schema(self, schema_id: int) -> str:
        return str(self._database.rows("SELECT json FROM schemas WHERE id = ?", schema_id)[0][0])

    # Objects

    def load_objects(self, survey: str, object_id: Texts) -> Objects:
        """Return these objects, blank where they are new."""
        names, named = (
            object_id.tolist(),
            "json_each(?) AS wanted CROSS JOIN objects ON survey = ? AND object_id = wanted.value",
        )
        self._database.read_ahead(f"SELECT sum(revision) FROM {named}", names, survey)
        rows = self._database.rows(
            f"SELECT wanted.key, schema_id, curve, {_MEMORY_COLUMNS} FROM {named}", json.dumps(names), survey
        )
        count = len(object_id)
        memory = blank_memory(count)
        curves, schema_ids = np.full(count, None, object), np.full(count, self._schema_id(CURVE.schema))
        curves.fill(_EMPTY_CURVE)
        if rows:
            places, *columns = zip(*rows, strict=True)
            found = np.array(places)
            for target, values in zip(
                (schema_ids, curves, *map(memory.__getitem__, _MEMORY_NAMES)), columns, strict=True
            ):
                target[found] = np.array(values, target.dtype)
        return Objects(survey, object_id, memory, read_curves(Spans.of(curves.tolist()), schema_ids, self._schema))

    def save_objects(self, objects: Objects, curves: Spans) -> None:
        # Replacing moves a row to the table's end. Growing it where it lies would rewrite its neighbours' pages too.
        self._database.run_each(
            f"REPLACE INTO objects ({_MEMORY_COLUMNS}, schema_id, curve, survey, object_id) VALUES ({_OBJECT_VALUES})",
            zip(
                # As floats, integers and bytearrays, since SQLite binds other types far more slowly.
                *(
                    objects.memory[name].astype("f8" if MEMORY[name].kind == "f" else "i8").tolist()
                    for name in _MEMORY_NAMES
                ),
                repeat(self._schema_id(CURVE.schema)),
                map(bytearray, curves.views()),
                repeat(objects.survey),
                objects.object_id.tolist(),
            ),
        )

    def due_objects(self, survey: str, mjd: float, limit: int) -> Texts:
        query = "SELECT object_id FROM objects WHERE survey = ? AND due_mjd < ? ORDER BY due_mjd LIMIT ?"
        return np.array([name for (name,) in self._database.rows(query, survey, mjd, limit)], object)

    def standing(self, survey: str, object_id: str) -> tuple[Route, int, int] | None:
        """Return an object's route, and the ids of the decision that stands and of its latest."""
        query = "SELECT route, decision_id, latest_id FROM objects WHERE survey = ? AND object_id = ?"
        rows = self._database.rows(query, survey, object_id)
        return (Route(rows[0][0]), rows[0][1], rows[0][2]) if rows else None

    def garbage(self, before_id: int, limit: int) -> Ints:
        """Return the ids of the decisions that keep objects in garbage, newest first."""
        query = f"""SELECT decision_id FROM objects WHERE route = {Route.GARBAGE.value} AND decision_id < ?
            ORDER BY decision_id DESC LIMIT ?"""
        return _integers(self._database.rows(query, before_id, limit))

    # Decisions

    def seen_alerts(self, survey: str, alert_id: Ints) -> dict[int, int]:
        """Return the id of the decision on each of these that has one."""
        query = (
            f"SELECT alert_id, id FROM decisions WHERE survey = ? AND alert_id IS NOT NULL AND alert_id IN {_LISTED}"
        )
        return dict(self._database.rows(query, survey, json.dumps(alert_id.tolist())))

    def new_decision_ids(self, count: int) -> Ints:
        return np.arange(count) + int(self._database.rows("SELECT coalesce(max(id), 0) + 1 FROM decisions")[0][0])

    def add_decisions(
        self, survey: str, ids: Ints, previous_ids: Ints, alert_id: Ints | None, schema: str, records: Spans
    ) -> None:
        alerts = repeat(None) if alert_id is None else alert_id.tolist()
        columns = ids.tolist(), previous_ids.tolist(), repeat(survey), alerts, repeat(self._schema_id(schema))
        self._database.run_each(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)",
            zip(*columns, map(bytearray, records.views()), strict=False),
        )

    def decisions(self, ids: Ints, codec: Codec) -> Columns:
        rows = self._database.rows(
            """SELECT schema_id, record FROM json_each(?) AS wanted CROSS JOIN decisions ON decisions.id = wanted.value
            ORDER BY wanted.key""",
            json.dumps(ids.tolist()),
        )
        return arrays_of(codec.read(Spans.of([row[1] for row in rows]), _integers(rows), self._schema))

    def chain(self, latest_id: int) -> Ints:
        """Return the ids of an object's decisions, oldest first."""
        query = """WITH RECURSIVE chain (id, previous_id) AS (
                SELECT id, previous_id FROM decisions WHERE id = ?
                UNION ALL SELECT d.id, d.previous_id FROM chain JOIN decisions AS d ON d.id = chain.previous_id
            ) SELECT id FROM chain ORDER BY id"""
        return _integers(self._database.rows(query, latest_id))

    # Stamps

    def add_stamps(self, ids: Ints, images: Spans, expiring: Bools) -> None:
        self._database.run_each(
            "INSERT INTO stamps VALUES (?, ?)", zip(ids.tolist(), map(bytearray, images.views()), strict=True)
        )
        sizes = images.size[expiring].tolist()
        self._database.run_each(
            "INSERT INTO expiring_stamps VALUES (?, ?)", zip(ids[expiring].tolist(), sizes, strict=True)
        )
        self.count({"expiring_stamp_bytes": sum(sizes)})

    def stamps(self, ids: Ints) -> Spans:
        query = f"SELECT id, images FROM stamps WHERE id IN {_LISTED}"
        found = dict(self._database.rows(query, json.dumps(ids.tolist())))
        return Spans.of([found.get(each, NO_IMAGES) for each in ids.tolist()])

    def keep_stamps(self, ids: Ints) -> None:
        """Stop these from expiring."""
        query = f"DELETE FROM expiring_stamps WHERE id IN {_LISTED} RETURNING size_bytes"
        self.count(
            {"expiring_stamp_bytes": -int(_integers(self._database.rows(query, json.dumps(ids.tolist()))).sum())}
        )

    def delete_stamps(self, ids: Ints) -> None:
        self.keep_stamps(ids)
        self._database.run(f"DELETE FROM stamps WHERE id IN {_LISTED}", json.dumps(ids.tolist()))

    def expire_stamps(self, budget_bytes: float) -> None:
        while (excess_bytes := self.counters().get("expiring_stamp_bytes", 0) - budget_bytes) > 0:
            ids, sizes = np.array(self._database.rows("SELECT * FROM expiring_stamps ORDER BY id LIMIT 500")).T
            self.delete_stamps(ids[np.cumsum(sizes) - sizes < excess_bytes])

    # Input

    def add_dead_letters(self, survey: str, letters: Sequence[DeadLetter]) -> None:
        statement = "INSERT INTO dead_letters (survey, origin, cause, payload) VALUES (?, ?, ?, ?)"
        self._database.run_each(statement, ((survey, *letter) for letter in letters))

    def progress(self, survey: str) -> dict[tuple[str, int], Progress]:
        query = "SELECT topic, partition, next_offset, newest_mjd, topic_id FROM offsets WHERE survey = ?"
        return {(topic, partition): Progress(*rest) for topic, partition, *rest in self._database.rows(query, survey)}

    def save_progress(self, survey: str, progress: Mapping[tuple[str, int], Progress]) -> None:
        self._database.run_each(
            """INSERT INTO offsets VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (survey, topic, partition) DO UPDATE
            SET next_offset = excluded.next_offset, topic_id = excluded.topic_id,
                newest_mjd = max(offsets.newest_mjd, excluded.newest_mjd)""",
            ((survey, *partition, *each) for partition, each in progress.items()),
        )

    # The outbox

    def enqueue(self, parcel: Parcel) -> None:
        statement = "INSERT INTO outbox (token, schema_id, messages, deliveries, envelopes) VALUES (?, ?, ?, ?, ?)"
        self._database.run(statement, secrets.token_hex(12), self._schema_id(parcel.schema), *parcel[1:])
        self.count({"backlog": parcel.messages})

    def oldest_parcels(self, most_bytes: int) -> dict[str, Parcel]:
        """Return parcels by their tokens: at least one if there is any, and no more once they make `most_bytes`."""
        with self.transaction(writing=False):
            sizes = _integers(self._database.rows("SELECT length(envelopes) FROM outbox ORDER BY id LIMIT 500"))
            rows = self._database.rows(
                """SELECT token, json, messages, deliveries, envelopes
                FROM outbox CROSS JOIN schemas ON schemas.id = schema_id ORDER BY outbox.id LIMIT ?""",
                int((np.cumsum(sizes) - sizes < most_bytes).sum()),
            )
        return {token: Parcel(*rest) for token, *rest in rows}

    def dequeue(self, tokens: Sequence[str]) -> None:
        """Delete parcels that have been published. They are the oldest, if they are still here."""
        with self.transaction():
            oldest = self._database.rows("SELECT id, token, messages FROM outbox ORDER BY id LIMIT ?", len(tokens))
            done = [row for row in oldest if row[1] in tokens]
            self._database.run_each("DELETE FROM outbox WHERE id = ?", (row[:1] for row in done))
            self.count({"backlog": -sum(row[2] for row in done)})


def _integers(rows: list[Any]) -> Ints:
    return np.array([row[0] for row in rows], np.int64)
