"""What a process gives to the runs that it drives."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..core.errors import DefinitionError, Transient
from ..core.oversight.freezes import Freezes, NothingFrozen
from ..core.people import Absences, Directory, NobodyAway, TrustingDirectory
from ..core.state import Run
from ..define.agents import BaseAgent, Toolset, verify_spend
from ..define.context import Context
from ..define.policy import verify_shared
from ..define.tools import Callee, members
from ..models.model import Model

log = logging.getLogger("signoff")


@dataclass(frozen=True)
class Host:
    served: Mapping[str, Callee]
    model: Model
    directory: Directory = field(default_factory=TrustingDirectory)
    public_url: str | None = None
    # How long a run that needs missing code is offered to other workers before it fails.
    handover: float = 0
    # Tools for the run's top agent, besides its own.
    extra_tools: Callable[[Run], Sequence[Callee]] = lambda run: ()
    # What `lifespan` yielded.
    deps: object = None
    # What callers outside the process may ask for.
    exposed: Sequence[Callee | Toolset] = ()
    absences: Absences = field(default_factory=NobodyAway)
    freezes: Freezes = field(default_factory=NothingFrozen)
    # The agents and workflows that triggers start, by name. Nobody can ask them unless they are also served.
    triggered: Mapping[str, Callee] = field(default_factory=dict[str, Callee])
    # User ids, @groups and e-mail addresses.
    admins: Sequence[str] = ()
    # Whether the audit trail records every call of a tool.
    audits_all: bool = False
    _held: set[Toolset] = field(default_factory=set[Toolset])

    def hold(self, agent: BaseAgent) -> None:
        self._hold(agent.tools)

    def _hold(self, tools: Sequence[Callee | Toolset]) -> None:
        for toolset in {entry for entry in tools if isinstance(entry, Toolset)} - self._held:
            self._held.add(toolset)
            toolset.hold()

    async def prepare(self) -> None:
        """Start the toolsets. Raises `DefinitionError` for a mistake in one; one that is down is tried later."""
        tops = [*self.served.values(), *self.triggered.values()]
        callees = members([*tops, *(entry for entry in self.exposed if isinstance(entry, Callee))])
        for member in members(tops):
            if isinstance(member, BaseAgent):
                self.hold(member)
                try:
                    callees += (await member.toolbox()).values()
                except Transient as error:
                    log.warning("%s", error)
        self._hold(self.exposed)
        callees += (await self.exposed_tools(None))[0].values()
        verify_shared((callee.name, callee.policy) for callee in callees)
        verify_spend(callees)

    async def exposed_tools(self, ctx: Context | None) -> tuple[dict[str, Callee], Transient | None]:
        """The exposed tools by name, and the error of a toolset that is down, if there is one."""
        found: dict[str, Callee] = {}
        trouble = None
        for entry in self.exposed:
            try:
                for tool in [entry] if isinstance(entry, Callee) else await entry.tools(ctx):
                    if found.setdefault(tool.name, tool) is not tool:
                        raise DefinitionError(f"`exposed` holds two tools named {tool.name!r}")
            except Transient as error:
                log.warning("%s", trouble := error)
        return found, trouble

    async def find_exposed(self, name: str, ctx: Context) -> Callee | None:
        """Raises `Transient` if `name` is not found and may belong to a toolset that is down."""
        if callee := self._exposed_callee(name):
            return callee
        found, trouble = await self.exposed_tools(ctx)
        if trouble and name not in found:
            raise trouble
        return found.get(name)

    def _exposed_callee(self, name: str) -> Callee | None:
        return next((entry for entry in self.exposed if isinstance(entry, Callee) and entry.name == name), None)

    async def close(self) -> None:
        while self._held:
            await self._held.pop().close()

    def top(self, run: Run) -> Callee | None:
        """The agent, workflow or tool at the top of the run. None if it is missing, or is a toolset's tool."""
        if run.trigger and run.agent in self.triggered:
            return self.triggered[run.agent]
        return self.served.get(run.agent) if run.token is None else self._exposed_callee(run.agent)

    def top_of(self, run: Run) -> tuple[str, int]:
        """The name and serial number of the run's top agent or workflow, as the registry of tools takes them."""
        top = self.top(run)
        return run.agent, top.serial if top else -1
