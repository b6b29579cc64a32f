"""The one kind of error that is shown to users as a message, with no traceback."""


class SkysieveError(Exception):
    """Something that the user can mend. The message names the file, field or setting, and the cause."""
