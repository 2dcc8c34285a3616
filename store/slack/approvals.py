"""The open approvals of all runs, from either end."""

from ...agent.core.state import Run, Wait
from ..runs import Store

# The most waits that are looked through. Many of them may belong to one run.
MOST_SCANNED = 1_000


async def of_runs(store: Store, most: int, *, newest: bool = False) -> list[tuple[Run, Wait]]:
    """The oldest open approval, or the `newest`, of each of up to `most` runs, in that order."""
    key, order = store.connection.key("approvals"), ["REV"] if newest else []
    first: dict[str, str] = {}
    for wait_id in map(bytes.decode, await store.connection.command("ZRANGE", key, 0, MOST_SCANNED - 1, *order)):
        first.setdefault(wait_id.rpartition("-w")[0], wait_id)
    return await store.waits(list(first.values())[:most])
