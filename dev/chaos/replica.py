"""One replica: `signoff serve`, with traps at its boundaries and, if asked, one of its guards taken out."""

import contextlib
import json
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
from signoff.agent.core import clock, limits, transaction
from signoff.agent.core import events as ev
from signoff.agent.core.oversight import freezes
from signoff.agent.core.state import Decision, Run
from signoff.agent.runtime.calls import permits
from signoff.bot import cli
from signoff.bot.delivery import sender
from signoff.slack_api import web_client
from signoff.store.journal.journal import StoredJournal
from signoff.store.journal.layout import unpacked
from signoff.store.journal.queues import Lease, Queue
from signoff.store.redis.connection import Command, Connection, Word
from signoff.store.redis.pacing import Pace
from signoff.store.runs import Store

from .ledger import Entry, Ledger

# The exit code of a replica that did not start because Redis or Slack was away.
REFUSED_TO_START = 3
# In place of the product's minutes, so that a server that never answers costs the suite little time.
PATIENCE_SECONDS = 3
# How many times faster than Slack's real limits messages are paced.
PACE_TIMES = 100


def move_in(folder: Path, environment: Mapping[str, str], output: str) -> None:
    """Have this process work in `folder`, with no settings but these, and append all that it prints to `output`."""
    os.chdir(folder)
    with Path(output).open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    for name in [name for name in os.environ if name.startswith(("SLACK_", "SIGNOFF_", "OPENAI_", "REDIS_"))]:
        del os.environ[name]
    os.environ.update(environment)


def run(
    folder: Path, agents: Path, environment: Mapping[str, str], port: int, without: Sequence[str], release: Path | None
) -> None:
    move_in(folder, environment, "replicas.log")
    if release:
        _become(release, port)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    limits.MODEL_SECONDS = web_client.TIMEOUT = PATIENCE_SECONDS
    _quicken_pace()
    for guard in without:
        GUARDS[guard]()
    ledger = Ledger(folder)
    _watch_writes(ledger)
    _watch_leases(ledger)
    _watch_slack(ledger)
    try:
        cli.main(["serve", str(agents), "--port", str(port)], standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(REFUSED_TO_START)


def _become(release: Path, port: int) -> None:
    """Go on as a replica of that checkout, with no traps, and so with its own pacing off."""
    Path("release").mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):
        Path("release/signoff").symlink_to(release)
    here = Path(__file__).parent
    os.environ |= {"PYTHONPATH": f"{Path('release').resolve()}:{here.parents[1]}", "SIGNOFF_SLACK_PACING": "false"}
    command = ["-c", "from signoff.bot.cli import main; main()", "serve", str(here / "agents.py"), "--port", str(port)]
    os.execv(sys.executable, [sys.executable, *command])


def _quicken_pace() -> None:
    sender.SETTLE_SECONDS /= PACE_TIMES
    for name, pace in vars(sender).items():
        if isinstance(pace, Pace):
            setattr(sender, name, pace._replace(interval=pace.interval / PACE_TIMES))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _watch_writes(ledger: Ledger) -> None:
    write = Store.write

    async def watched(
        self: Store, run_id: str, versions: tuple[int | str, int | str], commands: Sequence[Command], **options: Any
    ) -> bool:
        pieces = [piece for command in commands if command[0] == "RPUSH" for piece in command[2:]]
        events = [json.loads(line) for line in unpacked(p for p in pieces if isinstance(p, bytes)).splitlines()]
        # Only a tool's start is a boundary. Its write has a receipt, and it comes first there, unlike a claim's.
        tool_start = events[0] if options.get("receipt") else None
        named = [event for event in events if event["type"] != "call_started" or event is tool_start]
        points = {event["type"]: f"{run_id}-c{event.get('call')}" for event in named}
        if any(event.get("claimant") for event in events):
            points["claim"] = f"{run_id}-c{ev.ROOT}"
        token = options["lease"].token if options.get("lease") else None
        for point, call in points.items():
            ledger.reach(f"before {point}", run_id, call)
        if not await write(self, run_id, versions, commands, **options):
            return False
        if token and events:
            ledger.add(Entry(kind="wrote", run=run_id, lease=token, version=int(versions[1])))
        if (offer := options.get("offer")) and offer.entry:
            _took(ledger, offer)
        for point, call in points.items():
            ledger.reach(f"after {point}", run_id, call)
        return True

    Store.write = watched


def _took(ledger: Ledger, lease: Lease) -> None:
    ledger.add(Entry(kind="took", run=lease.run_id, lease=lease.token, version=int(lease.fields[1] or 0)))
    ledger.reach("after lease", lease.run_id)


def _watch_leases(ledger: Ledger) -> None:
    script = Connection.script

    async def watched_script(self: Connection, name: str, keys: list[str], *words: Word, **named: Any) -> Any:
        if name == "journal/take" and "new" in named:
            ledger.reach("before lease")
        return await script(self, name, keys, *words, **named)

    def watch(take: Callable[[Queue, int], Any]) -> Callable[..., Any]:
        async def watched(self: Queue, most: int) -> list[Lease]:
            leases: list[Lease] = await take(self, most)
            for lease in leases if self.name == "work" else ():
                _took(ledger, lease)
            return leases

        return watched

    Connection.script = watched_script
    Queue.take_new, Queue.take_abandoned = watch(Queue.take_new), watch(Queue.take_abandoned)


def _watch_slack(ledger: Ledger) -> None:
    def watch(send: Callable[..., Any], what: str) -> Callable[..., Any]:
        async def watched(*arguments: Any, **options: Any) -> Any:
            ledger.reach(f"before {what}")
            answer = await send(*arguments, **options)
            ledger.reach(f"after {what}")
            return answer

        return watched

    web_client.Slack.post, web_client.Slack.update = (
        watch(web_client.Slack.post, "post"),
        watch(web_client.Slack.update, "edit"),
    )


def _remove_fencing() -> None:
    """A write is not checked against the lease, and a holder never learns that it has lost one."""
    write, hear = Store.write, Lease.hear

    async def unfenced(self: Store, *arguments: Any, lease: Lease | None = None, **options: Any) -> bool:
        return await write(self, *arguments, lease=lease and replace(lease, token=""), **options)

    def deaf(self: Lease, version: int) -> None:
        hear(self, max(version, 0))

    Store.write, Lease.hear = unfenced, deaf


def _remove_started() -> None:
    """A tool is run without "started" having been stored. `admit` goes too, or it would refuse the tool's result."""
    commit = StoredJournal.commit

    def admit_anything(run: Run, event: ev.Event) -> None:
        pass

    async def forgetful(self: StoredJournal, decide: Decision, **options: Any) -> list[ev.Event]:
        match list(decide(self.run, clock.now())):
            case [ev.CallStarted() as started] if self.run.calls[started.call].kind == "tool":
                return [started]
            case _:
                return await commit(self, decide, **options)

    async def unconfirmed(self: StoredJournal, call: int) -> None:
        pass

    StoredJournal.commit, StoredJournal.confirm_start = forgetful, unconfirmed
    transaction.__dict__["admit"] = admit_anything


def _remove_pin(prefix: str) -> None:
    """A start is stored even if a key that begins so has changed since it was read."""
    write = Store.write

    async def unpinned(self: Store, *arguments: Any, pins: Mapping[str, int] | None = None, **options: Any) -> bool:
        others = {key: version for key, version in (pins or {}).items() if not key.startswith(prefix)}
        return await write(self, *arguments, pins=others, **options)

    Store.write = unpinned


def _remove_claimant() -> None:
    """Every claimant is taken for the same one, who is asking again."""

    def same(claimant: object) -> str:
        return "anyone"

    permits.__dict__["digest"] = same


GUARDS: dict[str, Callable[[], None]] = {
    "fencing": _remove_fencing,
    "started": _remove_started,
    "budget": partial(_remove_pin, "budget:"),
    "freeze": partial(_remove_pin, freezes.KEY),
    "claimant": _remove_claimant,
}
