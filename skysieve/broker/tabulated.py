"""Objects and light curves from users' tables, made ready for the class models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from skysieve.base.arrays import Columns, Floats, group_of_each
from skysieve.base.errors import SkysieveError
from skysieve.base.tables import positions, read_table, time_column, times_mjd
from skysieve.broker.surveys import SURVEYS
from skysieve.classifiers.cases import Cases
from skysieve.classifiers.nights import nights_of
from skysieve.classifiers.panel import Panel
from skysieve.classifiers.summary import colours
from skysieve.classifiers.vra.ztf import ZtfScorer
from skysieve.consumers.photometry import ids_of, read_photometry, refuse_early
from skysieve.context.catalogs import Catalogs
from skysieve.context.crossmatch import crossmatch
from skysieve.schemas.curves import LightCurves
from skysieve.schemas.facts import unknown_facts
from skysieve.schemas.vocabulary import spelled_out

_DISCOVERY_NAMES = [f"{stem}_{kind}" for stem in ("discovery", "disc") for kind in ("mjd", "jd", "date", "time")]


@dataclass(frozen=True)
class Tabulated:
    objects: pd.DataFrame
    """As given, with their `id` as text."""
    curves: LightCurves
    has_bands: bool
    discovery_mjd: Floats
    """Or else the time of the first detection, or 0 if there is none."""
    context: Columns
    strays: int
    """Rows of photometry that belong to no object."""

    @classmethod
    def read(cls, photometry_path: Path, objects_path: Path, catalogs: Catalogs) -> Self:
        objects, points = read_table(objects_path), read_table(photometry_path)
        ids = ids_of(objects, objects_path)
        if len(repeated := ids[ids.duplicated()]):
            raise SkysieveError(f"{objects_path} has two rows for the object {repeated.iloc[0]}.")
        codes, names = pd.factorize(ids_of(points, photometry_path))
        curve = pd.Index(ids).get_indexer(pd.Index(names))[codes]
        if not (curve >= 0).any():
            raise SkysieveError(f"No id in {photometry_path} is in {objects_path}.")
        curves, has_bands = read_photometry(points, photometry_path, curve, len(objects))
        first_mjd = np.zeros(len(objects))
        detections = np.flatnonzero(curves.detected)[::-1]  # backwards, so that the first is written last
        first_mjd[group_of_each(curves.offsets)[detections]] = curves.mjd[detections]
        column = time_column(objects, _DISCOVERY_NAMES, objects_path, needed=False)
        given_mjd = times_mjd(objects, column, objects_path) if column else first_mjd
        if column:
            refuse_early(given_mjd, objects, column, objects_path)
        discovery_mjd = np.where(np.isnan(given_mjd), first_mjd, given_mjd)
        context = crossmatch(catalogs, *positions(objects, objects_path), discovery_mjd)
        return cls(objects.assign(id=ids), curves, has_bands, discovery_mjd, context, int((curve < 0).sum()))

    def classified(self, panel: Panel, scorer: ZtfScorer, days: float | None, with_features: bool) -> pd.DataFrame:
        """Return each object's classes from the nights up to `days` after that of its discovery."""
        noon_utc_days = SURVEYS[panel.survey].survey.noon_utc_days if panel.survey in SURVEYS else 0.0
        count, curves = len(self.objects), self.curves
        day = np.floor(curves.mjd - noon_utc_days) - np.repeat(
            np.floor(self.discovery_mjd - noon_utc_days), curves.counts
        )
        if days is not None:
            curves, day = curves.where(day <= days), day[day <= days]
        known = dict(self.context)
        if self.has_bands:
            known |= colours(curves, curves.detected & (day >= 0))
            known["age_days"] = known["colour_mjd"] - self.discovery_mjd
        if panel.portable:
            bare = unknown_facts(count) | known | {"n_nights": np.ones(count), "flux_njy": np.ones(count)}
            known["galactic"] = scorer.score(scorer.features(bare, curves))[1]
        nights = nights_of(curves, self.discovery_mjd, np.full(count, np.nan), noon_utc_days)
        cases = Cases.of(nights, known, panel.portable)
        found = panel.classify(cases, self.context, np.zeros(count, bool)) | (cases.everything if with_features else {})
        return pd.DataFrame({"id": self.objects["id"], "n_points": curves.counts, **spelled_out(found)})
