"""What the replicas serve: each agent, workflow, tool, permit and trigger, with its policy in words.

One hash has a field for each replica, which writes it again each minute. While any replica is up, the inventory is what
those serve together. When none is, it is what the last one served.
"""

import contextlib
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from ...agent.core import clock
from ..redis.connection import Connection

KEY = "inventory"
PUBLISH_SECONDS = 60
# For how long a replica that has not said that it stopped is taken to be up.
UP_SECONDS = 2.5 * PUBLISH_SECONDS

Kind = Literal["agent", "workflow", "tool", "permit", "trigger"]


class Entry(BaseModel):
    """One thing that can be called. Two tools of one name that differ in anything here are two entries."""

    name: str
    kind: Kind
    # Where a tool comes from, such as "MCP server git". Empty for a function of the agents file.
    # For a trigger, its class.
    source: str = ""
    # The agents that have it, and the workflows and tools whose code names it as a step or a clean-up.
    agents: list[str] = []
    # Whether callers with a token can ask for it.
    exposed: bool = False
    # Who may set it off: user ids, @groups, addresses and phrases such as "any full member".
    who: list[str] = []
    # A sentence for each stage of its policy, in order. An agent's are those that review its answer.
    stages: list[str] = []
    # What else bears on its calls, such as a `check`.
    notes: list[str] = []
    # For a schedule: its cron text and its time zone.
    cron: list[str] = []

    @property
    def unguarded(self) -> bool:
        """A tool or permit with no policy of its own."""
        return self.kind in ("tool", "permit") and not self.stages


class Inventory(BaseModel):
    entries: list[Entry] = []
    # A sentence for each source whose tools could not be listed.
    gaps: list[str] = []
    # When it was made, and until when the replica that made it is taken to be up.
    at: float = 0
    until: float = 0

    @property
    def live(self) -> bool:
        """Whether a replica that serves it is up."""
        return self.until > clock.now()


def merged(entries: Iterable[Entry]) -> list[Entry]:
    """Sorted by name. Those that differ only in who has them become one."""
    found: dict[str, Entry] = {}
    for entry in entries:
        one = found.setdefault(entry.model_dump_json(exclude={"agents", "exposed", "who"}), entry.model_copy())
        one.agents, one.who = sorted({*one.agents, *entry.agents}), list(dict.fromkeys([*one.who, *entry.who]))
        one.exposed |= entry.exposed
    return sorted(found.values(), key=lambda entry: (entry.name.lower(), entry.agents))


async def read(connection: Connection) -> Inventory | None:
    """None if no replica has ever published one."""
    stored = sorted((await _stored(connection)).values(), key=lambda inventory: inventory.until)
    if not (current := [inventory for inventory in stored if inventory.live] or stored[-1:]):
        return None
    return Inventory(
        entries=merged(entry for inventory in current for entry in inventory.entries),
        gaps=sorted({gap for inventory in current for gap in inventory.gaps}),
        at=max(inventory.at for inventory in current),
        until=current[-1].until,
    )


async def write(connection: Connection, replica: str, inventory: Inventory, *, up: bool = True) -> None:
    """Store what `replica` serves, and drop what replicas that are gone served. `up` is False as it stops."""
    key, until = connection.key(KEY), clock.now() + UP_SECONDS * up
    await connection.command("HSET", key, replica, inventory.model_copy(update={"until": until}).model_dump_json())
    # A replica that is stopping drops nothing. Otherwise two that stop together would drop each other's inventory.
    if up and (gone := [other for other, theirs in (await _stored(connection)).items() if not theirs.live]):
        await connection.command("HDEL", key, *gone)


async def _stored(connection: Connection) -> dict[bytes, Inventory]:
    found: dict[bytes, Inventory] = {}
    for replica, stored in (await connection.command("HGETALL", connection.key(KEY))).items():
        with contextlib.suppress(ValueError):
            found[replica] = Inventory.model_validate_json(stored)
    return found
