"""The errors that stop a command, and what is said of them."""

from ...agent.core.errors import Refused, Stuck, Transient
from ...agent.core.redaction import redact
from ...store.redis.connection import Unavailable
from .terminal import printable


class SetupError(Exception):
    """Something that the operator has to mend. The message is one line, and names the cause."""


def cause_of(error: Exception) -> str | None:
    """One line for a failure that an operator can mend. None for any other, which deserves its traceback."""
    if isinstance(error, Unavailable):
        return printable(f"Redis cannot be used: {error}")
    if isinstance(error, OSError) and error.strerror:
        return printable(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    return printable(redact(str(error))) if isinstance(error, SetupError | Refused | Stuck | Transient) else None
