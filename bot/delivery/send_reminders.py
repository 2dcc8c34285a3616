"""Sends each person one reminder of all that gather_reminders.py has gathered for them."""

import asyncio
import contextlib
import logging

from ...agent.core.errors import Transient
from ...cards.inbox.reminders import MOST_REMINDED, reminder
from ...cards.kit.blocks import Message
from ...cards.run import notices
from ...slack_api import inbox
from ...slack_api.backend import Backend
from ...slack_api.web_client import SlackFailure
from ...store.slack.reminders import Reminders

log = logging.getLogger("signoff")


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
