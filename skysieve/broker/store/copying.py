"""Copies a store as it is at one moment: to back it up, to restore it, or to move it to another database.

Nothing here migrates, since a backup is the only way back from a migration.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from skysieve.base.errors import SkysieveError, check_folder_of
from skysieve.broker.location import Location
from skysieve.broker.store.database import Database
from skysieve.broker.store.migrations import VERSION_TABLE, format_of, migrate
from skysieve.broker.store.store import existing_database, open_database

Rows: TypeAlias = Iterable[Sequence[Any]]
Tracker: TypeAlias = Callable[[Rows, str], Rows]
_NOT_COPIED = (VERSION_TABLE, "leases")


def copy_store(source: Location, target: Location, tracked: Tracker) -> str:
    """Copy all or nothing, while brokers go on writing to the source, and return the target's name.

    To or from PostgreSQL, each table's rows pass through `tracked`, with its name.
    """
    with closing(existing_database(source)) as old:
        old_format = format_of(old)
        if not isinstance(target, Path):
            with closing(open_database(target)) as new:
                if not format_of(new):
                    migrate(new, old_format)
                _copy_rows(old, new, tracked)
            return new.name
        with _named_when_whole(target) as partial:
            if isinstance(source, Path):
                old.run("VACUUM INTO ?", str(partial))
            else:
                with closing(open_database(partial)) as new:
                    migrate(new, old_format)
                    # As VACUUM leaves it. A file that keeps a log cannot be read from a read-only folder.
                    new.run("PRAGMA journal_mode = DELETE")
                    _copy_rows(old, new, tracked)
        return str(target)


def _copy_rows(old: Database, new: Database, tracked: Tracker) -> None:
    with new.transaction(), old.transaction(writing=False):
        tables = {table: columns for table, columns in old.tables().items() if table not in _NOT_COPIED}
        if format_of(new) != format_of(old) or any(new.rows(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
            raise SkysieveError(f"{new.name} is a store already in use. Name an empty database.")
        for table, columns in tables.items():
            with closing(old.scan(table, columns)) as rows:
                new.insert_rows(table, columns, tracked(rows, table))
        new.resume_ids()


@contextmanager
def _named_when_whole(target: Path) -> Iterator[Path]:
    for taken in (target, Path(f"{target}-wal")):
        if taken.exists():
            raise SkysieveError(f"{taken} exists already. Move it away, or choose another name.")
    check_folder_of(target, "write")
    with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
        yield (partial := Path(folder, target.name).absolute())
        partial.rename(target)
