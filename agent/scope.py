"""A run together with the code that it names: finds the agent, tool or step behind each call."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from . import cleanups
from .agents import Agent, Toolset
from .context import Context, as_tool
from .errors import Missing, Transient
from .journal import Journal
from .model import Model
from .people import Directory, TrustingDirectory
from .redaction import describe
from .replay import Replay
from .state import Call, Run
from .tools import Callee, members

log = logging.getLogger("signoff")


@dataclass(frozen=True)
class Host:
    """What a process gives to the runs that it drives."""

    served: Mapping[str, Callee]
    model: Model
    directory: Directory = field(default_factory=TrustingDirectory)
    public_url: str | None = None
    # How long a run that needs missing code is offered to other workers before it fails.
    handover: float = 0
    # Tools for the run's top agent, besides its own.
    extra_tools: Callable[[Run], Sequence[Callee]] = lambda run: ()
    _held: set[Toolset] = field(default_factory=set[Toolset])

    def hold(self, agent: Agent) -> None:
        for toolset in {entry for entry in agent.tools if isinstance(entry, Toolset)} - self._held:
            self._held.add(toolset)
            toolset.hold()

    async def prepare(self) -> None:
        """Start the toolsets. Raises `DefinitionError` for a mistake in one; one that is down is tried later."""
        for member in members(self.served.values()):
            if isinstance(member, Agent):
                self.hold(member)
                try:
                    await member.toolbox()
                except Transient as error:
                    log.warning("%s", error)

    async def close(self) -> None:
        while self._held:
            await self._held.pop().close()


class Scope:
    def __init__(self, host: Host, journal: Journal) -> None:
        self.host, self.journal = host, journal
        # Callees that a workflow has shown us, or that were looked up before.
        self.known: dict[int, Callee] = {}

    @property
    def run(self) -> Run:
        return self.journal.run

    async def resolve(self, call: Call) -> Callee:
        """The code behind a call, or `Missing`."""
        if call.id not in self.known:
            found = await self._find(call)
            if found is None or (call.phase != "new" and found.kind != call.kind):
                raise Missing(f"the {call.kind if call.parent is not None else 'agent'} {call.tool}")
            self.known[call.id] = found
        return self.known[call.id].for_call(self, call)

    async def _find(self, call: Call) -> Callee | None:
        if call.address:
            return as_tool(cleanups.find(call.address, self.host.served.get(self.run.agent)))
        if call.parent is None:
            return self.host.served.get(call.tool)
        frame = self.run.calls[call.parent]
        if frame.kind == "agent":
            return (await self.toolbox(frame)).get(call.tool)
        # A workflow's steps exist only in its code, so it is replayed up to this one.
        await Replay(self, frame).recall(call.id)
        return self.known.get(call.id)

    async def toolbox(self, frame: Call) -> dict[str, Callee]:
        agent = cast(Agent, await self.resolve(frame))
        extra = self.host.extra_tools(self.run) if frame.parent is None else ()
        self.host.hold(agent)
        own = await agent.toolbox()
        return own | {tool.name: tool for tool in extra if tool.name not in own}

    async def enabled(self, callee: Callee, call: Call, arguments: Mapping[str, Any] | None) -> bool:
        """Whether the requester may use a tool. A callback that needs arguments is asked once there are some."""
        if callee.enabled is None or call.due is not None or (arguments is None and callee.enabled.needs - {"ctx"}):
            return True
        try:
            return bool(await callee.enabled(arguments or {}, Context(self, call)))
        except Exception as error:
            log.warning("%s is hidden: its `enabled` raised %s", callee.name, self.run.hide(describe(error)))
            return False
