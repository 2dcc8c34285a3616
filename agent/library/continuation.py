"""`Continuation`: a whole run as portable data, and the decisions that can be made on it."""

import asyncio
import json
import os
import tempfile
from pathlib import Path
from typing import Any, Self, cast

from pydantic import (
    Base64Bytes,
    Field,
    JsonValue,
    PrivateAttr,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic_core import from_json

from ..core import clock, decisions, format, next_steps, outcomes, transaction, voting
from ..core import events as ev
from ..core.errors import Refused, Unsafe
from ..core.fold import fold
from ..core.people import Person
from ..core.state import Decision, Run, Wait
from ..core.values import as_text, plain
from ..core.views import OpenWait
from ..runtime import tracing


class Continuation(ev.Stored):
    """A run, at the point where it stopped. As JSON it holds arguments unmasked, and is trusted input.

    A decision that does not count raises `Refused`. After one that does, pass the run to `resume`.

    Attributes:
        version: The format that it is saved in. An older one loads, and is saved in the present one.
        id: The run's id.
        waits: Every open wait, at any depth. Each has an `id`, a `kind`, a `path` of agent names and a `prompt`. Where
            they apply, it has `call_id`, `tool`, `arguments`, `preview`, `reviewers`, `answer_schema` and `until`
            (seconds since the epoch). In a file, only its `decision` can be edited.
        events: The run's journal.
        files: The content of each attachment, by its id.
    """

    version: int = Field(default=format.FORMAT, ge=1)
    id: str
    waits: list[OpenWait] = ev.NEW_LIST
    events: list[ev.TaggedEvent] = Field(repr=False)
    # The content of each attachment, by its id.
    files: dict[str, Base64Bytes] = Field(default_factory=dict, repr=False, exclude_if=lambda files: not files)
    _run: Run = PrivateAttr()
    _listener: asyncio.Event | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _in_present_format(cls, given: Any) -> Any:
        """Upgrades an older format. It runs before the events are validated, so a newer one is not taken for damage."""
        fields = cast(dict[str, Any], given) if isinstance(given, dict) else {}
        if type(version := fields.get("version")) is not int or version < 1 or version == format.FORMAT:
            return cast(object, given)
        if version > format.FORMAT:
            raise ValueError(f"format {version} is from a newer Signoff; this one reads up to {format.FORMAT}")
        upgraded = {"events": format.upgraded(fields.get("events", []))} if version == 1 else {}
        return fields | {"version": format.FORMAT} | upgraded

    @field_validator("waits", mode="before")
    @classmethod
    def _decisions_only(cls, waits: object) -> object:
        """Keeps only each wait's id and decision. The rest is rebuilt from the events, so edits to it are ignored."""
        if not isinstance(waits, list):
            return waits
        edited = [cast(dict[str, Any], wait) for wait in cast(list[object], waits) if isinstance(wait, dict)]
        return [{"id": str(wait.get("id")), "decision": wait.get("decision")} for wait in edited]

    @field_serializer("events")
    def _compact(self, events: list[ev.Event]) -> list[Any]:
        return [from_json(format.encode(event)) for event in events]

    def model_post_init(self, context: Any) -> None:
        if not self.events or not isinstance(self.events[0], ev.Asked):
            raise ValueError("the events do not begin with a request")
        try:
            self._run = fold(self.id, self.events)
            self._list_waits()
        except LookupError as error:
            raise ValueError(
                f"the events are damaged: they refer to a call or wait that is not there ({error})"
            ) from None

    @classmethod
    def begin(cls, asked: ev.Asked) -> Self:
        asked.at = clock.now()
        begun = cls(id=decisions.new_id(), events=[asked])
        begun._keep_files([asked])
        return begun

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved file, or raise `Refused` with what is wrong with it.

        Args:
            path: A file that `save` wrote.
        """
        try:
            return cls.model_validate(json.loads(Path(path).read_bytes()))
        except ValidationError as error:
            found = error.errors(include_input=False)[0]
            cause = ": ".join(filter(None, [".".join(map(str, found["loc"])), found["msg"]]))
            raise Refused(f"{path} is no continuation that can be read: {cause.replace('Value error, ', '')}") from None
        except (ValueError, RecursionError) as error:
            raise Refused(f"{path} is not valid JSON: {error}") from None

    def save(self, path: str | Path) -> None:
        """Write the file in one step, readable by its owner only.

        Args:
            path: Where to write it.
        """
        content = f"{self.model_dump_json(indent=2)}\n".encode()
        with tempfile.NamedTemporaryFile("wb", dir=Path(path).parent, delete=False) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)

    @property
    def head(self) -> Run:
        return self._run

    @property
    def status(self) -> next_steps.Status:
        """`running` (resume it), `waiting`, `done`, `failed` or `cancelled`."""
        return next_steps.status(self._run)

    @property
    def output(self) -> JsonValue:
        """The agent's answer, or what the workflow returned."""
        return self._run.output

    @property
    def error(self) -> str | None:
        """Why the run failed."""
        return self._run.error

    @property
    def stopped_by(self) -> ev.Stop | None:
        """ "rejection", "expiry" or "bail", if one of them ended the run."""
        return self._run.stopped_by

    @property
    def told(self) -> list[str]:
        """What the requester was told on the way. Private text is here until the run is saved and loaded."""
        return list(filter(None, map(_told, self.events)))

    def approve(self, wait_id: str, by: str | None = None, *, standing: bool = False) -> None:
        """Vote for an approval, or to run a call that is in doubt again.

        Args:
            wait_id: The `id` of one of `waits`.
            by: Who decides. It is trusted, and may be left out where only the requester is asked.
            standing: Also vote for later calls like it, on the terms of the stage's `Standing`.
        """

        def decide(run: Run, now: float) -> list[ev.Event]:
            wait, person, listed = _voter(run, wait_id, by)
            return decisions.approve(run, wait, person, listed, voting.pools_in_library(run, wait), standing=standing)

        self.apply(decide)

    def stop_allowing(self, wait_id: str) -> None:
        """End the standing votes that were given with this approval.

        Args:
            wait_id: The id of the wait on which they were given.
        """
        self.apply(lambda run, now: decisions.stop_allowing(run, run.wait_named(wait_id), "", True, now))

    def reject(self, wait_id: str, by: str | None = None, reason: str | None = None, *, final: bool = False) -> None:
        """Reject an approval, or give up on a call that is in doubt.

        Args:
            wait_id: The `id` of one of `waits`.
            by: Who decides. It is trusted, and may be left out where only the requester is asked.
            reason: The model reads it. With one, an answer under review goes back for another try.
            final: Reject an answer under review for good, even with a `reason`.
        """

        def decide(run: Run, now: float) -> list[ev.Event]:
            wait, person, listed = _voter(run, wait_id, by)
            if wait.kind == "review" and reason and not (final or wait.stage.stop):
                return decisions.send_back(run, wait, person, listed, reason)
            return decisions.reject(run, wait, person, listed, reason)

        self.apply(decide)

    def answer(self, wait_id: str, value: object = None) -> None:
        """End a wait that is no approval.

        Args:
            wait_id: The `id` of one of `waits`.
            value: The answer to a question, the result of a call that is pending or in doubt, or new instructions after
                a pause. A timer or a hold needs none.
        """
        number, given = self._run.wait_named(wait_id).id, plain(value, strict=True)

        def decide(run: Run, now: float) -> list[ev.Event]:
            wait = decisions.current(run, number)
            match wait.kind:
                case "question":
                    return decisions.answer(run, wait, "", True, _validated(given, wait.answer_schema or {}))
                case "result":
                    return decisions.complete(run, wait.call, given)
                case "pause":
                    return decisions.resume(run, run.requester, given if isinstance(given, str) else None)
                case "timer" | "retry" | "hold":
                    return outcomes.rung(run, wait)
                case "doubt":
                    return decisions.it_ran(run, wait, "", True, given)
                case "approval" | "review":
                    raise Refused("An approval is ended by approve or reject, not by an answer.")
                case "claim" | "report":
                    raise Refused("A permit is claimed and reported by its caller, through a bot.")

        self.apply(decide)

    def complete(self, call_id: str, result: object = None, *, error: str | None = None) -> None:
        """Give an outside result, or say that the work failed.

        Args:
            call_id: The `ctx.call_id` of a call that returned `Pending`.
            result: Its result.
            error: Why it failed, in place of a result.
        """
        call, value = self._run.call_named(call_id), plain(result, strict=True) if error is None else error
        self.apply(lambda run, now: decisions.complete(run, call, value, failed=error is not None))

    def progress(self, call_id: str, status: str) -> None:
        """Report on a call that goes on waiting for its outside result.

        Args:
            call_id: The `ctx.call_id` of a call that returned `Pending`.
            status: What people see.
        """
        self.apply(lambda run, now: decisions.progress(run, run.call_named(call_id), status))

    def steer(self, text: str) -> None:
        """Give the agent new words from the requester. This also continues a finished conversation.

        Args:
            text: Every agent that is at work in the run reads it at its next turn.
        """
        self.apply(lambda run, now: decisions.steer(run, run.requester, text))

    def pause(self) -> None:
        """Let nothing new start, until the wait of the kind `pause` is answered."""
        self.apply(lambda run, now: decisions.pause(run))

    def cancel(self) -> None:
        """End the run, or bring forward the clean-ups of one that is done. Resume it once more to run those."""
        self.apply(lambda run, now: decisions.cancel(run, run.requester))

    def fork(self, at: int) -> Self:
        """A new run that begins as this one did, and has none of its approvals.

        If a workflow had gone past an approval and the fork rejects it, the fork ends there. A workflow that goes on in
        the fork defers its own clean-ups.

        Args:
            at: How many of `events` to keep.
        """
        kept, forked = decisions.fork(self.id, self.events, at)
        copy = type(self)(id=decisions.new_id(), events=[event.model_copy(deep=True) for event in kept])
        copy.files = {file.id: self.files[file.id] for event in kept for file in ev.attachments(event)}
        copy.apply(lambda run, now: [forked], catch_up=False)
        return copy

    def apply(self, decide: Decision, *, catch_up: bool = True) -> list[ev.Event]:
        """Append a decision's events. For the engine: the methods above are the ones to call."""
        before, waits = len(self.events), list(self._run.waits.values())
        try:
            transaction.transact(self._run, decide, clock.now(), self.events.append, catch_up=catch_up)
        except Unsafe:
            del self.events[before:]
            self._run = fold(self.id, self.events)
            raise
        finally:
            self._list_waits()
            if self._listener:
                self._listener.set()
        self._keep_files(self.events[before:])
        tracing.written(waits, self._run, self.events[before:])
        return self.events[before:]

    def _keep_files(self, events: list[ev.Event]) -> None:
        for event in events:
            for file in ev.attachments(event):
                self.files.setdefault(file.id, file.content)

    def listen(self, listener: asyncio.Event | None) -> None:
        """For the engine: set this event on every change, while one driver holds the run."""
        if listener and self._listener:
            raise Refused("This continuation is being resumed already.")
        self._listener = listener

    def _list_waits(self) -> None:
        filled = {wait.id: wait.decision for wait in self.waits}
        self.waits = [OpenWait.of(self._run, wait) for wait in self._run.open_waits]
        for wait in self.waits:
            wait.decision = filled.get(wait.id)


def _voter(run: Run, wait_id: str, by: str | None) -> tuple[Wait, Person, bool]:
    wait = decisions.current(run, run.wait_named(wait_id).id)
    if by is None and wait.stages and wait.stage.reviewers is not None:
        raise Refused(f"Say who decides, with by=. The reviewers are {', '.join(run.reviewers(wait))}.")
    person = run.requester if by is None else Person.of(by)
    return wait, person, voting.listed_in_library(run, wait, person)


def _told(event: ev.Event) -> str:
    if isinstance(event, ev.CleanedUp):
        return "" if event.as_planned else event.text
    return event.text or event.private_text if isinstance(event, ev.Told) else ""


def _validated(value: JsonValue, schema: dict[str, Any]) -> JsonValue:
    """The answer, with a choice spelled as it was offered."""
    import jsonschema

    choices: list[JsonValue] = schema.get("enum", [])
    alike = [choice for choice in choices if as_text(choice).casefold() == as_text(value).strip().casefold()]
    value = alike[0] if len(alike) == 1 else value
    try:
        jsonschema.validate(value, schema)
    except jsonschema.ValidationError as error:
        where = ".".join(map(str, error.path))
        raise Refused(f"That is not a valid answer: {where + ': ' if where else ''}{error.message}") from None
    return value
