"""Turns a wait's due reminder into an entry in each reviewer's next one, which a scheduled job sends."""

from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedWait
from ...cards.run import notices
from ...slack_api.links import link
from ...store.slack.cards import copies_by_wait
from ...store.slack.reminders import Reminders
from . import batching, cards
from .destinations import MOST_DMS, deciders, stand_ins
from .visit import Visit


async def pass_on(visit: Visit, run: Run) -> None:
    for name, note in list(visit.mail.notes.items()):
        if note.kind != "remind":
            continue
        wait = run.waits.get(note.wait or 0)
        # Until a wait is staffed, a worker is still asking who reviews it now. That write brings us back.
        if wait is None or not wait.open or (wait.staffed and await visit.attempt(_remind(visit, run, wait))):
            await visit.mail.note(name, None)


async def _remind(visit: Visit, run: Run, wait: Wait) -> None:
    copies, together = copies_by_wait(visit.mail).get(wait.id, {}), batching.on_its_card(visit.mail, run, wait)
    # Each wait of a batch falls due, and only the first speaks for their card.
    speaks = wait.id == together[0]
    people = await deciders(visit.backend.directory, run, wait)
    shared = [posted for posted in copies.values() if not posted.channel.startswith("D")]
    if speaks and len(people) < min(wait.stage.quorum - len(wait.stage_voters), MOST_DMS):
        url = link(visit.backend.slack, visit.mail.status)
        await visit.tell_operators(notices.too_few_reviewers(MaskedWait(run, wait), url))
    if len(people) > MOST_DMS and shared:
        if speaks:
            await cards.call_up(visit, run, wait, shared[0], stale=True, count=len(together))
        people = []
    # Someone who is away is left out when the reminder is sent.
    for person in [*people[:MOST_DMS], *await stand_ins(visit.backend, run, wait)]:
        await Reminders(visit.backend.store.connection).add(person, run.wait_id(wait.id), wait.stage.remind_every or 0)
    # Editing a card is the only way to learn that someone has deleted it.
    for key, posted in copies.items() if speaks else ():
        await visit.mail.record(key, posted.model_copy(update={"digest": ""}))
