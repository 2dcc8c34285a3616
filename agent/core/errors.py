"""Exceptions: those that developers raise and catch, and those that steer the driver."""

from pydantic import JsonValue


class ToolError(Exception):
    """Raised by a tool to say that nothing happened, and why."""


class Throttled(ToolError):
    """A server refused the call before running its tool. `after` is the wait in seconds that it asked for, if any."""

    def __init__(self, message: str, after: float | None) -> None:
        super().__init__(message)
        self.after = after


class ReportedFailure(Exception):
    """A tool elsewhere has ended with an error of its own, which does not say whether it took effect."""


class OutcomeUnknown(Exception):
    """Raised in a workflow by a step that took effect, or may have, and has no usable result."""


class Rejected(Exception):
    """Raised in a workflow when an approval is rejected or expires.

    Args:
        by: Who rejected it.
        reason: Their words, if any.
        expired: Nobody decided in time.
    """

    def __init__(self, by: str | None = None, reason: str | None = None, expired: bool = False) -> None:
        super().__init__(by, reason, expired)
        self.by = by
        self.reason = reason
        self.expired = expired

    def __str__(self) -> str:
        if self.expired:
            return "The approval expired."
        return f"Rejected: {self.reason}" if self.reason else "Rejected."


class Refused(ValueError):
    """A decision does not count. The message is for the person who made it."""


class Unsafe(Refused):
    """An event would break one of the rules in safety.py. Whoever sent it has a bug."""


class NotListed(Refused):
    """The person is no reviewer of the open stage. `later` is a stage, counted from 1, at which they are one."""

    def __init__(self, later: int | None = None) -> None:
        turn = f"Your turn comes at stage {later}. You will be told when this gets there."
        super().__init__(turn if later else "You are not among the people who may decide this.")


class DefinitionError(ValueError):
    """A mistake in an agents file."""


class Invalid(ValueError):
    """Values do not fit their schema. `problems` maps each top-level name to what is wrong with it.

    Models and programmers read `problems`. `advice` has the same names, in words for a person who is typing.
    """

    def __init__(self, problems: dict[str, str], advice: dict[str, str] | None = None) -> None:
        super().__init__("; ".join(f"{name}: {text}" if name else text for name, text in problems.items()))
        self.problems, self.advice = problems, problems | (advice or {})


class ApprovalNeeded(Exception):
    """Raised by another framework's tool that will not go on without approval.

    Args:
        reason: The tool's own words, for the card.
        question: Tells this question from the call's others, where a tool can ask several.
        acted: The tool had gone on from the answer to an earlier question, so it may have done something.
    """

    def __init__(self, reason: str = "", *, question: str = "", acted: bool = False) -> None:
        super().__init__(reason)
        self.question, self.acted = question, acted


class Transient(Exception):
    """A step failed, and may succeed if it is tried again later."""

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


class Missing(Exception):
    """This process lacks an agent or tool that the run needs."""


class Stuck(Exception):
    """The run cannot go on until a person has changed something."""


class LeaseLost(Exception):
    """Another worker holds the run now."""


class Moved(Exception):
    """A key that a start depends on, such as the freezes, changed after it was read. So nothing was stored."""


class Bail(BaseException):
    """Unwinds a tool or workflow that called `ctx.bail`, past any `except Exception`."""

    def __init__(self, result: JsonValue) -> None:
        super().__init__()
        self.result = result
