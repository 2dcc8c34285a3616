"""Where a wait's cards belong."""

from collections.abc import Collection

from ...agent.core import voting
from ...agent.core.people import OPERATORS, channel_name, is_service
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedWait
from ...agent.runtime.reviewers import delegates
from ...slack_api.backend import Backend
from ...slack_api.directory import SlackDirectory
from ...store.slack.outbox import Posted
from ..setup.settings import Settings

THREAD = "thread"
MOST_DMS = 20


async def deciders(directory: SlackDirectory, run: Run, wait: Wait, but: Collection[str] = ()) -> list[str]:
    """Those who may still decide the wait. Of more than `MOST_DMS`, one more than that."""
    people, found = run.reviewers(wait), list[str]()
    for person in sorted((await directory.expand(people)).difference(but)):
        # A large group has not been searched for guests.
        if len(found) <= MOST_DMS and voting.awaits(run, wait, person) and await directory.includes(people, person):
            found.append(person)
    return found


async def stand_ins(backend: Backend, run: Run, wait: Wait) -> dict[str, str]:
    """Those who may decide the wait only as a delegate, each with the reviewer who is away."""
    if not wait.stage.delegable:
        return {}
    # The policy in force has a say too, and is found through the run's journal.
    bound = await backend.store.patiently(lambda: backend.open(run.id))
    found = await delegates(bound, wait) if wait.id in bound.run.waits else {}
    return {
        one: absent for one, absent in found.items() if not await backend.directory.includes(run.reviewers(wait), one)
    }


def _is_confirmation(run: Run, wait: Wait) -> bool:
    return run.reviewers(wait) == [run.requester] and voting.awaits(run, wait, run.requester)


async def shared_place(
    directory: SlackDirectory, settings: Settings, run: Run, wait: Wait, status: Posted | None
) -> str | None:
    """The channel for the card, or `THREAD`. None if it goes only to each reviewer's DM."""
    if wait.stage.channel:
        return channel_name(wait.stage.channel)
    if _is_confirmation(run, wait) or (run.owners and run.reviewers(wait) == run.owners and wait.kind != "review"):
        return THREAD
    if OPERATORS in run.reviewers(wait) and settings.signoff_ops_channel:
        return settings.signoff_ops_channel
    if wait.kind != "question" and settings.signoff_approvals_channel:
        return settings.signoff_approvals_channel
    # An answer under review must not reach its requester through the card. A service has no DM to hold a thread.
    if wait.kind == "review" or (run.origin and is_service(run.origin.channel)):
        return None
    return None if status and await directory.is_private(status.channel) else THREAD


async def direct_copies(backend: Backend, run: Run, wait: Wait, channel: str | None) -> list[str]:
    """Who needs a copy in their DM, given the card's channel. A mention there notifies only its members."""
    if channel and channel.startswith("D") and _is_confirmation(run, wait):
        return []
    # After an escalation or a hand-over everyone gets a copy, since nobody has acted on the one in the channel.
    members = await backend.directory.members(channel) if channel and not (wait.escalated or wait.assigned) else ()
    # The requester is at the place where they asked.
    present = [run.requester] if channel and run.origin and channel == run.origin.channel else []
    reviewers = await deciders(backend.directory, run, wait, [*members, *present])
    return [*reviewers[:MOST_DMS], *list(await stand_ins(backend, run, wait))[:MOST_DMS]]


def round_of(wait: MaskedWait) -> str:
    """Changes whenever a wait needs its reviewers' attention anew."""
    return f"{wait.revision}/{wait.passed}/{int(wait.escalated)}/{','.join(wait.assigned or ())}"
