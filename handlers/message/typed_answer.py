"""A requester's typed answer to the one question that is open for them, be it the run's or a reviewer's."""

import re

from pydantic import JsonValue

from ...agent.core import voting
from ...agent.core.errors import Invalid, Refused
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedRun
from ...agent.runtime import acts
from ...agent.runtime.bound_run import BoundRun
from ...cards.kit import text as t
from ...cards.kit.blocks import Message, notice
from ...cards.kit.schema_form import Form, choices
from ..shared import dates, typed_text
from .incoming import Incoming

_YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "yeah", "yep", "sure", "ok", "okay"), True),
    **dict.fromkeys(("no", "n", "nope"), False),
}
# Only where the commas cannot be decimal ones: "1,200" is 1.2 in much of the world.
_GROUPED = re.compile(r"-?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})")
# The kinds of answer that have room for a file's text or a forwarded message.
_WORDY = ("text", "choice")


def _questions(run: Run) -> list[Wait]:
    """The open questions that are put to the requester, or to the owners of a run that a trigger started."""
    asked = [wait for wait in run.open_waits if wait.kind == "question"]
    if run.owners:
        return [wait for wait in asked if run.reviewers(wait) == run.owners]
    return [wait for wait in asked if run.requester in run.reviewers(wait) and voting.awaits(run, wait, run.requester)]


def is_awaited(run: Run, text: str, keyword: str | None) -> bool:
    """Whether a message is an answer. A word such as "status" is one only if it is among the question's choices."""
    return takes_typed_words(run) and (keyword is None or _is_a_choice(run, text))


def takes_typed_words(run: Run) -> bool:
    """Whether a typed message can be an answer, which it can only while exactly one question is open."""
    return len(_questions(run)) + len(run.unreplied) == 1


def _is_a_choice(run: Run, text: str) -> bool:
    return any(_chosen(question, text) for question in _questions(run))


async def take(incoming: Incoming, bound: BoundRun, person: str) -> Message | None:
    if typed_text.means_cancel(incoming.text) and not _is_a_choice(bound.run, incoming.text):
        return notice(
            "I did not take that as your answer, and nothing is cancelled. To end the run, use *Cancel* on its "
            "status message. If it was your answer, give it with the question's button."
        )
    if asked := bound.run.unreplied:
        return await _reply(incoming, bound, *asked[0])
    return await _answer(incoming, bound, person, *_questions(bound.run))


async def _reply(incoming: Incoming, bound: BoundRun, asked_on: Wait, number: int) -> Message | None:
    if not incoming.text:
        raise Refused("A reviewer gets only your words, and this message has none, so I did not take it.")
    if not await acts.reply(bound, asked_on.id, number, bound.run.requester, incoming.text, incoming.key):
        return None
    if incoming.has_more:
        incoming.gaps.append("A reviewer gets only your words, so I left out what came with them.")
    reviewer = t.user(asked_on.queries[number].by)
    return notice(f"I took that as your reply to {reviewer}. It goes on the card, and does not change the request.")


async def _answer(incoming: Incoming, bound: BoundRun, person: str, question: Wait) -> Message | None:
    text = incoming.text
    form, chosen = Form(question.answer_schema or {}), _chosen(question, text)
    if not form.whole:
        return notice("That question has a form, so I did not take your message. Use *Answer* on its card.")
    kind = form.fields[0].kind if form.fields else "text"
    # Only a model looks at the images and PDFs of an answer. A workflow gets just its value.
    for_workflow = bound.run.calls[question.call].role == "step"
    wordy = kind in _WORDY and len(chosen) != 1
    try:
        if wordy:
            value, files = await incoming.whole(text, only_text=for_workflow)
        else:
            value, files = chosen[0] if len(chosen) == 1 else await _short_value(incoming, person, kind), []
        await acts.answer(bound, question.id, person, value, incoming.key, files)
    except dates.Unclear as unclear:
        raise Refused(f"That does not answer the question. {unclear}") from None
    except Invalid as invalid:
        advice = MaskedRun(bound.run).mask(" ".join(invalid.advice.values()))
        raise Refused(f"That does not answer the question. {advice.rstrip('.')}. Try again, or use its card.") from None
    if incoming.has_more and not wordy:
        incoming.gaps.append("This question takes only a short answer, so I left out what came with yours.")
    return None


def _chosen(question: Wait, text: str) -> list[JsonValue]:
    """The choices that the words name, by the strictest comparison that finds any."""
    offered = choices(question.answer_schema or {})
    # An enum's member may be given by its number too.
    offered += [(str(value), value) for label, value in offered if type(value) is int and label != str(value)]
    for same in (str, str.casefold, typed_text.bare, typed_text.gist):
        if same(text) and (found := [value for label, value in offered if same(label) == same(text)]):
            return found
    meant = _YES_OR_NO.get(typed_text.gist(text))
    return [value for label, value in offered if meant is not None and label.casefold() == ("yes" if meant else "no")]


async def _short_value(incoming: Incoming, person: str, kind: str) -> JsonValue:
    if kind == "date":
        today = dates.now_in(await incoming.backend.directory.timezone(person)).date()
        return dates.read(incoming.text, today).isoformat()
    if kind in ("integer", "number", "decimal"):
        figure = typed_text.figure(incoming.text)
        return figure.replace(",", "") if _GROUPED.fullmatch(figure) else figure
    return incoming.text
