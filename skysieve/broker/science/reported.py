"""Finds known transients in garbage.

An alert that matches a report is never binned. But an object is often binned first and reported days later, and with no
further alert nothing would look at it again.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from skysieve.base.arrays import Columns, take_rows
from skysieve.broker import inspection
from skysieve.broker.operations.metrics import gauges
from skysieve.broker.store import Store
from skysieve.context.catalogs import Catalogs
from skysieve.context.crossmatch import match_points
from skysieve.context.roles import Role
from skysieve.context.sources import Positions
from skysieve.schemas.encoding import some_fields
from skysieve.schemas.vocabulary import Match, spelled_out

logger = logging.getLogger(__name__)

REST_S = 600.0
_NEEDED = some_fields("survey", "object_id", "mjd", "mean_ra_deg", "mean_dec_deg", "reason")
_TIME_SHARE = 0.02
"""Of a worker's time, the most that a sweep takes."""


def reported_garbage(store: Store, catalogs: Catalogs) -> Iterator[Columns]:
    """Yield, for each page of garbage, the objects that match the `transients` catalogue, whenever reported."""
    for page in inspection.garbage(store, None, _NEEDED):
        positions = Positions.at(page["mean_ra_deg"], page["mean_dec_deg"])
        match = match_points(catalogs, "transient", positions, np.full(len(page["mjd"]), np.inf))
        yield take_rows(page | spelled_out(match), match["transient_status"] == Match.MATCHED.value)


class GarbageSweep(Collector):
    """Goes through all garbage again and again, a page at a time, so that no batch waits long for it."""

    def __init__(self, surveys: Sequence[str]) -> None:
        self._surveys = surveys
        self._pages: Iterator[Columns] | None = None
        self._known: frozenset[tuple[str, str]] = frozenset()
        self._found: frozenset[tuple[str, str]] = frozenset()
        self._version, self._next_page_s, self._next_sweep_s = "", 0.0, 0.0

    def step(self, store: Store, catalogs: Catalogs) -> None:
        """Look at the next page, if it is due. New catalogues end the rest between sweeps."""
        start_s = time.monotonic()
        resting = self._pages is None and start_s < self._next_sweep_s and catalogs.version == self._version
        if resting or start_s < self._next_page_s:
            return
        if self._pages is None:
            self._pages = reported_garbage(store, catalogs) if Role.TRANSIENTS in catalogs.added_roles else iter(())
            self._version, self._found = catalogs.version, frozenset()
        pages, self._pages = self._pages, None  # a sweep that fails starts again, and clears no finding
        if (page := next(pages, None)) is None:
            self._known, self._next_sweep_s = self._found, start_s + REST_S
            return
        for survey, object_id, name in zip(page["survey"], page["object_id"], page["transient_name"], strict=True):
            if (survey, object_id) not in self._known:
                logger.warning("%r is in garbage, but has been reported as %r", object_id, name)
        self._found |= set(zip(page["survey"], page["object_id"], strict=True))
        self._known |= self._found
        self._pages, self._next_page_s = pages, start_s + (time.monotonic() - start_s) / _TIME_SHARE

    def collect(self) -> Iterator[Metric]:
        counts = dict.fromkeys(self._surveys, 0) | Counter(survey for survey, _ in self._known)
        yield gauges("garbage_known_transients", "Objects in garbage that have been reported", "survey", counts)
