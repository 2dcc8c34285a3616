"""A run's status message and the thread under it, which move to the requester's DM if the channel is closed to us.

Those of a run that a trigger started move to the DM of one of its owners.
"""

from ...agent.core import clock
from ...agent.core.people import is_service
from ...agent.core.state import Run
from ...agent.core.views import MaskedRun
from ...cards.kit.blocks import Message
from ...cards.run import status
from ...slack_api.links import card_links
from ...slack_api.web_client import BAD_CONTENT, SlackFailure
from ...store.slack.outbox import Posted
from ..triggers.owners import out_of_earshot
from . import owners
from .sender import Later
from .visit import LONGEST_BACKOFF, Visit


def _message(visit: Visit, run: Run, *, first: bool = False) -> Message:
    links = card_links(visit.backend.slack, visit.mail, run.requester)
    # The first post leaves out the reviewers' names, which would notify them. Their card does that.
    moved = "moved" in visit.mail.memos
    return status.status_message(MaskedRun(run), links, moved=moved, naming=not first, frozen=visit.frozen())


def _stance(run: Run) -> str:
    """What changes when someone pauses, resumes, cancels or retries, or now has to."""
    return "paused" if run.paused else "stuck" if run.retryable else "cancelled" if run.ending == "cancelled" else ""


def exists(run: Run) -> bool:
    """A service whose token names no channel has nowhere to be told anything."""
    return run.origin is not None and not is_service(run.origin.channel)


async def _has_moved(visit: Visit, run: Run, failure: SlackFailure) -> bool:
    """Turn to a DM, if one may take what was refused. A service has none."""
    if not failure.lasting or failure.among(*BAD_CONTENT) or "moved" in visit.mail.memos:
        return False
    if run.owners and (people := await out_of_earshot(visit.backend.directory, run.owners, None)):
        await visit.mail.memo("moved_to", people[0])
    elif is_service(run.requester):
        return False
    await visit.mail.memo("moved", 1)
    return True


async def post_status(visit: Visit, run: Run) -> None:
    assert run.origin is not None
    mail = visit.mail
    if mail.status or not exists(run) or (run.ending and not mail.notes and not run.open_waits):
        return
    asked_in, in_dm = (run.origin.channel, run.origin.thread), (mail.memos.get("moved_to", run.requester.id), None)
    place = in_dm if "moved" in mail.memos else asked_in
    try:
        posted = await visit.sender.post(*place, _message(visit, run, first=True))
    except SlackFailure as failure:
        if place == in_dm or not await _has_moved(visit, run, failure):
            raise
        await post_status(visit, run)
        return
    if posted.place != asked_in:
        await visit.backend.outbox.keep_thread(run, *posted.place)
    await mail.record("status", posted.model_copy(update={"stance": _stance(run)}))


async def refresh_status(visit: Visit, run: Run, *, cosmetic: bool) -> None:
    if copies := visit.mail.copies("status", _stance(run), changed=not cosmetic):
        await visit.refresh(copies, _message(visit, run), _stance(run), cosmetic=cosmetic)


def place(visit: Visit) -> tuple[str, str]:
    """The channel and thread of the run."""
    if visit.mail.status is None:
        # This time is only a fallback. Whatever delayed the status message has asked for an earlier visit.
        raise Later(clock.now() + LONGEST_BACKOFF)
    return visit.mail.status.place


async def move(visit: Visit, run: Run, failure: SlackFailure) -> None:
    """Go on in the requester's DM if the channel is closed to us. Otherwise raise the failure."""
    if not await _has_moved(visit, run, failure):
        raise failure
    await visit.mail.record("status", None)
    await post_status(visit, run)


async def post(visit: Visit, run: Run, message: Message) -> Posted:
    try:
        return await visit.sender.post(*place(visit), message)
    except SlackFailure as failure:
        await move(visit, run, failure)
    return await visit.sender.post(*place(visit), message)


async def call(visit: Visit, run: Run, message: Message) -> None:
    """Post a message, and see that it reaches any owners whom it calls on."""
    if (memo := f"called:{message.digest}") not in visit.mail.memos:
        await post(visit, run, message)
    if run.owners:
        await visit.mail.memo(memo, visit.mail.memos.get(memo, "thread"))
        await owners.copy_to_absent(visit, run, message, memo)
        await visit.mail.memo(memo, None)


async def tell(visit: Visit, run: Run, message: Message) -> None:
    if exists(run):
        await call(visit, run, message)
