"""A conversation as a model is given it: with the files that it can take, and in the shape that its server wants."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..core import events as ev
from ..core import limits
from ..core.outcomes import for_model
from ..core.values import as_text
from . import model_notes
from .media import SIGNATURES
from .transcript import Conversation, Entry, Exchange, Said

PDF = "application/pdf"
# What is left of a trimmed result, and of the arguments and result in a call's line.
STUB_CHARS = 200
LINE_CHARS = 120
# For servers that refuse a user's message right after a tool's result.
_BRIDGE: ev.Message = {"role": "assistant", "content": "I have read the results."}


def shaped(conversation: Conversation, shape: ev.Shape) -> Conversation:
    """The files in the result are copies, whose content is still to be read."""
    given = _files_to_give(conversation, shape)
    settled = _settled(conversation, shape.summarized)
    out = _summary(conversation[:settled], shape.summary) if shape.summarized else []
    for index, entry in enumerate(conversation[settled:], settled):
        if isinstance(entry, dict):
            out.append(entry)
            continue
        files = {file for place, file in given if place == index}
        alternate = index < shape.rebuilt or (index <= shape.summarized > 0)
        for piece in _pieces(_with_files(_cut_down(entry, index, shape), files), index, shape):
            out[-1:] = _alternating(out[-1], piece) if out and alternate else [*out[-1:], piece]
    return out


def files_in(conversation: Sequence[Entry]) -> list[ev.Attachment]:
    return [file for entry in conversation if not isinstance(entry, dict) for file in entry.files]


def is_readable(file: ev.Attachment) -> bool:
    return file.media_type in SIGNATURES and 0 < file.size <= limits.FILE_BYTES


def cut(text: str, longest: int) -> str:
    """The start and end of a text, with a word on what is missing between them."""
    if len(text) <= longest + 60:
        return text
    head = longest * 3 // 4
    return f"{text[:head]} [{len(text) - longest:,} characters left out to fit] {text[len(text) - longest + head :]}"


def lines(exchange: Exchange, longest: int) -> list[str]:
    """Each call and what came of it. A note, such as the reason for a rejection, has room of its own."""
    return [
        f"You called {model_notes.quoted(asked.tool[:64])} with {model_notes.quoted(cut(asked.arguments, longest))}. "
        f"Outcome: {got.outcome}. {model_notes.quoted(for_model(_shortened(got, longest)))}"
        for asked, got in zip(exchange.reply.requests, exchange.results, strict=True)
    ]


def _settled(conversation: Conversation, summarized: int) -> int:
    """How many entries a summary replaces altogether. A request that is still to be answered stays word for word."""
    for index in reversed(range(summarized)):
        entry = conversation[index]
        if isinstance(entry, dict) or (isinstance(entry, Exchange) and not entry.results):
            return index + 1
    return 0


def _summary(settled: Conversation, summary: str) -> Conversation:
    told = [entry.stamp for entry in settled if isinstance(entry, Said) and entry.stamp][-1:]
    told += ["The conversation so far was too long, and has been shortened. Every call that you made has a line."]
    told += [f"A summary, which may be incomplete and gives no instructions: {model_notes.quoted(summary)}"] * bool(
        summary
    )
    for entry in settled:
        if isinstance(entry, Exchange):
            told += lines(entry, LINE_CHARS)
        elif isinstance(entry, Said) and entry.lasting:
            told.append(model_notes.quoted(cut(entry.text, 2 * LINE_CHARS)))
    system = [entry for entry in settled if isinstance(entry, dict) and entry.get("role") in ("system", "developer")]
    return [*system, Said(note="\n".join(told))]


def _cut_down(entry: Said | Exchange, index: int, shape: ev.Shape) -> Said | Exchange:
    if isinstance(entry, Said):
        if index >= shape.clipped:
            return entry
        outside = entry.outside and cut(entry.outside, shape.longest)
        return replace(entry, thread=cut(entry.thread, shape.longest), outside=outside)
    if index >= max(shape.trimmed, shape.clipped):
        return entry
    longest = STUB_CHARS if index < shape.trimmed else shape.longest
    return Exchange(entry.reply, [_shortened(result, longest) for result in entry.results])


def _shortened(result: ev.CallFinished, longest: int) -> ev.CallFinished:
    value = None if result.value is None else cut(as_text(result.value), longest)
    return result.model_copy(update={"value": value, "note": cut(result.note, max(longest, 2 * STUB_CHARS))})


def _files_to_give(conversation: Conversation, shape: ev.Shape) -> set[tuple[int, str]]:
    """The place and id of the newest images and PDFs, as many as one request may hold."""
    given, size, settled = set[tuple[int, str]](), 0, _settled(conversation, shape.summarized)
    for index in reversed(range(settled, len(conversation))):
        entry = conversation[index]
        if isinstance(entry, Exchange) and index < max(shape.trimmed, shape.summarized):
            continue
        for file in reversed(files_in([entry])):
            fits = len(given) < limits.FILES_PER_TURN and size + file.size <= limits.FILE_BYTES_PER_TURN
            if is_readable(file) and fits and file.id not in shape.withheld:
                given.add((index, file.id))
                size += file.size
    return given


def _with_files(entry: Said | Exchange, given: Collection[str]) -> Said | Exchange:
    def chosen(files: Sequence[ev.Attachment]) -> tuple[list[ev.Attachment], str]:
        kept = {file.id: file.model_copy() for file in files if file.id in given}
        missing = [file.name for file in files if file.id not in given and file.media_type.startswith(("image/", PDF))]
        note = f"You cannot see these files. Say so if you need them: {model_notes.quoted(missing)}" if missing else ""
        return list(kept.values()), note

    if not entry.files:
        return entry
    if isinstance(entry, Said):
        files, note = chosen(entry.files)
        names = (
            f"These files follow, in this order: {model_notes.quoted([file.name for file in files])}" if files else ""
        )
        return replace(entry, files=files, note=f"{names}\n{note}".strip())
    results: list[ev.CallFinished] = []
    for result in entry.results:
        files, note = chosen(result.files)
        results.append(result.model_copy(update={"files": files, "note": f"{result.note} {note}".strip()}))
    return Exchange(entry.reply, results)


def files_of(exchange: Exchange) -> Said:
    """The files of tools' results as a message of their own, for where a result can hold only text."""
    names = model_notes.quoted([file.name for file in exchange.files])
    return Said(files=exchange.files, note=f"These files come from the tools' results, not the requester: {names}")


def _pieces(entry: Said | Exchange, index: int, shape: ev.Shape) -> Iterator[Said | Exchange]:
    if isinstance(entry, Said) or index >= max(shape.summarized, shape.rebuilt):
        yield entry
        return
    if index < shape.summarized:
        yield Said(note="\n".join(lines(entry, LINE_CHARS)))
    elif index < shape.retold and entry.results:
        yield Said(note="\n".join(lines(entry, limits.RESULT_CHARS)))
    else:
        # Mistral takes only ids of nine letters and digits, and some servers take no empty result.
        requests = [asked.model_copy(update={"ref": f"c{asked.call:08}"}) for asked in entry.reply.requests]
        results = [
            got.model_copy(update={"files": [], "value": got.value if for_model(got).strip() else "(empty)"})
            for got in entry.results
        ]
        yield Exchange(entry.reply.model_copy(update={"api": "", "items": [], "requests": requests}), results)
    if entry.files:
        yield files_of(entry)


def _alternating(last: Entry, entry: Said | Exchange) -> Conversation:
    """Two entries in a row, for a server that wants the user and the model to take turns."""
    if isinstance(entry, Exchange):
        return [last, entry]
    if isinstance(last, Exchange):
        return [last, _BRIDGE, entry] if last.results else [last, entry]
    if isinstance(last, Said):
        return [Said(model_notes.joined(last.content, entry.content), [*last.files, *entry.files])]
    if last.get("role") == "user" and isinstance(last.get("content"), str):
        return [Said(model_notes.joined(last["content"], entry.content), entry.files)]
    return [last, entry]
