"""Making the inventory of what a host serves, and keeping it published."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncGenerator, Collection, Iterator, Sequence
from typing import cast

from ...agent.adapters.frameworks import FrameworkAgent
from ...agent.adapters.policies import Policies
from ...agent.core import clock
from ...agent.core.errors import Transient
from ...agent.core.redaction import describe, redact
from ...agent.define.agents import BaseAgent, Toolset
from ...agent.define.tools import Callee, Function
from ...agent.define.triggers import Schedule, Trigger
from ...agent.runtime.host import Host
from ...store.oversight import inventory
from ...store.oversight.inventory import Entry, Inventory, Kind
from ...store.redis.connection import Connection, Unavailable
from .named_in_code import callees_of
from .policy_words import budget_words, named, stage_words
from .trigger_words import sentences, set_off_by

log = logging.getLogger("signoff")
MEMBERS = "any full member"
LISTING_SECONDS = 30
STOPPING_SECONDS = 0.5

# Whom each `users` on the way to a callee lets in, from the top down. None is every full member.
Gates = tuple[tuple[str, ...] | None, ...]


class _Survey:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.gaps: set[str] = set()
        self._seen: set[tuple[Callee, Callee | None, frozenset[object], bool]] = set()
        self._listed: dict[Toolset, Sequence[Callee]] = {}

    async def add(self, listed: Callee | Toolset, owner: Callee | None, gates: Gates, *, exposed: bool) -> None:
        if isinstance(listed, Callee):
            await self._add(listed, "", owner, gates, exposed)
        elif not isinstance(listed, Policies):
            for tool in await self._tools_of(listed):
                await self._add(tool, _source(listed), owner, gates, exposed)

    async def _tools_of(self, toolset: Toolset) -> Sequence[Callee]:
        if toolset not in self._listed:
            why = "it offers none without a requester"
            try:
                async with asyncio.timeout(LISTING_SECONDS):
                    self._listed[toolset] = await toolset.tools(None)
            except (Transient, TimeoutError):
                self._listed[toolset], why = (), "it did not answer"
            if not self._listed[toolset]:
                self.gaps.add(f"The tools of the {_source(toolset)} are not listed: {why}.")
        return self._listed[toolset]

    async def _add(self, callee: Callee, source: str, owner: Callee | None, gates: Gates, exposed: bool) -> None:
        # An agent's `users` do not apply when a trigger starts it, so the trigger is then the only gate.
        adds_a_gate = not gates if owner is None else callee.users is not None
        if adds_a_gate:
            gates = tuple(dict.fromkeys([*gates, None if callee.users is None else tuple(callee.users)]))
        # An agent may be among its own descendants.
        if (place := (callee, owner, frozenset[object](gates), exposed)) in self._seen:
            return
        self._seen.add(place)
        review = callee.review if isinstance(callee, BaseAgent) else ()
        entry = Entry(
            name=callee.name,
            kind=_kind(callee),
            source=source,
            agents=[owner.name] if owner else [],
            exposed=exposed and owner is None,
            who=[_who(gates) + (" with a token" if exposed else "")],
            stages=[redact(stage_words(approval), guess=False) for approval in [*callee.policy, *review]],
            notes=list(_notes(callee, owner)),
        )
        self.entries.append(entry)
        if isinstance(callee, BaseAgent):
            for tool in await callee.own_tools():
                await self._add(tool, type(callee).__name__, callee, gates, exposed)
            for listed in callee.tools:
                await self.add(listed, callee, gates, exposed=exposed)
        elif isinstance(callee, Function) and not callee.is_permit:
            function = cast(Function[..., object], callee)
            for inner in callees_of(function.function):
                await self._add(inner, "", function, gates, exposed)


def _source(toolset: Toolset) -> str:
    return repr(toolset).strip("<>") if type(toolset).__repr__ is not object.__repr__ else type(toolset).__name__


def _kind(callee: Callee) -> Kind:
    return "permit" if callee.is_permit else callee.kind if callee.kind in ("agent", "workflow") else "tool"


def _who(gates: Gates) -> str:
    lists = [", ".join(users) or "nobody" for users in gates if users is not None]
    return " who are also among ".join(lists) or MEMBERS


def _notes(callee: Callee, owner: Callee | None) -> Iterator[str]:
    if callee.enabled:
        yield f"It is offered only if {named(callee.enabled)} says so."
    if callee.check:
        yield f"{named(callee.check)} may refuse a call."
    if callee.may_ask and isinstance(owner, FrameworkAgent):
        yield from (f"When the tool itself asks for approval. {stage_words(each)}" for each in owner.policies.default)
    if callee.untrusted:
        yield "Its results count as outside text."
    if isinstance(callee, BaseAgent) and callee.spend:
        yield f"Its spending is capped by {budget_words(callee.spend, 'tokens', 'requester')}."
    if isinstance(callee, FrameworkAgent):
        yield "Any tools that its framework finds only during a run are not listed."
    if callee.kind == "workflow":
        yield "Its code may ask for approval with ctx.approve, which is not listed."


def _of_trigger(trigger: Trigger) -> Entry:
    return Entry(
        name=trigger.name,
        kind="trigger",
        source=type(trigger).__name__,
        who=[set_off_by(trigger)],
        notes=list(sentences(trigger)),
        cron=list(trigger.cron) if isinstance(trigger, Schedule) else [],
    )


async def survey(host: Host, triggers: Collection[Trigger] = ()) -> Inventory:
    """All that can be seen of what `host` serves, without running any of it. It must have been prepared."""
    found = _Survey()
    for top in host.served.values():
        await found.add(top, None, (), exposed=False)
    for listed in host.exposed:
        await found.add(listed, None, (), exposed=True)
    for trigger in triggers:
        found.entries.append(_of_trigger(trigger))
        await found.add(trigger.agent, None, ((f"the {trigger}",),), exposed=False)
    return Inventory(entries=inventory.merged(found.entries), gaps=sorted(found.gaps), at=clock.now())


@contextlib.asynccontextmanager
async def publishing(connection: Connection, host: Host, triggers: Collection[Trigger] = ()) -> AsyncGenerator[None]:
    """Keep the inventory of `host` in the store while the block runs. Entering waits for nothing, and cannot fail."""
    replica, latest = secrets.token_hex(8), list[Inventory]()

    async def keep_publishing() -> None:
        while True:
            try:
                latest[:] = [await survey(host, triggers)]
                await inventory.write(connection, replica, latest[0])
            except Unavailable as error:
                log.debug("The inventory waits for Redis: %s", error)
            except Exception as error:
                log.warning("What this replica serves could not be published: %s", describe(error))
            await asyncio.sleep(inventory.PUBLISH_SECONDS)

    task = asyncio.create_task(keep_publishing())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(STOPPING_SECONDS):
                for served in latest:
                    await inventory.write(connection, replica, served, up=False)
