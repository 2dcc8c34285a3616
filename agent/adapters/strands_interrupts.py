"""A Strands interrupt as a question on a card, and an approval as the answer to that question alone.

Strands knows an interrupt by its name, and gives one answer to all of that name, whatever their reasons. Here a
question is its name and its reason together. One that has been approved is answered on the spot, so nothing is ever
resumed, and a tool is entered once for each start.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

from ..core import limits
from ..core.errors import ApprovalNeeded, ToolError
from ..core.values import as_text, digest, plain
from .extras import extra

with extra("strands"):
    from strands.interrupt import Interrupt, InterruptException
    from strands.middleware import ExecuteToolContext

_AGAIN = (
    "\n\nThe tool has already run as far as this question. If you approve, it starts again from the top, "
    "and repeats whatever it did on the way."
)


class Answers(dict[str, Interrupt]):
    """Stands in for an agent's record of its interrupts, during one start of a call.

    Args:
        answer: Gives the response to an interrupt, or None if it has not been approved.
        is_entered: Says whether the tool's body has been entered.
    """

    def __init__(self, answer: Callable[[Interrupt], object], is_entered: Callable[[], bool]) -> None:
        super().__init__()
        self._answer, self._is_entered = answer, is_entered
        self._open: list[Interrupt] = []
        # The body has gone on from an answer, so a later interrupt does not show that it has done nothing.
        self._acted = False

    def setdefault(self, key: str, default: Interrupt, /) -> Interrupt:
        """Strands calls this when a hook or tool asks, and again as the interrupt passes up through its loop."""
        if not self.is_open(default):
            if default.response is None:
                default.response = self._answer(default)
            if default.response is None:
                self._open.append(default)
            else:
                self._acted |= self._is_entered()
        self[key] = default
        return default

    def is_open(self, interrupt: Interrupt) -> bool:
        """Whether this call's own hook, middleware or tool raised the interrupt, and it has no answer."""
        return any(interrupt is each for each in self._open)

    def meaning(self, error: Exception) -> Exception:
        """For an interrupt, the exception that gets it a card. Any other error is given back."""
        if not isinstance(error, InterruptException):
            return error
        interrupt = error.interrupt
        text = _text(interrupt) + (_AGAIN if self._acted else "")
        if not self.is_open(interrupt):
            problem = "cannot be answered, since neither the tool nor a hook around it asked"
        elif len(text) > limits.PREVIEW_CHARS:
            problem = f"is over {limits.PREVIEW_CHARS:,} characters, which is too long for a card"
        else:
            return ApprovalNeeded(text, question=question_of(interrupt), acted=self._acted)
        return (RuntimeError if self._acted else ToolError)(f"The interrupt {interrupt.name!r} {problem}.")


class AskingContext(ExecuteToolContext):
    """What middleware is given. Strands' own looks up an answer by the interrupt's name, without its reason."""

    @classmethod
    def of(cls, context: ExecuteToolContext) -> "AskingContext":
        """A copy of `context` that has this class."""
        return cls(**{field.name: getattr(context, field.name) for field in dataclasses.fields(context)})

    def interrupt(self, name: str, *, reason: Any = None, response: Any = None) -> Any:
        key = self._interrupt_id(name)
        asked = self._interrupt_state.interrupts.setdefault(key, Interrupt(key, name, reason, response))
        if asked.response is None:
            raise InterruptException(asked)
        return super().interrupt(name)


def _text(interrupt: Interrupt) -> str:
    return interrupt.name if interrupt.reason is None else f"{interrupt.name}: {as_text(plain(interrupt.reason))}"


def question_of(interrupt: Interrupt) -> str:
    """Equal for interrupts that a card would show alike."""
    return digest(_text(interrupt))
