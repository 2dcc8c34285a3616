"""Turns a wait's due reminder into an entry in each reviewer's next one, which a scheduled job sends."""

from ...agent.state import Run
from ...store.notes import Note
from ..destinations import MOST_DMS, deciders
from . import cards
from .visit import Visit

# A reminder waits this share of its period, up to the limit, for others to the same person.
GATHER_SHARE, LONGEST_GATHER = 0.05, 300


async def pass_on(visit: Visit, run: Run) -> None:
    for name, note in list(visit.mail.notes.items()):
        if note.kind == "remind":
            await visit.attempt(_remind(visit, run, name, note))


async def _remind(visit: Visit, run: Run, name: str, note: Note) -> None:
    wait = run.waits.get(note.wait or 0)
    if wait and wait.open:
        copies = visit.mail.copies(f"card:{wait.id}")
        people = await deciders(visit.desk.directory, run, wait)
        shared = [posted for posted in copies.values() if not posted.channel.startswith("D")]
        if len(people) > MOST_DMS and shared:
            await cards.call_up(visit, run, wait, shared[0], stale=True)
        else:
            gather = min((wait.stage.remind_every or 0) * GATHER_SHARE, LONGEST_GATHER)
            for person in people[:MOST_DMS]:
                await visit.desk.outbox.nudge(person, run.wait_id(wait.id), (wait.reminded or 0) + gather)
        # Editing a card is the only way to learn that someone has deleted it.
        for key, posted in copies.items():
            await visit.mail.record(key, posted.model_copy(update={"digest": ""}))
    await visit.mail.note(name, None)
