"""`signoff tools`: what the replicas serve, or what an agents file would."""

import contextlib
import sys
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any

import click

from ....agent.core.errors import DefinitionError, Refused
from ....agent.core.oversight.cron import Cron
from ....agent.models.openai_model import OpenAIModel
from ....store.oversight import inventory
from ....store.oversight.inventory import Entry, Inventory
from ...setup.agents_file import AgentsFile, read_agents_file
from ...setup.errors import SetupError
from ...setup.inventory import survey
from ...setup.settings import load_env_file
from ...setup.terminal import printable, remark, say, say_json, timestamp
from ...setup.trigger_words import next_times
from ..common import session
from ..trail.spreadsheet import say_csv
from ..trial_host import trial_host

NO_POLICY = "NO POLICY"


def tools(file: Path | None, as_json: bool, as_csv: bool, demo: bool) -> Coroutine[Any, Any, None]:
    """Loads the file, which has to be done before the event loop starts."""
    if as_json and as_csv:
        raise Refused("Give --json or --csv, not both.")
    if file and demo:
        raise Refused("Give FILE or --demo, not both.")
    agents = None
    if file:
        load_env_file()
        # What the file prints as it loads must not end up in the JSON or the CSV.
        with contextlib.redirect_stdout(sys.stderr):
            agents = read_agents_file(file)

    async def show() -> None:
        with contextlib.redirect_stdout(sys.stderr):
            found = await (_of_file(agents) if agents else _published(demo))
        (_as_json if as_json else _as_csv if as_csv else _as_text)(found.entries)
        for gap in found.gaps:
            remark(gap)

    return show()


async def _of_file(file: AgentsFile) -> Inventory:
    for warning in file.warnings:
        remark(warning)
    async with trial_host(file, OpenAIModel()) as host:
        try:
            await host.prepare()
        except DefinitionError as error:
            raise SetupError(str(error)) from None
        return await survey(host, file.triggers)


async def _published(demo: bool) -> Inventory:
    async with session(demo) as (_, store):
        if (found := await inventory.read(store.connection)) is None:
            raise Refused("No replica has published what it serves to this store. `signoff tools FILE` reads a file.")
        if not found.live:
            remark(f"No replica is up. This is what the last one served, at {timestamp(found.at)}.")
    return found


def _next_times(entry: Entry) -> list[str]:
    return next_times(Cron(*entry.cron)) if entry.cron else []


def _row(entry: Entry) -> dict[str, Any]:
    return entry.model_dump(exclude={"cron"}) | {"no_policy": entry.unguarded, "next_times": _next_times(entry)}


def _as_json(entries: list[Entry]) -> None:
    say_json([_row(entry) for entry in entries], indent=2)


def _as_csv(entries: list[Entry]) -> None:
    def cell(name: str, value: list[str] | bool | str) -> str:
        if isinstance(value, list):
            return (" " if name in ("stages", "notes") else "; ").join(value)
        return value if isinstance(value, str) else "yes" if value else "no"

    say_csv(_row(Entry(name="", kind="tool")), first=True)
    for entry in entries:
        say_csv(cell(*each) for each in _row(entry).items())


def _as_text(entries: list[Entry]) -> None:
    """Tools with no policy are printed last, so that they are still on the screen."""
    called = [entry for entry in entries if entry.kind in ("tool", "permit")]
    for entry in sorted(entries, key=lambda entry: (entry in called, entry.unguarded)):
        heading = printable(f"{entry.name}  ({', '.join(filter(None, (entry.kind, entry.source)))})")
        mark = "  " + click.style(NO_POLICY, fg="red", bold=True) if entry.unguarded else ""
        click.echo(click.style(heading, bold=True) + mark)
        for label, text in _lines(entry):
            say(f"  {label:<9}{text}")
    say()
    say(f"Tools and permits with no policy: {sum(entry.unguarded for entry in called):,} of {len(called):,}.")


def _lines(entry: Entry) -> Iterator[tuple[str, str]]:
    if owners := [*entry.agents, *(["exposed"] if entry.exposed else [])]:
        yield "In", ", ".join(owners)
    yield "May ask", "; ".join(entry.who)
    label = "Review" if entry.kind == "agent" else "Stage"
    yield from ((f"{label} {number}", stage) for number, stage in enumerate(entry.stages, 1))
    yield from (("Note", note) for note in entry.notes)
    if entry.cron:
        yield "Next", ", ".join(_next_times(entry))
