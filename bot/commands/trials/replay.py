"""`signoff replay`. It reads the store once to count the turns, and again to ask the model for each."""

import asyncio
import contextlib
import sys
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from pathlib import Path
from typing import Any, cast, get_args

import click

from ....agent.core import events as ev
from ....agent.core.errors import Refused
from ....agent.core.state import Run
from ....agent.core.values import as_text
from ....agent.core.views import MaskedRun
from ....agent.models.openai_model import OpenAIModel
from ....agent.runtime.bound_run import BoundRun
from ....agent.runtime.host import Host
from ....agent.runtime.journal import Journal
from ....sandbox.model import Script, ScriptedModel
from ....store.journal.errors import Unreadable
from ....store.runs import Store
from ...setup.agents_file import AgentsFile, read_agents_file
from ...setup.errors import SetupError
from ...setup.find_store import open_store
from ...setup.settings import load_env_file
from ...setup.terminal import counted, remark, say, say_json, shortened, timestamp
from ..common import period, store_meant
from ..trial_host import trial_host
from .past_turns import Decided, decided_turns, moments
from .retaking import Verdict, Wish, agent_of, retake, verdict
from .simulation import CannotJudge

# Exit statuses. Like every command, this exits with 1 if it cannot run, and with 2 for a wrong option.
ASKED_AGAIN, NOT_JUDGED = 3, 4
RUNS_AT_ONCE = 4
HEADINGS: dict[Verdict, str] = {
    "asked_again": "A person rejected or edited these calls, and they would be asked for again:",
    "unclear": "A person rejected or edited these calls, and their tool would be asked for with other arguments:",
    "differs": "These calls were approved, and would differ:",
}
LIMIT = "Each turn is asked for once. A model may answer otherwise another time, or want a call in a later turn."

# By run: the places in its journal of the turns to replay.
Plan = dict[str, list[int]]


class Findings:
    """What became of each decided call. All text in it is masked."""

    def __init__(self) -> None:
        self.counts = Counter[Verdict]()
        self.listed: dict[Verdict, list[dict[str, Any]]] = {name: [] for name in HEADINGS}
        self.unjudged = Counter[str]()
        # A sentence for each run that could not be read.
        self.unreadable = set[str]()

    def cannot_judge(self, run: Run, calls: list[Decided], why: CannotJudge) -> None:
        self.unjudged[MaskedRun(run).mask(str(why)).rstrip(".")] += len(calls)

    def add(self, run: Run, at: float, call: Decided, found: Verdict, wishes: list[Wish]) -> None:
        self.counts[found] += 1
        if found not in self.listed:
            return
        secrets = [secret for wish in wishes if wish.checked for secret in wish.checked.values.secrets]
        view = MaskedRun(run.model_copy(update={"secrets": [*run.secrets, *secrets]}))

        def shown(values: ev.Values | None) -> Any:
            return values and view.mask_data(values.shown, guess=True)

        self.listed[found].append(
            {
                "time": timestamp(at),
                "call": run.call_id(call.request.call),
                "tool": call.request.tool,
                "arguments": shown(call.values),
                "decision": call.decision,
                "by": call.by,
                "reason": call.reason and view.mask(call.reason),
                "edited_to": shown(call.edited_to),
                # Arguments that are not valid are left out, since nothing says which of them are secret.
                "now": [
                    {"tool": view.mask(w.tool), "arguments": shown(w.checked and w.checked.values)} for w in wishes
                ],
            }
        )

    @property
    def status(self) -> int:
        if self.counts["asked_again"]:
            return ASKED_AGAIN
        return NOT_JUDGED if self.counts["unclear"] or self.unjudged or self.unreadable or not self.counts else 0


def replay(
    file: Path, since: str | None, limit: int | None, as_json: bool, yes: bool, demo: bool, script: Script | None
) -> int:
    """Gives the exit status. `script` stands in for the model if none is set up, as it does in the demo.

    Confirmation is asked for outside an event loop, since Ctrl-C would not end the question inside one.
    """
    start, findings = period(since, None)[0], Findings()
    load_env_file()
    loaded, model = read_agents_file(file), OpenAIModel()
    stand_in = None if model.key or model.base_url else script
    with asyncio.Runner() as runner:
        settings, folder = runner.run(store_meant(demo))

        async def count() -> Plan:
            async with open_store(settings, folder) as store, _hosted(loaded, None) as host:
                return await _plan(store, host, start, limit, findings)

        async def ask(advance: Callable[[int], None]) -> None:
            async with _hosted(loaded, stand_in, connect=True) as host, open_store(settings, folder) as store:
                runs = iter(plan.items())
                await asyncio.gather(*(_work(store, host, runs, findings, advance) for _ in range(RUNS_AT_ONCE)))

        plan = runner.run(count())
        if turns := sum(map(len, plan.values())):
            if model.problem and not stand_in:
                raise SetupError(f"{model.problem} Nothing was replayed.")
            _confirm(turns, "the demo's script, since no model is set up" if stand_in else "the model", yes)
            with click.progressbar(length=turns, label="Replaying", show_pos=True, file=sys.stderr) as bar:
                runner.run(ask(bar.update))
    (_as_json if as_json else _as_text)(findings, turns)
    return findings.status


@contextlib.asynccontextmanager
async def _hosted(file: AgentsFile, script: Script | None, *, connect: bool = False) -> AsyncGenerator[Host]:
    """`connect` loads the model's SDK now. That blocks the event loop, so a Redis command in flight could time out."""
    async with ScriptedModel(script) if script else contextlib.nullcontext() as server:
        model = OpenAIModel({"OPENAI_BASE_URL": server.base_url}) if server else OpenAIModel()
        if connect:
            model.connect()
        async with trial_host(file, model) as host:
            yield host


def _confirm(turns: int, whom: str, yes: bool) -> None:
    more = "More are made where one fails, or a conversation does not fit."
    remark(f"This makes {counted(turns, 'request')} to {whom}. It runs no tool. {more}")
    if not yes:
        click.confirm("Go on?", abort=True, err=True)


async def _read(store: Store, run_id: str, findings: Findings) -> tuple[Journal, list[ev.Event]] | None:
    """A run's journal and events. If they cannot be read, `findings` is told why."""
    try:
        journal = await store.open(run_id)
        return journal, await journal.events()
    except (Unreadable, Refused) as error:
        findings.unreadable.add(str(error))
        return None


async def _plan(store: Store, host: Host, start: float, limit: int | None, findings: Findings) -> Plan:
    """The newest runs come first, and the newest turns of each."""
    plan: Plan = {}
    seen, left = set[str](), limit or sys.maxsize
    async for run in store.all_runs(report=lambda error: findings.unreadable.add(str(error))):
        # A run that starts meanwhile moves the others down the list, so one may come twice.
        if run.id in seen or not run.turns or run.next_wait == 1 or (run.ended or start) < start:
            continue
        seen.add(run.id)
        if not (read := await _read(store, run.id, findings)):
            continue
        journal, events = read
        turns = {place: calls for place, calls in decided_turns(events).items() if events[place].at >= start}
        for place, earlier in moments(journal, events, set(sorted(turns)[-left:])):
            try:
                await agent_of(BoundRun(host, earlier), cast(ev.ModelReplied, events[place]))
            except CannotJudge as why:
                findings.cannot_judge(journal.run, turns[place], why)
            else:
                plan.setdefault(run.id, []).append(place)
        if not (left := left - len(plan.get(run.id, ()))):
            break
    return plan


async def _work(
    store: Store, host: Host, runs: Iterator[tuple[str, list[int]]], findings: Findings, advance: Callable[[int], None]
) -> None:
    for run_id, places in runs:
        if not (read := await _read(store, run_id, findings)):
            advance(len(places))
            continue
        journal, events = read
        turns = decided_turns(events)
        for place, earlier in moments(journal, events, set(places)):
            turn, calls = cast(ev.ModelReplied, events[place]), turns.get(place, [])
            try:
                wishes, toolbox = await retake(BoundRun(host, earlier), turn)
            except CannotJudge as why:
                findings.cannot_judge(journal.run, calls, why)
            else:
                for call in calls:
                    findings.add(journal.run, turn.at, call, verdict(call, turn, wishes, toolbox), wishes)
            advance(1)


def _in_order(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(calls, key=lambda call: (call["time"], call["call"]))


def _as_json(findings: Findings, turns: int) -> None:
    counts = {name: findings.counts[name] for name in get_args(Verdict)}
    report = {
        "turns": turns,
        "counts": {**counts, "unjudged": findings.unjudged.total()},
        **{name: _in_order(calls) for name, calls in findings.listed.items()},
        "unjudged_because": [{"reason": why, "calls": count} for why, count in findings.unjudged.most_common()],
        "unreadable_runs": sorted(findings.unreadable),
    }
    say_json(report, indent=2)


def _as_text(findings: Findings, turns: int) -> None:
    for name, calls in findings.listed.items():
        if calls:
            say(HEADINGS[name])
            for call in _in_order(calls):
                _say_call(call, with_wishes=name != "asked_again")
            say()
    counts = findings.counts
    if counts:
        objected = counted(counts["asked_again"] + counts["unclear"] + counts["avoided"], "rejected or edited call")
        again = f"{counts['asked_again']:,} would be asked for again, and {counts['unclear']:,} with other arguments"
        say(f"Of {objected}, {again}.")
        say(f"Of {counted(counts['same'] + counts['differs'], 'approved call')}, {counts['differs']:,} would differ.")
    elif not (turns or findings.unjudged):
        say("No kept turn was found with a call that people decided, so nothing was judged.")
    for why, count in findings.unjudged.most_common():
        say(f"{counted(count, 'call')} could not be judged: {why}.")
    if findings.unreadable:
        say(f"{counted(len(findings.unreadable), 'run')} could not be read. {min(findings.unreadable)}")
    if counts:
        say(LIMIT)


def _say_call(call: dict[str, Any], *, with_wishes: bool) -> None:
    def described(each: dict[str, Any]) -> str:
        arguments = "(not valid)" if each["arguments"] is None else shortened(as_text(each["arguments"]), 200)
        return f"{shortened(each['tool'], 100)} {arguments}"

    say(f"  {call['time']}  {call['call']}  {described(call)}")
    said, decided = call["edited_to"] or call["reason"], f"    {call['decision']} by {call['by']}"
    say(f"{decided}: {shortened(as_text(said), 200)}" if said else decided)
    for line in [described(wish) for wish in call["now"]] or ["an answer, and no call"] if with_wishes else ():
        say(f"    now: {line}")
