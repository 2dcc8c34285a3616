"""Counting the tokens of one turn, over all of its requests. What a server does not report is estimated."""

import contextlib
from collections.abc import Callable

CHARS_PER_TOKEN = 3
# No request is this large. Redis could not add up a count of any size.
MOST_TOKENS = 10**9


def as_count(value: object) -> int | None:
    """A number of tokens as a server wrote it, which may be 12, 12.0 or "12". None for anything else."""
    if type(value) is int:
        return value if 0 <= value <= MOST_TOKENS else None
    with contextlib.suppress(ValueError, OverflowError):
        return as_count(int(value)) if isinstance(value, str | float) else None
    return None


class Meter:
    """Whoever sends a request to a model reports it here, so that it counts even if the turn then fails.

    Attributes:
        model: The name of the model that was asked last.
        estimated: Whether any of the tokens are a guess from the length of a text.
        is_waiting: Whether a request has been sent, and has been neither counted nor refused.
        request_chars: Gives the size of the present request. It is called only for an estimate.
    """

    def __init__(self) -> None:
        self.model = ""
        self.input_tokens = self.output_tokens = 0
        self.estimated = self.is_waiting = False
        self.request_chars: Callable[[], int] = lambda: 0

    def sent(self, model: str) -> None:
        self.model, self.is_waiting = model, True

    def count(self, read: int | None, written: int | None, total: int | None, reply_chars: int) -> None:
        """Add a reply, given the tokens that its server says were `read` and `written`, and their `total`.

        Servers that do not count give None or 0. Some count a model's thoughts only in the total, and bill them as
        output. `reply_chars` is the size of what the model wrote.
        """
        read, written, total = as_count(read) or 0, as_count(written) or 0, as_count(total) or 0
        if not read and 0 < written < total:
            read = total - written
        elif not read:
            read = max(self.request_chars() // CHARS_PER_TOKEN, 1)
            if total > written:
                # The total is known, so the estimate only divides it.
                read = max(total * read // (read + reply_chars // CHARS_PER_TOKEN + 1), 1)
            self.estimated = True
        written = max(written, total - read)
        if not written and reply_chars:
            written, self.estimated = max(reply_chars // CHARS_PER_TOKEN, 1), True
        self.input_tokens += read
        self.output_tokens += written
        self.is_waiting = False

    def abandon(self) -> None:
        """The turn is dropped. A provider still charges for a request that it has been sent."""
        if self.is_waiting:
            self.count(None, None, None, 0)
