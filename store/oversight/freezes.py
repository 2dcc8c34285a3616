"""The freezes in Redis, and the runs that they hold.

One hash has a field for each freeze, and a `version`. A call's start is stored only if that version is still the one
that its replica read. So a replica may safely go by what it read a second ago.
"""

import logging

from ...agent.core import clock
from ...agent.core.errors import Transient
from ...agent.core.oversight.freezes import EVERYTHING, KEY, Freeze, Frozen
from ...agent.core.people import acting
from ..audit.records import Record
from ..audit.trail import Audit
from ..redis.connection import Connection, Unavailable

log = logging.getLogger("signoff")
_FIELD = "name:"
WOKEN_AT_ONCE = 500


class StoredFreezes:
    def __init__(self, connection: Connection, audit: Audit) -> None:
        self._connection, self._audit, self._key = connection, audit, connection.key(KEY)
        # The audit records of the changes that the operators' channel has yet to hear of, oldest first.
        self.news_key = connection.key(KEY, "news")
        self.known = Frozen()

    async def read(self) -> Frozen:
        stored: dict[bytes, bytes] = await self._connection.command("HGETALL", self._key)
        if (version := int(stored.pop(b"version", 0))) != self.known.version:
            freezes = (_parsed(field.decode().removeprefix(_FIELD), value) for field, value in stored.items())
            self.known = Frozen(version, sorted(freezes, key=lambda freeze: freeze.at))
        return self.known

    async def current(self) -> Frozen:
        try:
            return await self.read()
        except Unavailable:
            raise Transient("The store did not say what is frozen.") from None

    async def freeze(self, freeze: Freeze) -> Freeze | None:
        """Once this returns, no call that `freeze` covers starts. Gives the freeze of that name that it replaced."""
        record = {"event": "frozen", "who": freeze.who} | ({"reason": freeze.reason} if freeze.reason else {})
        return await self._change(freeze.name, freeze.model_dump_json(exclude_defaults=True), freeze.by, record)

    async def thaw(self, name: str, by: str, who: str, *, made_at: float | None = None) -> Freeze | None:
        """Lift the freeze of exactly this name, and give it. None if there is none, and then nothing has changed.

        With `made_at`, a freeze of that name which was made at any other time counts as none.
        """
        expected = b""
        if made_at is not None:
            expected = await self._connection.command("HGET", self._key, _FIELD + name)
            if not expected or _parsed(name, expected).at != made_at:
                return None
        return await self._change(name, "", by, {"event": "thawed", "who": who}, expected)

    async def _change(self, name: str, value: str, by: str, details: Record, expected: bytes = b"") -> Freeze | None:
        record = self._audit.command({"at": clock.now(), **details, **acting(by), "frozen": name})
        keys, stamp = [self._key, self.news_key], int(clock.now() * 1000)
        before = await self._connection.script("oversight/freeze", keys, _FIELD + name, value, expected, stamp, *record)
        return _parsed(name, before) if before else None

    async def watch(self) -> None:
        """Learn of changes, and queue the held runs that have not been looked at since the last one."""
        version, key = (await self.read()).version, self._connection.key
        keys = [key(KEY, "held"), key("work")]
        await self._connection.script(
            "oversight/wake_held", keys, run_prefix=key("run", ""), version=str(version), most=WOKEN_AT_ONCE
        )

    async def held(self, most: int) -> tuple[list[str], int]:
        """The ids of up to `most` runs that a freeze holds, and how many there are."""
        key = self._connection.key(KEY, "held")
        ids = await self._connection.command("ZRANGE", key, 0, most - 1)
        return [run_id.decode() for run_id in ids], await self._connection.command("ZCARD", key)


def _parsed(name: str, stored: bytes) -> Freeze:
    """A freeze that cannot be read still freezes what its field names."""
    try:
        return Freeze.model_validate_json(stored)
    except ValueError:
        log.warning("The freeze of %r cannot be read, and stays in force", name)
        return Freeze(name=name or EVERYTHING, by="", who="Someone", at=0)
