"""`signoff complete`, `fork`, `cancel` and `retry`. Each stores a decision, which a running bot then acts on."""

from pydantic import JsonValue
from pydantic_core import from_json

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.events import Ended
from ...agent.core.state import split_call_id
from ...agent.core.values import as_text, is_finite, plain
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
            taken = await journal.commit(lambda run, now: decisions.complete(run, call, value, error is not None))
        else:
            taken = await journal.commit(lambda run, now: decisions.progress(run, call, as_text(value)))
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


async def cancel(run_id: str, by: str | None, demo: bool) -> None:
    run_id, who = run_of(run_id), operator(by)
    async with session(demo) as (_, store):
        journal = await store.open(run_id)
        events = await journal.commit(lambda run, now: decisions.cancel(run, who))
    if any(isinstance(event, Ended) and event.by == who for event in events):
        say(f"Cancelled {run_id}.")
    else:
        say(f"Run {run_id} stays {journal.run.ending}. Its clean-ups are due now, and a running bot will start them.")


async def retry(run_id: str, by: str | None, demo: bool) -> None:
    run_id, who = run_of(run_id), operator(by)
    async with session(demo) as (_, store):
        await (await store.open(run_id)).commit(lambda run, now: decisions.retry(run, who))
    say(f"Run {run_id} goes on from where it stopped.")
