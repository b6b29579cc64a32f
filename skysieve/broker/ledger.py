"""Writes decisions to the store, with the messages that announce them. Every change to an object comes here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from skysieve.base.arrays import Array, Bools, Columns, Floats, Ints, Texts
from skysieve.broker import tallies
from skysieve.broker.decisions import Outcome
from skysieve.broker.filters.shelf import sieve_in_force
from skysieve.broker.history import Merged, unchanged
from skysieve.broker.outbox import (
    MAX_PAYLOAD_BYTES,
    NO_SELECTION,
    Selection,
    is_follow_up,
    pack_dead_letters,
    pack_scored,
)
from skysieve.broker.pipeline import DECISION, FEATURES, Judged, announce
from skysieve.broker.settings import Thresholds
from skysieve.broker.stopwatch import Stopwatch
from skysieve.broker.store import Objects, Store
from skysieve.broker.store.database import storable
from skysieve.schemas.alerts import Alerts, DeadLetter
from skysieve.schemas.codec.spans import NULL_SIZE, Spans
from skysieve.schemas.encoding import HEAD, IMAGES, write_curves
from skysieve.schemas.stamps import without_extensions
from skysieve.schemas.vocabulary import MISSING, Kind, Route

Change: TypeAlias = Callable[[Array, Ints, Ints], Outcome]
"""Takes the objects' memory, which it updates, the new decisions' ids, and the top classes."""
FIRST_RUN = "first_run"
"""Names the date on which `run` first used a store. Until then nobody listens, and nothing is queued."""


@dataclass(frozen=True)
class Ledger:
    """Call its methods within a transaction."""

    store: Store
    limits: Thresholds
    watch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def publishing(self) -> bool:
        return self.store.meta(FIRST_RUN) is not None

    def record_alerts(self, alerts: Alerts, judged: Judged, object_row: Ints, arrived_unix_s: Floats) -> None:
        memory, route = judged.objects.memory, judged.outcome.route
        stands = memory["decision_id"][object_row] == judged.ids
        sent = is_follow_up(route) | is_follow_up(judged.outcome.previous_route)
        may_be_seen = is_follow_up(route) | (route == Route.WATCH.value) | (route == Route.GARBAGE.value)
        kept = stands & may_be_seen & np.any([stamp.size > 0 for stamp in alerts.stamps.values()], axis=0)

        replaced = memory["stamps_id"][object_row[stands]]
        memory["stamps_id"][object_row[stands]] = np.where(kept, judged.ids, MISSING)[stands]
        chosen = self._filtered(judged, object_row)
        sent[chosen.rows] = True
        self._record(judged, alerts.alert_id, _images(alerts.stamps, sent), chosen, arrived_unix_s)
        self.store.delete_stamps(replaced[replaced != MISSING])
        stored = {name: without_extensions(stamp.take(kept)) for name, stamp in alerts.stamps.items()}
        self.store.add_stamps(judged.ids[kept], _images(stored, kept[kept]), ~is_follow_up(route[kept]))
        tallies.add(self.store, alerts.survey, alerts.mjd, route, judged.ids)
        self.watch.lap("store")

    def record_dead_letters(self, survey: str, letters: Sequence[DeadLetter]) -> None:
        letters = [DeadLetter(storable(origin), storable(cause), payload) for origin, cause, payload in letters]
        self.store.add_dead_letters(survey, letters)
        if letters and self.publishing:
            self.store.enqueue(pack_dead_letters(survey, letters))

    def revise(self, survey: str, object_id: Texts, kind: Kind, change: Change) -> None:
        """Give stored objects a new decision with no new alert or data."""
        objects = self.store.load_objects(survey, object_id)
        standing = self.store.decisions(objects.memory["decision_id"], DECISION)
        self.record_revision(objects, standing, unchanged(objects.curves), kind, change)

    def record_revision(self, objects: Objects, scored: Columns, curves: Merged, kind: Kind, change: Change) -> Ints:
        """Return the new decisions' ids."""
        ids, stamps_id = self.store.new_decision_ids(len(objects.memory)), objects.memory["stamps_id"]
        outcome = change(objects.memory, ids, scored["top_class"])
        columns = announce(scored, outcome, kind, self.limits)
        if kind in (Kind.REGION, Kind.PERIOD):  # which decide nothing anew
            columns |= {name: scored[name] for name in ("reason", "shadow_garbage")}
        judged = Judged(ids, columns, outcome, curves, objects)
        chosen, sent = self._filtered(judged, np.arange(len(ids))), is_follow_up(outcome.route)
        sent[chosen.rows] = True
        images = self.store.stamps(np.where(sent, stamps_id, MISSING))
        self.store.keep_stamps(stamps_id[is_follow_up(outcome.route)])
        self._record(judged, None, images, chosen, np.full(len(ids), np.nan))
        return ids

    def _filtered(self, judged: Judged, object_row: Ints) -> Selection:
        if (sieve := sieve_in_force(self.store)) is None or not sieve.filters:
            return NO_SELECTION
        from skysieve.broker.filters.live import select_messages

        chosen = select_messages(self.store, sieve, judged.columns, judged.objects, object_row)
        self.watch.lap("filter")
        return chosen

    def _record(
        self, judged: Judged, alert_id: Ints | None, images: Spans, chosen: Selection, arrived_unix_s: Floats
    ) -> None:
        outcome, objects = judged.outcome, judged.objects
        heads, sent_curves = HEAD.write(judged.columns), write_curves(judged.curves.by_alert)
        stored_curves = Spans.concat([sent_curves, write_curves(judged.curves.apart)]).take(judged.curves.whole)
        records = Spans.pasted([heads, FEATURES.write(judged.columns)])
        parcel = None
        if self.publishing:
            parts = heads, sent_curves, images
            parcel = pack_scored(judged.columns["object_id"], outcome, chosen, parts, arrived_unix_s)
        self.watch.lap("encode")
        self.store.add_decisions(objects.survey, judged.ids, outcome.previous_id, alert_id, DECISION.schema, records)
        self.store.save_objects(objects, stored_curves, outcome.previous_id)
        if parcel:
            self.store.enqueue(parcel)
        by_route = np.bincount(outcome.route, minlength=len(Route)).tolist()
        self.store.count({f"routed/{objects.survey}/{route.text}": by_route[route] for route in Route})
        self.watch.lap("store")


def _images(stamps: dict[str, Spans], wanted: Bools) -> Spans:
    """Encode each alert's stamps, as nulls unless they are wanted and fit in a message."""
    wanted = wanted & (sum(stamp.size for stamp in stamps.values()) <= MAX_PAYLOAD_BYTES)
    return IMAGES.write(
        {name: replace(each, size=np.where(wanted, each.size, NULL_SIZE)) for name, each in stamps.items()}
    )
