"""The one reader and writer of users' tables.

Names load on first use, so that a command which only writes does not pay for the readers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skysieve.base.tables.angles import has_positions as has_positions
    from skysieve.base.tables.angles import positions as positions
    from skysieve.base.tables.angles import sizes_arcsec as sizes_arcsec
    from skysieve.base.tables.columns import fault as fault
    from skysieve.base.tables.columns import find_column as find_column
    from skysieve.base.tables.columns import flags as flags
    from skysieve.base.tables.columns import holds_flags as holds_flags
    from skysieve.base.tables.columns import identifiers as identifiers
    from skysieve.base.tables.columns import needed_column as needed_column
    from skysieve.base.tables.columns import numbers as numbers
    from skysieve.base.tables.columns import refuse as refuse
    from skysieve.base.tables.reading import read_table as read_table
    from skysieve.base.tables.spelling import plain as plain
    from skysieve.base.tables.times import TIME_NAMES as TIME_NAMES
    from skysieve.base.tables.times import days_per_unit as days_per_unit
    from skysieve.base.tables.times import time_column as time_column
    from skysieve.base.tables.times import times_days as times_days
    from skysieve.base.tables.times import times_mjd as times_mjd
    from skysieve.base.tables.writing import TableWriter as TableWriter
    from skysieve.base.tables.writing import check_output as check_output
    from skysieve.base.tables.writing import write_table as write_table


def __getattr__(name: str) -> Any:
    for module in () if name.startswith("_") else ("writing", "columns", "angles", "times", "reading"):
        if name in (members := vars(import_module(f"{__name__}.{module}"))):
            return members[name]
    raise AttributeError(name)
