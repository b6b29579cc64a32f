"""Objects, and the chain of decisions on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from skysieve.base.arrays import Array, Columns, Ints, Texts
from skysieve.broker.decisions import MEMORY, blank_memory
from skysieve.broker.store.database import integers
from skysieve.broker.store.transactions import Transactions
from skysieve.schemas.codec.spans import Spans
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.encoding import CURVE, Codec, arrays_of, read_curves
from skysieve.schemas.vocabulary import Route

PORTION_BYTES = 8 * 2**20
"""Of stored curves. While they are worked on, they take about ten times as much."""
_SHORT_CURVE_BYTES = 2**14
_NAME, _SIZE = 0, 1
_MEMORY_NAMES = MEMORY.names or ()
_EMPTY_CURVE = b"\0"


@dataclass(frozen=True)
class Objects:
    survey: str
    object_id: Texts
    memory: Array
    curves: LightCurves


class ObjectTables(Transactions):
    def load_objects(self, survey: str, object_id: Texts) -> Objects:
        """Return these distinct objects, blank where they are new."""
        return self._objects(survey, object_id, self._object_rows(survey, object_id.tolist()))

    def load_in_portions(self, survey: str, object_id: Texts) -> Iterator[Objects]:
        """Yield the same, a few at a time if their curves are long, so that memory does not grow as they do."""
        short = f"CASE WHEN length(curve) <= {_SHORT_CURVE_BYTES} THEN curve END"
        rows = self._object_rows(survey, names := object_id.tolist(), short)
        sizes = np.zeros(len(names), np.int64)
        sizes[places := _places([row[_NAME] for row in rows], names)] = [row[_SIZE] for row in rows]
        portion = (np.cumsum(sizes) - sizes) // PORTION_BYTES
        for each in np.unique(portion):
            long = (portion == each) & (sizes > _SHORT_CURVE_BYTES)
            whole = list(compress(rows, (portion == each)[places] & ~long[places]))
            whole += self._object_rows(survey, object_id[long].tolist()) if long.any() else []
            yield self._objects(survey, object_id[portion == each], whole)

    def _object_rows(self, survey: str, names: list[str], curve: str = "curve") -> list[Any]:
        named = "objects WHERE survey = ? AND object_id = ANY(?)"
        self.database.read_ahead(f"SELECT sum(revision) FROM {named}", survey, names)
        query = f"SELECT object_id, length(curve), schema_id, {curve}, {', '.join(_MEMORY_NAMES)} FROM {named}"
        return self.database.rows(query, survey, names)

    def _objects(self, survey: str, object_id: Texts, rows: list[Any]) -> Objects:
        memory, count = blank_memory(len(object_id)), len(object_id)
        curves, schema_ids = np.full(count, None, object), np.full(count, self._schema_id(CURVE.schema))
        curves.fill(_EMPTY_CURVE)
        if rows:
            stored_names, _, *columns = zip(*rows, strict=True)
            found = _places(stored_names, object_id.tolist())
            for target, values in zip(
                (schema_ids, curves, *map(memory.__getitem__, _MEMORY_NAMES)), columns, strict=True
            ):
                target[found] = np.array(values, target.dtype)
        return Objects(survey, object_id, memory, read_curves(Spans.of(curves.tolist()), schema_ids, self._schema))

    def save_objects(self, objects: Objects, curves: Spans, replaced_ids: Ints) -> None:
        """Replace the rows that were read, named by their `latest_id`.

        If another writer has replaced or created one since, its row is not deleted and clashes with ours by name.
        A new row also goes to the table's end, where growing one in place would rewrite its neighbours' pages too.
        """
        self.database.delete("objects", "latest_id", replaced_ids[replaced_ids > 0])
        order = np.argsort(objects.memory["latest_id"])
        columns = {name: objects.memory[name][order] for name in _MEMORY_NAMES}
        named = {"survey": objects.survey, "object_id": objects.object_id[order]}
        curve = {"schema_id": self._schema_id(CURVE.schema), "curve": curves.take(order)}
        self.database.insert("objects", columns | named | curve)

    def due_objects(self, survey: str, mjd: float, limit: int) -> Texts:
        query = "SELECT object_id FROM objects WHERE survey = ? AND due_mjd < ? ORDER BY due_mjd LIMIT ?"
        return np.array([name for (name,) in self.database.rows(query, survey, mjd, limit)], object)

    def standing(self, survey: str, object_id: str) -> tuple[Route, int, int] | None:
        """Return an object's route, and the ids of the decision that stands and of its latest."""
        query = "SELECT route, decision_id, latest_id FROM objects WHERE survey = ? AND object_id = ?"
        rows = self.database.rows(query, survey, object_id)
        return (Route(rows[0][0]), rows[0][1], rows[0][2]) if rows else None

    def garbage(self, before_id: int, limit: int) -> Ints:
        """Return the ids of the decisions that keep objects in garbage, newest first."""
        query = f"""SELECT decision_id FROM objects WHERE route = {Route.GARBAGE.value} AND decision_id < ?
            ORDER BY decision_id DESC LIMIT ?"""
        return integers(self.database.rows(query, before_id, limit))

    def seen_alerts(self, survey: str, alert_id: Ints) -> dict[int, int]:
        """Return the id of the decision on each of these that has one."""
        query = "SELECT alert_id, id FROM decisions WHERE survey = ? AND alert_id IS NOT NULL AND alert_id = ANY(?)"
        return dict(self.database.rows(query, survey, alert_id.tolist()))

    def new_decision_ids(self, count: int) -> Ints:
        return self.database.new_ids("decisions", count)

    def add_decisions(
        self, survey: str, ids: Ints, previous_ids: Ints, alert_id: Ints | None, schema: str, records: Spans
    ) -> None:
        chain = {"id": ids, "previous_id": previous_ids, "survey": survey, "alert_id": alert_id}
        self.database.insert("decisions", chain | {"schema_id": self._schema_id(schema), "record": records})

    def decisions(self, ids: Ints, codec: Codec) -> Columns:
        """Return these decisions in the order asked for. Any that retention has removed are left out."""
        query = "SELECT schema_id, record, id FROM decisions WHERE id = ANY(?)"
        found = {row[2]: row for row in self.database.rows(query, ids.tolist())}
        rows = [found[each] for each in ids.tolist() if each in found]
        return arrays_of(codec.read(Spans.of([row[1] for row in rows]), integers(rows), self._schema))

    def chain(self, latest_id: int) -> Ints:
        """Return the ids of an object's decisions, oldest first."""
        query = """WITH RECURSIVE chain (id, previous_id) AS (
                SELECT id, previous_id FROM decisions WHERE id = ?
                UNION ALL SELECT d.id, d.previous_id FROM chain JOIN decisions AS d ON d.id = chain.previous_id
            ) SELECT id FROM chain ORDER BY id"""
        return integers(self.database.rows(query, latest_id))


def _places(some: Sequence[str], names: list[str]) -> Ints:
    place = dict(zip(names, range(len(names)), strict=True))
    return np.fromiter(map(place.__getitem__, some), np.int64, len(some))
