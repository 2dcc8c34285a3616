"""Messages that are posted once. One that cannot be sent holds up only those after it in the same place."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from ...agent.core import clock
from ...agent.core.people import is_service
from ...agent.core.state import Run
from ...agent.core.views import MaskedRun, MaskedWait
from ...cards.kit.blocks import Message
from ...cards.kit.text import Mentions
from ...cards.run import notices
from ...cards.wait.naming import call_name
from ...slack_api.links import link
from ...slack_api.web_client import BAD_CONTENT, BAD_PLACE, SlackFailure
from ...store.journal.notices import Note
from . import owners, thread
from .sender import Later
from .visit import Visit

# Formatting more than this on the event loop could make an acknowledgement late.
QUICK_CHARS = 4_000


async def send_all(visit: Visit, run: Run, past: Mapping[int, Run]) -> None:
    """`past` has the run as it last held each wait that it has forgotten."""
    blocked: set[str] = set()
    for name, note in list(visit.mail.notes.items()):
        lane = "operators" if note.kind == "trouble" else "dm" if note.private else "thread"
        if note.kind in ("remind", "aside") or lane in blocked or name not in visit.mail.notes:
            continue
        sending = _deny(visit, run, past, name) if note.kind == "denied" else _send(visit, run, name, note)
        if not await visit.attempt(sending):
            blocked.add(lane)
        # A workspace may bar uploads for good, so a file holds up nothing.
        elif not note.file or await visit.attempt(_upload(visit, run, note, *note.file), note.file[0]):
            await visit.mail.note(name, None)


async def _deny(visit: Visit, run: Run, past: Mapping[int, Run], name: str) -> None:
    """One notice for this note and all others that say the same of the same tool, as after Reject all."""
    noted = {key: note.wait or 0 for key, note in visit.mail.notes.items() if note.kind == "denied"}
    waits = {key: wait for key, number in noted.items() if (wait := MaskedRun(past.get(number, run)).wait(number))}
    if name in waits:
        alike = {key: wait for key, wait in waits.items() if _denial(wait) == _denial(waits[name])}
        await thread.tell(visit, run, notices.denied(list(alike.values()), await owners.mentions(visit, run)))
        for key in alike:
            await visit.mail.note(key, None)


def _denial(wait: MaskedWait) -> tuple[object, ...]:
    return wait.call.tool, wait.kind, wait.outcome, wait.closed_by, wait.reason, wait.closed


def _messages(visit: Visit, run: MaskedRun, note: Note, mentions: Mentions) -> Sequence[Message]:
    wait, url = run.wait(note.wait or 0), link(visit.backend.slack, visit.mail.status)
    text = run.mask(note.text)
    call = run.call(note.call) if note.call else None
    end = notices.CallEnd(call_name(call) if call else note.tool, note.outcome, note.started, text)
    match note.kind:
        case "answer":
            return notices.answer(run, text)
        case "told" if note.private and is_service(run.requester):
            return [notices.no_dm(run, mentions)]
        case "told":
            said = notices.told_in_private(run, note.text) if note.private else notices.told(run, text, mentions)
            return said or ([notices.file_intro(run, mentions)] if note.file else [])
        case "failure":
            return [notices.failure(run, text, url, mentions)]
        case "overdue":
            return [notices.overdue(wait, mentions)] if wait and wait.open else []
        case "paused":
            return [notices.paused(run, wait.opened_by, url, mentions)] if wait and wait.open and wait.opened_by else []
        case "abandoned":
            return [notices.left_unknown(run, end.tool, mentions)]
        case "cleaned_up":
            return [
                notices.cleaned_up(
                    run, end, run.mask_data(note.arguments), early=note.early, by=note.by, mentions=mentions
                )
            ]
        case "trouble":
            why = notices.why_trouble(note.cause, end) if note.cause else ""
            return [notices.trouble(run, note.call, why, url, text)]
        case "denied" | "remind" | "aside":
            return []


async def _send(visit: Visit, run: Run, name: str, note: Note) -> None:
    mentions = notices.UNNAMED if note.kind == "trouble" else await owners.mentions(visit, run)
    build = partial(_messages, visit, MaskedRun(run), note, mentions)
    messages = await asyncio.to_thread(build) if len(note.text) > QUICK_CHARS else build()
    for message in messages[note.posted :]:
        try:
            await _post(visit, run, note, message)
        except SlackFailure as failure:
            if not failure.among(*BAD_CONTENT):
                raise
            # No later try would fare better, and it would hold up every message after it.
            await _post(visit, run, note, notices.unsendable(MaskedRun(run), failure.code, mentions))
        note.posted += 1
        if note.posted < len(messages) or note.file:
            await visit.mail.note(name, note)


async def _post(visit: Visit, run: Run, note: Note, message: Message) -> None:
    if note.kind == "trouble":
        await visit.tell_operators(message)
    elif note.private and not is_service(run.requester):
        await visit.mail.memo("dm", (await visit.sender.post(run.requester.id, None, message)).channel)
    else:
        await thread.tell(visit, run, message)


async def _upload(visit: Visit, run: Run, note: Note, filename: str, content: bytes) -> None:
    if not thread.exists(run) or (note.private and is_service(run.requester)):
        return
    channel, ts = (visit.mail.memos["dm"], None) if note.private else thread.place(visit)
    try:
        await visit.backend.slack.call(
            "files.upload_v2", filename=filename, content=content, channel=channel, thread_ts=ts
        )
    except SlackFailure as failure:
        if not failure.among(*BAD_PLACE) or note.private:
            raise
        await thread.move(visit, run, failure)
        raise Later(clock.now()) from None


async def say_set_aside(visit: Visit) -> None:
    mail = visit.mail
    if note := mail.notes.get("aside"):
        message = notices.set_aside(note.text)
        if mail.status and not note.posted:
            await visit.offer(*mail.status.place, message)
            await mail.note("aside", note.model_copy(update={"posted": 1}))
        await visit.tell_operators(message)
        await mail.note("aside", None)
