"""The part of a card that says who asked, and what there is to decide: arguments, preview, question or answer."""

from collections.abc import Callable
from typing import NamedTuple

from ...agent.core.events import Arguments
from ...agent.core.values import as_text
from ...agent.core.views import MaskedWait
from ..kit import changes
from ..kit import text as t
from ..kit.arguments import Listing, cut_mark, ends
from ..kit.blocks import Block, aside, context, flowed, paragraph, preformatted, quoted, rich, section, words
from ..kit.schema_form import are_legible, choices, spelled_choices

PREVIEW_CHARS = 2_500
PROMPT_CHARS = 1_500
NOTE_CHARS = 500
PASSAGE_LINES = 40
MOST_SOURCES = 10
_SOURCES = {"file": "an attached file", "trigger": "its trigger"}
NOTE = "For reference:"
NOT_SENT = "Not sent, so the server decides. It lists these defaults:"
REPEATS_SECRET = "⚠️ Some text here repeats a secret, and is masked."


class Details(NamedTuple):
    blocks: list[Block]
    cut: bool = False


def _joined(*parts: Details) -> Details:
    return Details([block for part in parts for block in part.blocks], any(part.cut for part in parts))


def details(wait: MaskedWait, card_url: str | None = None) -> Details:
    """What there is to decide. `card_url` links to the card whose thread has the file, for a copy on the Home tab."""
    match wait.kind:
        case "review":
            return _passage(t.visible(wait.preview or "", prose=True), PREVIEW_CHARS, _spoken)
        case "question":
            return _joined(_prompt(wait), _choices(wait) if wait.open else _answer(wait))
        case "pause":
            return _prompt(wait)
        case "doubt":
            return _joined(_call(wait, card_url), Details([context("It was started, and then:"), *quoted(wait.prompt)]))
        case _:
            # On one line, so that it cannot pose as an argument.
            about = t.visible(wait.exact_prompt.strip()).replace("\n", " ⏎ ")
            return _joined(_passage(about, PROMPT_CHARS, _plain), _call(wait, card_url))


def _prompt(wait: MaskedWait) -> Details:
    return _passage(t.visible(wait.exact_prompt.strip(), prose=True), PROMPT_CHARS, _spoken)


def _choices(wait: MaskedWait) -> Details:
    options = choices(wait.answer_schema)
    return Details([]) if are_legible(options) else _passage(spelled_choices(options), PREVIEW_CHARS, _plain)


def _answer(wait: MaskedWait) -> Details:
    labels = {as_text(value): text for text, value in choices(wait.answer_schema) if isinstance(value, int)}
    answer = _passage(t.visible(labels.get(wait.reason, wait.reason).strip(), prose=True), PREVIEW_CHARS, _spoken)
    heading = context("The answer:" if wait.outcome == "answered" else "Why:")
    return _joined(Details([heading]), answer) if answer.blocks else answer


def _call(wait: MaskedWait, card_url: str | None) -> Details:
    listing = Listing(wait.call.arguments, wait.before, meanings=wait.call.meanings)
    # A model could hide part of one argument by also passing it as a secret, so this is never silent.
    warning = [context(REPEATS_SECRET)] if wait.repeats_secret else []
    lines, is_cut = preview_changes(wait) if wait.open else ([], False)
    changed = Details([flowed(lines)] if lines else [], is_cut)
    arguments = _joined(Details(listing.blocks, listing.cut), not_sent(wait.call.not_sent))
    return _joined(arguments, changed, preview_of(wait, card_url), Details(warning), note_of(wait))


def not_sent(defaults: Arguments) -> Details:
    """Lists the `defaults` of the parameters that a call leaves out, apart from the arguments that it sends."""
    if not defaults:
        return Details([])
    listing = Listing(defaults, inline=True)
    return Details([context(NOT_SENT), *listing.blocks], listing.cut)


def note_of(wait: MaskedWait) -> Details:
    """The tool's note. A settled card leaves it out, since its figures go out of date."""
    if not (note := wait.note.strip() if wait.open else ""):
        return Details([])
    if "\n" not in note and t.size(t.visible(note, prose=True)) <= NOTE_CHARS:
        return Details(aside(NOTE, note, NOTE_CHARS))
    return _joined(Details([context(NOTE)]), _passage(t.visible(note, prose=True), NOTE_CHARS, _spoken))


def readable(preview: str | None) -> str:
    """A preview as it is shown. It is often a program's output."""
    return t.visible(t.uncoloured(preview or ""))


def preview_of(wait: MaskedWait, card_url: str | None = None) -> Details:
    preview = readable(wait.preview) if wait.preview else ""
    # Only a preview of several lines needs a fixed-width font to keep its columns aligned.
    text = _passage(preview, PREVIEW_CHARS, preformatted if "\n" in preview else _spoken)
    if not wait.file_id:
        return text
    where = t.link(card_url, "the thread of the card")
    file = f"📎 {t.inert(wait.file_name, 100)} is part of what is approved. It is posted in {where}."
    return _joined(text, Details([section(file)]))


def _plain(text: str) -> Block:
    return paragraph(words(text))


def _spoken(text: str) -> Block:
    return {"type": "rich_text_quote", "elements": [words(text)]}


def _passage(text: str, most: int, shape: Callable[[str], Block]) -> Details:
    if not text:
        return Details([])
    start, end = ends(text, most, PASSAGE_LINES)
    rest = [paragraph(cut_mark(len(text) - len(start) - len(end))), *[shape(end)] * bool(end)] if start != text else []
    return Details([rich(shape(start), *rest)], bool(rest))


def written_since(wait: MaskedWait) -> list[Block]:
    """The requester's latest words, if they came while this waited. They may be "stop"."""
    by, text = wait.written_since
    return [section(f"💬 *{t.user(by)} has since written:*"), *quoted(text)] if text else []


def outside_text(wait: MaskedWait) -> list[str]:
    """A warning, as mrkdwn, if strangers may have swayed the run."""
    sources = [_SOURCES.get(name) or t.inert(name, 64) for name in wait.untrusted if name != "thread"]
    named = t.in_words(sources, MOST_SOURCES)
    return [f"⚠️ This run has read text that strangers may have written, from {named}."] if sources else []


def background(wait: MaskedWait) -> list[Block]:
    """The small print: who asked for what, and why."""
    run, call = wait.run, wait.call
    names = [*call.path, call.tool] if wait.kind == "review" and call.role != "top" else call.path
    who, path = t.user(run.requester), " › ".join(f"*{t.escape(name)}*" for name in names)
    if run.token:
        started_by = f"Started by {t.user(run.started_by)}, unchecked" if run.started_by else ""
        blocks = [context(f"{who} called {path} with the token {t.inert(run.token, 64)}", started_by)]
        blocks += aside("The caller’s reason, unchecked:", run.reason)
    elif run.trigger:
        started = f"The trigger {t.inert(run.trigger, 64)} started {path}"
        blocks = aside(f"{started}:", run.request) or [context(started)]
        blocks += aside("It was sent this outside text:", run.outside)
    else:
        blocks = aside(f"{who} asked {path}:", run.request * run.has_request) or [context(f"{who} started {path}")]
    blocks += aside("and last added:", wait.added)
    if run.thread_read and wait.kind != "pause":
        read = t.count(run.thread_read, "message")
        blocks.append(context(f"🧵 The agent also read {read} of the thread, which anyone there could have written."))
    if not wait.open:
        blocks += map(context, outside_text(wait))
    return blocks + aside("The agent, unchecked:", call.why if wait.kind == "approval" else "")


def preview_changes(wait: MaskedWait) -> tuple[list[Block], bool]:
    """Paragraphs of rich text, and whether they leave anything out."""
    if wait.preview_before is None:
        return [], False
    then, now = (readable(text).split("\n") for text in (wait.preview_before, wait.preview))
    if not (found := changes.in_any_order(then, now)):
        is_masked = wait.preview_before == wait.preview
        what = "A masked value in the preview" if is_masked else "The order or spacing of the preview’s lines"
        what = "The colouring or line ending of the preview" if then == now and not is_masked else what
        return [paragraph(words(f"{what} has changed.", "bold"))], then != now
    lines, is_cut = changes.listed(found)
    return [paragraph(words("Changed in the preview:", "bold")), *lines], is_cut
