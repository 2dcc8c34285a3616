"""What a condition is asked about, and the four answers that it can give."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.errors import Transient
from ...core.events import Stage
from ...core.holds import Hold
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
    """A call that is ready, with its code as it is today and its stored arguments as that code takes them."""

    bound: BoundRun
    call: Call
    callee: Callee
    checked: Checked
    # What a condition enters here, such as a lock, is left once the start has been stored or given up.
    until_stored: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack[bool | None])
    _required: gate.Required | None = None
    _preview: tuple[str | None] | None = None

    @property
    def run(self) -> Run:
        return self.bound.run

    @property
    def approval(self) -> Wait | None:
        """The latest approval that the call itself was given."""
        return self.run.approval_of(self.call)

    @property
    def is_gated(self) -> bool:
        """Whether votes are what allows it: its own, or those of a workflow around it."""
        return self.call.gated or self.run.authority(self.call) is not None

    async def required(self) -> gate.Required:
        """What the policy in force makes of it."""
        self._required = self._required or await gate.required(self.bound, self.call, self.callee, self.checked)
        return self._required

    async def preview(self) -> str | None:
        self._preview = self._preview or (await card_text.preview(self.bound, self.call, self.callee, self.checked),)
        return self._preview[0]

    @property
    def has_other_arguments(self) -> bool:
        """Whether today's code makes other arguments of the stored ones, as a new default does."""
        return self.checked.values.arguments != self.call.values.arguments

    async def is_as_shown(self, approval: Wait) -> bool:
        """Whether its preview and arguments are still those that the reviewers of `approval` saw."""
        return await self.preview() == approval.preview and not self.has_other_arguments

    async def looked_up(self, look: Callable[[], Awaitable[Answer]]) -> Answer:
        """The answer of `look`. Where that cannot find out, a gated call is held and any other goes on."""
        if self.is_gated:
            return await look()
        with contextlib.suppress(Transient, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await look()
        return Go()


class Condition(NamedTuple):
    """A row in the list. A clean-up undoes something, so it is exempt unless `for_cleanups`."""

    ask: Callable[[Start], Awaitable[Answer]]
    for_cleanups: bool = False


def cannot_tell(why: str) -> Hold:
    """For a condition that cannot find out. `why` is a sentence."""
    return Hold(f"Signoff cannot find out whether this may start. {why}", every=10)
