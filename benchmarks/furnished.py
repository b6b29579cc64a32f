"""A store as years of use leave it: old objects, a crowded field, votes, tags and dead letters, and a night on top."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.load import FIRST_CANDID, NIGHT_MJD, STORED_PREFIX, Load, Template, decode
from skysieve.base.grid import cells_of
from skysieve.broker.archive.rows import containers_of
from skysieve.broker.filters import shelf
from skysieve.broker.filters.file import EXAMPLES, read_filter_file
from skysieve.broker.store import Store
from skysieve.broker.worker import Worker
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.ztf import ZtfAdapter
from skysieve.review.app import notes
from skysieve.review.app.objects import Key
from skysieve.review.app.transients import ANSWERS
from skysieve.schemas.alerts import DeadLetter
from skysieve.simulate import detection, limit, ztf_packet
from tests.parts import DATA

FOLLOWED = "ZTF19follows"
"""The object that commands and pages are asked about."""
POINTS_PER_ALERT = 5
CROWDED_DEG = 270.0, -29.0
"""A hundredth of the old objects lie within a degree of this."""
NIGHT_ALERTS, _BATCH = 10_000, 2000
_OLD = [{"drb": 0.01, "rb": 0.05}, {}, {}, *[{"ssdistnr": 0.3, "ssmagnr": 18.5, "ssnamenr": "433"}] * 7]
"""Of every ten, the first is in garbage."""
_VOTES_PER_SUBJECT, _VOTERS = 5, 1000
_PLACES_AT_ONCE = 500_000


@dataclass(frozen=True)
class Furnished:
    path: Path
    objects: int
    night: list[tuple[str, bytes]]
    """The keys and values of its messages."""
    followed: list[tuple[str, bytes]]


def old_name(serial):
    return f"{STORED_PREFIX}{serial:07}"


def furnish(path, objects, decisions, pipeline):
    """Make a store of so many old objects, in which `FOLLOWED` has so many decisions."""
    old, tonight = (Load(DATA / "ztf" / "avro" / "fp-hists", objects) for _ in range(2))
    old.templates = [Template(ztf_packet(candid=FIRST_CANDID, **fields)) for fields in _OLD]
    old.fill_store(path, pipeline)
    with Store(path) as store:
        with store.transaction():
            _place(store, objects)
            _add_votes(store, objects // 100)
            store.add_dead_letters("ztf", [DeadLetter("ztf[0]@0", "it is not Avro", bytes(100))] * (objects // 100))
        notes.add(store, [Key("ztf", old_name(each)) for each in range(0, objects, 100)], "tag", "dismissed", "ada")
        worker, decoder = Worker(store, pipeline), Decoder(ZtfAdapter())

        def messages_of(packets):
            done = worker.commit(decode(decoder, packets))
            return [
                pair
                for (_, columns), curves in zip(done.parts, done.curves, strict=True)
                for pair in zip(columns["object_id"], containers_of(columns, curves), strict=True)
            ]

        followed = messages_of([_followed(days) for days in np.arange(1 - decisions, 1) / 2])
        # Only its new objects, so that the old ones keep their routes.
        night = [pair for _ in range(NIGHT_ALERTS // _BATCH) for pair in messages_of(tonight.take(2 * _BATCH)[::2])]
        with store.transaction():
            shelf.put(store, read_filter_file(EXAMPLES))
    return Furnished(path, objects, night, followed)


def _followed(days):
    earlier_mjd = NIGHT_MJD + days - 0.05 * np.arange(1, POINTS_PER_ALERT)
    history = [limit(earlier_mjd[0]), *(detection(mjd, 18.5 + 0.4 * np.sin(9 * mjd)) for mjd in earlier_mjd[1:])]
    return ztf_packet(FOLLOWED, NIGHT_MJD + days, history, stamps=not days, ra=200.0)


def _place(store, objects):
    """Write the index of positions in its own order, which is many times quicker than the order of discovery."""
    random, crowded = np.random.default_rng(0), objects // 100
    ra_deg, dec_deg = random.uniform(0, 360, objects), np.degrees(np.arcsin(random.uniform(-0.5, 1, objects)))
    ra_deg[:crowded], dec_deg[:crowded] = (each + random.uniform(-0.7, 0.7, crowded) for each in CROWDED_DEG)
    cell = cells_of(ra_deg, dec_deg)
    store.database.run("DELETE FROM positions")
    for rows in np.array_split(np.argsort(cell, kind="stable"), objects // _PLACES_AT_ONCE + 1):
        store.database.run_each(
            f"""INSERT INTO positions (cell, survey, object_id, ra_deg, dec_deg, first_detection_mjd)
            VALUES (?, 'ztf', printf('{STORED_PREFIX}%07d', ?), ?, ?, 0)""",
            zip(*(each.tolist() for each in (cell[rows], rows, ra_deg[rows], dec_deg[rows])), strict=True),
        )


def _add_votes(store, subjects):
    random, task = np.random.default_rng(0), {"task": "transients"}
    names = np.array([Key("ztf", old_name(each)).subject for each in range(subjects)], object)
    retired = {"state": "retired", "machine": json.dumps([0.7, 0.1, 0.1, 0.1]), "changed_unix_s": 0.0}
    store.database.insert("subjects", task | retired | {"subject": names})
    votes = {
        "subject": np.repeat(names, _VOTES_PER_SUBJECT),
        "voter": [f"voter{each % _VOTERS}" for each in range(subjects * _VOTES_PER_SUBJECT)],
        "answer": random.choice([each.name for each in ANSWERS], subjects * _VOTES_PER_SUBJECT, p=[0.8, *[0.05] * 4]),
    }
    store.database.insert("votes", task | votes | {"cast_unix_s": 0.0})
