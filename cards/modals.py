"""The modals: reasons, edits, answers, new instructions, and the whole of a long call."""

from collections.abc import Collection, Sequence

from ..agent.core.limits import QUERY_CHARS
from ..agent.core.views import MaskedRun, MaskedWait
from .batch import card, items
from .kit import text as t
from .kit.arguments import Listing, spelled
from .kit.blocks import (
    Block,
    actions,
    aside,
    button,
    context,
    label,
    modal,
    pieces,
    preformatted,
    quote,
    quoted,
    rich,
    section,
)
from .kit.refs import Ref
from .kit.schema_form import Form, Schema, choices, spelled_choices
from .wait import ask
from .wait.card import planned, ref_of
from .wait.details import details, note_of, preview_of, readable, written_since
from .wait.naming import subject

MOST_CLEANUPS = 10
PAGE_PIECES = 10
PIECE_CHARS = 2_900
WORDS = "words"
READ_BY_BOTH = "The requester and the agent will read this."
EDITED_ONLY = "Your edit is saved, but *it is not approved yet*. The card shows what will run and who is asked now."


def _words(title: str, hint: str, *, optional: bool, most: int = 2000) -> Block:
    element = {"type": "plain_text_input", "action_id": "value", "multiline": True, "max_length": most}
    fields = {"label": label(title, 200), "hint": label(hint, 300), "optional": optional, "element": element}
    return {"type": "input", "block_id": WORDS, **fields}


def _about(wait: MaskedWait, verb: str) -> Block:
    return section(f"{verb} {subject(wait)} for {t.user(wait.run.requester)}")


def reject(wait: MaskedWait) -> Block:
    blocks = [_about(wait, "You are rejecting"), *details(wait).blocks, _words("Reason", READ_BY_BOTH, optional=True)]
    return modal("Reject", blocks, submit="Reject", callback="reject", about=ref_of(wait))


def reject_all(waits: Sequence[MaskedWait], ref: Ref) -> Block:
    about = section(f"You are rejecting {card.calls_of(waits)} for {t.user(waits[0].run.requester)}")
    listed = items.names([items.Item(wait, "• ") for wait in waits])
    blocks = [about, *listed, _words("Reason", READ_BY_BOTH, optional=True)]
    ref = card.ref_of(waits, ref.revision, ref.like)
    return modal("Reject all", blocks, submit="Reject all", callback="reject_all", about=ref)


def send_back(wait: MaskedWait) -> Block:
    feedback = _words("Feedback", "The agent writes its answer again, and you see it first.", optional=False)
    blocks = [_about(wait, "You are sending back"), *details(wait).blocks, feedback]
    return modal("Send back", blocks, submit="Send back", callback="send_back", about=ref_of(wait))


def query(waits: Sequence[MaskedWait], ref: Ref) -> Block:
    """For the one wait of a card, or for those of a batch."""
    about = card.calls_of(waits) if waits[1:] else subject(waits[0])
    hint = "The card stays open, and shows the question and the reply. The agent reads both with the outcome."
    blocks = [section(f"You are asking {t.user(waits[0].run.requester)} about {about}")]
    blocks += items.names([items.Item(wait, "• ") for wait in waits]) if waits[1:] else details(waits[0]).blocks
    blocks.append(_words("Question", hint, optional=False, most=QUERY_CHARS))
    return modal("Ask", blocks, submit="Ask", callback="query", about=ref)


def reply(wait: MaskedWait, number: int) -> Block:
    """The requester's form for a reply. It has no details, since they may not read an answer under review yet."""
    query, hint = wait.queries[number], "Everyone who sees the card will read this, and so will the agent."
    waits = [one for number in query.waits if (one := wait.run.wait(number))]
    about = card.calls_of(waits) if waits[1:] else subject(wait)
    blocks = [section(f"{t.user(query.by)} asks about {about}:"), *quote(query.text, PIECE_CHARS)]
    blocks.append(_words("Reply", hint, optional=False, most=QUERY_CHARS))
    return modal("Reply", blocks, submit="Send", callback="reply", about=Ref(wait.run.id, wait.id, number))


def instruct(run: MaskedRun) -> Block:
    asked = [section(f"*{t.escape(run.agent)}* is paused. You asked:"), *quoted(run.request)]
    blocks = [*asked, _words("New instructions", "The agent reads these at its next turn.", optional=True)]
    return modal("Resume", blocks, submit="Resume", callback="instruct", about=Ref(run.id))


def clean_up(run: MaskedRun) -> Block:
    """The confirmation of Clean up now. That button can appear where another just was, so a tap may be a mistake."""
    lines = t.at_most([planned(timer) for timer in run.cleanups], MOST_CLEANUPS)
    blocks = [section("*Do this now, ahead of its time?*"), section("\n".join(lines))]
    return modal("Clean up now", blocks, submit="Clean up", callback="clean_up", about=Ref(run.id))


def edit_form(wait: MaskedWait, schema: Schema, editable: Collection[str] | None = None) -> Form:
    """`editable` narrows what the wait's stage allows."""
    only = wait.stage.editable if editable is None else editable
    return Form(schema, current=wait.call.arguments, only=only, not_sent=wait.call.not_sent)


def edit(wait: MaskedWait, form: Form) -> Block:
    editable = {field.name for field in form.fields}
    fixed = {name: value for name, value in wait.call.arguments.items() if name not in editable}
    blocks = [_about(wait, "You are editing"), *written_since(wait), *Listing(fixed).blocks]
    blocks += [*preview_of(wait).blocks, *note_of(wait).blocks, *form.blocks()]
    if not form.fields:
        return modal("Edit", blocks)
    blocks.append(context("After a change, earlier approvals no longer count, and more reviewers may be asked."))
    return modal("Edit, then approve", blocks, submit="Approve", callback="edit", about=ref_of(wait))


def answer_form(schema: Schema | None) -> Form:
    return Form(schema or {"type": "string"})


def answer(wait: MaskedWait) -> Block:
    blocks = [*quote(wait.prompt, PIECE_CHARS), *answer_form(wait.answer_schema).blocks()]
    return modal("Answer", blocks, submit="Send", callback="answer", about=ref_of(wait))


def workflow(name: str, description: str, form: Form, place: str, unused: str = "") -> Block:
    """`unused` is what was typed with the command, and fits none of the fields."""
    intro = [context(t.escaped_line(description, 500))] if description.strip() else []
    intro += aside("⚠️ This fits no field, so it is not filled in:", unused)
    title = name.replace("_", " ").capitalize()
    return modal(title, [*intro, *form.blocks()], submit="Start", callback="workflow", about=place)


def everything(wait: MaskedWait, page: int) -> Block:
    """All that a card had to cut, a page at a time."""
    question, review = wait.kind == "question", wait.kind == "review"
    prompt = wait.prompt if wait.kind == "doubt" else wait.exact_prompt
    texts = {
        "Question" if question else "About": t.visible(prompt, prose=question),
        "Arguments": "" if review else spelled(wait.call.arguments),
        "Not sent, with the defaults that the server lists": spelled(wait.call.not_sent),
        "Arguments before the edit": spelled(wait.before or {}),
        "Answer" if review else "Preview": t.visible(wait.preview or "", prose=True)
        if review
        else readable(wait.preview),
        "Preview before it changed": readable(wait.preview_before),
        "Note, not part of what is approved": t.visible(wait.note, prose=True),
        "Questions to the requester": ask.spelled(wait),
        "Choices": spelled_choices(choices(wait.answer_schema)),
        "The answer" if wait.outcome == "answered" else "Why": t.visible(wait.reason, prose=True),
    }
    parts = [(name, part) for name, text in texts.items() for part in pieces(text, PIECE_CHARS)]
    pages = max(-(-len(parts) // PAGE_PIECES), 1)
    page = min(page, pages - 1)
    blocks, last = [context(subject(wait), f"page {page + 1} of {pages}" if pages > 1 else "")], None
    for name, part in parts[page * PAGE_PIECES : (page + 1) * PAGE_PIECES]:
        blocks += [*([section(f"*{name}*")] if name != last else []), rich(preformatted(part))]
        last = name
    turns = [("Previous", page - 1)] * (page > 0) + [("Next", page + 1)] * (page + 1 < pages)
    return modal("In full", blocks + actions([button(name, f"page_{to}", ref_of(wait)) for name, to in turns]))


def loading() -> Block:
    """Holds the place of a form that is slow to make."""
    return modal("One moment", [section("I am checking a few things. The form will appear here.")])


def told(text: str, *, done: bool = False, typed: str = "") -> Block:
    """What takes a form's place when there is something to say of its submission. `text` is mrkdwn."""
    kept = (
        [context("What you wrote, in case you want to copy it:"), *quote(typed, PIECE_CHARS)] if typed.strip() else []
    )
    return modal("Saved" if done else "Not done", [section(text), *kept])
