"""What a trigger's owners have yet to hear: counts of the occasions that started no run.

Each trigger has a hash for each cause. Its `version` counts the occasions, and `told` those that have been passed on. A
sorted set says when each hash is next looked at. After a message, that time is set `QUIET_SECONDS` ahead, so further
occasions only add to the count until then.
"""

import contextlib
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ...agent.core import clock
from ...agent.core.errors import Moved
from ...agent.define.triggers import Trigger
from ..journal.writer import ANY_VERSION, Writer
from ..redis.connection import Command

# full: `at_once` runs were open. refused: a body or message was of no use. missed: it was too late by the time that
# a replica saw it. deaf: for a while, no replica listened for messages. outside: we are not in the channel.
Cause = Literal["full", "refused", "missed", "deaf", "outside"]
QUIET_SECONDS: dict[Cause, float] = {"full": 86_400, "refused": 86_400, "missed": 60, "deaf": 60, "outside": 86_400}
# Longer than the posts can take. After this, the turn of a replica that has died passes to another.
TURN_SECONDS = 45
BATCH = 10
_DUE = "triggers:news"


class Drop(BaseModel):
    """The latest occasion of one cause. It names who is to hear of it, since its trigger may be gone by then."""

    trigger: str
    channel: str
    owners: list[str]
    noun: str
    cause: Cause
    at: float
    # Plain text, which may quote a stranger.
    detail: str = ""
    # For `deaf`: when that began.
    since: float = 0
    # The count is only a lower bound.
    at_least: bool = False

    @classmethod
    def of(cls, trigger: Trigger, cause: Cause, at: float, detail: str = "") -> "Drop":
        about = {"trigger": trigger.name, "channel": trigger.channel, "owners": trigger.owners, "noun": trigger.noun}
        return cls.model_validate(about | {"cause": cause, "at": at, "detail": detail})


class Untold(NamedTuple):
    latest: Drop
    occasions: int
    # How many there have been in all.
    version: int


def _hash(drop: Drop) -> str:
    return f"trigger:{drop.trigger}:{drop.cause}"


class News:
    def __init__(self, store: Writer) -> None:
        self._store, self._key, self._command = store, store.connection.key, store.connection.command

    def commands(self, drop: Drop, count: int = 1) -> list[Command]:
        """Count occasions, as a part of the write that gives them up."""
        key = self._key(_hash(drop))
        return [
            ["HINCRBY", key, "version", count],
            ["HSET", key, "latest", drop.model_dump_json()],
            ["ZADD", self._key(_DUE), "NX", 0, _hash(drop)],
        ]

    async def add(self, drop: Drop) -> None:
        await self._store.write("", ANY_VERSION, self.commands(drop))

    async def take(self) -> list[Untold]:
        """What is to be told now, and by no other replica. Follow each with `told` or `put_off`."""
        now, due, found = clock.now(), self._key(_DUE), list[Untold]()
        turn = {"now": now, "until": now + TURN_SECONDS, "most": BATCH}
        for name in map(bytes.decode, await self._store.connection.script("take_due", [due], **turn)):
            latest, version, told = await self._command("HMGET", self._key(name), "latest", "version", "told")
            version, told = int(version or 0), int(told or 0)
            if version > told:
                found.append(Untold(Drop.model_validate_json(latest), version - told, version))
                continue
            with contextlib.suppress(Moved):
                # The hash stays. If its counts began again, a stalled replica's old `told` would hide new occasions.
                await self._store.write("", ANY_VERSION, [["ZREM", due, name]], pins={name: version})
        return found

    async def told(self, untold: Untold) -> None:
        name, again = _hash(untold.latest), clock.now() + QUIET_SECONDS[untold.latest.cause]
        commands: list[Command] = [
            ["HSET", self._key(name), "told", untold.version],
            ["ZADD", self._key(_DUE), again, name],
        ]
        await self._store.write("", ANY_VERSION, commands, patient=True)

    async def put_off(self, untold: Untold, seconds: float) -> None:
        await self._command("ZADD", self._key(_DUE), clock.now() + seconds, _hash(untold.latest))
