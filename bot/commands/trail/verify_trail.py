"""`signoff audit --verify`."""

from collections.abc import Iterator

import click

from ....agent.core.errors import Refused
from ....store.audit.seals import Checkpoint, Cursor, Seals
from ....store.audit.verify import Fault, Verdict, verify
from ...setup.settings import load_settings
from ...setup.terminal import counted, say, timestamp
from ..common import session
from .source import is_auditor

_WHAT_HAPPENED = {
    "changed": "changed, or an earlier record was removed together with its seal",
    "removed": "removed",
    "inserted": "put in among sealed records, or stripped of a seal",
    "cut": "removed from the end of the chain, seal and all",
}


async def verify_trail(given: str | None, demo: bool) -> None:
    checkpoint = None if given is None else Checkpoint.read(given)
    # A private store on this machine would not be the trail that the auditor's token reads.
    if is_auditor(demo) and not load_settings().redis_url:
        raise Refused("Nothing was verified. --verify reads the seals in Redis, so it needs REDIS_URL and not a token.")
    async with session(demo) as (_, store):
        verdict = await verify(Seals(store.connection), checkpoint)
    problems = list(_problems(verdict, checkpoint))
    for line in [*problems, *_facts(verdict, intact=not problems)]:
        say(line)
    if problems:
        raise click.exceptions.Exit(1)


def _problems(verdict: Verdict, checkpoint: Checkpoint | None) -> Iterator[str]:
    yield from map(_fault, verdict.faults)
    if verdict.unlisted:
        yield f"More is wrong, with {counted(verdict.unlisted, 'further record')}."
    if checkpoint and verdict.checkpoint == "differs":
        why = "The chain was rebuilt or rolled back, or the checkpoint is of another trail"
        yield f"The trail does not have that checkpoint, at {_place(checkpoint.cursor)}. {why}."
    if checkpoint and verdict.checkpoint == "pruned":
        yield f"That checkpoint, at {_place(checkpoint.cursor)}, is among the pruned records. Give a later one."


def _fault(fault: Fault) -> str:
    if fault.count == 1:
        return f"The record at {_place(fault.first)} was {_WHAT_HAPPENED[fault.kind]}."
    span = f"from {_place(fault.first)} to {_place(fault.last)}"
    return f"{fault.count:,} records, {span}, were {_WHAT_HAPPENED[fault.kind]}."


def _place(cursor: Cursor) -> str:
    return f"{cursor} ({timestamp(cursor.milliseconds / 1000)})"


def _facts(verdict: Verdict, *, intact: bool) -> Iterator[str]:
    counts = f"{counted(verdict.sound, 'record')} sealed and sound, {verdict.unsealed:,} not yet sealed."
    if intact and not verdict.sound:
        yield f"There is nothing to verify: {counts} A running bot seals records within seconds."
    else:
        yield f"The trail {'verifies' if intact else 'does NOT verify'}: {counts}"
    if pruning := verdict.pruning:
        when, before = timestamp(pruning["at"]), timestamp(pruning["up_to"])
        yield f"Records from before {before} were pruned by {pruning.get('by')}, at {when}."
    if intact and verdict.checkpoint == "holds":
        yield "It agrees with that checkpoint."
    if intact and verdict.sound:
        yield f"Its present checkpoint is {verdict.end}"
