"""The check of `signoff doctor` that tries the store's waiting runs against the agents file."""

from collections.abc import AsyncIterator

from ....agent.core.errors import Refused, Transient
from ....agent.core.views import MaskedRun
from ....agent.runtime.host import Host
from ....agent.runtime.rehearsal import obstacle
from ....store.journal.errors import Unreadable
from ....store.redis.connection import Unavailable
from ....store.runs import Store
from ...setup.terminal import counted
from .findings import Finding, failure, ok, warning

_FIX = "Keep the old code until they have ended, or end them with `signoff cancel RUN`."


async def check_waiting_runs(store: Store, host: Host) -> AsyncIterator[Finding]:
    unreadable: list[Unreadable] = []
    sound, held_back = 0, None
    try:
        async for run in store.all_runs(report=unreadable.append, only_open=True):
            finding = await _tried(store, host, run.id)
            if finding is None:
                sound += 1
            elif finding.level == "warn":
                yield finding
            else:
                # One is held back, so that the fix is said once, under the last.
                if held_back:
                    yield held_back
                held_back = finding
    except Unavailable as error:
        yield failure(f"They could not all be tried: {error}", "Try again in a minute.")
    if held_back:
        yield held_back._replace(fix=_FIX)
    for problem in unreadable:
        yield warning(f"{problem} It was not tried.")
    if sound:
        yield ok(f"{counted(sound, 'other open run' if held_back else 'open run')} can go on with this file.")


async def _tried(store: Store, host: Host, run_id: str) -> Finding | None:
    try:
        journal = await store.open(run_id)
    except Refused:
        return None  # It has ended and been deleted since it was listed.
    run = MaskedRun(journal.run)
    about = f"{run.id}, of {run.agent} for {run.requester.name},"
    try:
        found = await obstacle(host, journal)
    except Transient as error:
        return warning(f"{about} could not be tried: {run.mask(str(error))}")
    return failure(f"{about} could not go on. {run.mask(found)}") if found else None
