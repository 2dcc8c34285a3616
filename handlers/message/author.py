"""Who wrote a message: a person, a bot or Slack workflow that is listed in `users`, or someone to ignore."""

from ...agent.core.people import Person, service
from ...agent.define.tools import Callee
from ...slack_api.backend import Backend
from ...slack_api.web_client import Json
from .thread_history import bot_name

# Slack's own notices arrive as DMs from these users, with nothing else to mark them.
_SLACK_ITSELF = ("USLACKBOT", "USLACK")


async def of(backend: Backend, event: Json) -> Person | None:
    """The author as a person or a service, or None if the message is to be ignored."""
    if event.get("user") in (*_SLACK_ITSELF, backend.slack.identity["user_id"]):
        return None
    bots = (listed_bot(event, callee) for callee in backend.host.served.values())
    return await person_of(backend, event) or next(filter(None, bots), None)


async def person_of(backend: Backend, event: Json) -> Person | None:
    """None for a bot's message."""
    user = event.get("user")
    # An app that posts with a person's own token marks the message with its bot, though the person is its author.
    if user and event.get("subtype") != "bot_message" and not (event.get("bot_id") and await _is_bot(backend, user)):
        return Person(user)
    return None


async def _is_bot(backend: Backend, user: str) -> bool:
    profile = await backend.directory.profile(user)
    return profile is None or profile.bot


def bot_ids(event: Json) -> list[str]:
    """For a message that an app has sent: its bot, member, workflow and app ids."""
    names = ("bot_id", "user", "workflow_id", "app_id") if event.get("bot_id") else ()
    return [event[name] for name in names if event.get(name)]


def listed_bot(event: Json, callee: Callee) -> Person | None:
    """The service that a bot's message comes from, if `users` has one of its ids."""
    listed = next((id for id in bot_ids(event) if id in (callee.users or ())), None)
    return Person(service(listed).id, bot_name(event) or listed) if listed else None
