"""Everything that one decision writes: events, the head, indexes, notes and audit records."""

from ...agent.core import clock, consequences, holds, next_steps
from ...agent.core import events as ev
from ...agent.core.format import FORMAT, encode, encode_head
from ...agent.core.state import Run
from ...agent.core.views import MaskedRun
from ..audit import records
from ..oversight import usage
from ..redis.connection import Command, Connection, Word
from . import budgets, endings, layout
from .layout import Layout
from .notices import Note, notes_for
from .writer import Writer

# Added to the score of a person's unfinished runs, so that their list, highest first, starts with those.
UNFINISHED = 10**10

_STARTS_OR_ENDS = (ev.CallStarted, ev.CallFinished, ev.CallNotEntered, ev.ApprovalDemanded)

Index = dict[tuple[str, str], float]


def index(connection: Connection, run: Run) -> Index:
    """Every sorted set that the run belongs in, as key and member to score."""
    if not run.calls:
        return {}
    key = connection.key
    entries: Index = {
        (key("runs"), run.id): run.started,
        (key("by", run.requester), run.id): run.started + (0 if run.ending else UNFINISHED),
    }
    if run.ended is not None and not run.open_waits and not next_steps.has_work(run):
        entries[key("ended"), run.id] = run.ended
    moments = (consequences.due(run), *(holds.next_look(wait, clock.now()) for wait in holds.watched(run)))
    if (due := min((at for at in moments if at is not None), default=None)) is not None:
        entries[key("due"), f"work:{run.id}"] = due
    for wait in run.open_waits:
        if wait.kind in ev.VOTED_ON:
            entries[key("approvals"), run.wait_id(wait.id)] = wait.opened
        if wait.rests_on:
            entries[key(wait.rests_on, "held"), run.id] = 0
        for entry in run.reviewers(wait):
            entries[key("inbox", entry), run.wait_id(wait.id)] = wait.opened
    return entries


def thread_command(connection: Connection, run: Run, channel: str, thread: str) -> Command:
    """Lets the requester's replies in a thread find the run."""
    return ["HSET", connection.key("threads"), f"{channel}:{thread}:{run.requester}", run.id]


def open_runs_key(trigger: str) -> str:
    """The hash of a trigger's open runs, each with its key. It also has a `version`, which a new run's start pins."""
    return f"trigger:{trigger}:open"


class Change:
    def __init__(self, store: Writer, run: Run) -> None:
        self._store, self.run = store, run
        self._before, self._was_open = index(store.connection, run), bool(run.calls) and run.ending is None
        self.events: list[ev.Event] = []
        # The calls whose next step the events may have changed.
        self.touched: set[int] = set()
        self._notes: list[Note] = []
        self._records: list[records.Record] = []
        # What the events change outside the run: budgets, usage and the list of running tools.
        self._shared: list[Command] = []
        # The tools that it starts and, once `commands` has been called, what it adds to the journal.
        self.started: list[int] = []
        self.pieces: list[bytes] = []

    def record(self, event: ev.Event) -> None:
        """Take an event that has just been applied to the run."""
        self.events.append(event)
        self._notes += notes_for(self.run, event) if self.run.origin else []
        self._records += records.records_for(MaskedRun(self.run), event)
        connection, run = self._store.connection, self.run
        if isinstance(event, ev.CallStarted | ev.GivenBack):
            self._shared += budgets.commands(connection, event.charges, event)
        if isinstance(event, ev.ModelReplied | ev.TurnLost) and (use := event.use):
            self._shared += budgets.commands(connection, use.charges, event)
            self._shared += usage.commands(connection, run, use, event.at)
        if isinstance(event, _STARTS_OR_ENDS) and run.calls[event.call].kind == "tool":
            running, call_id = connection.key("running"), run.call_id(event.call)
            if isinstance(event, ev.CallStarted):
                self.started.append(event.call)
                self._shared.append(["ZADD", running, event.at, call_id])
            else:
                self._shared.append(["ZREM", running, call_id])

    def inherit(self, events: list[ev.Event]) -> None:
        """Take a fork's copied events, which have been announced and audited once already."""
        self.events, self._before, self._was_open = list(events), {}, False

    def commands(self, before: Layout, *, letting_go: bool) -> tuple[list[Command], Layout]:
        """The commands for the write, and the run's layout after it."""
        connection, run = self._store.connection, self.run
        lines = b"".join(encode(event) + b"\n" for event in self.events)
        self.pieces = cut = layout.cut(layout.packed(lines))
        version, pieces = before.version + bool(self.events), before.pieces + len(cut)
        now = Layout(FORMAT, version, pieces, before.head, before.head_pieces, before.room - len(lines))
        fields: list[Word] = ["format", FORMAT, "pieces", pieces]
        if now.room <= 0 or run.ending:
            head = encode_head(run)
            now = now._replace(head=layout.packed(head), head_pieces=pieces, room=len(head) - layout.LARGE)
            fields += ["head", now.head, "head_pieces", pieces]
        for number, note in enumerate(self._notes):
            fields += [f"note:{version}:{number}", note.model_dump_json(exclude_defaults=True)]
        log = connection.key("log", run.id)
        # Lua can unpack only some thousands of words at once.
        commands: list[Command] = [["RPUSH", log, *cut[n : n + 1000]] for n in range(0, len(cut), 1000)]
        commands.append(["HSET", connection.key("run", run.id), *fields])
        files = {
            file.id: file for event in self.events for file in ev.attachments(event) if len(file.content) == file.size
        }
        commands += [["HSET", connection.key("files", run.id), file.id, file.content] for file in files.values()]
        commands += self._shared
        if run.trigger and (is_open := run.ending is None) != self._was_open:
            listed = connection.key(open_runs_key(run.trigger.name))
            commands.append(["HSET", listed, run.id, run.trigger.key] if is_open else ["HDEL", listed, run.id])
            commands.append(["HINCRBY", listed, "version", 1])
        after, due = index(connection, run), connection.key("due")
        commands += [["ZREM", key, member] for key, member in self._before.keys() - after.keys()]
        for (key, member), score in after.items():
            # The scheduler removes a due time when it wakes the run, so letting go always sets it again.
            if self._before.get((key, member)) != score or (letting_go and key == due):
                commands.append(["ZADD", key, score, member])
        if run.origin and run.origin.thread and not self._before:
            commands.append(thread_command(connection, run, run.origin.channel, run.origin.thread))
        if run.token and self.events and (run.ending or run.claimable):
            commands.append(endings.command(connection, run.id))
        return commands + [self._store.audit.command(entry) for entry in self._records], now
