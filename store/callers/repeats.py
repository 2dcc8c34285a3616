"""Lets a call that comes again join the first, for callers that send no idempotency key.

A hash holds, for each distinct call, the key of its latest run. A key is set by compare-and-set, and starts one run
however often it is given. So callers that race, or that find the key of a replica that died before it could start the
run, all end up with the same run. The hash also has the key of each token's latest call of each tool.
"""

import secrets

from ...agent.core import clock, decisions
from ...agent.core.errors import Refused
from ...agent.core.events import ROOT
from ...agent.core.state import Run
from ..journal.errors import Unreadable
from ..runs import Store

JOIN_SECONDS = 600


def _new_key() -> str:
    return f"repeat:{secrets.token_hex(16)}:{clock.now()}"


def is_unclaimed(run: Run) -> bool:
    """Whether a repeat may join this permit. A claim lets the work run once, so a later repeat needs a new permit."""
    return run.ending is None and not run.calls[ROOT].claimant


class Repeats:
    def __init__(self, store: Store) -> None:
        self._store, self._hash = store, store.connection.key("latest")

    async def current(self, tool: str, identity: str) -> str | None:
        """The key of the run that this call would join. `tool` stands for its token and tool, without arguments."""
        key = await self._stored(identity)
        return key if await self._joins(tool, key) else None

    async def key_for(self, tool: str, identity: str) -> str:
        """The key to start this call with: that of the run to join, or else a new one."""
        while not await self._joins(tool, key := await self._stored(identity)):
            await self._tidy()
            await self._swap(identity, key, _new_key())
        return key

    async def called(self, tool: str, key: str | None = None) -> None:
        """Note the token's latest call of a tool. Without `key`, it is one that no repeat can join."""
        await self._store.connection.command("HSET", self._hash, tool, key or _new_key())

    async def _joins(self, tool: str, key: str) -> bool:
        """Whether a repeat joins this run. An ended run is joined only if it was the token's latest call of that tool.

        So in "off", "on", "off", the second "off" runs again, although the first ended only a moment ago.
        """
        return bool(key) and await self._holds(key, once_ended=await self._stored(tool) in ("", key))

    async def _stored(self, identity: str) -> str:
        return (await self._store.connection.command("HGET", self._hash, identity) or b"").decode()

    async def _holds(self, key: str, *, once_ended: bool = True) -> bool:
        """Whether its run is about to start, is open, or ended a short while ago. A permit must be unclaimed."""
        since = clock.now() - JOIN_SECONDS
        try:
            run = (await self._store.open(decisions.new_id(key))).run
        except Unreadable:
            return True
        except Refused:
            return float(key.rpartition(":")[2]) > since
        if run.calls[ROOT].permit:
            return is_unclaimed(run)
        return run.ended is None or not run.calls[ROOT].finished or (once_ended and run.ended > since)

    async def _tidy(self) -> None:
        """Each new key looks at two old ones, which keeps the hash to about twice the keys that still hold."""
        for identity in await self._store.connection.command("HRANDFIELD", self._hash, 2):
            if (key := await self._stored(identity.decode())) and not await self._holds(key):
                await self._swap(identity.decode(), key, "")

    async def _swap(self, identity: str, old: str, new: str) -> None:
        await self._store.connection.script("swap", [self._hash], identity, old, new)
