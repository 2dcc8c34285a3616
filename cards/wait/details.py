"""The part of a card that says who asked, and what there is to decide: arguments, preview, question or answer."""

from collections import Counter
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

from ...agent.core.events import Arguments
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.arguments import Listing, cut_mark, excerpt
from ..kit.blocks import Block, context, flowed, paragraph, preformatted, quoted, rich, section, words
from ..kit.schema_form import are_legible, choices, spelled_choices

PREVIEW_CHARS = 2_500
PROMPT_CHARS = 1_500
NOTE_CHARS = 500
PASSAGE_LINES = 40
MOST_SOURCES = 10
_SOURCES = {"file": "an attached file", "trigger": "its trigger"}
NOT_APPROVED = "A note, which is not part of what is approved:"
NOT_SENT = "Not sent, so the server decides. It lists these defaults:"
REPEATS_SECRET = "⚠️ Some text here repeats a secret, and is masked."


class Details(NamedTuple):
    blocks: list[Block]
    cut: bool = False


def _joined(*parts: Details) -> Details:
    return Details([block for part in parts for block in part.blocks], any(part.cut for part in parts))


def details(wait: MaskedWait) -> Details:
    match wait.kind:
        case "review":
            return _passage(t.visible(wait.preview or "", prose=True), PREVIEW_CHARS, _spoken)
        case "question":
            return _joined(_prompt(wait), _choices(wait) if wait.open else _answer(wait))
        case "pause":
            return _prompt(wait)
        case "doubt":
            return _joined(_call(wait), Details([context("It was started, and then:"), *quoted(wait.prompt)]))
        case _:
            # On one line, so that it cannot pose as an argument.
            about = t.visible(wait.exact_prompt.strip()).replace("\n", " ⏎ ")
            return _joined(_passage(about, PROMPT_CHARS, _plain), _call(wait))


def _prompt(wait: MaskedWait) -> Details:
    return _passage(t.visible(wait.exact_prompt.strip(), prose=True), PROMPT_CHARS, _spoken)


def _choices(wait: MaskedWait) -> Details:
    options = choices(wait.answer_schema)
    return Details([]) if are_legible(options) else _passage(spelled_choices(options), PREVIEW_CHARS, _plain)


def _answer(wait: MaskedWait) -> Details:
    answer = _passage(t.visible(wait.reason.strip(), prose=True), PREVIEW_CHARS, _spoken)
    heading = context("The answer:" if wait.outcome == "answered" else "Why:")
    return _joined(Details([heading]), answer) if answer.blocks else answer


def _call(wait: MaskedWait) -> Details:
    listing = Listing(wait.call.arguments, wait.before)
    # A model could hide part of one argument by also passing it as a secret, so this is never silent.
    warning = [context(REPEATS_SECRET)] if wait.repeats_secret else []
    changes, is_cut = preview_changes(wait) if wait.open else ([], False)
    changed = Details([flowed(changes)] if changes else [], is_cut)
    arguments = _joined(Details(listing.blocks, listing.cut), not_sent(wait.call.not_sent))
    return _joined(arguments, preview_of(wait), changed, Details(warning), note_of(wait))


def not_sent(defaults: Arguments) -> Details:
    """Lists the `defaults` of the parameters that a call leaves out, apart from the arguments that it sends."""
    listing = Listing(defaults, inline=True)
    return Details([context(NOT_SENT), *listing.blocks] if defaults else [], listing.cut)


def note_of(wait: MaskedWait) -> Details:
    """Its figures keep moving, so a settled card leaves it out."""
    note = _passage(t.visible(wait.note.strip(), prose=True) if wait.open else "", NOTE_CHARS, _spoken)
    return _joined(Details([context(NOT_APPROVED)]), note) if note.blocks else note


def preview_of(wait: MaskedWait) -> Details:
    file = f"📎 {t.inert(wait.file_name, 100)} is part of what is approved. It is posted in the thread of the card."
    text = _passage(t.visible(wait.preview or ""), PREVIEW_CHARS, preformatted)
    return _joined(text, Details([section(file)] if wait.file_id else []))


def _plain(text: str) -> Block:
    return paragraph(words(text))


def _spoken(text: str) -> Block:
    return {"type": "rich_text_quote", "elements": [words(text)]}


def _passage(text: str, most: int, shape: Callable[[str], Block]) -> Details:
    shown = excerpt(text, most, PASSAGE_LINES)
    mark = [paragraph(cut_mark(len(text) - len(shown)))] if shown != text else []
    return Details([rich(shape(shown), *mark)] if text else [], bool(mark))


def background(wait: MaskedWait) -> list[Block]:
    run, call = wait.run, wait.call
    names = [*call.path, call.tool] if wait.kind == "review" and call.role != "top" else call.path
    who, path = t.user(run.requester), " › ".join(f"*{t.escape(name)}*" for name in names)
    if run.token:
        blocks = [context(f"{who} called {path} with the token {t.inert(run.token, 64)}")]
        blocks += [context(f"Started by {t.user(run.started_by)}, unchecked")] if run.started_by else []
        blocks += _introduced("The caller’s reason, unchecked:", run.reason)
    elif run.trigger:
        blocks = [context(f"The trigger {t.inert(run.trigger, 64)} started {path}"), *quoted(run.request)]
        blocks += _introduced("for this outside text:", run.outside)
    elif run.has_request:
        blocks = [context(f"{who} asked {path}:"), *quoted(run.request)]
    else:
        blocks = [context(f"{who} started {path}")]
    blocks += _introduced("and last added:", wait.added)
    if run.thread_read and wait.kind != "pause":
        read = t.count(run.thread_read, "message")
        blocks.append(context(f"🧵 The agent also read {read} of the thread, which anyone there could have written."))
    if sources := [_SOURCES.get(name) or t.inert(name, 64) for name in wait.untrusted if name != "thread"]:
        named = ", ".join(t.at_most(sources, MOST_SOURCES))
        blocks.append(context(f"⚠️ This run has read text that strangers may have written, from {named}."))
    return blocks + _introduced("The agent’s own words, unchecked:", call.why if wait.kind == "approval" else "")


def _introduced(intro: str, text: str) -> list[Block]:
    return [context(intro), *quoted(text)] if text.strip() else []


MOST_LINES = 5
LINE_CHARS = 120
# How much of what two long lines have in common is kept before their first difference.
LEAD_CHARS = 30


def preview_changes(wait: MaskedWait) -> tuple[list[Block], bool]:
    """Paragraphs of rich text, and whether they leave anything out. The cost is linear, however long the previews."""
    if wait.preview_before is None:
        return [], False
    then, now = (t.visible(text).split("\n") for text in (wait.preview_before, wait.preview or ""))
    pairs = list(zip_longest(_only_in(then, now), _only_in(now, then), fillvalue=""))
    if not pairs:
        what = "A masked value in the preview" if then == now else "The order or spacing of the preview’s lines"
        return [paragraph(words(f"{what} has changed.", "bold"))], then != now
    lines = [paragraph(words("Changed in the preview:", "bold"))]
    lines += [_line(old, new) for old, new in pairs[:MOST_LINES]]
    more = [paragraph(words(f"…and {len(pairs) - MOST_LINES:,} more", "italic"))] if pairs[MOST_LINES:] else []
    return lines + more, bool(more) or any(t.size(line) > LINE_CHARS for pair in pairs for line in pair)


def _only_in(lines: list[str], others: list[str]) -> list[str]:
    left, found = Counter(others), list[str]()
    for line in lines:
        left[line] -= 1
        if left[line] < 0 and line.strip():
            found.append(line)
    return found


def _line(old: str, new: str) -> Block:
    in_common = next((at for at, (was, now) in enumerate(zip_longest(old, new)) if was != now), 0)
    if max(t.size(old), t.size(new)) > LINE_CHARS and (skipped := in_common - LEAD_CHARS) > 0:
        old, new = f"…{old[skipped:]}", f"…{new[skipped:]}"
    was, now = words(t.cut(old, LINE_CHARS), "strike"), words(t.cut(new, LINE_CHARS))
    return paragraph(was, words(" → "), now) if old and new else paragraph(was) if old else paragraph(words("+ "), now)
