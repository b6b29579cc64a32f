"""Opening a store. What it holds is in the classes that it inherits, one for each group of tables."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from skysieve.base.errors import SkysieveError, check_folder_of
from skysieve.broker.location import Location
from skysieve.broker.store.database import Database
from skysieve.broker.store.input import InputTables
from skysieve.broker.store.migrations import format_of, migrate
from skysieve.broker.store.objects import ObjectTables
from skysieve.broker.store.outbox import OutboxTable
from skysieve.broker.store.sqlite import Sqlite
from skysieve.broker.store.stamps import StampTables

_NO_STORE = "There is no store at {}. Name the one that `run` or `score` wrote with --store."


def open_database(location: Location | None) -> Database:
    if isinstance(location, Path):
        check_folder_of(location, "keep a store at")
    if not isinstance(location, str):
        return Sqlite(location)
    from skysieve.broker.store.postgres import Postgres

    return Postgres(location)


def existing_database(location: Location | None) -> Database:
    """Open a store as it is, without making or migrating it."""
    if isinstance(location, Path) and not location.is_file():
        raise SkysieveError(_NO_STORE.format(location))
    with ExitStack() as on_failure:
        database = on_failure.enter_context(closing(open_database(location)))
        if not format_of(database):
            raise SkysieveError(_NO_STORE.format(database.name))
        on_failure.pop_all()
    return database


class Store(ObjectTables, StampTables, InputTables, OutboxTable):
    def __init__(self, location: Location | None, create: bool = True) -> None:
        """With no location, use a temporary file. A store of an older format is migrated."""
        super().__init__(database := open_database(location) if create else existing_database(location))
        self.name, self.checkpoint, self.close = database.name, database.checkpoint, database.close
        try:
            migrate(database)
            if create:
                database.admit_readers()
        except BaseException:
            database.close()
            raise

    @classmethod
    def existing(cls, location: Location) -> Self:
        return cls(location, create=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
