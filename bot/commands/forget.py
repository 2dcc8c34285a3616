"""`signoff forget`."""

import asyncio
from collections.abc import Coroutine
from typing import Any

import click

from ...agent.core.errors import Refused
from ...agent.core.views import MaskedRun, open_kind
from ...store.journal.errors import Unreadable
from ...store.redis.embedded import ServerError, rewrite_files
from ...store.runs import Store
from ...store.slack.outbox import Outbox
from ..setup.errors import SetupError
from ..setup.find_person import as_recorded
from ..setup.find_store import open_store
from ..setup.terminal import counted, say
from .common import operator, run_of, store_meant

STAYS = (
    "The audit trail keeps its records, with requests and arguments, until it is pruned. "
    "The sums of `signoff usage` keep the requester's id. "
    "Slack keeps its messages, and your backups keep what they had."
)
STAYS_IN_REDIS = "The text stays in Redis's files until it writes them anew, as BGREWRITEAOF and BGSAVE make it do."


def forget(person: str | None, run_id: str | None, yes: bool, by: str | None, demo: bool) -> Coroutine[Any, Any, None]:
    """Asks for confirmation, then gives the coroutine that deletes.

    Inside an event loop, Ctrl-C would not end the question.
    """
    if (person is None) == (run_id is None):
        raise Refused("Give either --person PERSON or --run RUN.")
    run_id = None if run_id is None else run_of(run_id)
    settings, folder = asyncio.run(store_meant(demo))
    person = None if person is None else asyncio.run(as_recorded(settings, person))
    if not yes:
        what = f"every finished run of {person}" if person else f"run {run_id}"
        click.confirm(f"Delete {what}, with its conversation and files?", abort=True, err=True)

    async def delete() -> None:
        async with open_store(settings, folder) as store:
            run_ids = [run_id] if run_id else await store.ids_of(person or "")
            skipped = 0
            for each in run_ids:
                if why := await _forget(store, each, operator(by)):
                    if run_id:
                        raise Refused(f"Skipped {each}. {why}")
                    say(f"Skipped {each}. {why}")
                    skipped += 1
            await _forget_copies(store, private=folder is not None)
        say(f"Forgot {counted(len(run_ids) - skipped, 'run')}{f', and skipped {skipped:,}' if skipped else ''}.")
        say(f"{STAYS}{'' if folder else f' {STAYS_IN_REDIS}'}")

    return delete()


async def _forget(store: Store, run_id: str, by: str) -> str | None:
    """Gives the reason, if the run was not deleted."""
    while True:
        try:
            journal = await store.open(run_id)
        except (Unreadable, Refused) as error:
            return str(error)
        if why := _still_open(MaskedRun(journal.run)):
            return why
        if await store.has_unsent(run_id):
            return "It has messages that a running bot has yet to post."
        if await store.forget(journal, by):
            return None


async def _forget_copies(store: Store, *, private: bool) -> None:
    await Outbox(store).forget_homes()
    try:
        if private:
            await rewrite_files(store.connection)
    except ServerError as error:
        raise SetupError(f"The runs are deleted, but their text is still on disk. {error}") from None


def _still_open(run: MaskedRun) -> str | None:
    if run.cleanups:
        return f"Its clean-up {run.cleanups[0].call.tool} is still to come. `signoff cancel {run.id}` runs it now."
    if run.open_waits:
        wait = run.open_waits[0]
        return f"It is still waiting ({open_kind(wait.kind)}, {wait.call.tool})."
    return "It is still running." if run.pending or run.ended is None else None
