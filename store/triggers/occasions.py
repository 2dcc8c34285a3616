"""The one way in which a trigger's occasion ends: it starts a run, joins an open one, or is counted for the owners.

Each occasion has a key, from which its run's id is made. Every write here holds only while there is no such run, and
while the trigger's open runs are still those that were read. So replicas that race agree on what became of it.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...agent.core import decisions
from ...agent.core.errors import Moved
from ...agent.core.events import Asked
from ...agent.define.triggers import Trigger
from ..journal.change import open_runs_key
from ..journal.errors import AlreadyTaken
from ..journal.journal import StoredJournal
from ..journal.writer import ANY_VERSION, Writer
from ..redis.connection import Command
from .news import Cause, Drop, News

MOST_NAMED = 3


class Full(Exception):
    """The trigger has `at_once` open runs, so nothing was started. Its owners will hear of that."""


@dataclass(frozen=True)
class Occasion:
    store: Writer
    trigger: Trigger
    # The occasion's id within its trigger, which is the same at each delivery. None if a repeat cannot be recognised.
    name: str | None
    at: float
    # Whether giving it up is for good, as for a message. A webhook's sender is asked to try again.
    final: bool = False
    # Other hashes, each with the version that must still hold. Any method raises `Moved` if one of them has changed.
    pins: Mapping[str, int] = field(default_factory=dict[str, int])
    # What else to write when it is given up.
    if_dropped: Sequence[Command] = ()

    @property
    def key(self) -> str | None:
        return self.name and f"trigger:{self.trigger.name}:{self.name}"

    @cached_property
    def run_id(self) -> str:
        return decisions.new_id(self.key)

    async def run(self) -> str | None:
        """The id of the run that this occasion has started or joined. None if it has not been dealt with.

        An occasion that was given up for good gives the id that its run would have had.
        """
        connection = self.store.connection
        if await connection.command("EXISTS", connection.key("run", self.run_id)):
            return self.run_id
        noted = self.key and await connection.command("GET", connection.key("taken", self.key))
        return noted.decode() if noted else None

    async def start(self, asked: Asked) -> str:
        """Start a run and give its id, or raise `Full`.

        If this occasion has a run already, or an open run has the same key, that run's id is given instead.
        """
        assert asked.trigger is not None
        listed, connection = open_runs_key(self.trigger.name), self.store.connection
        while (run_id := await self.run()) is None:
            stored = await connection.command("HGETALL", connection.key(listed))
            open_runs: dict[str, str] = {id.decode(): key.decode() for id, key in stored.items()}
            pins = {**self.pins, listed: int(open_runs.pop("version", 0))}
            same = next((id for id, key in open_runs.items() if key and key == asked.trigger.key), None)
            try:
                if same:
                    # The mark gives this run to a delivery that comes again, even once the run has ended.
                    await self.store.write(same, ANY_VERSION, [], message=self.key)
                    return same
                if len(open_runs) < self.trigger.at_once:
                    await StoredJournal(self.store, self.run_id).begin([asked], message=self.key, pins=pins)
                    return self.run_id
                if await self._give_up("full", ", ".join(sorted(open_runs)[:MOST_NAMED]), pins):
                    raise Full
            except AlreadyTaken:
                pass
            except Moved:
                await self._require_own_pins()
        return run_id

    async def give_up(self, cause: Cause, detail: str = "") -> bool:
        """Count it for the owners. False if it has a run after all, or has been given up before."""
        with contextlib.suppress(AlreadyTaken):
            return await self._give_up(cause, detail, self.pins)
        return False

    async def _give_up(self, cause: Cause, detail: str, pins: Mapping[str, int]) -> bool:
        commands = [*News(self.store).commands(Drop.of(self.trigger, cause, self.at, detail)), *self.if_dropped]
        mark = self.key if self.final else None
        return await self.store.write(self.run_id, (0, ""), commands, message=mark, pins=pins)

    async def _require_own_pins(self) -> None:
        connection = self.store.connection
        for name, version in self.pins.items():
            if int(await connection.command("HGET", connection.key(name), "version") or 0) != version:
                raise Moved
