"""Messages that set off an `OnMessage`, and finding the triggered run that a reply in a thread is for."""

import asyncio
import contextlib

from ...agent.core.errors import Refused
from ...agent.core.events import Origin
from ...agent.core.people import Person
from ...agent.core.state import Run
from ...agent.define.triggers import OnMessage
from ...agent.define.workflows import BaseWorkflow
from ...agent.runtime.bound_run import BoundRun
from ...cards.run import dropped
from ...slack_api.backend import Backend
from ...slack_api.web_client import Json, SlackFailure
from ...store.redis.pacing import Pace, turn
from ...store.triggers.occasions import Full, Occasion
from ...store.triggers.reading import Reading
from ..shared import start_run
from . import author
from .incoming import Incoming, key_of, thread_of

# How often a trigger may reply that it has too many open runs to start another.
REPLIES = Pace(600, 3)


def listening(backend: Backend, event: Json) -> list[OnMessage]:
    """The triggers that a message may be for, as far as can be told without asking Slack."""
    us, channel = backend.slack.identity, event["channel"]
    if thread_of(event) or event.get("user") == us["user_id"] or event.get("bot_id", "") == us.get("bot_id"):
        return []
    triggers = (trigger for trigger in backend.triggers.values() if isinstance(trigger, OnMessage))
    return [t for t in triggers if t.channel == channel or (t.channel.startswith("#") and not channel.startswith("D"))]


async def take(backend: Backend, event: Json, *, stale: bool) -> bool:
    """Whether the message is for a trigger, and so is no request. Each trigger that it is for gets a run."""
    return any([await _take(backend, trigger, event, stale) for trigger in listening(backend, event)])


async def _take(backend: Backend, trigger: OnMessage, event: Json, stale: bool) -> bool:
    channel, ts = event["channel"], event["ts"]
    if await backend.directory.channel_id(trigger.channel) != channel:
        return False
    occasion = Occasion(backend.store, trigger, key_of(channel, ts), float(ts), final=True)
    if await occasion.run():
        return True
    person = await author.person_of(backend, event)
    if "edited" in event or not await _is_listed(backend, trigger, event, person):
        return False
    incoming = await Incoming.of(backend, event)
    text = "\n\n".join(filter(None, (incoming.text, await start_run.text_of(backend, incoming.content.more))))
    reading = Reading(backend.store, backend.host, trigger, text)
    try:
        if not await reading.counts():
            return False
        if stale:
            await occasion.give_up("missed")
            return True
        outside, files = await incoming.whole(incoming.text, only_text=isinstance(trigger.agent, BaseWorkflow))
        asked = await reading.asked(outside, origin=Origin(channel=channel, thread=ts), files=files)
        asked.started_by = person and await backend.directory.person(person)
        await occasion.start(asked)
    except Refused as refusal:
        await occasion.give_up("refused", str(refusal))
    except Full:
        if not await turn(backend.store.connection, f"trigger:{trigger.name}:replies", REPLIES):
            # The owners hear of it in any case.
            with contextlib.suppress(SlackFailure):
                await backend.slack.post(channel, dropped.no_room(trigger.name, trigger.at_once), ts)
    return True


async def _is_listed(backend: Backend, trigger: OnMessage, event: Json, person: Person | None) -> bool:
    if not set(author.bot_ids(event)).isdisjoint(trigger.senders):
        return True
    return person is not None and await backend.directory.includes(trigger.senders, person)


async def runs_in_thread(backend: Backend, channel: str, thread: str) -> list[BoundRun]:
    """Each trigger's latest run in this thread."""
    requesters = (trigger.requester for trigger in backend.triggers.values())
    journals = await asyncio.gather(*(backend.store.in_thread(channel, thread, each) for each in requesters))
    return [BoundRun(backend.host, journal) for journal in journals if journal and journal.run.trigger]


def precedence(run: Run) -> tuple[bool, float]:
    """Of someone's runs in a thread, a reply is for the newest that is open, or else for the newest."""
    return run.ending is None, run.started
