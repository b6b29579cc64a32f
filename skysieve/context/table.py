"""The context of each row of a user's table."""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd

from skysieve.base.tables import identifiers, positions, read_table, time_column, times_mjd
from skysieve.base.units import mjd_from_unix_s
from skysieve.context.catalogs import Catalogs
from skysieve.context.crossmatch import crossmatch
from skysieve.schemas.vocabulary import spelled_out

_NAMES_IDS = re.compile(r"(?i:^(name|candid|objid|oid)$|(^|[_ ])id$)|[a-z]I[dD]$")
_NEED_AN_ALERT = ("abs_mag", "extinction_mag", "asteroid_status", "asteroid_name", "asteroid_sep_arcsec")


def with_context(path: Path, catalogs: Catalogs) -> pd.DataFrame:
    """Return the table with the context columns after its own. One of its own with such a name gets `input_`."""
    table = read_table(path)
    ra_deg, dec_deg = positions(table, path)
    for name in filter(_NAMES_IDS.search, table.columns):  # or rounded ones would be passed on
        identifiers(table, name, path, blanks=True)
    column = time_column(table, ("mjd", "jd", "hjd", "bjd", "date"), path, needed=False)
    mjd = times_mjd(table, column, path) if column else np.full(len(table), np.nan)
    mjd[np.isnan(mjd)] = mjd_from_unix_s(time.time())
    context = pd.DataFrame(spelled_out(crossmatch(catalogs, ra_deg, dec_deg, mjd))).drop(columns=list(_NEED_AN_ALERT))
    taken = {*table.columns, *context.columns}

    def free_name(name: str) -> str:
        return free_name(f"input_{name}") if name in taken else name

    return table.rename(columns={name: free_name(name) for name in context.columns}).join(context)
