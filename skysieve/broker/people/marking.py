"""Gives an object the host that people have marked, and announces it."""

from functools import partial

import numpy as np

from skysieve.base.sky import shifted_deg
from skysieve.broker import revisions
from skysieve.broker.history import unchanged
from skysieve.broker.ledger import Ledger
from skysieve.broker.people.marked_hosts import Box, with_marked_hosts, without_host
from skysieve.broker.pipeline import DECISION
from skysieve.broker.rules import Rule
from skysieve.broker.settings import Thresholds
from skysieve.broker.store import Store
from skysieve.schemas.vocabulary import Kind


def mark_host(store: Store, survey: str, object_id: str, box: Box | None, limits: Thresholds) -> None:
    """Make the galaxy in the box the host, or with None remove an earlier mark. Call it within a transaction."""
    objects = store.load_objects(survey, np.array([object_id], object))
    memory = objects.memory
    scored = store.decisions(memory["decision_id"], DECISION)
    if box.confirms(scored) if box else np.isnan(memory["marked_ra_deg"][0]):
        return
    east_arcsec, north_arcsec = np.array(box[:2] if box else [np.nan, np.nan])[:, None]
    marked_deg = shifted_deg(scored["ra_deg"], scored["dec_deg"], east_arcsec, north_arcsec)
    memory["marked_ra_deg"], memory["marked_dec_deg"] = marked_deg
    scored = with_marked_hosts(scored, scored, memory, None) if box else without_host(scored)
    change = partial(revisions.repeat, why=Rule.HOST_MARKED)
    Ledger(store, limits).record_revision(objects, scored, unchanged(objects.curves), Kind.VERDICT, change)
