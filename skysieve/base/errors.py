"""The one kind of error that is shown to users as a message, with no traceback."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class SkysieveError(Exception):
    """Something that the user can mend. The message names the file, field or setting, and the cause."""


class UnavailableError(SkysieveError):
    """A part cannot be used just now. A running broker waits and tries again."""


class RecordError(SkysieveError):
    """A report or a notice cannot be applied. From a stream, it becomes a dead letter."""


NOT_THE_RECORDS_FAULT = (SkysieveError, OSError, MemoryError)
"""Any other error from a stage is put down to the record in hand, which must not stop the stream."""


def first_fault(error: "ValidationError", whole: str) -> str:
    """The first field at fault and the cause. `whole` names the input, for a fault that lies in no one field."""
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or whole}: {first['msg']}"


def stage_failure(error: Exception) -> str:
    """The cause to give a record that made a stage raise."""
    return f"a stage failed on it: {error!r}"[:500]


def check_folder_of(path: Path, action: str) -> None:
    if not path.parent.is_dir():
        raise SkysieveError(f"Cannot {action} {path}: the folder {path.parent} does not exist.")
