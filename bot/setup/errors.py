"""The errors that stop a command, and what is said of them. It must import where only click is installed."""

from .terminal import printable


class SetupError(Exception):
    """Something that the operator has to mend. The message is one line, and names the cause."""


def cause_of(error: Exception) -> str | None:
    """One line for a failure that an operator can mend. None for any other, which deserves its traceback."""
    if isinstance(error, OSError) and error.strerror:
        return printable(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    try:
        from ...agent.core.errors import Refused, Stuck, Transient
        from ...agent.core.redaction import redact
        from ...store.redis.connection import Unavailable
    except ImportError:
        if isinstance(error, ImportError):
            return f"This command needs Signoff's dependencies ({error}). Install Signoff without --no-deps."
        return printable(str(error)) if isinstance(error, SetupError) else None
    if isinstance(error, Unavailable):
        return printable(f"Redis cannot be used: {error}")
    return printable(redact(str(error))) if isinstance(error, SetupError | Refused | Stuck | Transient) else None
