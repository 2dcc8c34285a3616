"""What a freeze or thaw reports, in the terminal and in Slack: what its name fits, what is running, what is held.

Each function reads at most `MOST_RUNS` runs.
"""

import difflib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ...agent.core import next_steps
from ...agent.core.oversight.freezes import EVERYTHING, KEY, Freeze, Frozen, fits
from ...agent.core.state import Call, Run
from ...agent.core.views import MaskedCall, MaskedRun
from ..redis.connection import Connection
from . import inventory
from .freezes import StoredFreezes

MOST_RUNS = 1_000
_AT_ONCE = 100


class Runs(Protocol):
    """What this module needs of `Store`."""

    connection: Connection
    freezes: StoredFreezes

    async def heads(self, run_ids: Sequence[str]) -> list[Run]: ...

    async def under_way(self, most: int) -> tuple[list[tuple[Run, Call]], int]: ...


class Fit(NamedTuple):
    """What a freeze's name fits.

    Attributes:
        known: It stands for everything, or fits something in the inventory.
        names: The names in the inventory that it fits.
        close: If it fits none, up to three that may have been meant.
        checked: False if no replica has published an inventory, so that there was nothing to check it against.
    """

    known: bool
    names: list[str]
    close: list[str]
    checked: bool = True


class Running(NamedTuple):
    """The calls under a freeze that had already started, newest first, and how many older ones were not looked at."""

    calls: list[tuple[MaskedRun, MaskedCall]]
    unread: int


class Held(NamedTuple):
    """What a thaw would do, among the held runs that were looked at.

    Attributes:
        calls: How many calls no freeze would hold any longer. Each is checked again before it starts.
        still: How many of those under this freeze another freeze, or a pause, would go on holding.
        unread: How many held runs were not looked at. If there are any, the counts are lower bounds.
    """

    calls: int
    still: int
    unread: int


async def fit(store: Runs, name: str) -> Fit:
    """What `name`, from `name_typed`, fits."""
    served = await inventory.read(store.connection)
    every = sorted({entry.name for entry in served.entries if entry.kind != "trigger"}) if served else []
    if (names := [each for each in every if fits(name, each)]) or name == EVERYTHING:
        return Fit(True, names, [], served is not None)
    return Fit(False, [], close_to(name, every), served is not None)


def close_to(name: str, names: Sequence[str]) -> list[str]:
    """Up to three of `names` that someone who typed `name` may have meant."""
    spelled, bare = {each.lower(): each for each in names}, name.strip("*?")
    close = [*difflib.get_close_matches(bare, spelled, cutoff=0.7), *(each for each in spelled if bare in each)]
    return [spelled[each] for each in dict.fromkeys(close)][:3]


async def running(store: Runs, freeze: Freeze) -> Running:
    """Ask this once `freeze` is stored: no other call that it covers can then be running."""
    calls, unread = await store.under_way(MOST_RUNS)
    return Running([(MaskedRun(run), MaskedCall(run, call)) for run, call in calls if freeze.covers(run, call)], unread)


async def held(store: Runs, freeze: Freeze) -> Held:
    """What a thaw of `freeze` would let go on. Ask before the thaw, since replicas act on one within a second."""
    others = Frozen(0, [other for other in (await store.freezes.read()).freezes if other.name != freeze.name])
    run_ids, total = await store.freezes.held(MOST_RUNS)
    freed: list[bool] = []
    for first in range(0, len(run_ids), _AT_ONCE):
        for run in await store.heads(run_ids[first : first + _AT_ONCE]):
            calls = (run.calls[wait.call] for wait in run.open_waits if wait.rests_on == KEY)
            freed += [next_steps.live(run, c) and not others.over(run, c) for c in calls if freeze.covers(run, c)]
    return Held(sum(freed), len(freed) - sum(freed), max(total - len(run_ids), 0))
