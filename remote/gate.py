"""What `Remote.gated` puts round a function."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from .attempt import Attempt, in_thread
from .errors import NotAllowed, RemoteError
from .replies import Call
from .steps import Claim, Steps
from .values import Arguments, as_json

T = TypeVar("T")
Text = str | Callable[..., str | None] | None

_log = logging.getLogger("signoff.remote")


@dataclass(frozen=True)
class Gate:
    steps: Steps
    permit: str
    key: Text
    reason: Text
    started_by: Text
    local: Collection[str]
    timeout: float | None

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        self._refuse_what_cannot_be_gated(function, signature)

        @functools.wraps(function)
        def blocking(*args: Any, **kwargs: Any) -> Any:
            passage = _Passage(self, signature.bind(*args, **kwargs))
            try:
                granted = passage.obtain()
            except BaseException as error:
                passage.give_up(error)
                raise
            if isinstance(granted, Call):
                return granted.result
            claim, bound = granted
            try:
                result = function(*bound.args, **bound.kwargs)
            except BaseException as error:
                passage.report(claim, error=error)
                raise
            if inspect.isawaitable(result):
                # A lambda or a decorator has hidden an async function, whose work is still to come.
                return passage.finish(claim, lambda: result)
            passage.report(claim, result)
            return result

        @functools.wraps(function)
        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            passage = _Passage(self, signature.bind(*args, **kwargs))
            try:
                granted = await _in_thread(passage.obtain)
            except (Exception, asyncio.CancelledError) as error:
                await _in_thread(functools.partial(passage.give_up, error))
                raise
            if isinstance(granted, Call):
                return granted.result
            claim, bound = granted
            return await passage.finish(claim, lambda: function(*bound.args, **bound.kwargs))

        return awaiting if inspect.iscoroutinefunction(function) else blocking

    def _refuse_what_cannot_be_gated(self, function: Callable[..., Any], signature: inspect.Signature) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A generator cannot be gated, since its body runs after it has returned.")
        for name, parameter in signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and name not in self.local:
                raise TypeError(f"A gated function needs a name for each parameter, and this one has {parameter}.")
        callbacks = [each for each in (self.key, self.reason, self.started_by) if callable(each)]
        for name in [*self.local, *(name for each in callbacks for name in inspect.signature(each).parameters)]:
            if name not in signature.parameters:
                raise TypeError(f"gated() names {name}, which is no parameter of the function.")


class _Passage:
    """One call of a gated function."""

    def __init__(self, gate: Gate, bound: inspect.BoundArguments) -> None:
        self._steps, self._arguments = gate.steps, Arguments(bound, {*gate.local, "self", "cls"})
        key, self._reason, self._started_by = map(self._text, (gate.key, gate.reason, gate.started_by))
        self._has_key = gate.key is not None
        self._why = "The caller stopped before it ran anything."
        try:
            # If a `key` callback gives nothing, the empty key is refused. With no key, a repeat would run again.
            self._attempt = Attempt(gate.steps, gate.permit, key or ("" if self._has_key else None), gate.timeout)
        except RemoteError as error:
            raise NotAllowed(error.code, error.message) from None

    def _text(self, option: Text) -> str | None:
        value = self._arguments.given_to(option) if callable(option) else option
        return None if value is None else str(value)

    def obtain(self) -> tuple[Claim, inspect.BoundArguments] | Call:
        schema = self._attempt.schema()
        granted = self._attempt.obtain(self._arguments.sent, self._reason, self._started_by)
        if isinstance(granted, Call):
            return granted
        try:
            return granted, self._arguments.approved(granted.arguments, granted.edited, schema)
        except ValueError as error:
            self._why = str(error)
            raise NotAllowed("failed", self._why) from None

    def give_up(self, cause: BaseException) -> None:
        """A call with a key stays open, since the next attempt with that key can still use its approval."""
        call = self._attempt.give_up(self._why, withdraw=not self._has_key)
        if isinstance(cause, NotAllowed) and cause.status == "waiting" and call and call.status == "cancelled":
            raise NotAllowed("cancelled", f"{cause.reason} It had no key, so it is now cancelled.") from None

    async def finish(self, claim: Claim, work: Callable[[], Awaitable[T]]) -> T:
        try:
            result = await work()
        except (Exception, asyncio.CancelledError) as error:
            await _in_thread(functools.partial(self.report, claim, error=error))
            raise
        await _in_thread(lambda: self.report(claim, result))
        return result

    def report(self, claim: Claim, result: object = None, error: BaseException | None = None) -> None:
        """The function has run, so a report that fails must not look like a failure of the function's."""
        send = functools.partial(self._steps.report, claim.id, claim.claimant)
        try:
            if error is not None:
                send(error=f"{type(error).__name__}: {error}")
                return
            try:
                send(as_json(result))
            except (TypeError, ValueError, RemoteError) as trouble:
                if isinstance(trouble, RemoteError) and trouble.code not in ("not_sent", "too_large", "bad_arguments"):
                    raise
                send(error=f"It returned, but its result cannot be reported: {trouble}")
        except RemoteError as trouble:
            _log.warning("Call %s has run, and its outcome could not be reported. %s", claim.id, trouble)


def _in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.wrap_future(in_thread(work))
