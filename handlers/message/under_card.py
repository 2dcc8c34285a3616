"""Messages that are meant for an open card. They decide nothing, and must not start a run by surprise."""

import asyncio

from ...agent.core.state import Run, Wait
from ...cards.inbox.overview import MOST_RUNS
from ...cards.kit.blocks import Message
from ...cards.run import notices
from ...slack_api.backend import Backend
from ...slack_api.inbox import names_for
from ...slack_api.links import link
from ...store.slack.outbox import copies_by_wait

MOST_SEARCHED = 100


async def under_card(backend: Backend, person: str, channel: str, thread: str, own: Run | None) -> Message | None:
    """What to say if this thread holds an open card that is for the person, or is of another run of theirs."""
    entries, _ = await names_for(backend, person)
    waits, total = await backend.store.inbox(entries, 0, MOST_SEARCHED)
    if total > MOST_SEARCHED:
        waits, _ = await backend.store.inbox(entries, total - MOST_SEARCHED, MOST_SEARCHED)
    waits += [(run, wait) for run in await backend.store.runs_of(person, MOST_RUNS) for wait in run.open_waits]

    async def is_here(run: Run, wait: Wait) -> Message | None:
        mail = await backend.outbox.read(run.id)
        for posted in copies_by_wait(mail).get(wait.id, {}).values():
            if posted.place == (channel, thread):
                return notices.card_stands(wait.kind, link(backend.slack, posted))
        return None

    found = await asyncio.gather(*(is_here(run, wait) for run, wait in waits if not own or run.id != own.id))
    return next(filter(None, found), None)
