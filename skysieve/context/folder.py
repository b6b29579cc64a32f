"""The catalogue folder: one Parquet file for each catalogue, with its role and origin in the file's metadata."""

import hashlib
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from platformdirs import user_data_path

from skysieve.base.errors import SkysieveError
from skysieve.context.roles import Role

FORMAT = 1
_KEY = b"skysieve"


class Entry(NamedTuple):
    name: str
    role: Role
    rows: int
    source: str
    digest: str
    path: Path


def default_folder() -> Path:
    return user_data_path("skysieve") / "catalogs"


def entries(folder: Path | None) -> list[Entry]:
    """List the catalogues of a folder, largest first. The default folder need not exist; one that is named must."""
    if folder is not None and not folder.is_dir():
        raise SkysieveError(f"The catalogue folder {folder} does not exist. `skysieve catalogs add` makes one.")
    found = [_entry(path) for path in (folder or default_folder()).glob("*.parquet")]
    return sorted(found, key=lambda entry: (-entry.rows, entry.name))


def save(folder: Path | None, name: str, role: Role, table: pa.Table, source: str) -> Entry:
    """Write a catalogue whole, in place of any earlier one with this name and role."""
    folder = folder or default_folder()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{quote(name, safe=' +')}.{role}.parquet"
    with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        partial = Path(scratch, "catalogue")
        with partial.open("w+b") as file, pq.ParquetWriter(file, table.schema, compression="zstd") as writer:
            writer.write_table(table)
            file.flush()
            with partial.open("rb") as written:
                digest = hashlib.file_digest(written, "sha256").hexdigest()
            about = {"format": FORMAT, "name": name, "role": role, "source": source, "digest": digest}
            writer.add_key_value_metadata({_KEY: json.dumps(about)})
            writer.close()
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    return _entry(path)


def _entry(path: Path) -> Entry:
    try:
        metadata = pq.read_metadata(path)
    except pa.ArrowException as error:
        raise SkysieveError(f"The catalogue {path} is damaged ({error}). Delete it and add it again.") from error
    if _KEY not in (metadata.metadata or {}):
        raise SkysieveError(
            f"{path} has no role, so {path.parent} is not a catalogue folder. Fill another folder from such files with "
            "`skysieve catalogs add FILE --role ROLE --catalogs FOLDER`."
        )
    about = json.loads(metadata.metadata[_KEY])
    if about["format"] > FORMAT:
        raise SkysieveError(f"{path} was written by a newer skysieve. Upgrade, or add the catalogue again.")
    return Entry(about["name"], Role(about["role"]), metadata.num_rows, about["source"], about["digest"], path)
