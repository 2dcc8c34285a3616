"""Telling each trigger's owners of the occasions that started no run. Each is kept until someone has been told."""

import asyncio
import logging

from ...agent.core.errors import Transient
from ...cards.kit.blocks import Message
from ...cards.kit.text import Mentions
from ...cards.run.dropped import ToOwners
from ...slack_api.backend import Backend
from ...slack_api.web_client import SlackFailure
from ...store.triggers.news import News, Untold
from .owners import out_of_earshot

log = logging.getLogger("signoff")
RETRY_SECONDS = 5
# After refusals that someone has to mend, such as a channel that we are not in.
REFUSED_SECONDS = 300


async def tell_owners(backend: Backend, ops_channel: str | None) -> None:
    news = News(backend.store)
    await asyncio.gather(*(_tell(backend, news, untold, ops_channel) for untold in await news.take()))


async def _tell(backend: Backend, news: News, untold: Untold, ops_channel: str | None) -> None:
    drop, directory = untold.latest, backend.directory
    try:
        message = _message(untold, await directory.mentions(drop.owners))
        absent = await out_of_earshot(directory, drop.owners, drop.channel)
        if not (in_channel := await _offer(backend, drop.channel, message)):
            absent = await out_of_earshot(directory, drop.owners, None)
        in_dms = [await _offer(backend, person, message) for person in absent]
        reached = in_channel or any(in_dms) or bool(ops_channel and await _offer(backend, ops_channel, message))
    except (SlackFailure, Transient) as failure:
        log.warning("The owners of the trigger %s will be told later: %s", drop.trigger, failure)
        await news.put_off(untold, (isinstance(failure, SlackFailure) and failure.retry_after) or RETRY_SECONDS)
        return
    log.warning("The trigger %s started nothing (cause: %s, count: %d)", drop.trigger, drop.cause, untold.occasions)
    await (news.told(untold) if reached else news.put_off(untold, REFUSED_SECONDS))


async def _offer(backend: Backend, place: str, message: Message) -> bool:
    """False if the place is closed to us."""
    try:
        await backend.slack.post(place, message)
    except SlackFailure as failure:
        if not failure.lasting:
            raise
        log.error("Slack refused a message for %s: %s", place, failure)
        return False
    return True


def _message(untold: Untold, mentions: Mentions) -> Message:
    drop = untold.latest
    to, which = ToOwners(drop.trigger, drop.owners, mentions), (drop.noun, untold.occasions, drop.at)
    match drop.cause:
        case "full":
            return to.full(*which, drop.detail)
        case "refused":
            return to.refused(*which, drop.detail)
        case "missed":
            return to.missed(*which, at_least=drop.at_least)
        case "deaf":
            return to.deaf(drop.channel, drop.since, drop.at)
        case "outside":
            return to.outside(drop.channel)
