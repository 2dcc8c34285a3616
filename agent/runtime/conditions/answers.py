"""What a condition is asked about, and the four answers that it can give."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.errors import Transient
from ...core.events import Stage, WindowTerms
from ...core.holds import Hold
from ...core.oversight import windows
from ...core.state import Call, Run, Wait
from ...define.parameters import Checked
from ...define.tools import Callee
from .. import card_text, gate
from ..bound_run import BoundRun

# How long a call that needs no approval waits for a look-up, before it goes by the last answer.
PATIENCE_SECONDS = 2


class Go(NamedTuple):
    """Nothing is in the way.

    Attributes:
        pins: For an answer that rests on the store: the key of each hash that was read, and its `version` field then.
            The start is stored only if none has moved. Otherwise every condition is asked again.
        charged: The stages whose budgets the start is charged to.
    """

    pins: Mapping[str, int] = {}
    charged: Sequence[Stage] = ()


class Ask(NamedTuple):
    """People must approve the call, perhaps again. `reason` is a sentence for the card, where it needs one."""

    required: gate.Required
    reason: str = ""


class Refuse(NamedTuple):
    """The call is not to run. `reason` is a sentence for the model and for people."""

    reason: str
    ends_run: bool = False


Answer = Go | Hold | Ask | Refuse


@dataclass
class Start:
    """A call that is ready, with its code as it is today and its stored arguments as that code takes them.

    It may also be an agent that is about to take a turn, and then has no arguments.
    """

    bound: BoundRun
    call: Call
    callee: Callee
    checked: Checked
    # Read the store again, and do not use what this process remembers of it. It is set after a pin has moved.
    afresh: bool = False
    # What a condition enters here, such as a lock, is left once the start has been stored or given up.
    until_stored: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack[bool | None])
    _required: gate.Required | None = None
    _preview: card_text.Preview | None = None

    @property
    def run(self) -> Run:
        return self.bound.run

    @property
    def approval(self) -> Wait | None:
        """The latest approval that the call itself was given."""
        return self.run.approval_of(self.call)

    @property
    def is_gated(self) -> bool:
        """Whether the call runs under an approval: its own, or that of a workflow around it."""
        return self.call.gated or self.run.authority(self.call) is not None

    async def required(self) -> gate.Required:
        """The stages that the policy in force gives the call."""
        self._required = self._required or await gate.required(self.bound, self.call, self.callee, self.checked)
        return self._required

    async def windows(self) -> list[WindowTerms]:
        """The call's windows: those stored with its approval or its budget, and those of the policy in force."""
        stored = self.approval.stages if self.approval else self.call.excused
        if not (windows.of(stored) or any(approval.window for approval in self.callee.policy)):
            return []
        # After an edit, a stored stage may no longer match the call. Its window in today's policy applies all the same.
        places = {stage.place for stage in stored}
        in_force = (approval.stage(position, {}) for position, approval in enumerate(self.callee.policy))
        required = await self.required()
        return windows.of([*stored, *required.stages, *required.excused, *(s for s in in_force if s.place in places)])

    async def preview(self) -> card_text.Preview:
        if self._preview is None:
            self._preview = await card_text.preview(self.bound, self.call, self.callee, self.checked, self.approval)
        return self._preview

    @property
    def has_other_arguments(self) -> bool:
        """Whether today's code makes other arguments of the stored ones, as a new default does."""
        return self.checked.values.arguments != self.call.values.arguments

    async def is_as_shown(self, approval: Wait) -> bool:
        """Whether its preview and arguments are still those that the reviewers of `approval` saw."""
        return (await self.preview()).is_on(approval) and not self.has_other_arguments

    async def looked_up(self, look: Callable[[], Awaitable[Answer]]) -> Answer:
        """The answer of `look`. Where that cannot find out, a gated call is held and any other goes on."""
        if self.is_gated:
            return await look()
        with contextlib.suppress(Transient, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await look()
        return Go()


class Condition(NamedTuple):
    """A row in the list.

    Attributes:
        ask: Gives the answer.
        for_calls: It is asked before a call starts.
        for_cleanups: That includes clean-ups, which undo something and are otherwise exempt.
        for_turns: It is asked before each turn of a model, where it may only let go or hold.
    """

    ask: Callable[[Start], Awaitable[Answer]]
    for_calls: bool = True
    for_cleanups: bool = False
    for_turns: bool = False

    def is_about(self, call: Call) -> bool:
        if call.kind == "agent" and call.phase == "running":
            return self.for_turns
        return self.for_cleanups if call.role == "cleanup" else self.for_calls


def cannot_tell(why: str) -> Hold:
    """For a condition that cannot find out. `why` is a sentence."""
    return Hold(f"Signoff cannot find out whether this may start. {why}", every=10)
