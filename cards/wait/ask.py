"""The Ask button: a reviewer's question to the requester, on the card and in the messages that notify each."""

from collections.abc import Sequence

from ...agent.core import limits
from ...agent.core.events import VOTED_ON
from ...agent.core.people import is_service
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, Message, actions, button, context, quote, section
from ..kit.refs import Ref
from .details import Details

# How much of a question or reply a card shows. Show all has the rest.
SHOWN_CHARS = 250
# Room for a whole question or reply. It is above their limit, since some characters count twice or are spelled out.
WHOLE_CHARS = 2_900


def ask_button(waits: Sequence[MaskedWait]) -> list[Block]:
    """A question about a batch is kept with the first of its calls that has room for one."""
    wait = next((wait for wait in waits if len(wait.queries) < limits.QUERIES), None)
    if not wait or wait.kind not in VOTED_ON or is_service(wait.run.requester):
        return []
    ref = Ref(wait.run.id, wait.id, wait.revision, items=tuple(other.id for other in waits) if waits[1:] else ())
    return [] if wait.reviewers == [wait.run.requester] else [button("Ask", "query", ref)]


def discussion(waits: Sequence[MaskedWait]) -> Details:
    """The latest questions that were asked on a card, with their replies."""
    asked = sorted(((query, wait) for wait in waits for query in wait.queries), key=lambda pair: pair[0].at)
    blocks, cut = list[Block](), len(asked) > limits.QUERIES
    for query, wait in asked[-limits.QUERIES :]:
        requester, texts = t.user(wait.run.requester), [_one_line(query.text), _one_line(query.reply or "")]
        unanswered = f"Waiting for {requester} to reply." if wait.is_asking(query) else f"{requester} did not reply."
        blocks += [context(f"💬 {t.user(query.by)} asked:"), *quote(texts[0], SHOWN_CHARS)]
        blocks += [context(f"{requester} replied:" if query.reply else unanswered), *quote(texts[1], SHOWN_CHARS)]
        cut = cut or any(t.size(text) > SHOWN_CHARS for text in texts)
    return Details(blocks, cut)


def _one_line(text: str) -> str:
    return t.visible(" ".join(text.split()), prose=True)


def spelled(wait: MaskedWait) -> str:
    """All of the questions and replies, as text."""
    pairs = (f"Question: {query.text}\nReply: {query.reply or '(none)'}" for query in wait.queries)
    return t.visible("\n\n".join(pairs), prose=True)


def question(wait: MaskedWait, number: int, about: str, *, by_message: bool) -> Message:
    """For the requester. `about` names the card in mrkdwn, and `by_message` says that a typed reply would be taken."""
    run, query = wait.run, wait.queries[number]
    heading = f"💬 {t.user(run.requester)}, {t.user(query.by)} asks about {about}:"
    blocks = [section(heading), *quote(query.text, WHOLE_CHARS)]
    if query.reply is not None:
        blocks += [context(f"{t.user(run.requester)} replied:"), *quote(query.reply, WHOLE_CHARS)]
    elif not wait.is_asking(query):
        blocks.append(context("That no longer waits for a decision, so this needs no reply."))
    else:
        how = f"You can also reply {'' if run.origin and run.origin.direct else 'by mentioning me '}in this thread."
        # The number of the question takes the place of a revision, since a question holds for any.
        reply = button("Reply", "reply", Ref(run.id, wait.id, number), "primary")
        blocks += [*[context(how)] * by_message, *actions([reply])]
    return Message(f"{heading} {t.inert(query.text, 200)}", blocks)


def replied(wait: MaskedWait, number: int, about: str, url: str | None) -> Message:
    """For the reviewer who asked, since the edit of their card notifies nobody."""
    query = wait.queries[number]
    heading = f"💬 {t.user(wait.run.requester)} replied about {about}:"
    asked = context(f"You asked {t.inert(query.text, 150)}", f"{t.link(url, 'Open the card')} to decide.")
    blocks = [section(heading), *quote(query.reply or "", WHOLE_CHARS), asked]
    return Message(f"{heading} {t.inert(query.reply or '', 200)}", blocks)
