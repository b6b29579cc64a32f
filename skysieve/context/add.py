"""Puts a user's file into the catalogue folder."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from skysieve.base.errors import SkysieveError
from skysieve.base.tables import read_table
from skysieve.context.folder import Entry, save
from skysieve.context.layouts import to_catalogue
from skysieve.context.roles import Role


def read_catalogue(path: Path, role: Role, measured_redshifts: bool = False) -> tuple[pd.DataFrame, int]:
    """Return a file's rows as the folder keeps them, and how many were left out for want of a position."""
    if role is Role.DUST:
        from skysieve.context.dust_maps import read_dust

        return read_dust(path), 0
    table = read_table(path)
    catalogue = to_catalogue(table, role, path, measured_redshifts)
    if catalogue.empty:
        raise SkysieveError(f"{path} has no row with a position.")
    return catalogue, len(table) - len(catalogue)


def add_catalogue(folder: Path | None, name: str, role: Role, catalogue: pd.DataFrame, source: str) -> Entry:
    return save(folder, name, role, pa.Table.from_pandas(catalogue, preserve_index=False), source)
