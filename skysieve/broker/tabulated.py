"""Objects and light curves from users' tables, made ready for the class models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from skysieve.base.arrays import Columns, Floats, offsets_from
from skysieve.base.errors import SkysieveError
from skysieve.base.tables import find_column, positions, read_table, times_mjd
from skysieve.consumers.photometry import ids_of, read_photometry
from skysieve.context.catalogs import Catalogs
from skysieve.context.crossmatch import crossmatch
from skysieve.schemas.curves import LightCurves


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
        first_mjd = np.append(curves.mjd[curves.detected], 0)[offsets_from(curves.detected)[curves.offsets[:-1]]]
        first_mjd[np.diff(offsets_from(curves.detected)[curves.offsets]) == 0] = 0
        column = find_column(objects, ["discovery_mjd", "discovery_date", "discovery_jd", "disc_date"])
        given_mjd = times_mjd(objects, column, objects_path) if column else first_mjd
        discovery_mjd = np.where(np.isnan(given_mjd), first_mjd, given_mjd)
        context = crossmatch(catalogs, *positions(objects, objects_path), discovery_mjd)
        return cls(objects.assign(id=ids), curves, has_bands, discovery_mjd, context, int((curve < 0).sum()))
