"""Keeps a gated tool from being called as a plain function, where that would skip its policy.

Code that a run calls carries a judge in a context variable, and that judge decides. A thread pool, a raw thread or a
process pool carries none, so nobody can tell whose call it is. Such a call is refused while this process serves or
drives any run. At other times the tool is a plain function, as a unit test wants.
"""

import contextlib
import itertools
import multiprocessing
import os
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any, cast

from ..core.errors import DefinitionError
from ..core.oversight.freezes import Freezes, fits

# Given a gated tool and the arguments of a direct call, says whether the call may go ahead.
Judge = Callable[[Any, tuple[Any, ...], dict[str, Any]], bool]
# One `with enforced()` block: the id of its process, and a serial number.
_Block = tuple[int, int]

_judge: ContextVar[tuple[Judge, _Block] | None] = ContextVar("judge", default=None)
_read: ContextVar[list[str] | None] = ContextVar("read", default=None)
_serials = itertools.count()
# The freezes of each bot that this process serves.
_freezes: list[Freezes] = []


def never(tool: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """A judge that allows nothing. It is for code that is run many times, such as a workflow's body or a callback."""
    return False


def _open_blocks() -> set[_Block]:
    # multiprocessing copies `_config` to each child, however it is started, so a pool's workers refuse too. An
    # environment variable would also reach unrelated programs that a tool starts, such as a test suite.
    return cast(Any, multiprocessing.current_process())._config.setdefault("signoff_enforced", set())


@contextlib.contextmanager
def enforced() -> Generator[_Block]:
    """Refuse every plain call of a gated tool that carries no judge, in any thread, until the block ends."""
    block = os.getpid(), next(_serials)
    _open_blocks().add(block)
    try:
        yield block
    finally:
        _open_blocks().discard(block)


@contextlib.contextmanager
def judged_by(judge: Judge) -> Generator[None]:
    """Let `judge` decide on plain calls from this context. A copy of the context that outlives the block refuses."""
    with enforced() as block:
        token = _judge.set((judge, block))
        try:
            yield
        finally:
            _judge.reset(token)


@contextlib.contextmanager
def minding(freezes: Freezes) -> Generator[None]:
    """Refuse every plain call of a tool that `freezes` is known to name, gated or not, until the block ends."""
    _freezes.append(freezes)
    try:
        yield
    finally:
        _freezes.remove(freezes)


class CannotWait(RuntimeError):
    """A plain call was not made. It is no `ToolError`, since the tool that made it may have done something first."""


def require_thawed(name: str) -> None:
    for freeze in (freeze for source in _freezes for freeze in source.known.freezes):
        if fits(freeze.name, name):
            raise CannotWait(f"{name} was not called, since a plain call cannot wait for a thaw. {freeze.words}")


@contextlib.contextmanager
def noting_untrusted(names: list[str]) -> Generator[None]:
    """Add to `names` each untrusted tool that is called as a plain function from this context."""
    token = _read.set(names)
    try:
        yield
    finally:
        _read.reset(token)


def note_untrusted(name: str) -> None:
    if (names := _read.get()) is not None and name not in names:
        names.append(name)


def is_enforced() -> bool:
    """Whether plain calls are judged here and now."""
    return _judge.get() is not None or bool(_open_blocks())


def require_allowed(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Raise `DefinitionError` unless the gated `tool` may be called here with `args` and `kwargs`."""
    if (carried := _judge.get()) is None:
        if not _open_blocks():
            return
        advice = (
            "The call came from a thread, task or process that does not know its run. "
            "From a tool, use `asyncio.to_thread`, which passes that on."
        )
    else:
        judge, block = carried
        # A background task or a forked worker keeps its creator's context, but may be working for another call by now.
        current = block[0] == os.getpid() and block in _open_blocks()
        if current and judge(tool, args, kwargs):
            return
        advice = f"In a workflow, write `await ctx.step({tool.name}, ...)`."
    raise DefinitionError(
        f"{tool.name} has a policy, which calling it as a plain function would skip, so it was not called. {advice} "
        f"To skip the policy on purpose, call `{tool.name}.function(...)`"
    )
