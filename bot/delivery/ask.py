"""The messages that go with Ask: one that calls the requester to each question, and one that brings the reply back.

The first is recorded as `query:WAIT:NUMBER` and kept up to date. The memo of that name says that the second is sent.
"""

from collections.abc import Mapping

from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedWait
from ...cards.run.entries import subjects
from ...cards.wait import ask
from ...handlers.message.typed_answer import takes_typed_words
from ...slack_api.links import card_links
from ...store.slack.outbox import Mail, latest_cards
from . import thread
from .visit import Visit


def waits_on_record(mail: Mail) -> set[int]:
    return {int(name.split(":")[1]) for name in mail.copies("query")}


async def show(visit: Visit, run: Run, past: Mapping[int, Run]) -> None:
    """`past` has the run as it last held each wait that it has forgotten."""
    held = [(run, wait) for wait in run.waits.values()] + [(then, then.waits[n]) for n, then in past.items()]
    for then, wait in held:
        for number in range(len(wait.queries)):
            await visit.attempt(_ask(visit, then, wait, number))
            await visit.attempt(_bring_back(visit, then, wait, number))


def _about(mail: Mail, run: Run, wait: Wait) -> str:
    """What the card was about on which the reviewer asked."""
    card = latest_cards(mail).get(wait.id)
    listed = [run.waits[number] for number in card.waits if number in run.waits] if card else [wait]
    return subjects([MaskedWait(run, one) for one in listed])


async def _ask(visit: Visit, run: Run, wait: Wait, number: int) -> None:
    mail, name = visit.mail, f"query:{wait.id}:{number}"
    is_open = run.is_asking(wait, wait.queries[number]) and wait.queries[number].reply is None
    if not (is_open or name in mail.posted):
        return
    by_message = takes_typed_words(run)
    message = ask.question(MaskedWait(run, wait), number, _about(mail, run, wait), by_message=by_message)
    if name not in mail.posted:
        await mail.record(name, await thread.post(visit, run, message))
        return
    await visit.refresh(mail.copies(name), message, "", cosmetic=False)
    if not is_open:
        await mail.record(name, None)


async def _bring_back(visit: Visit, run: Run, wait: Wait, number: int) -> None:
    mail, name, query = visit.mail, f"query:{wait.id}:{number}", wait.queries[number]
    if run.is_asking(wait, query) and query.reply is not None and name not in mail.memos:
        url = card_links(visit.backend.slack, mail, query.by).get(wait.id)
        message = ask.replied(MaskedWait(run, wait), number, _about(mail, run, wait), url)
        await visit.post_unless_barred(query.by, None, message)
        await mail.memo(name, "told")
