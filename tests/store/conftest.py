"""Runs made straight in the store, with no driver."""

import pytest
from signoff.agent import Person
from signoff.agent.core import decisions
from signoff.agent.core.events import Origin
from signoff.store.journal.journal import StoredJournal


class Runs:
    def __init__(self, store):
        self.store = store

    async def start(self, key=None, **fields):
        return await self.store.start(decisions.ask("support", "do it", Person("UMAYA"), **fields), key)

    async def in_slack(self):
        return await self.start(origin=Origin(channel="CGENERAL"))

    async def hold(self, lease):
        journal = StoredJournal(self.store, lease.run_id, lease)
        await journal.adopt(lease.fields)
        return journal

    async def held(self):
        """A new run's lease, and its journal in the holder's hands."""
        await self.start()
        [lease] = await self.store.work.take_new(1)
        return lease, await self.hold(lease)

    async def idle(self, lease, seconds):
        """Make it so long since the lease was renewed."""
        claim = ("signoff", "any", 0, lease.entry, "IDLE", int(seconds * 1000))
        await self.store.connection.command("XCLAIM", lease.queue.key, *claim)

    async def take_over(self, lease):
        await self.idle(lease, lease.seconds)
        [taken] = await lease.queue.take_abandoned(1)
        return taken

    async def queued(self):
        return [await self.store.connection.command("XLEN", queue.key) for queue in (self.store.work, self.store.mail)]


@pytest.fixture
def runs(store):
    store.work.lease_seconds = store.mail.lease_seconds = 600
    return Runs(store)
