"""`signoff simulate`. The calls that it lists are printed as they are found, and the totals last."""

import json
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Coroutine, Iterable
from pathlib import Path
from typing import Any

import click

from ....agent.core.values import as_text
from ....agent.models.openai_model import OpenAIModel
from ....store.audit.records import Record
from ...setup.agents_file import read_agents_file
from ...setup.settings import load_env_file
from ...setup.terminal import counted, say, say_table, shortened, timestamp
from ..common import period, session
from ..trail.trail_by_call import Story, had_card, stories, tool_name
from ..trial_host import trial_host
from .simulation import FIELDS, CannotJudge, Code, Simulation, objection

COUNTS = ("calls", "cards", "saved", "added", "unjudged")
LIMITS = (
    "This sees only audited calls: those of a tool that had a policy, or that an approval allowed.",
    "Callbacks read today's data, and not what was true then.",
)


class Totals:
    def __init__(self) -> None:
        self.by_tool = defaultdict[str, Counter[str]](Counter)
        self.reasons = Counter[tuple[str, str]]()

    def of(self, count: str) -> int:
        return sum(counts[count] for counts in self.by_tool.values())


def simulate(file: Path, since: str | None, as_json: bool, demo: bool) -> Coroutine[Any, Any, None]:
    """Loads the file now, since it may call `asyncio.run` itself."""
    load_env_file()
    loaded = read_agents_file(file)

    async def play() -> None:
        start, totals = period(since, None)[0], Totals()
        async with (
            session(demo) as (_, store),
            trial_host(loaded, OpenAIModel()) as host,
            stories(store.audit, start, FIELDS) as calls,
        ):
            unasked = _judged(Simulation(await Code.of(host), host.deps), calls, totals)
            await (_as_json if as_json else _as_text)(unasked, totals)

    return play()


async def _judged(simulation: Simulation, calls: Iterable[Story], totals: Totals) -> AsyncIterator[Record]:
    """Count each call, and give those that a person objected to and that would now run unasked."""
    for story in calls:
        first, cards = story.records[0], sum(map(had_card, story.approvals()))
        counts = totals.by_tool[tool_name(first)]
        counts.update(calls=1, cards=cards)
        try:
            asks = await simulation.would_ask(story)
        except CannotJudge as why:
            counts["unjudged"] += 1
            totals.reasons[tool_name(first), str(why)] += 1
            continue
        counts.update(saved=0 if asks else cards, added=int(asks and not cards))
        if not asks and (objected := objection(story)):
            yield {
                "time": timestamp(first["at"]),
                **{name: first.get(name) for name in ("call", "tool", "arguments")},
                **{name: objected.get(name) for name in ("event", "by", "reason")},
                "edited_to": objected.get("arguments"),
            }


async def _as_json(unasked: AsyncIterator[Record], totals: Totals) -> None:
    click.echo('{"would_run_unasked": [', nl=False)
    comma = ""
    async for call in unasked:
        click.echo(f"{comma}\n{json.dumps(call)}", nl=False)
        comma = ","
    rest = {
        **{name: totals.of(name) for name in COUNTS},
        "tools": [{"tool": tool, **{n: counts[n] for n in COUNTS}} for tool, counts in sorted(totals.by_tool.items())],
        "unjudged_because": [{"tool": tool, "reason": why, "calls": n} for (tool, why), n in totals.reasons.items()],
        "limits": LIMITS,
    }
    click.echo("\n]," + json.dumps(rest, indent=2).removeprefix("{"))


async def _as_text(unasked: AsyncIterator[Record], totals: Totals) -> None:
    listed = 0
    async for call in unasked:
        if not listed:
            say("A person rejected or edited these calls, and they would now run unasked:")
        listed += 1
        say(f"  {call['time']}  {call['call']}  {call['tool']} {shortened(as_text(call['arguments']), 200)}")
        said = call["edited_to"] or call["reason"]
        objected = f"    {call['event'].replace('_', ' ')} by {call['by']}"
        say(f"{objected}: {shortened(as_text(said), 200)}" if said else objected)
    if listed:
        say()
    if totals.by_tool:
        rows = [[tool, *(f"{c[name]:,}".rjust(len(name)) for name in COUNTS)] for tool, c in totals.by_tool.items()]
        say_table([["TOOL", *map(str.upper, COUNTS)], *sorted(rows)])
        say()
    saved, cards, added = totals.of("saved"), counted(totals.of("cards"), "card"), totals.of("added")
    say(f"Of {cards} for {counted(totals.of('calls'), 'call')}, {saved:,} would be saved, and {added:,} added.")
    say(f"{counted(listed, 'call')} that a person rejected or edited would run unasked.")
    for (tool, why), count in totals.reasons.most_common():
        say(f"{counted(count, 'call')} of {tool} could not be judged: {why}.")
    for limit in LIMITS:
        say(limit)
