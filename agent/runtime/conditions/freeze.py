"""Nothing above the call, and not the call itself, is frozen."""

from ...core.holds import Hold
from ...core.oversight import freezes
from .answers import Answer, Go, Start

# A thaw queues the runs that it frees, unless a worker is driving them. These looks are for such a run.
LOOK_SECONDS = 600


async def is_thawed(start: Start) -> Answer:
    """A start may go by a cached reading, since it pins that version. A hold is always based on a fresh one."""
    source = start.bound.host.freezes
    frozen = source.known
    if start.afresh or frozen.over(start.run, start.call):
        frozen = await source.current()
    if over := frozen.over(start.run, start.call):
        return Hold(" ".join(freeze.words for freeze in over), every=LOOK_SECONDS, rests_on=freezes.KEY)
    return Go({freezes.KEY: frozen.version})
