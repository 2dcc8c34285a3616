"""`signoff complete`, `fork`, `retry` and `reassign`. A running bot acts on what each stores."""

import re
from collections.abc import Sequence

from pydantic import JsonValue
from pydantic_core import from_json

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.events import DECIDED
from ...agent.core.state import Run, Wait, split_call_id
from ...agent.core.values import as_text, is_finite, plain
from ...agent.runtime import acts
from ..setup.find_person import directory, person_named
from ..setup.settings import Settings
from ..setup.terminal import say
from .common import operator, run_of, session


async def complete(call_id: str, result: bytes | None, error: str | None, progress: str | None, demo: bool) -> None:
    if [result, error, progress].count(None) != 2:
        raise Refused("Give exactly one of --result JSON, --error TEXT and --progress TEXT.")
    call = split_call_id(call_id.strip().strip("`"))[1]
    value = plain(error or progress or "") if result is None else _parsed(result)
    run_id = run_of(call_id)
    async with session(demo) as (_, store):
        journal = await store.open(run_id)
        if progress is None:
            taken = await acts.complete(journal, operator(None), call, value, failed=error is not None)
        else:
            taken = await acts.progress(journal, operator(None), call, as_text(value))
    what = "result" if result is not None else "failure" if error is not None else "progress"
    already = "its result" if progress is None else "that status, or its result,"
    name = journal.run.call_id(call)
    say(f"Stored the {what} of {name}." if taken else f"Nothing changed: {name} has {already} already.")


def _parsed(given: bytes) -> JsonValue:
    try:
        value: JsonValue = from_json(given)
    except ValueError as error:
        raise Refused(f"""--result is not JSON: {error}. Text needs its own quotes, as in '"done"'.""") from None
    if not is_finite(value):
        raise Refused("--result holds a number that is not finite.")
    return value


async def fork(run_id: str, at: int, by: str | None, demo: bool) -> None:
    run_id = run_of(run_id)
    async with session(demo) as (_, store):
        say(await store.fork(run_id, at, operator(by)))


async def retry(run_id: str, by: str | None, demo: bool) -> None:
    run_id, who = run_of(run_id), operator(by)
    async with session(demo) as (_, store):
        await acts.retry(await store.open(run_id), who)
    say(f"Run {run_id} goes on from where it stopped.")


async def reassign(target: str, people: Sequence[str], by: str | None, demo: bool) -> None:
    run_id, who = run_of(target), operator(by)
    named = list(dict.fromkeys(person_named(entry) for given in people for entry in given.split(",") if entry.strip()))
    async with session(demo) as (settings, store):
        journal = await store.open(run_id)
        wait = _meant(journal.run, target)
        await acts.reassign(journal, who, [wait], named, await _everyone(settings, named))
    say(f"Handed {journal.run.wait_id(wait.id)} to {', '.join(named)}.")


def _meant(run: Run, target: str) -> Wait:
    part = re.search(r"-([cw])(\d+)", target.lower())
    if part and part[1] == "w":
        return decisions.current(run, run.wait_named(run.wait_id(int(part[2]))).id)
    waits = [wait for wait in run.open_waits if wait.kind in DECIDED]
    waits = [wait for wait in waits if not part or wait.call == int(part[2])]
    if not waits:
        raise Refused(f"{target} has no open approval or question.")
    if len(waits) > 1:
        choices = ", ".join(f"{run.wait_id(wait.id)} ({run.calls[wait.call].tool})" for wait in waits)
        raise Refused(f"{target} has several. Choose one of {choices}.")
    return waits[0]


async def _everyone(settings: Settings, named: list[str]) -> list[str]:
    """As user ids if Slack can be asked, and otherwise as they were given."""
    if not settings.slack_bot_token:
        return named
    async with directory(settings) as workspace:
        return await workspace.everyone(named)
