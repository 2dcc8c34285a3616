"""The owners of a run that a trigger started, who are told what its requester would be."""

from ...agent.core.errors import Transient
from ...agent.core.state import Run
from ...cards.kit import text as t
from ...cards.kit.blocks import Message
from ...cards.run import notices
from ...slack_api.links import link
from ..triggers.owners import out_of_earshot
from .visit import Visit

# After this many visits in a row have failed, a message goes without the mentions that Slack could not look up.
LOOKUP_TRIES = 6


def _is_patient(visit: Visit) -> bool:
    return int(visit.mail.memos.get("failures", 0)) < LOOKUP_TRIES


async def mentions(visit: Visit, run: Run) -> t.Mentions:
    try:
        return await visit.backend.directory.mentions(run.owners)
    except Transient:
        if _is_patient(visit):
            raise
        return {}


async def copy_to_absent(visit: Visit, run: Run, message: Message, memo: str) -> None:
    """If a message in the run's thread calls on the owners, send it to those whom a mention there does not reach.

    The memo of that name lists those who have it, so that a visit which is cut short repeats nothing.
    """
    mail = visit.mail
    if t.people(run.owners, await mentions(visit, run)) not in message.text:
        return
    has_it = [*mail.memos.get(memo, "").split(), mail.memos.get("moved_to", "")]
    try:
        absent = await out_of_earshot(visit.backend.directory, run.owners, mail.status and mail.status.channel)
    except Transient:
        if _is_patient(visit):
            raise
        return
    for person in absent:
        if person not in has_it:
            await visit.offer(person, None, notices.copied(message, link(visit.backend.slack, mail.status)))
            await mail.memo(memo, f"{mail.memos.get(memo, '')} {person}")
