"""Boxes that people draw around a host or an artefact. An expert's stands at once, and volunteers' once they agree."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from skysieve.base.arrays import Floats
from skysieve.broker.people.marked_hosts import Box as HostBox
from skysieve.broker.people.marking import mark_host
from skysieve.broker.store import Store
from skysieve.review.app.accounts import Role
from skysieve.review.app.desk import Desk, Person
from skysieve.review.app.objects import Key, must_exist, standing_ids
from skysieve.review.app.queue import Queue
from skysieve.schemas.vocabulary import MISSING

LEAST_MARKERS, MOST_MARKERS = 3, 10
_MOST_LEARNED_FROM = 3000
_MOST_LISTED = 200
_SIDES = "east_arcsec, north_arcsec, width_arcsec, height_arcsec"
_Offset = Annotated[float, Field(ge=-300, le=300)]
_Side = Annotated[float, Field(gt=0, le=600)]


class Box(BaseModel, extra="forbid"):
    """Its centre is given from the source."""

    east_arcsec: _Offset
    north_arcsec: _Offset
    width_arcsec: _Side
    height_arcsec: _Side


class Marks(BaseModel, extra="forbid"):
    """A box that is left out says that there is no such thing."""

    host: Box | None = None
    artefact: Box | None = None


def agreed(store: Store, key: Key) -> dict[str, Box]:
    query = f"SELECT kind, {_SIDES} FROM agreed_boxes WHERE survey = ? AND object_id = ? AND width_arcsec IS NOT NULL"
    return {kind: _box(sides) for kind, *sides in store.database.rows(query, *key)}


def next_key(desk: Desk, queue: Queue, person: Person) -> Key | None:
    """Return an object with stamps that still needs this person's marks. Those that others have begun come first."""
    rows = desk.store.database.rows
    begun = rows(f"SELECT survey, object_id FROM boxes ORDER BY id DESC LIMIT {_MOST_LISTED}")
    keys = [*(Key(*row) for row in begun), *queue.ranked(_MOST_LISTED)]
    has_stamps = f"stamps_id != {MISSING} AND EXISTS (SELECT 1 FROM stamps WHERE id = stamps_id)"
    same = "survey = objects.survey AND object_id = objects.object_id"
    unsettled = f"(SELECT count(*) FROM agreed_boxes WHERE {same}) < {len(Marks.model_fields)}"
    query = "SELECT survey, object_id FROM boxes WHERE author = ? AND object_id = ANY(?)"
    seen = set(rows(query, person.name, [key.object_id for key in keys]))
    return next(
        iter(standing_ids(desk.store, [key for key in keys if key not in seen], f"{has_stamps} AND {unsettled}")), None
    )


def save(desk: Desk, person: Person, key: Key, marks: Marks) -> None:
    """A person's new marks on an object replace their old ones."""
    store = desk.writer
    must_exist(desk.store, key)

    def record() -> None:
        store.database.run("DELETE FROM boxes WHERE survey = ? AND object_id = ? AND author = ?", *key, person.name)
        store.database.run_each(
            f"INSERT INTO boxes (survey, object_id, author, kind, {_SIDES}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(*key, person.name, kind, *_sides(box)) for kind, box in marks],
        )

    store.atomically(record)
    settled = {
        row[0]
        for row in desk.store.database.rows("SELECT kind FROM agreed_boxes WHERE survey = ? AND object_id = ?", *key)
    }
    for kind, box in marks:
        if person.role >= Role.EXPERT:
            _settle(desk, key, kind, box)
        elif kind not in settled:
            _weigh(desk, key, kind)


def _weigh(desk: Desk, key: Key, kind: str) -> None:
    query = f"SELECT survey, object_id, author, {_SIDES} FROM boxes WHERE kind = ? ORDER BY id DESC LIMIT ?"
    rows = desk.store.database.rows(query, kind, _MOST_LEARNED_FROM)[::-1]
    subjects = [Key(*row[:2]).subject for row in rows]
    if (markers := subjects.count(key.subject)) < LEAST_MARKERS:
        return None
    from skysieve.review.crowd.boxes import agree

    centre, size = np.split(np.array([row[3:] for row in rows], float), 2, axis=1)
    found = agree(subjects, [row[2] for row in rows], np.hstack([centre - size / 2, centre + size / 2]))
    if not (found.subjects["retired"][found.subjects["subject"] == key.subject].all() or markers >= MOST_MARKERS):
        return None
    chance = np.where(found.boxes["subject"] == key.subject, found.boxes["probability"], 0)
    if chance.max(initial=0) <= 0.5:
        return _settle(desk, key, kind, None)
    corners: Floats = np.array([found.boxes[name][chance.argmax()] for name in ("x1", "y1", "x2", "y2")])
    return _settle(desk, key, kind, _box([*(corners[:2] + corners[2:]) / 2, *(corners[2:] - corners[:2])]))


def _settle(desk: Desk, key: Key, kind: str, box: Box | None) -> None:
    store = desk.writer

    def work() -> None:
        store.database.run("DELETE FROM agreed_boxes WHERE survey = ? AND object_id = ? AND kind = ?", *key, kind)
        statement = f"INSERT INTO agreed_boxes (survey, object_id, kind, {_SIDES}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        store.database.run(statement, *key, kind, *_sides(box))
        if kind == "host":
            mark_host(store, *key, HostBox(**box.model_dump()) if box else None, desk.limits(key.survey))

    store.atomically(work)


def _sides(box: Box | None) -> list[float | None]:
    return [getattr(box, name, None) for name in Box.model_fields]


def _box(sides: list[float]) -> Box:
    return Box(**dict(zip(Box.model_fields, sides, strict=True)))
