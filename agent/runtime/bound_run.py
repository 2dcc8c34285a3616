"""A run together with the code that it names: finds the agent, tool or step behind each call."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any, cast

from ..core.errors import Missing, Stuck
from ..core.events import Event
from ..core.redaction import describe
from ..core.state import Call, Run
from ..define import registry
from ..define.agents import BaseAgent
from ..define.context import Context
from ..define.tools import Callee, as_tool
from .ctx import CallbackActions
from .host import Host
from .journal import Journal
from .workflows.replay import Replay

log = logging.getLogger("signoff")


class BoundRun:
    """A run with its code. If `parked` is given, long workflows are parked in it, and the owner must call `unwind`."""

    def __init__(self, host: Host, journal: Journal, parked: dict[int, Replay] | None = None) -> None:
        self.host, self.journal, self._parked = host, journal, parked
        # By call: the callees that have been looked up, or that a workflow's replay has reached.
        self.known: dict[int, Callee] = {}
        # Each agent's latest toolbox. The calls of a turn are checked against the tools that the turn was offered.
        self._offered: dict[int, dict[str, Callee]] = {}
        # Held while a budget is read or charged, so that no call of this run counts as both about to start and started.
        self.budgeting = asyncio.Lock()

    @property
    def run(self) -> Run:
        return self.journal.run

    async def events(self) -> list[Event]:
        return await self.journal.events()

    def context(self, call: Call) -> Context:
        """The `ctx` of a callback."""
        return CallbackActions(self.host, self.journal, call).context()

    async def replay(self, frame: Call) -> Replay:
        workflow, events = await self.resolve(frame), await self.events()
        if self._parked and (kept := self._parked.pop(frame.id, None)):
            if kept.may_go_on(frame, events):
                return kept
            kept.unwind()
        return Replay(self.host, self.journal, frame, workflow, self.known, self._parked)

    def unwind(self) -> None:
        while self._parked:
            self._parked.popitem()[1].unwind()

    async def resolve(self, call: Call) -> Callee:
        """The code behind a call, or `Missing`."""
        if call.id not in self.known:
            found = await self._find(call)
            if found and found.is_permit and call.role != "top":
                raise Stuck(f"{call.tool} is a permit, which belongs only in `exposed`.")
            if found is None or found.is_permit != call.permit or (call.phase != "new" and found.kind != call.kind):
                raise Missing(f"the {call.kind if call.parent is not None else 'agent'} {call.tool}")
            self.known[call.id] = found
        return self.known[call.id].for_call(self, call)

    async def _find(self, call: Call) -> Callee | None:
        if call.reference:
            return as_tool(registry.find(call.tool, call.reference, *self.host.top_of(self.run)))
        if call.parent is None and self.run.token is not None:
            return await self.host.find_exposed(call.tool, self.context(call))
        if call.parent is None:
            return self.host.top(self.run)
        frame = self.run.calls[call.parent]
        if frame.kind == "agent":
            offered = self._offered.get(frame.id, {}).get(call.tool) if call.phase == "new" else None
            return offered or (await self.toolbox(frame)).get(call.tool)
        # A workflow's steps exist only in its code, so it is replayed up to this one.
        await (await self.replay(frame)).recall(call.id)
        return self.known.get(call.id)

    async def toolbox(self, frame: Call) -> dict[str, Callee]:
        agent = cast(BaseAgent, await self.resolve(frame))
        extra = self.host.extra_tools(self.run) if frame.parent is None else ()
        self.host.hold(agent)
        own = await agent.toolbox(self.context(frame))
        self._offered[frame.id] = own | {tool.name: tool for tool in extra if tool.name not in own}
        return self._offered[frame.id]

    async def enabled(self, callee: Callee, call: Call, arguments: Mapping[str, Any] | None) -> bool:
        """Whether the requester may use a tool. A callback that needs arguments is asked once there are some."""
        if callee.enabled is None or call.role == "cleanup" or (arguments is None and callee.enabled.needs - {"ctx"}):
            return True
        try:
            return bool(await callee.enabled(arguments or {}, self.context(call)))
        except Exception as error:
            log.warning("%s is hidden: its `enabled` raised %s", callee.name, describe(error, self.run.secrets))
            return False
