"""A store remembers how its broker scores, so that a command which publishes through it judges in the same way."""

import json
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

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


def remember(store: Store, settings: Settings) -> None:
    """Paths are made absolute, since a command may be run from another folder or by another user."""
    kept = settings.model_dump(include=_KEPT, exclude_none=True)
    if default_folder().is_dir():
        kept.setdefault("catalogs", default_folder())
    if (text := json.dumps(kept, default=lambda path: str(path.absolute()))) != store.meta(_NAME):
        upsert = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        store.database.run(upsert, _NAME, text)


def settings_for_store(file: Path | None, flags: Mapping[str, object]) -> Settings:
    """Return the settings as `Settings.load` does, but with the store's last broker's in place of the defaults."""
    settings = Settings.load(file, flags)
    if isinstance(settings.store, Path) and not settings.store.is_file():
        return settings
    with closing(open_database(settings.store)) as database:
        rows = database.rows("SELECT value FROM meta WHERE name = ?", _NAME) if format_of(database) else []
    return Settings.load(file, flags, json.loads(rows[0][0])) if rows else settings
