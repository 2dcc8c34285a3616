"""Keeps the function behind a framework's gated tool from being called by any way but its stored start.

A framework's decorator hands back the developer's own function, so other code can call it by its name and never meet
a wrapper. The check therefore goes inside the function: its code moves to a copy, and it is given code that checks
first. Where direct_calls.py enforces nothing, as in a unit test, it behaves as it did before.
"""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Generator
from contextvars import ContextVar
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType
from typing import Any, cast

from ..core.errors import DefinitionError
from . import direct_calls

_SEAL = "_signoff_seal"
# For each kind of function, code of the same kind, since callers inspect it to know whether to await or iterate.
_FORWARDS = {
    0: ("def", "return {0}"),
    inspect.CO_COROUTINE: ("async def", "return await {0}"),
    inspect.CO_GENERATOR: ("def", "return (yield from {0})"),
    inspect.CO_ASYNC_GENERATOR: ("async def", "async for item in {0}: yield item"),
}
# Holds the one function that may be entered from this context, until it has been.
_ticket: ContextVar[list[FunctionType] | None] = ContextVar("ticket", default=None)


@dataclass(frozen=True)
class _Use:
    """One tool made of a function: its name, and what a method or a partial has bound."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def covers(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether a call has what the tool has bound. The same method of another object is not this tool."""
        same_args = len(args) >= len(self.args) and all(a is b for a, b in zip(self.args, args, strict=False))
        return same_args and all(name in kwargs and kwargs[name] is value for name, value in self.kwargs.items())


class _Seal:
    """What a sealed function runs in place of its own code."""

    def __init__(self, function: FunctionType) -> None:
        self.uses: list[_Use] = []
        self._sealed = function
        self._body = FunctionType(
            function.__code__, function.__globals__, function.__name__, function.__defaults__, function.__closure__
        )
        self._body.__kwdefaults__ = function.__kwdefaults__

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if (ticket := _ticket.get()) and ticket[0] is self._sealed:
            ticket.clear()
        elif direct_calls.is_enforced() and (use := next((u for u in self.uses if u.covers(args, kwargs)), None)):
            raise out_of_turn(use.name)
        return self._body(*args, **kwargs)


def out_of_turn(name: str) -> DefinitionError:
    """The error for code that reaches the gated tool `name` without a stored start."""
    return DefinitionError(
        f"{name} needs approval, which calling it from other code would skip, so it was not called. "
        "Let the model call it, or move the work to a function that is no tool"
    )


def seal(function: Callable[..., Any], name: str) -> None:
    """From now on, `function` raises in a run unless it is called under `unsealed`. Sealing twice is harmless.

    Args:
        function: A sync or async function or generator, a bound method, a partial or an object with `__call__`.
        name: The tool's name, for the error.
    """
    inner, args, kwargs = _taken_apart(function)
    # The whole process shares the standard library, and code in C cannot be changed.
    if inner is None or str(inner.__module__).partition(".")[0] in sys.stdlib_module_names:
        return
    if (found := (inner.__kwdefaults__ or {}).get(_SEAL)) is None:
        found, code = _Seal(inner), inner.__code__
        forward = _forwarding(code.co_flags & sum(_FORWARDS), len(code.co_freevars))
        vars(inner)["__signature__"] = inspect.signature(inner)
        inner.__kwdefaults__ = {**(inner.__kwdefaults__ or {}), _SEAL: found}
        inner.__code__ = forward.replace(
            co_name=code.co_name, co_qualname=code.co_qualname, co_freevars=code.co_freevars
        )
    if not any(use.covers(args, kwargs) for use in found.uses):
        found.uses.append(_Use(name, args, kwargs))


@contextlib.contextmanager
def unsealed(function: Callable[..., Any] | None) -> Generator[None]:
    """Lets `function` be entered once from this context. Its own body cannot enter it again."""
    inner = function and _taken_apart(function)[0]
    ticket = [inner] if inner else []
    token = _ticket.set(ticket)
    try:
        yield
    finally:
        ticket.clear()
        _ticket.reset(token)


def _taken_apart(function: object) -> tuple[FunctionType | None, tuple[Any, ...], dict[str, Any]]:
    """The Python function that a callable ends in, if any, and the arguments that are bound on the way."""
    if isinstance(function, FunctionType):
        return function, (), {}
    if isinstance(function, functools.partial):
        bound = cast("functools.partial[Any]", function)
        inner, args, kwargs = _taken_apart(bound.func)
        return inner, (*args, *bound.args), kwargs | bound.keywords
    if isinstance(function, MethodType):
        inner, args, kwargs = _taken_apart(function.__func__)
        return inner, (*args, function.__self__), kwargs
    call = inspect.getattr_static(type(function), "__call__", None)
    return (call, (function,), {}) if isinstance(call, FunctionType) else (None, (), {})


@functools.cache
def _forwarding(kind: int, free_variables: int) -> CodeType:
    """Code that passes a call to its seal. Python requires as many free variables as the code that it replaces."""
    keyword, statement = _FORWARDS[kind]
    names = ", ".join(f"free_{index}" for index in range(free_variables))
    source = f"""
def outer({names}):
    {keyword} forward(*args, {_SEAL}, **kwargs):
        {f"nonlocal {names}" if names else ""}
        {statement.format(f"{_SEAL}(args, kwargs)")}
    return forward
"""
    scope: dict[str, Any] = {}
    exec(compile(source, "<signoff seal>", "exec"), scope)
    return scope["outer"](*[None] * free_variables).__code__
