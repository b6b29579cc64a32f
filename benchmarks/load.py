"""Real packets, re-issued with new ids, times and positions, and a large store that knows half of their objects."""

import io
import re
import sqlite3
import struct
from contextlib import closing
from itertools import count, islice

import fastavro
import numpy as np

from skysieve.base.units import JD_AT_MJD_0
from skysieve.broker.ledger import FIRST_RUN
from skysieve.broker.store import Store
from skysieve.broker.worker import Worker
from skysieve.consumers.adapter import Decoder
from skysieve.consumers.points import exposure_ids
from skysieve.consumers.ztf import ZtfAdapter
from skysieve.schemas.alerts import DeadLetter
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.encoding import write_curves

NIGHT_MJD = 61_000.1
FIRST_CANDID = 3_246_000_000_000_000_000
STORED_PREFIX, NEW_PREFIX = "ZTF20", "ZTF26"


def varint(number):
    encoded = io.BytesIO()
    fastavro.schemaless_writer(encoded, "long", number)
    return encoded.getvalue()


class Template:
    """A real packet, and where in its bytes lie the values that a re-issue changes."""

    def __init__(self, packet):
        self.packet = packet
        (alert,) = fastavro.reader(io.BytesIO(packet))
        candidate = alert["candidate"]
        self.own = {name: candidate[name] for name in ("jd", "ra", "dec")}
        self.name_at, self.candid_at = self._find(alert["objectId"].encode()), self._find(varint(alert["candid"]))
        self.candid_bytes = len(varint(alert["candid"]))
        entries = [candidate, *(alert["prv_candidates"] or []), *(alert.get("fp_hists") or [])]
        self.doubles = {}
        for name, fields in {"jd": ("jd", "jdstarthist", "jdendhist"), "ra": ("ra",), "dec": ("dec",)}.items():
            values = {entry.get(field) for entry in entries for field in fields} - {None}
            places = [(at, value) for value in values for at in self._find(struct.pack("<d", value))]
            at, value = np.array(places).T
            self.doubles[name] = at.astype(int)[:, None] + np.arange(8), value - self.own[name]

    def _find(self, value):
        return [match.start() for match in re.finditer(re.escape(value), self.packet)]

    def issue(self, object_id, candid, **own):
        packet = bytearray(self.packet)
        for places, value in ((self.name_at, object_id.encode()), (self.candid_at, varint(candid))):
            for at in places:
                packet[at : at + len(value)] = value
        for name, (places, differences) in self.doubles.items():
            np.frombuffer(packet, np.uint8)[places] = (own[name] + differences).view(np.uint8).reshape(-1, 8)
        return bytes(packet)


class Load:
    """An endless night. New objects are named in sequence, as ZTF names them; the stored ones are drawn at random."""

    def __init__(self, folder, stored_objects):
        templates = [Template(path.read_bytes()) for path in sorted(folder.glob("*.avro"))]
        self.templates = [each for each in templates if each.candid_bytes == len(varint(FIRST_CANDID))]
        self._stored_objects = stored_objects
        self._random = np.random.default_rng(0)
        self._numbers = count()

    def take(self, packets):
        return [self._issue(number) for number in islice(self._numbers, packets)]

    def _issue(self, number):
        serial = int(self._random.integers(self._stored_objects)) if number % 2 else number
        name = f"{STORED_PREFIX if number % 2 else NEW_PREFIX}{serial:07}"
        ra, dec = self._random.uniform(0.01, 359.99), np.degrees(np.arcsin(self._random.uniform(-0.5, 0.999)))
        # Exposures start on whole seconds, and each gives a few hundred alerts.
        jd = JD_AT_MJD_0 + NIGHT_MJD + number // 500 * 39 / 86_400
        return self.templates[serial % len(self.templates)].issue(name, FIRST_CANDID + number, jd=jd, ra=ra, dec=dec)

    def fill_store(self, path, pipeline):
        """Score each template as of two nights ago, and copy the rows that result until there are enough."""
        jd, kinds = JD_AT_MJD_0 + NIGHT_MJD - 2, len(self.templates)
        packets = [
            template.issue(f"{STORED_PREFIX}{serial:07}", FIRST_CANDID - 1 - serial, jd=jd, ra=150.0, dec=30.0)
            for serial, template in enumerate(self.templates)
        ]
        with Store(path) as store:
            Worker(store, pipeline).commit(decode(Decoder(ZtfAdapter()), packets))
            store.meta(FIRST_RUN, "2025-11-21")
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            serials = f"""WITH RECURSIVE serials (n) AS
                (SELECT {kinds} UNION ALL SELECT n + 1 FROM serials WHERE n + 1 < {self._stored_objects})"""
            name, template_name = (f"printf('{STORED_PREFIX}%07d', {serial})" for serial in ("n", f"n % {kinds}"))
            for table, changed in {
                "objects": {"object_id": name, "stamps_id": "-1"}
                | dict.fromkeys(["decision_id", "latest_id"], "n + 1"),
                "decisions": {"id": "n + 1", "alert_id": f"{FIRST_CANDID - 2 * self._stored_objects} + n"}
                | {"record": f"CAST(replace(record, {template_name}, {name}) AS BLOB)"},
            }.items():
                names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                values = ", ".join(changed.get(each, each) for each in names)
                database.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
                source = f"serials CROSS JOIN first_{table} ON {names[0]} = n % {kinds} + 1"
                database.execute(f"{serials} INSERT INTO {table} SELECT {values} FROM {source}")


def lengthen_curves(path, points):
    """Give every stored object one long curve: the real points of the others, dealt over seven years."""
    with Store(path) as store:
        names = np.array([name for (name,) in store.database.rows("SELECT object_id FROM objects LIMIT 1000")], object)
        real = {name: each[:points] for name, each in store.load_objects("ztf", names).curves.points.items()}
        mjd = np.linspace(NIGHT_MJD - 2600, NIGHT_MJD - 40, points)
        curve = LightCurves.from_points([0, points], real | {"mjd": mjd, "exposure_id": exposure_ids(mjd)})
        store.database.run("UPDATE objects SET curve = ?", *write_curves(curve).to_bytes())


def decode(decoder, packets):
    return decoder.packets(packets, lambda index, cause: DeadLetter(str(index), cause, b""), np.inf)
