"""Where a store is."""

from pathlib import Path
from typing import TypeAlias

Location: TypeAlias = Path | str
"""An SQLite file, or the URL of a PostgreSQL database. A URL may hold a password: show `Store.name` instead."""


def store_location(given: object) -> Location:
    text = str(given)
    if text.startswith(("postgresql://", "postgres://")):
        return text
    if text.startswith(("postgresql:", "postgres:")) or "://" in text or "password=" in text or not text:
        raise ValueError("give a file, or a URL that starts with postgresql://")
    return from_home(Path(text))


def from_home(path: Path) -> Path:
    """No shell has expanded a `~` in a settings file."""
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None
