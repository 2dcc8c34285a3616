"""Waits that a run's head has let go of. Their cards and notes are finished from the journal."""

import asyncio

from ...agent.core.fold import last_holding
from ...agent.core.state import Run
from ...store.journal.errors import Unreadable
from ...store.slack.outbox import latest_cards
from . import ask
from .visit import Visit


async def recall(visit: Visit, run: Run) -> dict[int, Run]:
    """For each such wait that still has a card or a note on record, the run as it last held that wait."""
    carded = set(latest_cards(visit.mail)) | ask.waits_on_record(visit.mail)
    noted = {note.wait for note in visit.mail.notes.values() if note.kind == "denied" and note.wait}
    # A stray button may name any number.
    if not (wanted := {wait for wait in carded | noted if wait not in run.waits and wait < run.next_wait}):
        return {}
    try:
        events = await visit.backend.store.patiently(lambda: visit.backend.outbox.events(run.id))
    except Unreadable:
        return {}
    return await asyncio.to_thread(last_holding, run.id, events, wanted)
