"""An agent: instructions, tools and a model."""

import copy
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Self, cast

from pydantic import Field
from pydantic_core import to_jsonable_python

from ..core import limits
from ..core.errors import DefinitionError
from ..models.metering import Meter
from ..models.model import Model, Prompt, Reply
from ..models.transcript import Conversation
from . import registry
from .callbacks import Callback
from .context import Context
from .parameters import Signature
from .policy import Approval, Budget, Policy, approvals, forbid_option, verify_shared
from .tools import Callee


@dataclass(frozen=True)
class Usage:
    """What a run has used since its last pause."""

    turns: int
    tokens: int
    elapsed: timedelta


class Toolset:
    """Tools that are known only by asking something else, such as an MCP server."""

    async def tools(self, ctx: Context | None = None) -> Sequence[Callee]:
        """The tools on offer to this run's requester. At start-up there is no run, and no `ctx`."""
        raise NotImplementedError

    def family(self) -> Iterator[Callee]:
        """Stand-ins that carry the policies, for checks at start-up."""
        return iter(())

    def hold(self) -> None:
        """A host has begun to use this, and will call `close` once."""

    async def close(self) -> None:
        """Let go of any process or connection."""


class Served(Callee):
    """What can be the top of a run: an agent or a workflow."""

    def __init__(self, *given: Any, **options: Any) -> None:
        super().__init__(*given, **options)
        registry.register_top(self.name, self.serial)


def _parameters(request: Annotated[str, Field(min_length=1)]) -> str:
    """
    Args:
        request: The whole task. This agent sees nothing else of the conversation.
    """
    return request


_SIGNATURE = Signature(_parameters, "agent", Context)


def _settings(owner: str, given: Mapping[str, Any]) -> dict[str, Any]:
    for name in ("model", "messages", "input", "instructions", "tools", "store", "stream"):
        if name in given:
            raise DefinitionError(f"{owner}: `model_settings` cannot set {name!r}, which Signoff sets itself")
    try:
        return to_jsonable_python(dict(given))
    except ValueError as error:
        raise DefinitionError(f"{owner}: `model_settings` must hold only JSON values ({error})") from None


def _spend(owner: str, given: object) -> Budget | None:
    if given is None:
        return None
    if not isinstance(given, Budget):
        raise DefinitionError(f"{owner}: `spend` must be a Budget, not {given!r}")
    if given.of:
        given.of.verify(owner, ["model", "input_tokens", "output_tokens"])
    if given.per:
        given.per.verify(owner, ())
    return given


def verify_spend(callees: Iterable[Callee]) -> None:
    """Agents whose `spend` has one name share one budget, so those among `callees` must agree on its size."""
    agents = (callee for callee in callees if isinstance(callee, BaseAgent) and callee.spend)
    verify_shared((agent.name, [Approval(budget=agent.spend)]) for agent in agents)


class BaseAgent(Served):
    """A model with tools. Among another agent's tools, it is a sub-agent. library/served.py makes it `Agent`."""

    kind = "agent"
    # False for an agent that brings a model of its own.
    uses_model = True

    def __init__(
        self,
        name: str,
        *,
        instructions: str | Callable[..., str | Awaitable[str]] = "",
        tools: Sequence[Callee | Toolset] = (),
        model: str | None = None,
        model_settings: Mapping[str, Any] | None = None,
        description: str = "",
        users: Sequence[str] | None = None,
        review: Policy = None,
        pause_when: Callable[..., Any] | None = None,
        max_turns: int = limits.TURNS,
        thread_history: int = 0,
        spend: Budget | None = None,
    ) -> None:
        super().__init__(name, description or f"Hand a task to the {name} agent.", _SIGNATURE, users=users)
        self.verify()
        if not isinstance(cast(object, instructions), str) and not callable(instructions):
            raise DefinitionError(f"{name}: `instructions` must be text or a function, not {instructions!r}")
        if not isinstance(cast(object, tools), Iterable):
            raise DefinitionError(f"{name}: `tools` must be a list, not {tools!r}")
        self.summary = description
        self.tools, self.model = list(tools), model
        self.instructions = instructions if isinstance(instructions, str) else ""
        self.briefing = None if isinstance(instructions, str) else Callback(instructions, "`instructions`")
        if self.briefing:
            self.briefing.verify(name, ())
        self.model_settings = _settings(name, model_settings or {})
        self.review = approvals(review, name, ["output"])
        for option in ("budget", "standing", "window"):
            forbid_option(self.review, f"{name}: `review`", option)
        self.pause_when = None if pause_when is None else Callback(pause_when, "`pause_when`")
        self.max_turns, self.thread_history = max_turns, thread_history
        # A single parameter of any other name is given the whole `Usage`.
        if self.pause_when and len(self.pause_when.needs) > 1:
            self.pause_when.verify(name, ["turns", "tokens", "elapsed", "usage"])
        if type(max_turns) is not int or max_turns < 1:
            raise DefinitionError(f"{name}: `max_turns` must be 1 or more, not {max_turns!r}")
        if type(thread_history) is not int or thread_history < 0:
            raise DefinitionError(f"{name}: `thread_history` must be a number of messages, not {thread_history!r}")
        self.spend = _spend(name, spend)
        for entry in cast(list[object], self.tools):
            if not isinstance(entry, Callee | Toolset):
                what = getattr(entry, "__name__", entry)
                raise DefinitionError(f"{name}: {what!r} is among its tools but is not one. Add @tool to it")
            if isinstance(entry, Callee) and entry.is_permit:
                raise DefinitionError(f"{name}: {entry.name} is a permit, which belongs only in `exposed`")
        self._by_name([entry for entry in self.tools if isinstance(entry, Callee)])

    def _by_name(self, tools: Sequence[Callee]) -> dict[str, Callee]:
        named: dict[str, Callee] = {}
        for tool in tools:
            if tool.name in named:
                raise DefinitionError(f"{self.name}: two of its tools are named {tool.name!r}")
            named[tool.name] = tool
        return named

    def family(self) -> Iterator[Callee]:
        found: list[Callee] = [self]
        # An agent may be among its own descendants.
        for member in found:
            yield member
            for entry in member.tools if isinstance(member, BaseAgent) else ():
                found += [
                    tool for tool in ([entry] if isinstance(entry, BaseAgent) else entry.family()) if tool not in found
                ]

    async def own_tools(self) -> Sequence[Callee]:
        """The tools of another framework's agent. Outside a run, this gives only those that are known beforehand."""
        return ()

    async def toolbox(self, ctx: Context | None = None) -> dict[str, Callee]:
        tools = list(await self.own_tools())
        for entry in self.tools:
            tools += [entry] if isinstance(entry, Callee) else await entry.tools(ctx)
        return self._by_name(tools)

    def briefed(self, instructions: str) -> Self:
        """This agent, with the instructions that its callback gave for one request."""
        copied = copy.copy(self)
        copied.instructions = instructions
        return copied

    async def think(
        self, model: Model, conversation: Conversation, tools: Sequence[Callee], meter: Meter | None = None
    ) -> Reply:
        """One turn: what to say or call next. It must have no effects, since it may be repeated.

        `meter` is told of each request, whether or not a reply comes of it.
        """
        prompt = Prompt(self.model, self.model_settings, self.instructions, conversation, tools, meter)
        reply = await model.reply(prompt)
        if meter:
            meter.count(reply.input_tokens, reply.output_tokens, reply.tokens, reply.chars)
        return reply
