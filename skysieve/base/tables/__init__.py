"""The one reader and writer of users' tables.

Names load on first use, so that a command which only writes does not pay for the readers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skysieve.base.tables.columns import find_column, numbers, position_columns, positions, times_mjd
    from skysieve.base.tables.reading import read_table
    from skysieve.base.tables.writing import TableWriter, check_output, write_table

__all__ = [
    "TableWriter",
    "check_output",
    "find_column",
    "numbers",
    "position_columns",
    "positions",
    "read_table",
    "times_mjd",
    "write_table",
]
_MODULES = {"read_table": "reading"} | dict.fromkeys(["TableWriter", "check_output", "write_table"], "writing")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'columns')}"), name)
