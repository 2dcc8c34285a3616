"""Messages: new requests, replies that answer or steer a run, and those that a trigger listens for."""

import asyncio

from slack_bolt import BoltResponse

from ..agent.core import clock, decisions
from ..agent.core.errors import Missing, Refused, Transient
from ..agent.core.events import DECIDED, Origin
from ..agent.core.people import Person, is_service, person_behind
from ..agent.core.state import Run
from ..agent.core.views import MaskedRun
from ..agent.define.tools import Callee
from ..agent.define.workflows import BaseWorkflow
from ..agent.runtime import acts
from ..agent.runtime.bound_run import BoundRun
from ..cards import help
from ..cards.inbox.overview import MOST_WAITS, status_list
from ..cards.kit.blocks import Message, notice
from ..cards.run import notices
from ..slack_api.backend import ACK_SECONDS, App, Backend
from ..slack_api.inbox import overview
from ..slack_api.web_client import Json, SlackFailure
from ..store.redis.connection import Unavailable
from ..store.redis.pacing import Pace, turn
from ..store.slack.backlog import Backlog
from .admin import command as admin
from .message import author, triggered, typed_answer, under_card
from .message.incoming import Incoming, key_of, thread_of, was_taken_by
from .message.thread_history import WRITTEN
from .shared import start_run, typed_text
from .shared.refusals import explain

# An edit within this time counts as a request, since it may add a forgotten mention. A later edit is ignored.
EDIT_SECONDS = 3_600
# The part of the time for an acknowledgement that is kept for putting a slow message in the backlog.
KEEP_SECONDS = 0.6
# A message that has been in the backlog for longer than this is not acted on, since nobody expects that any more.
STALE_SECONDS = 900
# A bot that answers each refusal with another mention must not keep the two of us talking.
REFUSALS_TO_BOTS = Pace(60, 3)
_NO_REPLY = "More than one question is open for you, so no reviewer got this. Use Reply on a reviewer's question."


def register(app: App, backend: Backend) -> None:
    async def on_message(event: Json) -> BoltResponse:
        if event.get("subtype") not in WRITTEN or _edited_late(event):
            return BoltResponse(status=200)
        if not ((may_trigger := bool(triggered.listening(backend, event))) or _is_for_us(backend, event)):
            return BoltResponse(status=200)
        task = await backend.in_time(_receive(backend, event), ACK_SECONDS - KEEP_SECONDS)
        # Slack soon gives up sending an event again, and nobody would notice that an alert had started nothing.
        if not task.done() or (may_trigger and not _succeeded(task)):
            kept = await backend.in_time(_keep(backend, event, task), KEEP_SECONDS)
            task = task if task.done() and not _succeeded(kept) else kept
        # After a 503 Slack sends the event again. That is harmless, since a message acts only once.
        return BoltResponse(status=200 if _succeeded(task) else 503)

    for event in ("app_mention", "message"):
        app.event(event)(on_message)


def _is_for_us(backend: Backend, event: Json) -> bool:
    if event["type"] == "app_mention" or event.get("channel_type") == "im":
        return True
    # A mention by bot id raises no app_mention. It comes only to an app that subscribes to its channels' messages.
    return backend.slack.identity.get("bot_id") in typed_text.mentioned(event.get("text") or "")


def _edited_late(event: Json) -> bool:
    return "edited" in event and float(event["edited"]["ts"]) - float(event["ts"]) > EDIT_SECONDS


def _succeeded(task: asyncio.Task[None]) -> bool:
    return task.done() and not task.cancelled() and task.exception() is None


async def _keep(backend: Backend, event: Json, receiving: asyncio.Task[None]) -> None:
    """Store a message whose files or thread are slow to come, so that it can be acknowledged meanwhile."""
    kept = {"event": event, "received": clock.now()}
    await Backlog(backend.store.connection).keep(kept)
    backend.spawn(_drop_when_done(backend, kept, receiving))


async def _drop_when_done(backend: Backend, kept: Json, receiving: asyncio.Task[None]) -> None:
    await asyncio.wait([receiving])
    if _succeeded(receiving):
        await Backlog(backend.store.connection).drop(kept)


async def catch_up(backend: Backend) -> None:
    """Take over the acknowledged messages that their replica has not finished with."""
    for kept in await Backlog(backend.store.connection).take_over():
        stale = kept["received"] + STALE_SECONDS < clock.now()
        receiving = backend.spawn(_receive(backend, kept["event"], stale=stale))
        backend.spawn(_drop_when_done(backend, kept, receiving))


async def _receive(backend: Backend, event: Json, *, stale: bool = False) -> None:
    """Act on a message and reply. Raises if it should be tried again, as when the reply could not be posted."""
    key = key_of(event["channel"], event["ts"])
    if await backend.store.has_taken(key) or await triggered.take(backend, event, stale=stale):
        return
    if not _is_for_us(backend, event) or not (sender := await author.of(backend, event)):
        return
    try:
        if stale:
            raise Refused("I was interrupted while I read your message, and did not take it. Send it again if need be.")
        incoming = await Incoming.of(backend, event)
        reply = await (_from_bot if is_service(sender) else _from_person)(incoming, sender)
        reply = help.with_gaps(reply, await incoming.news(sender))
    except (Unavailable, Transient):
        raise
    except Exception as error:
        # Of two deliveries at the same moment, the slower one is refused. There is nothing to tell about that.
        reply = None if await backend.store.has_taken(key) else notice(explain(error, "message"))
    try:
        if reply:
            await _reply(backend, event, sender, reply)
    except SlackFailure as failure:
        if not failure.lasting:
            raise


async def _reply(backend: Backend, event: Json, sender: str, reply: Message) -> None:
    channel, thread = event["channel"], thread_of(event)
    if is_service(sender):
        # Only a post can reach the people who look after a bot.
        if not await turn(backend.store.connection, f"refusals:{sender}", REFUSALS_TO_BOTS):
            await backend.slack.post(channel, reply, thread or event["ts"])
    elif channel.startswith("D"):
        await backend.slack.post(channel, reply, thread)
    else:
        await backend.slack.whisper(channel, sender, reply, thread)


async def _earlier(incoming: Incoming, sender: str) -> BoundRun | None:
    """The sender's latest run in the message's thread."""
    backend, thread = incoming.backend, incoming.thread
    journal = await backend.store.in_thread(incoming.event["channel"], thread, sender) if thread else None
    return BoundRun(backend.host, journal) if journal else None


async def _from_person(incoming: Incoming, user: Person) -> Message | None:
    backend, text, thread = incoming.backend, incoming.text, incoming.thread
    of_triggers = await triggered.runs_in_thread(backend, incoming.event["channel"], thread) if thread else []
    theirs = [bound for bound in of_triggers if await backend.directory.includes(bound.run.owners, user)]
    theirs += filter(None, [await _earlier(incoming, user)])
    earlier = max(theirs, key=lambda bound: triggered.precedence(bound.run), default=None)
    # A message that Signoff 0.1 took is recorded only in its run.
    if earlier and was_taken_by(earlier.run, incoming.key):
        return None
    keyword = None if incoming.has_more else typed_text.keyword(text)
    if earlier and typed_answer.is_awaited(earlier.run, text, keyword):
        return await typed_answer.take(incoming, earlier, user)
    if admin.is_meant(backend, text):
        # An admin's command must not reach an agent, which might answer as if it had carried it out.
        raise Refused(f"Nothing was changed. Send that as a slash command: {backend.command} admin …")
    await admin.refuse_if_mistyped(backend, user, text)
    if keyword == "help":
        return start_run.help_message(backend, backend.command)
    if keyword == "status":
        return status_list(await overview(backend, user, MOST_WAITS))
    own = earlier and earlier.run
    astray = thread and (own is None or own.ending)
    if astray and (told := await under_card.under_card(backend, user, incoming.event["channel"], thread or "", own)):
        return told
    goes_on = earlier and _continues(backend, earlier.run, text)
    # "Cancel" goes to the agent, which may be able to undo what it did. The exception is an ended run with clean-ups to
    # come, which only Clean up now can bring forward.
    is_for_agent = own and goes_on and not (own.ending and own.cleanups)
    if not (is_for_agent or incoming.has_more or start_run.named(backend, text)) and typed_text.means_cancel(text):
        return notices.not_cancelled(MaskedRun(own) if own else None, backend.command)
    if earlier and goes_on:
        receipt = await _steer(incoming, earlier, user)
        return help.with_gaps(receipt, [_NO_REPLY] if receipt and earlier.run.unreplied else [])
    is_at_work = any(bound.run.ending is None for bound in of_triggers)
    if is_at_work and not (earlier or start_run.named(backend, text)):
        raise Refused("Only its owners can steer this run, so I did not take your message. Ask me outside this thread.")
    return await _start(incoming, user, *start_run.choose(backend, text))


async def _from_bot(incoming: Incoming, bot: Person) -> Message | None:
    backend, earlier = incoming.backend, await _earlier(incoming, bot)
    if earlier and _continues(backend, earlier.run, incoming.text):
        await _steer(incoming, earlier, bot)
        return None
    open_to_it = [c for c in backend.host.served.values() if author.listed_bot(incoming.event, c)]
    callee, request = start_run.choose(backend, incoming.text, open_to_it[0])
    if not (requester := author.listed_bot(incoming.event, callee)):
        raise Refused(f"{callee.name} does not list {bot.name} in its users, so I did not take this message.")
    if start_run.needs_form(callee):
        raise Refused(f"{callee.name} starts with a form, which {bot.name} cannot fill in.")
    return await _start(incoming, requester, callee, request)


async def _start(incoming: Incoming, sender: Person, callee: Callee, request: str) -> Message | None:
    backend, channel = incoming.backend, incoming.event["channel"]
    origin = Origin(channel=channel, thread=incoming.thread or incoming.event["ts"], direct=channel.startswith("D"))
    if incoming.content.files and isinstance(callee, BaseWorkflow):
        raise Refused(f"{callee.name} takes no files, so I did not take your message.")
    if start_run.needs_form(callee):
        return help.form_offer(callee.name, start_run.place(callee, origin, request))
    requester = await start_run.require_turn(backend, sender, callee)
    if isinstance(callee, BaseWorkflow):
        asked = callee.asked({}, requester, origin)
        if incoming.has_more and not is_service(sender):
            incoming.gaps.append(f"{callee.name} takes no text, so it did not get what came with your message.")
    else:
        request, setting = await incoming.for_agent(request, sender, callee, None)
        asked = decisions.ask(callee.name, request, requester, origin=origin, **setting)
    await backend.store.start(asked, incoming.key, admitted=not isinstance(callee, BaseWorkflow), message=True)
    return None


def _continues(backend: Backend, run: Run, text: str) -> bool:
    """Whether the requester's reply is meant for this run, rather than a new request in its thread."""
    if not run.ending:
        return True
    named = start_run.named(backend, text)
    return bool(decisions.listeners(run) and backend.host.top(run)) and (not named or named.name == run.agent)


async def _steer(incoming: Incoming, bound: BoundRun, sender: Person) -> Message | None:
    backend, run, key = incoming.backend, bound.run, incoming.key
    if not decisions.listeners(run):
        if incoming.text and any(wait.kind in DECIDED for wait in run.open_waits):
            await start_run.require_pace(backend, sender)
            await acts.remark(
                bound.journal, await acts.in_role(bound, sender) if run.trigger else run.requester, incoming.text, key
            )
        return notices.not_steerable(MaskedRun(bound.run))
    if not (callee := backend.host.top(run)):
        raise Missing(f"the agent {run.agent}")
    if run.trigger:
        # A trigger's owners may steer its run, whether or not they are among the agent's `users`.
        await start_run.require_pace(backend, sender)
        by = await acts.in_role(bound, sender)
    else:
        await start_run.require_turn(backend, by := run.requester, callee)
    text, setting = await incoming.for_agent(incoming.text, person_behind(by), callee, run)
    written = await acts.steer(bound.journal, by, text, key, **setting)
    # A follow-up to a finished run gets no receipt, since the agent's answer comes next.
    return notices.noted(MaskedRun(bound.run)) if written and not run.ending else None
