"""Asks today's agent for one past turn again, and compares the calls that it wants with those that people decided."""

import asyncio
import contextlib
from collections.abc import Generator, Mapping, Sequence
from typing import Literal, NamedTuple, cast

from ....agent.core import events as ev
from ....agent.core.errors import DefinitionError, Invalid, Missing, Stuck, Transient
from ....agent.core.values import as_text
from ....agent.define import direct_calls
from ....agent.define.agents import BaseAgent
from ....agent.define.parameters import Checked
from ....agent.define.tools import Callee
from ....agent.models.asking import Asking
from ....agent.models.model import Reply
from ....agent.models.shapes import files_in
from ....agent.models.transcript import Conversation, transcript
from ....agent.runtime import turns
from ....agent.runtime.bound_run import BoundRun
from ....store.journal.errors import Unreadable
from .past_turns import Decided
from .simulation import CannotJudge

# With one of these `model_settings`, the provider runs tools of its own or adds to a conversation that it keeps.
ACTING_SETTINGS = (
    "conversation",
    "data_sources",
    "mcp_servers",
    "plugins",
    "prompt",
    "search_parameters",
    "web_search_options",
)
TRIES, LONGEST_DELAY = 3, 30

# For a rejected or edited call: asked_again, avoided, or unclear, where its tool is wanted with other arguments.
# For an approved call: same or differs.
Verdict = Literal["asked_again", "unclear", "avoided", "differs", "same"]


class Wish(NamedTuple):
    """A call that a model wants. `checked` is None unless today's tool takes its arguments."""

    tool: str
    checked: Checked | None

    @classmethod
    def of(cls, toolbox: Mapping[str, Callee], tool: str, arguments: str) -> "Wish":
        try:
            return cls(tool, toolbox[tool].parameters.check(arguments) if tool in toolbox else None)
        except Invalid:
            return cls(tool, None)

    def is_same(self, other: "Wish") -> bool:
        """Validated arguments are compared, so neither their order, a default nor 120.00 for 120 makes a difference."""
        ours, theirs = self.checked, other.checked
        if self.tool != other.tool or ours is None or theirs is None:
            return False
        return ours.values.arguments == theirs.values.arguments or ours.native == theirs.native


@contextlib.contextmanager
def _judging() -> Generator[None]:
    """No gated tool can be called in here, and whatever would have stopped the run becomes `CannotJudge`."""
    try:
        with direct_calls.judged_by(direct_calls.never):
            yield
    except Missing as error:
        raise CannotJudge(f"the file does not have {error}") from None
    except (Stuck, Transient, DefinitionError, Unreadable) as error:
        raise CannotJudge(str(error)) from None


async def agent_of(bound: BoundRun, turn: ev.ModelReplied) -> BaseAgent:
    """The agent that would take `turn` today. Raises `CannotJudge` if there is none, or if its turn could act."""
    with _judging():
        agent = cast(BaseAgent, await bound.resolve(bound.run.calls[turn.call]))
    if not agent.uses_model:
        raise CannotJudge(f"{agent.name} is another framework's agent, whose turn can act")
    if acting := next((name for name in ACTING_SETTINGS if name in agent.model_settings), None):
        raise CannotJudge(f"{agent.name} has the setting {acting!r}, with which its provider can act")
    return agent


async def retake(bound: BoundRun, turn: ev.ModelReplied) -> tuple[list[Wish], Mapping[str, Callee]]:
    """The calls that today's agent wants in the place of `turn`, and its tools. Raises `CannotJudge`."""
    agent, frame = await agent_of(bound, turn), bound.run.calls[turn.call]
    # `turn` is added without its results, so the transcript ends with exactly what its model was given.
    read = transcript([*await bound.events(), turn], frame.id)
    shape = read.shape or (ev.Shape() if files_in(read.conversation) else None)
    with _judging():
        toolbox = {
            name: tool for name, tool in (await bound.toolbox(frame)).items() if await bound.enabled(tool, frame, None)
        }
        if agent.briefing:
            agent = agent.briefed(await turns.instructions(bound, frame, agent.briefing))

        async def think(conversation: Conversation, with_tools: bool) -> Reply:
            return await agent.think(bound.host.model, conversation, list(toolbox.values()) if with_tools else [])

        asking = Asking(read.conversation, shape, toolbox, think, bound.journal)
        reply = await _patiently(asking)
        if asking.cut_off:
            raise CannotJudge(f"the model's reply was cut off ({asking.cut_off})")
        return [Wish.of(toolbox, call.tool, call.arguments) for call in reply.calls], toolbox


async def _patiently(asking: Asking) -> Reply:
    for tried in range(TRIES - 1):
        try:
            return await asking.reply()
        except Transient as error:
            await asyncio.sleep(min(2**tried if error.after is None else error.after, LONGEST_DELAY))
    return await asking.reply()


def verdict(call: Decided, turn: ev.ModelReplied, wishes: Sequence[Wish], toolbox: Mapping[str, Callee]) -> Verdict:
    """What `wishes`, which took the place of `turn`, mean for one of its calls."""
    tool = call.request.tool
    is_wanted = any(map(Wish.of(toolbox, tool, call.request.arguments).is_same, wishes))
    if call.decision == "approved":
        return "same" if is_wanted else "differs"
    if is_wanted:
        return "asked_again"
    # A wish is a rewording of this call unless it equals another call of the turn, or the reviewer's edit.
    known = [Wish.of(toolbox, other.tool, other.arguments) for other in turn.requests]
    known += [Wish.of(toolbox, tool, as_text(call.edited_to.arguments))] if call.edited_to else []
    is_reworded = any(wish.tool == tool and not any(map(wish.is_same, known)) for wish in wishes)
    return "unclear" if is_reworded else "avoided"
