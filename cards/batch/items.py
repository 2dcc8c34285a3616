"""The numbered list on a batch's card."""

from collections.abc import Sequence
from typing import NamedTuple

from ...agent.core.events import Arguments
from ...agent.core.limits import TITLE_CHARS
from ...agent.core.redaction import MASK
from ...agent.core.values import as_text
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.arguments import Listing, excerpt
from ..kit.blocks import Block, context, flowed, paragraph, plain, preformatted, words
from ..wait.details import not_sent, note_of, preview_changes, readable
from ..wait.naming import call_name

# A list that is longer than this is not shown whole. Only its first calls are named.
LIST_CHARS = 5_000
LIST_LINES = 100
MOST_NAMED = 10
PREVIEW_CHARS = 500
PREVIEW_LINES = 8


class Item(NamedTuple):
    wait: MaskedWait
    # Its number and, once the card's buttons no longer cover it, a mark for its state.
    label: str


def names(items: Sequence[Item]) -> list[Block]:
    lines = [paragraph(words(label), words(t.line(call_name(wait.call), 100))) for wait, label in items[:MOST_NAMED]]
    more = [paragraph(words(f"…and {len(items) - MOST_NAMED} more", "italic"))] if len(items) > MOST_NAMED else []
    return [flowed([*lines, *more])]


def whole(items: Sequence[Item]) -> list[Block]:
    """All that a vote for each call would cover, with what they share said once. Empty if that does not fit."""
    waits = [item.wait for item in items]
    shared, is_one_preview = _shared(waits), _have_one_preview(waits)
    common, elements, length = Listing(shared, meanings=waits[0].call.meanings), list[Block](), 0
    notes = {wait.id: t.visible(wait.note.strip(), prose=True) if wait.open else "" for wait in waits}
    is_one_note = len({notes[wait.id] for wait in waits if wait.open}) == 1
    left_out = not_sent({name: default for wait in waits for name, default in wait.call.not_sent.items()})
    for wait, label in items:
        before = wait.before and _without(wait.before, shared)
        own = Listing(_without(wait.call.arguments, shared), before, inline=True, meanings=wait.call.meanings)
        changes, is_cut = preview_changes(wait) if wait.open else ([], False)
        entry = _entry(wait, label, own) + ([] if is_one_preview else _preview(wait)) + changes
        entry += _not_sent_by(wait, waits)
        entry += [paragraph(words(f"Note: {notes[wait.id]}", "italic"))] if notes[wait.id] and not is_one_note else []
        length += sum(t.size(plain(element)) for element in entry)
        is_cut = is_cut or any(map(_is_long, (readable(wait.preview), notes[wait.id])))
        if own.cut or common.cut or left_out.cut or is_cut or length > LIST_CHARS:
            return []
        elements += entry
    for_all = [*common.elements, *(_preview(waits[0]) if is_one_preview else [])]
    text = plain(flowed([*elements, *for_all])) + "".join(map(plain, left_out.blocks[1:]))
    if t.size(text) > LIST_CHARS or text.count("\n") > LIST_LINES:
        return []
    blocks = [flowed(elements), *([context("The same in each:"), flowed(for_all)] if for_all else [])]
    blocks += left_out.blocks
    if is_one_note:
        return blocks + note_of(next(wait for wait in waits if wait.open)).blocks
    return blocks + [context("The notes are not part of what is approved.")] * any(notes.values())


def _not_sent_by(wait: MaskedWait, waits: Sequence[MaskedWait]) -> list[Block]:
    """Names what one call leaves out, where the calls differ in that. The defaults are listed once, below them all."""
    own = wait.call.not_sent
    if not own or all(other.call.not_sent.keys() == own.keys() for other in waits):
        return []
    return [paragraph(words(f"Not sent: {t.line(', '.join(own), LIST_CHARS)}", "italic"))]


def _is_long(text: str) -> bool:
    return excerpt(text, PREVIEW_CHARS, PREVIEW_LINES) != text


def _entry(wait: MaskedWait, label: str, own: Listing) -> list[Block]:
    if title := t.line(wait.call.title, TITLE_CHARS):
        return [paragraph(words(label), words(title)), *own.elements]
    if not own.elements:
        return [paragraph(words(label), words(wait.call.tool))]
    first, *rest = own.elements
    return [paragraph(words(label), *first["elements"]), *rest]


def _shared(waits: Sequence[MaskedWait]) -> Arguments:
    """The arguments that are equal in every call, and were so before any edit. Masked values only look equal."""
    every = [given for wait in waits for given in (wait.call.arguments, wait.before) if given is not None]
    texts = {name: text for name, value in every[0].items() if MASK not in (text := as_text([value]))}
    return {
        name: every[0][name]
        for name, text in texts.items()
        if all(name in given and as_text([given[name]]) == text for given in every)
    }


def _without(arguments: Arguments, shared: Arguments) -> Arguments:
    return {name: value for name, value in arguments.items() if name not in shared}


def _have_one_preview(waits: Sequence[MaskedWait]) -> bool:
    return MASK not in (waits[0].preview or "") and len({wait.preview for wait in waits}) == 1


def _preview(wait: MaskedWait) -> list[Block]:
    return [preformatted(readable(wait.preview))] if wait.preview else []
