"""For a developer's own tests: who would have to approve a call, and a model that follows a script."""

import contextlib
from collections.abc import Generator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from .core import decisions
from .core.errors import Stuck
from .core.events import ROOT, Allowance
from .core.people import Person
from .core.values import as_text, plain
from .define.tools import Callee
from .library.continuation import Continuation
from .library.in_process import MemoryJournal, model_override
from .models.model import Prompt, Reply, Wanted
from .models.transcript import Exchange
from .runtime import card_text, gate
from .runtime.bound_run import BoundRun
from .runtime.host import Host

__all__ = ["Call", "Gate", "Script", "gates", "scripted"]


class Gate(NamedTuple):
    """One stage that a call must pass.

    Args:
        reviewers: The stage's reviewers, or the requester if it names none.
        quorum: How many of them must approve.
    """

    reviewers: list[str]
    quorum: int = 1


class _Spent(MemoryJournal):
    def __init__(self, continuation: Continuation, used: Mapping[str, float | Decimal]) -> None:
        super().__init__(continuation)
        self._used = used

    async def spent(self, budget: Allowance) -> tuple[Decimal, int]:
        return Decimal(str(self._used.get(budget.name, 0))), 0


async def gates(
    tool: Callee,
    arguments: Mapping[str, Any],
    *,
    requester: str = "requester",
    used: Mapping[str, float | Decimal] | None = None,
    deps: object = None,
) -> list[Gate]:
    """The stages that this call would have to pass, in order. The tool itself never runs.

    Raises `ValueError` for arguments that are not valid, that the tool's `check` refuses, or that could not be put up
    for approval.

    Args:
        tool: A tool, workflow or permit.
        arguments: Its arguments, as a model would give them.
        requester: Who asks.
        used: How much of each budget has gone already, by the budget's name.
        deps: Becomes `ctx.deps`.
    """
    if unknown := set(used or ()) - {approval.budget.name for approval in tool.policy if approval.budget}:
        raise ValueError(f"{tool.name} has no budget named {min(unknown)!r}")
    continuation = Continuation.begin(decisions.ask(tool.name, tool.name, Person.of(requester)))
    bound = BoundRun(Host({tool.name: tool}, Script(()), deps=deps), _Spent(continuation, used or {}))
    call, checked = bound.run.calls[ROOT], tool.parameters.check(as_text(plain(arguments)))
    if problem := await card_text.problem(bound, call, tool, checked):
        raise ValueError(problem)
    stages, _ = await gate.required(bound, call, tool, checked)
    if stages:
        gate.require_stable(tool, checked)
    return [Gate([requester] if s.reviewers is None else s.reviewers, s.quorum) for s in stages]


class Call:
    """In a script: the model calls a tool.

    Args:
        tool: The tool's name.
        **arguments: Its arguments.
    """

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.tool, self.arguments = tool, arguments


class Script:
    """A model that gives its replies in order, whichever agent asks. Its tokens are estimated.

    Its `results` are those of the calls, as the model read them. Its `tools` are those offered in the latest turn.

    Args:
        replies: Each is an answer, a `Call`, or a list of calls for one turn.
    """

    name = "script"

    def __init__(self, replies: Sequence[str | Call | Sequence[Call]]) -> None:
        self._replies = list(replies)
        #: The result of each call, as the model read it.
        self.results: list[str] = []
        #: The tools that were offered in the latest turn.
        self.tools: list[str] = []

    async def reply(self, prompt: Prompt) -> Reply:
        latest = [entry for entry in prompt.conversation if isinstance(entry, Exchange)][-1:]
        self.results += [output for exchange in latest for _, output in exchange.outputs]
        self.tools = [tool.name for tool in prompt.tools]
        if not self._replies:
            raise Stuck("The script has no more replies.")
        if prompt.meter:
            prompt.meter.sent(prompt.model or self.name)
        said = self._replies.pop(0)
        if isinstance(said, str):
            return Reply("script", [], said)
        calls = [said] if isinstance(said, Call) else said
        wanted = [Wanted(call.tool, as_text(plain(call.arguments)), f"call_{n}") for n, call in enumerate(calls)]
        return Reply("script", [], calls=wanted)


@contextlib.contextmanager
def scripted(*replies: str | Call | Sequence[Call]) -> Generator[Script]:
    """Within the block, `run` and `resume` use these replies and no network. Tools do run.

    Args:
        *replies: Each is an answer, a `Call`, or a list of calls for one turn.
    """
    script = Script(replies)
    token = model_override.set(script)
    try:
        yield script
    finally:
        model_override.reset(token)
