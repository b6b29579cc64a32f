"""A store remembers how its broker scores, so that a command which publishes through it judges in the same way."""

import json
import os
from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from skysieve.base.errors import SkysieveError
from skysieve.broker.settings import SURVEY_NAMES, Settings
from skysieve.broker.store import Store
from skysieve.broker.store.migrations import format_of
from skysieve.broker.store.store import open_database
from skysieve.context.folder import default_folder

_NAME = "scoring_settings"
# No address or login, so that a backup holds no secret.
_KEPT: dict[str, Any] = {
    **dict.fromkeys(["models", "catalogs", "classes", "stamp_budget_mb"], True),
    **{survey: {"decisions", "schemas"} for survey in SURVEY_NAMES},
    "review": {"url"},
}
_WAYS_OUT = {
    "models": "Name a copy with --models, or an empty folder to use the shipped models",
    "catalogs": "Name a copy with --catalogs, or an empty folder to use only the built-in catalogues",
    "classes.custom": "List copies as classes.custom in a --config file, or give [] there to do without",
    "rubin.schemas": "Name a copy as rubin.schemas in a --config file",
}
"""For each setting that names files, what to do on a machine that lacks them."""


def remember(store: Store, settings: Settings) -> None:
    """Paths are made absolute, since a command may be run from another folder or by another user."""
    kept = settings.model_dump(include=_KEPT, exclude_none=True)
    if default_folder().is_dir():
        kept.setdefault("catalogs", default_folder())
    if (text := json.dumps(kept, default=lambda path: str(path.absolute()))) != store.meta(_NAME):
        upsert = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        store.database.run(upsert, _NAME, text)


def settings_for_store(
    file: Path | None, flags: Mapping[str, object], needs: Collection[str] = tuple(_WAYS_OUT)
) -> Settings:
    """Return the settings as `Settings.load` does, but with the store's last broker's in place of the defaults.

    Where the broker's files are out of reach, a setting among `needs` is refused, and any other is forgotten.
    """
    settings = Settings.load(file, flags)
    if isinstance(settings.store, Path) and not settings.store.is_file():
        return settings
    with closing(open_database(settings.store)) as database:
        rows = database.rows("SELECT value FROM meta WHERE name = ?", _NAME) if format_of(database) else []
    if not rows:
        return settings
    kept = json.loads(rows[0][0])
    for name, way_out in _WAYS_OUT.items():
        section, _, key = name.rpartition(".")
        table, given = (kept.get(section, {}), getattr(settings, section)) if section else (kept, settings)
        paths = [table[key]] if isinstance(table.get(key), str) else table.get(key, [])
        if key not in given.model_fields_set and (lost := [path for path in paths if not os.access(path, os.R_OK)]):
            if name in needs:
                raise SkysieveError(
                    f"The broker that last ran on this store had {lost[0]} as its `{name}`, "
                    f"which is missing or unreadable here. {way_out}."
                )
            del table[key]
    return Settings.load(file, flags, kept)
