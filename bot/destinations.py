"""Where a wait's cards belong."""

from ..agent.state import Run, Wait
from ..handlers.directory import SlackDirectory
from ..handlers.overview import is_theirs
from ..store.outbox import Posted
from .settings import channel_name

THREAD = "thread"
MOST_DMS = 20


async def deciders(directory: SlackDirectory, run: Run, wait: Wait) -> list[str]:
    """Everyone who may still decide the wait."""
    return sorted(person for person in await directory.expand(run.reviewers(wait)) if is_theirs(run, wait, person))


async def destinations(
    directory: SlackDirectory, run: Run, wait: Wait, status: Posted | None, approvals_channel: str | None
) -> list[str]:
    """Channels, user ids (for their DMs) and `THREAD`. Without a status message, those known so far."""
    channel = wait.stage.channel and channel_name(wait.stage.channel)
    if run.reviewers(wait) == [run.requester]:
        return [channel or THREAD]
    channel = channel or (None if wait.kind == "question" else approvals_channel)
    # An answer under review must not reach its requester through the card.
    if channel is None and not wait.review:
        if status is None:
            return [THREAD]
        channel = None if await directory.is_private(status.channel) else THREAD
    # People who were added later may not be in the channel.
    in_person = channel is None or wait.escalated or wait.assigned
    people = (await deciders(directory, run, wait))[:MOST_DMS] if in_person else []
    return [channel, *people] if channel else people


def round_of(wait: Wait) -> str:
    """Changes whenever a wait needs its reviewers' attention anew."""
    return f"{wait.revision}/{wait.passed}/{int(wait.escalated)}/{','.join(wait.assigned or ())}"
