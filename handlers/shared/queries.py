"""The requester's reply to a reviewer's question. answers.py takes one that is typed in the run's thread."""

from ...agent.core import decisions
from ...agent.core.events import Event
from ...agent.core.state import Run
from ...agent.core.views import MaskedWait
from ...agent.runtime.bound_run import BoundRun
from ...cards import modals
from ...cards.kit.blocks import Block, Ref


def form(run: Run, ref: Ref, user: str) -> Block:
    """A Reply button has the number of its question where others have a revision."""
    wait = decisions.current(run, ref.wait)
    # Whatever would refuse the reply refuses the form.
    decisions.reply(run, wait, user, ref.revision, "…")
    return modals.reply(MaskedWait(run, wait), ref.revision)


async def reply(bound: BoundRun, wait: int, number: int, user: str, text: str, key: str | None = None) -> bool:
    """False if the message with this key has been taken before."""

    def replied(run: Run, now: float) -> list[Event]:
        return [] if key in run.seen else decisions.reply(run, decisions.current(run, wait), user, number, text, key)

    return bool(await bound.journal.commit(replied))
