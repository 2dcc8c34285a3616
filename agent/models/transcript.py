"""One agent's conversation, read from the journal in a form that no model API owns.

It is read for every turn, so an old message must cost next to nothing here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..core import events as ev
from ..core.outcomes import for_model
from ..core.people import Person
from ..core.values import as_text
from . import model_notes


@dataclass(slots=True)
class Said:
    """A message to the model: `content`, and then `files`."""

    text: str = ""
    files: Sequence[ev.Attachment] = ()
    # Who asks and when, unless the message before has said the same.
    stamp: str = ""
    thread: str = ""
    note: str = ""
    # The message tells of an effect, so no summary may take its place.
    lasting: bool = False
    # The body or message for which a trigger made this request.
    outside: str | None = None

    @property
    def content(self) -> str:
        text = self.text
        if self.outside is not None:
            text = model_notes.joined(text, model_notes.outside(self.outside))
        if not (self.stamp or self.thread or self.note):
            return text
        block = model_notes.block(filter(None, (self.stamp, self.thread, self.note)))
        return model_notes.joined(block, text) if text else block


@dataclass(slots=True)
class Exchange:
    """A model's reply, with one result for each of its calls, in their order."""

    reply: ev.ModelReplied
    results: Sequence[ev.CallFinished]

    @property
    def outputs(self) -> list[tuple[str, str]]:
        """The provider's id of each call, and its result as the model reads it."""
        pairs = zip(self.reply.requests, self.results, strict=True)
        return [(asked.ref, model_notes.untagged(for_model(got))) for asked, got in pairs]

    @property
    def files(self) -> list[ev.Attachment]:
        return [file for result in self.results for file in result.files]


# A plain message is one of the `history` that the developer gave.
Entry = ev.Message | Said | Exchange
Conversation = list[Entry]


class Transcript(NamedTuple):
    conversation: Conversation
    # How many steering messages are in it.
    heard: int
    # None if the conversation can go to the model as it is.
    shape: ev.Shape | None
    # What the `instructions` callback gave, unless a request or follow-up has come since.
    instructions: str | None


def transcript(events: Sequence[ev.Event], frame: int) -> Transcript:
    """The frame's conversation up to any turn that is still open."""
    results = {event.call: event for event in events if event.type == "call_finished"}
    has_files = any(result.files for result in results.values())
    conversation: Conversation = []
    steers: list[Said] = []
    heard, shape, instructions, writer = 0, None, None, _Writer()
    for event in events:
        if event.type == "model_replied" and event.call == frame:
            # Words that arrived while the model was writing come after what it wrote.
            conversation += steers[heard : event.heard]
            heard, calls = event.heard, event.requests
            if calls and any(asked.call not in results for asked in calls):
                return Transcript(conversation, heard, shape, instructions)
            conversation.append(Exchange(event, [results[asked.call] for asked in calls] if calls else ()))
        elif event.type == "steered" and frame in event.calls:
            if event.feedback:
                steers.append(Said(model_notes.untagged(event.text)))
            else:
                steers.append(writer.said(event.text, event))
                instructions = None
        elif event.type == "asked":
            writer.requester, writer.zone = event.requester, event.timezone
            if frame == ev.ROOT:
                request = writer.said(event.request, event)
                request.outside = event.trigger.outside if event.trigger else None
                conversation = [*event.history, request]
        elif event.type == "call_checked" and event.call == frame != ev.ROOT:
            task = as_text(event.values.arguments["request"])
            conversation = [Said(model_notes.untagged(task), stamp=writer.stamp(event.at))]
            shape = None
        elif event.type == "cleaned_up" and frame in event.agents:
            steers.append(
                Said(f"[From Signoff, not from the requester] {model_notes.untagged(event.text)}", lasting=True)
            )
        elif event.type == "briefed" and event.call == frame:
            instructions = event.instructions
        elif event.type == "reshaped" and event.call == frame:
            shape = event.shape
    shape = shape or (ev.Shape() if has_files or writer.has_files else None)
    return Transcript(conversation + steers[heard:], len(steers), shape, instructions)


class _Writer:
    """Turns a request and its follow-ups into messages."""

    def __init__(self) -> None:
        self.requester, self.has_files, self._minute = Person(""), False, -1
        self.zone: str | None = None

    def stamp(self, at: float) -> str:
        self._minute = int(at // 60)
        return model_notes.stamp(self.requester, self.requester.name, self._minute, self.zone)

    def said(self, text: str, event: ev.Asked | ev.Steered) -> Said:
        said, self.zone = Said(model_notes.untagged(text)), event.timezone or self.zone
        if event.at // 60 != self._minute:
            said.stamp = self.stamp(event.at)
        if event.files or event.thread:
            said.files, said.thread = ev.attachments(event), model_notes.thread(event.thread, self.zone)
            self.has_files |= bool(said.files)
        return said
