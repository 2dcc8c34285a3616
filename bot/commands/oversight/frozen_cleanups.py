"""The clean-ups that a freeze keeps from running. An operator who has ended runs must not take those for done."""

from collections.abc import Sequence

from ....store.runs import HEADS_AT_ONCE, Store
from .freeze import thaw_command


async def frozen_cleanups(store: Store, run_ids: Sequence[str]) -> list[str]:
    """A sentence for each clean-up in these runs that has yet to start, and that a freeze covers."""
    frozen = await store.freezes.read()
    return [
        f"The clean-up {call.tool} of run {run.id} will not run until `{thaw_command(freeze)}`. {freeze.words}"
        for first in range(0, len(run_ids) if frozen.freezes else 0, HEADS_AT_ONCE)
        for run in await store.heads(run_ids[first : first + HEADS_AT_ONCE])
        for call in run.calls.values()
        if call.role == "cleanup" and call.phase in ("new", "ready")
        for freeze in frozen.over(run, call)
    ]
