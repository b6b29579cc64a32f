"""Recent objects that fit no class, in groups that a person can name or dismiss at once."""

import numpy as np
from pydantic import BaseModel, Field

from skysieve.broker.store.database import integers
from skysieve.review.app.desk import Desk
from skysieve.review.app.objects import Key, View, views_of
from skysieve.review.crowd.outliers import FEATURES, group
from skysieve.schemas.encoding import some_fields
from skysieve.schemas.vocabulary import MISSING, Route

MOST_OUTLIERS = 400
OUTLYING_SHARE = 0.1
_NEWEST_SEARCHED = 5000
_MOST_GROUPS, _SHOWN_PER_GROUP = 8, 4


class Group(BaseModel):
    subjects: list[str] = Field(description="Each is SURVEY/OBJECT. The most typical comes first")
    traits: list[str] = Field(description="What sets the group apart")
    typical: list[View] = Field(description="From the most typical member to the least")


def groups(desk: Desk) -> list[Group]:
    """Group the most anomalous tenth of the newest objects, less those with a tag or a verdict."""
    store = desk.store
    rows = store.database.rows(
        f"""SELECT decision_id, verdict != {MISSING} OR EXISTS
            (SELECT 1 FROM notes WHERE survey = objects.survey AND object_id = objects.object_id AND kind = 'tag')
        FROM objects WHERE latest_id > (SELECT max(latest_id) FROM objects) - ?
            AND route NOT IN ({Route.GARBAGE.value}, {Route.SOLAR_SYSTEM.value})""",
        _NEWEST_SEARCHED,
    )
    ids, handled = integers(rows), np.array([row[1] for row in rows], bool)
    anomaly = store.decisions(ids, some_fields("anomaly"))["anomaly"]
    count = min(round(OUTLYING_SHARE * len(ids)), MOST_OUTLIERS, np.count_nonzero(~np.isnan(anomaly)))
    worst = np.argsort(-anomaly, kind="stable")[:count]
    found = store.decisions(ids[worst[~handled[worst]]], some_fields("survey", "object_id", *FEATURES))
    keys = list(map(Key, found["survey"], found["object_id"]))
    largest = group({name: found[name] for name in FEATURES})[:_MOST_GROUPS]
    shown = [rows[np.unique(np.linspace(0, len(rows) - 1, _SHOWN_PER_GROUP).astype(int))] for rows, _ in largest]
    views = views_of(desk, (keys[row] for rows in shown for row in rows), blind=True, with_stamps=False)
    return [
        Group(subjects=[keys[row].subject for row in rows], traits=traits, typical=[views[keys[row]] for row in few])
        for (rows, traits), few in zip(largest, shown, strict=True)
    ]
