"""Takes in what observers found: more photometry, or a class from a spectrum. The object is classified again."""

from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from skysieve.base.arrays import Bools, Ints
from skysieve.base.errors import RecordError, first_fault
from skysieve.base.units import LEAST_MJD
from skysieve.broker import revisions
from skysieve.broker.history import merge
from skysieve.broker.inspection import locate
from skysieve.broker.ledger import Ledger
from skysieve.broker.people import verdicts
from skysieve.broker.pipeline import DECISION, FEATURE_PREFIX, KEPT_EVIDENCE, Pipeline
from skysieve.broker.store import Store
from skysieve.broker.surveys import SURVEYS
from skysieve.classifiers.forced import forced_features
from skysieve.classifiers.identity import class_of_type
from skysieve.classifiers.summary import summarise
from skysieve.consumers.adapter import MAX_DAYS_AHEAD, MAX_POINTS_PER_ALERT
from skysieve.schemas.curves import LightCurves, curves_from_mags
from skysieve.schemas.vocabulary import MISSING, Band, Kind, PointKind

Mjd = Annotated[float, Field(ge=LEAST_MJD, le=100_000)]
_PRECURSOR_DAYS = 60
"""A detection longer than this before the object's first is of another event, and does not confirm this one."""


class Point(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    mjd: Mjd
    band: Literal["u", "g", "r", "i", "z", "y", "c", "o"]
    mag: float = Field(gt=0, le=40)
    mag_err: float | None = Field(default=None, ge=0, le=10)
    is_limit: bool = False


class Report(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    survey: str | None = Field(default=None, pattern=f"^({'|'.join(SURVEYS)})$")
    """Needed only if two surveys have an object of this name."""
    object_id: str = Field(max_length=64)
    photometry: list[Point] = Field(default=[], max_length=MAX_POINTS_PER_ALERT)
    spectral_type: str | None = Field(default=None, max_length=64)
    spectrum_mjd: Mjd | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.photometry and self.spectral_type is None:
            raise ValueError("it has neither photometry nor a spectral_type")
        return self

    @property
    def name(self) -> str:
        return f"{self.survey}:{self.object_id}" if self.survey else self.object_id

    def curve(self) -> LightCurves:
        mjd, mag, error_mag = (
            np.array([getattr(each, name) for each in self.photometry], float) for name in ("mjd", "mag", "mag_err")
        )
        band = np.array([Band[each.band.upper()] for each in self.photometry], np.int8)
        is_limit = np.array([each.is_limit for each in self.photometry], bool)
        return curves_from_mags(np.array([0, len(mjd)]), mjd, band, mag, error_mag, is_limit)


def apply_record(store: Store, pipeline: Pipeline, now_mjd: float, record: bytes) -> None:
    """Apply a report in JSON, within a transaction."""
    try:
        report = Report.model_validate_json(record)
    except ValidationError as error:
        raise RecordError(first_fault(error, "the report")[:500]) from None
    apply_report(store, pipeline, report.name, report.curve(), report.spectral_type, report.spectrum_mjd, now_mjd)
    store.count({f"reports/{pipeline.survey.name}/applied": 1})


def apply_report(
    store: Store,
    pipeline: Pipeline,
    name: str,
    points: LightCurves,
    spectral_type: str | None,
    spectrum_mjd: float | None,
    now_mjd: float,
) -> Ints:
    """Apply one, within a transaction, and return its decision's id.

    A spectrum with no date counts from the object's newest alert.
    """
    if (spectral_class := class_of_type(spectral_type or "")) is None and spectral_type is not None:
        raise RecordError(
            f"The type {spectral_type!r} is not known. Use sn, cv, blazar, agn, flare, rest, or one such as SN Ia."
        )
    if points.mjd.max(initial=spectrum_mjd or 0) > now_mjd + MAX_DAYS_AHEAD:
        raise RecordError(f"The follow-up of {name!r} is dated in the future.")
    _check_times(points, name)
    survey, object_id = locate(store, name)
    pipeline, objects = pipeline.of(survey), store.load_objects(survey, np.array([object_id], object))
    memory, noon_utc_days = objects.memory, pipeline.survey.noon_utc_days
    if spectral_class is not None:
        if spectrum_mjd is not None and spectrum_mjd < memory["spectral_mjd"][0]:
            raise RecordError(f"{object_id!r} already has a newer spectrum, of MJD {memory['spectral_mjd'][0]:.2f}.")
        undated_mjd = max(memory["newest_mjd"][0], memory["spectral_mjd"][0])
        memory["spectral_class"], memory["spectral_mjd"] = spectral_class, spectrum_mjd or undated_mjd

    merged = merge(
        _without_corrected(objects.curves, points), points, np.array([np.iinfo(np.int64).max]), np.zeros(1, np.int64)
    )
    curve, scored = merged.by_alert, store.decisions(memory["decision_id"], DECISION)
    if len(last := np.flatnonzero(curve.detected)[-1:]):
        latest = curve.band[last], curve.mjd[last], curve.flux_njy[last]
        scored |= summarise(curve, scored["ra_deg"], scored["dec_deg"], *latest, noon_utc_days)
    scored |= forced_features(curve, scored["first_detection_mjd"], noon_utc_days)
    scored |= {name: scored[FEATURE_PREFIX + name] for name in KEPT_EVIDENCE} | {
        "spectral_class": memory["spectral_class"]
    }
    # Whatever the survey's image looked like, an observer has seen it.
    seen, seen_now = (_confirms(each, scored["first_detection_mjd"][0]) for each in (curve, points))
    scored |= pipeline.classify(curve, scored | {"real": np.where(seen, 1, scored["real"])})
    change = partial(revisions.follow_up, spectrum=np.array([spectral_class is not None]), detected=seen_now)
    judged = memory["verdict"][0] != MISSING
    ids = Ledger(store, pipeline.limits).record_revision(objects, scored, merged, Kind.FOLLOW_UP, change)
    if judged and memory["verdict"][0] == MISSING:  # or it would still be learned from, and volunteers tested on it
        verdicts.withdraw(store, survey, object_id)
    return ids


def _check_times(points: LightCurves, name: str) -> None:
    if (first_mjd := points.mjd.min(initial=LEAST_MJD)) < LEAST_MJD:
        raise RecordError(f"The follow-up of {name!r} has the mjd {first_mjd}, which is before 1995. Check its digits.")
    own = points.where(points.kind == PointKind.FOLLOW_UP.value)
    flux_njy: dict[tuple[int, int], float] = {}
    for second, band, mjd, each_njy in zip(own.exposure_id, own.band, own.mjd, own.flux_njy, strict=True):
        if flux_njy.setdefault((second, band), each_njy) != each_njy:  # the curve would keep only one
            raise RecordError(
                f"The follow-up of {name!r} has two magnitudes in {Band(band).text} at the mjd {mjd}. "
                "Give each its own time, unrounded."
            )


def _confirms(points: LightCurves, first_detection_mjd: float) -> Bools:
    earlier = points.mjd < first_detection_mjd - _PRECURSOR_DAYS
    return np.array([((points.kind == PointKind.FOLLOW_UP.value) & ~earlier).any()])


def _without_corrected(stored: LightCurves, points: LightCurves) -> LightCurves:
    """Leave out earlier follow-up at the same times and in the same bands."""
    old, new = (each.exposure_id * len(Band) + each.band for each in (stored, points))
    return stored.where((stored.kind != PointKind.FOLLOW_UP.value) | ~np.isin(old, new))
