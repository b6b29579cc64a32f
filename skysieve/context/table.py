"""The context of each row of a user's table."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from skysieve.base.arrays import Columns
from skysieve.base.tables import identifiers, positions, read_table, time_column, times_mjd
from skysieve.base.units import mjd_from_unix_s
from skysieve.context.catalogs import Catalogs
from skysieve.context.crossmatch import crossmatch
from skysieve.schemas.vocabulary import spelled_out

PART_ROWS = 2**15
_NAMES_IDS = re.compile(r"(?i:^(name|candid|objid|oid)$|(^|[_ ])id$)|[a-z]I[dD]$")
_NEED_AN_ALERT = ("abs_mag", "extinction_mag", "asteroid_status", "asteroid_name", "asteroid_sep_arcsec")


def with_context(path: Path, catalogs: Catalogs) -> Iterator[pa.Table]:
    """Return the table in parts, with the context columns after its own. Its own of the same name get `input_`."""
    table = read_table(path)
    ra_deg, dec_deg = positions(table, path)
    for name in filter(_NAMES_IDS.search, table.columns):
        if table[name].dtype != object:  # lists and bytes have been in no spreadsheet
            identifiers(table, name, path, blanks=True)  # or rounded ones would be passed on
    column = time_column(table, ("mjd", "jd", "hjd", "bjd", "date"), path, needed=False)
    mjd = times_mjd(table, column, path) if column else np.full(len(table), np.nan)
    mjd[np.isnan(mjd)] = mjd_from_unix_s(time.time())
    own = pa.table({name: pa.array(values, from_pandas=True) for name, values in table.items()})
    parts = (slice(start, start + PART_ROWS) for start in range(0, max(len(own), 1), PART_ROWS))
    return (_joined(own[rows], crossmatch(catalogs, ra_deg[rows], dec_deg[rows], mjd[rows])) for rows in parts)


def _joined(own: pa.Table, found: Columns) -> pa.Table:
    context = {name: values for name, values in spelled_out(found).items() if name not in _NEED_AN_ALERT}
    taken = {*own.column_names, *context}

    def free_name(name: str) -> str:
        return free_name(f"input_{name}") if name in taken else name

    names = [free_name(name) if name in context else name for name in own.column_names]
    return pa.table(
        [*own.columns, *(pa.array(each, from_pandas=True) for each in context.values())], [*names, *context]
    )
