"""Gathers the admin's overview. It reads a bounded number of runs, and asks Slack nothing."""

from ...agent.core.oversight.freezes import EVERYTHING, fits
from ...cards.admin.overview import MOST_WAITS, Oversight, Tools
from ...slack_api.backend import Backend
from ...store.oversight import inventory
from ...store.slack import approvals
from .runs import card_of


async def gather(backend: Backend) -> Oversight:
    store = backend.store
    freezes, served = (await store.freezes.read()).freezes, await inventory.read(store.connection)
    cards = [card_of(run, wait) for run, wait in await approvals.of_runs(store, MOST_WAITS)]
    total, _ = await store.open_approvals()
    if served is None:
        return Oversight(freezes, [], cards, total, None)
    names = [freeze.name for freeze in freezes if freeze.name != EVERYTHING]
    unknown = [name for name in names if not any(fits(name, entry.name) for entry in served.entries)]
    bare = {entry.name for entry in served.entries if entry.unguarded}
    guarded = {entry.name for entry in served.entries if entry.kind in ("tool", "permit") and entry.stages}
    return Oversight(freezes, unknown, cards, total, Tools(sorted(bare), sorted(guarded), served.gaps))
