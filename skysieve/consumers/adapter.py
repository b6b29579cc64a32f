"""What every survey's adapter is, and what is done with all of them alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from skysieve.base.arrays import Bools, Ints
from skysieve.schemas.alerts import Alerts, DeadLetter, Decoded, Survey
from skysieve.schemas.codec.container import ContainerReader
from skysieve.schemas.codec.records import Projection, Records

MAX_BATCH_BYTES = 160 * 2**20
MAX_DAYS_AHEAD = 1.0
MAX_NAME_BYTES = 64
MAX_POINTS_PER_ALERT = 20_000


class Converted(NamedTuple):
    alerts: Alerts
    """One per record, the faulty ones too."""
    faults: dict[str, Bools]
    """Which alerts cannot be scored, by cause."""
    dropped_points: dict[str, Ints]
    """How many points each alert's history lost, by cause."""


class Adapter(Protocol):
    survey: Survey
    projection: Projection
    required_columns: Sequence[str]
    """A Parquet file without these is not this survey's."""

    def convert(self, records: Records) -> Converted: ...


class Decoder:
    """Turns packets into alerts. What cannot be turned into one becomes a dead letter, and the rest goes on."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self._reader = ContainerReader(adapter.projection)

    def packets(
        self, packets: Sequence[bytes], dead_letter: Callable[[int, str], DeadLetter], received_mjd: float
    ) -> Decoded:
        return self.records(self._reader.read(packets), dead_letter, received_mjd)

    def records(self, records: Records, dead_letter: Callable[[int, str], DeadLetter], received_mjd: float) -> Decoded:
        alerts, faults, dropped_points = self.adapter.convert(records)
        # One wrong time stamp would move the survey's clock, and settle every object that is waiting for data.
        faults["it is dated more than a day after it was received"] = alerts.mjd > received_mjd + MAX_DAYS_AHEAD
        faults[f"its history has over {MAX_POINTS_PER_ALERT:,} points"] = alerts.points.counts > MAX_POINTS_PER_ALERT
        printable = map(str.isprintable, map(str, alerts.object_id))
        faults["its object id holds a control character"] = ~np.fromiter(printable, bool, len(alerts))
        causes, failed = list(faults), np.array(list(faults.values()))
        faulty = failed.any(axis=0)
        rejected = [(int(records.source[row]), causes[failed[:, row].argmax()]) for row in np.flatnonzero(faulty)]
        good = np.flatnonzero(~faulty)
        return Decoded(
            len(records) + len(records.failures),
            alerts.take(good),
            records.source[good],
            dead_letter,
            [dead_letter(index, cause) for index, cause in sorted([*records.failures.items(), *rejected])],
            {cause: int(counts[good].sum()) for cause, counts in dropped_points.items()},
        )
