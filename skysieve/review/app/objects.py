"""Objects as people are shown them: in full, blind, or as rows of a list."""

import base64
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from skysieve.base.arrays import Columns, Ints, take_rows
from skysieve.base.errors import SkysieveError
from skysieve.broker.pipeline import DECISION, FEATURE_PREFIX, object_path
from skysieve.broker.store import Store
from skysieve.broker.surveys import SURVEYS
from skysieve.classifiers.correction import Corrected, corrected
from skysieve.classifiers.vra.scorer import Scorer
from skysieve.review.app.desk import Desk
from skysieve.review.app.stamps import pictures
from skysieve.schemas.codec.spans import Spans
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.encoding import IMAGES, some_fields
from skysieve.schemas.vocabulary import CROSSMATCHES, PointKind, as_records

MOST_DRIVERS = 5
MOST_DECISIONS = 200
_SEEN_BLIND = re.compile(
    "survey|object_id|mjd|ra_deg|dec_deg|band|flux_njy|mag|age_days|n_detections|n_nights|abs_mag|ebv_sfd|gal_lat_deg|"
    f"(rise_rate_|colour_|redshift).*|({'|'.join(CROSSMATCHES)})_.*"
)
"""The fields that say nothing of the machine's opinion."""


class NotFoundError(SkysieveError):
    """The store has no such thing."""


class Key(NamedTuple):
    survey: str
    object_id: str

    @classmethod
    def of(cls, subject: str) -> Self:
        survey, _, object_id = subject.partition("/")
        return cls(survey, object_id)

    @property
    def subject(self) -> str:
        return f"{self.survey}/{self.object_id}"


class Named(BaseModel):
    survey: str
    object_id: str

    @property
    def subject(self) -> str:
        return Key(self.survey, self.object_id).subject

    @property
    def path(self) -> str:
        return object_path(self.survey, self.object_id)


class Row(Named):
    revision: int
    kind: str
    late: bool
    route: str
    reason: str
    rank: float | None
    real: float | None
    galactic: float | None
    top_class: str
    mjd: float
    ra_deg: float
    dec_deg: float
    band: str | None
    mag: float | None
    host_name: str | None
    sep_arcsec: float | None = Field(default=None, description="From the centre of a cone search")


class Stamp(BaseModel):
    png: str = Field(description="A data URL. North is up, east is left, and the source is in the centre")
    width_arcsec: float


class Driver(BaseModel):
    score: str
    meaning: str
    log_odds: float


class View(Named):
    decision_id: int = Field(description="Send it with a verdict, so that what you saw is stored with it")
    decision: dict[str, Any] = Field(description="The fields of a message on skysieve.scored")
    drivers: list[Driver]
    light_curve: list[dict[str, Any]]
    stamps: dict[str, Stamp]


def rows_of(store: Store, decision_ids: Ints | Sequence[int]) -> list[Row]:
    columns = store.decisions(np.asarray(decision_ids, np.int64), some_fields(*Row.model_fields))
    return [Row(**record) for record in as_records(columns)]


def standing_ids(store: Store, keys: Iterable[Key], condition: str = "TRUE") -> dict[Key, int]:
    """Return, in the order given, the decision that stands for each object that is stored and meets the condition."""
    keys, query = list(keys), "SELECT object_id, decision_id FROM objects WHERE survey = ? AND object_id = ANY(?)"
    found = {
        Key(survey, object_id): decision_id
        for survey in {key.survey for key in keys}
        for object_id, decision_id in store.database.rows(
            f"{query} AND ({condition}) IS TRUE", survey, [key.object_id for key in keys if key.survey == survey]
        )
    }
    return {key: found[key] for key in keys if key in found}


def must_exist(store: Store, key: Key) -> tuple[int, int]:
    """Return the ids of the decision that stands and of the latest."""
    if (standing := store.standing(*key)) is None:
        raise NotFoundError(f"No alert of {key.object_id!r} from {key.survey!r} has been scored into this store.")
    return standing[1:]


def history(store: Store, key: Key) -> list[Row]:
    return rows_of(store, store.chain(must_exist(store, key)[1])[-MOST_DECISIONS:])


def view_of(desk: Desk, key: Key, blind: bool = False) -> View:
    return views_of(desk, [key], blind)[key]


def views_of(desk: Desk, keys: Iterable[Key], blind: bool = False, with_stamps: bool = True) -> dict[Key, View]:
    """A survey's objects are read together, since most of the cost of decoding one is the same for many."""
    store, keys, views = desk.store, list(dict.fromkeys(keys)), {}
    for survey in {key.survey for key in keys}:
        ours = [key for key in keys if key.survey == survey]
        with store.transaction(writing=False):
            ids = [must_exist(store, key)[0] for key in ours]
            stored = store.load_objects(survey, np.array([key.object_id for key in ours], object))
            columns = store.decisions(np.array(ids), DECISION)
            images = store.stamps(stored.memory["stamps_id"]).to_bytes() if with_stamps else None
        shown = [n for n in columns if (_SEEN_BLIND.fullmatch(n) if blind else not n.startswith(FEATURE_PREFIX))]
        decisions = as_records({name: columns[name] for name in shown})
        points = _points(stored.curves)
        for row, (start, end) in enumerate(pairwise(stored.curves.offsets.tolist())):
            views[ours[row]] = View(
                **ours[row]._asdict(),
                decision_id=ids[row],
                decision=decisions[row],
                drivers=[] if blind else _drivers(desk.settings.models, take_rows(columns, np.array([row]))),
                light_curve=points[start:end],
                stamps=drawn(_stamp_files(images[row])) if images else {},
            )
    return views


def drawn(files: dict[str, bytes | None]) -> dict[str, Stamp]:
    return {
        name: Stamp(png=f"data:image/png;base64,{base64.b64encode(png).decode()}", width_arcsec=width_arcsec)
        for name, (png, width_arcsec) in pictures(files).items()
    }


def _points(curves: LightCurves) -> list[dict[str, Any]]:
    points = as_records({name: values for name, values in curves.points.items() if name != "kind"})
    for point, kind in zip(points, PointKind.spellings()[curves.kind].tolist(), strict=True):
        point["kind"] = kind  # apart, since in any other table this column is a message's kind
    return points


def _stamp_files(images: bytes) -> dict[str, bytes | None]:
    columns = IMAGES.read_block(images, 1)
    return {
        name.removeprefix("stamp_"): each.to_bytes()[0] for name, each in columns.items() if isinstance(each, Spans)
    }


@cache
def _scorer(survey: str, version: str, models: Path | None) -> Scorer | Corrected | None:
    """Loaded anew for each version, since the broker's models can be swapped while this runs."""
    trained, shipped = (SURVEYS[survey].scorer.load(folder) for folder in (models, None))
    scorers: list[Scorer | Corrected] = [corrected(trained, survey, models), trained, shipped]
    return next((each for each in scorers if each.model.version == version), None)


def _drivers(models: Path | None, decision: Columns) -> list[Driver]:
    """Return what moved the scores most, if the model behind them is at hand."""
    if (scorer := _scorer(decision["survey"][0], decision["model_version"][0], models)) is None:
        return []
    features = {name: decision[FEATURE_PREFIX + name] for name in scorer.feature_names}
    found = [each for each in scorer.drivers(features) if not np.isnan(each.value + each.log_odds)]
    strongest = sorted(found, key=lambda each: -abs(each.log_odds))[:MOST_DRIVERS]
    return [Driver(**each._asdict()) for each in found if each in strongest]
