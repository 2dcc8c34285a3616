"""Turns a wait's due reminder into an entry in each reviewer's next one, and sends those from a scheduled job."""

import asyncio
import contextlib
import logging

from ...agent.core.errors import Transient
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedWait
from ...cards.inbox.reminders import MOST_REMINDED, reminder
from ...cards.kit.blocks import Message
from ...cards.run import notices
from ...slack_api import inbox
from ...slack_api.backend import Backend
from ...slack_api.links import link
from ...slack_api.web_client import SlackFailure
from ...store.slack.outbox import copies_by_wait
from ...store.slack.reminders import Reminders
from . import batching, cards
from .destinations import MOST_DMS, deciders, stand_ins
from .visit import Visit

log = logging.getLogger("signoff")


async def pass_on(visit: Visit, run: Run) -> None:
    for name, note in list(visit.mail.notes.items()):
        if note.kind != "remind":
            continue
        wait = run.waits.get(note.wait or 0)
        # If a worker is still looking up the wait's reviewers, the note is kept. The worker's write brings another
        # visit.
        if wait is None or not wait.open or (wait.staffed and await visit.attempt(_gather(visit, run, wait))):
            await visit.mail.note(name, None)


async def _gather(visit: Visit, run: Run, wait: Wait) -> None:
    copies, together = copies_by_wait(visit.mail).get(wait.id, {}), batching.on_its_card(visit.mail, run, wait)
    # Each wait of a batch falls due, and only the first speaks for their card.
    speaks = wait.id == together[0]
    people = await deciders(visit.backend.directory, run, wait)
    shared = [posted for posted in copies.values() if not posted.channel.startswith("D")]
    if speaks and len(people) < min(wait.stage.quorum - len(wait.stage_voters), MOST_DMS):
        url = link(visit.backend.slack, visit.mail.status)
        await visit.tell_operators(notices.too_few_reviewers(MaskedWait(run, wait), url))
    if len(people) > MOST_DMS and shared:
        if speaks:
            await cards.call_up(visit, run, wait, shared[0], stale=True, count=len(together))
        people = []
    # Someone who is away is left out when the reminder is sent.
    for person in [*people[:MOST_DMS], *await stand_ins(visit.backend, run, wait)]:
        await Reminders(visit.backend.store.connection).add(person, run.wait_id(wait.id), wait.stage.remind_every or 0)
    # Editing a card is the only way to learn that someone has deleted it.
    for key, posted in copies.items() if speaks else ():
        await visit.mail.record(key, posted.model_copy(update={"digest": ""}))


async def send_reminders(backend: Backend, ops_channel: str | None = None) -> None:
    reminders = Reminders(backend.store.connection)
    await asyncio.gather(*(_remind(backend, reminders, person, ops_channel) for person in await reminders.due()))


async def _remind(backend: Backend, reminders: Reminders, person: str, ops_channel: str | None) -> None:
    try:
        async with reminders.sending(person) as wait_ids:
            if wait_ids and (message := await _reminder(backend, person, wait_ids)):
                await _post(backend, person, message, ops_channel)
                await reminders.sent(person)
    except (SlackFailure, Transient) as failure:
        log.warning("A reminder will be tried again: %s", failure)


async def _reminder(backend: Backend, person: str, wait_ids: list[str]) -> Message | None:
    """Read at the last moment, so that no reminder follows a decision, a new stage, a reassignment or a departure."""
    if await backend.directory.absences([person]):
        return None
    due = await backend.store.waits(wait_ids)
    reader = await inbox.Reader.of(backend, person, [name for run, wait in due for name in run.reviewers(wait)])
    if reader.partial:
        raise Transient("Slack could not say who is in a group.")
    cards = inbox.on_cards([found for run, wait in due if wait.reminded and (found := await reader.claim(run, wait))])
    return reminder(person, await reader.entries(cards[:MOST_REMINDED]), len(cards)) if cards else None


async def _post(backend: Backend, person: str, message: Message, ops_channel: str | None) -> None:
    try:
        await backend.slack.post(person, message)
    except SlackFailure as failure:
        if not failure.lasting:
            raise
        log.error("Slack refused a reminder for %s: %s", person, failure)
        if ops_channel:
            # The next reminder says it again.
            with contextlib.suppress(SlackFailure):
                await backend.slack.post(ops_channel, notices.not_reminded(person, failure.code))
