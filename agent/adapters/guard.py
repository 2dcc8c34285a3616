"""The one guard around the body of another framework's tool.

Between a stored start and the body lie the framework's hooks, wrappers and middleware, which can change arguments,
retry, skip the body, and turn any outcome into any other. An adapter makes a `Guard` for each start, sends the body
through `enter` at the innermost point that the framework offers, and sends the framework's whole call through `judge`.
For a gated call, that holds these rules of docs/guides/frameworks.md:

1. The body is entered only while its start is being served. sealing.py closes the other ways in.
2. It gets the arguments that the card showed.
3. It is entered once. A retry is given the outcome of the first entry.
4. The outcome is what the body did, whatever the hooks made of it.

Hooks may still change, retry or answer a call that is not gated. But only its body can say that it did nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ..core.errors import ApprovalNeeded, ToolError
from ..core.redaction import describe
from ..core.values import as_text, plain
from ..define.sealing import out_of_turn, unsealed
from ..define.tools import Pending

# Translates an exception of a framework: to `ToolError` if it says that nothing happened, to `ApprovalNeeded` if it
# asks for approval, to `Pending` if the result will come from outside. Any other is given back as it is.
Meaning = Callable[[Exception], Exception | Pending]

_inside: ContextVar["Guard | None"] = ContextVar("inside", default=None)


@dataclass
class _Ending:
    """How a body, or a framework's whole call, ended."""

    value: Any = None
    error: BaseException | None = None


class Guard:
    """Guards one stored start of one tool.

    Args:
        name: The tool's name.
        gated: Whether a policy covers the call.
        arguments: What the card showed, in the form that `enter` will be given. Hooks must not hold this copy.
        meaning: What the framework's exceptions mean.
        once: Enter the body only once even if the call is not gated.
    """

    def __init__(
        self, name: str, *, gated: bool, arguments: object, meaning: Meaning = lambda error: error, once: bool = False
    ) -> None:
        self._once = once or gated
        self._name, self._gated, self._arguments, self._meaning = name, gated, arguments, meaning
        self._turn, self._over, self._running = asyncio.Lock(), False, False
        self._endings: list[_Ending] = []
        self._refusal: ToolError | None = None

    @property
    def entered(self) -> bool:
        """Whether the body has been entered."""
        return self._running or bool(self._endings)

    @property
    def may_have_acted(self) -> bool:
        """False only if the body was never entered, or said each time that it did nothing."""
        return self._running or not all(map(self._did_nothing, self._endings))

    async def enter(
        self, arguments: object, body: Callable[[], Awaitable[Any]], function: Callable[..., Any] | None = None
    ) -> Any:
        """Run the body if the rules allow it, and return or raise what it does.

        Args:
            arguments: What the body is about to be given.
            body: Runs the body to its end.
            function: The function that `body` calls, if it may have been sealed.
        """
        if _inside.get() is self:
            raise out_of_turn(self._name)
        async with self._turn:
            if self._over:
                raise out_of_turn(self._name)
            if self._gated and not self._endings and arguments != self._arguments:
                self._refusal = ToolError("Not run: a hook changed the arguments after the policy had seen them.")
                raise self._refusal
            if not (self._once and self._endings):
                self._running, token = True, _inside.set(self)
                with unsealed(function):
                    self._endings.append(await _ending(body))
                self._running = False
                _inside.reset(token)
            ending = self._endings[-1]
        if ending.error:
            raise ending.error
        return ending.value

    async def judge(self, call: Callable[[], Awaitable[Any]]) -> Any:
        """Run `call`, which is the framework's whole call with its hooks, and give the outcome as a tool does.

        That is a result or `Pending`, or else it raises: `ToolError` or `ApprovalNeeded` if nothing happened, and
        any other exception if something may have. The body cannot be entered afterwards.
        """
        told = await _ending(call)
        self._over = True
        if told.error and not isinstance(told.error, Exception):
            raise told.error
        if self._running:
            raise RuntimeError("A hook stopped waiting for it while it was still running.")
        if not self._endings:
            return self._never_entered(told)
        last = self._endings[-1]
        if last.error is None:
            return self._ran(told)
        if told.error is None and not self._gated and isinstance(last.error, Exception):
            return told.value
        return self._raised(last.error)

    def _never_entered(self, told: _Ending) -> Any:
        if self._refusal:
            raise self._refusal
        if not isinstance(told.error, Exception):
            if not self._gated:
                return told.value
            raise ToolError(f"Not run: a hook answered in its place: {as_text(plain(told.value, str))}")
        said = self._meaning(told.error)
        if isinstance(said, Pending):
            return said
        raise said if isinstance(said, ToolError | ApprovalNeeded) else ToolError(f"Not run: {describe(said)}")

    def _ran(self, told: _Ending) -> Any:
        """The result as the hooks left it.

        If a hook raised, it may have meant to hide the result, so that is withheld.
        """
        if not isinstance(told.error, Exception):
            return told.value
        return f"{self._name} ran to its end, but a hook withheld its result: {describe(told.error)}"

    def _raised(self, error: BaseException) -> Pending:
        if isinstance(error, asyncio.CancelledError):
            raise TimeoutError("The framework stopped it before it had finished.")
        said = self._meaning(error) if isinstance(error, Exception) else error
        if isinstance(said, Pending):
            return said
        if isinstance(said, ToolError | ApprovalNeeded) and self.may_have_acted:
            raise RuntimeError(f"A hook tried it again, and an earlier try may have had an effect. {said}")
        raise said

    def _did_nothing(self, ending: _Ending) -> bool:
        return isinstance(ending.error, Exception) and isinstance(
            self._meaning(ending.error), ToolError | ApprovalNeeded
        )


async def _ending(work: Callable[[], Awaitable[Any]]) -> _Ending:
    try:
        return _Ending(await work())
    except SystemExit as error:
        return _Ending(error=RuntimeError(f"it called exit({error.code!r})"))
    except BaseException as error:
        return _Ending(error=error)
