"""The oldest waits of the whole company, and the forms in which an admin acts on one.

An admin is no reviewer. They are told what a wait is about in the one line of any list, and never get its details.
"""

from collections.abc import Sequence
from functools import partial

from ...agent.core.views import MaskedRun, MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, actions, button, context, label, modal, section
from ..kit.refs import Ref
from ..run.entries import asker, or_apology, subjects, yet_to_vote

PEOPLE, GROUPS = "people", "groups"
MOST_NAMED = 5
# A form's metadata may have 3,000 characters.
MOST_REASSIGNED = 400


def _lines(waits: Sequence[MaskedWait]) -> str:
    """What one card is about, and whom it has waited for since when."""
    wait, run = waits[0], waits[0].run
    reviewers = yet_to_vote(wait)
    more = f" and {len(reviewers) - MOST_NAMED} more" if len(reviewers) > MOST_NAMED else ""
    whom = f" for {t.people(reviewers[:MOST_NAMED], {})}{more}" if reviewers else ""
    subject = subjects(waits, 80)
    about = f"{subject[0].upper()}{subject[1:]} for {asker(run)}\nWaiting{whom} since {t.when(wait.opened)}"
    return about + "\n⏸️ The run is paused." * run.paused


def _row(waits: Sequence[MaskedWait]) -> list[Block]:
    return [section(_lines(waits)) | {"accessory": button("Manage", "admin_manage", Ref(waits[0].run.id, waits[0].id))}]


def oldest(cards: Sequence[Sequence[MaskedWait]], total: int) -> list[Block]:
    """`cards` has the waits of each card that is listed, and `total` counts every open approval."""
    rows = [block for waits in cards for block in or_apology(waits[0].run, partial(_row, waits))]
    count = f"{t.count(total, 'approval')} open in all." if total else "No approval is open."
    return [section(f"*Oldest waits*\n{count}"), *rows]


def manage(waits: Sequence[MaskedWait]) -> Block:
    """The Manage form for the waits of one card. It carries their stage, so that it cannot reassign a later one."""
    wait, run = waits[0], waits[0].run
    toggle = ("Resume run", "admin_resume") if run.paused else ("Pause run", "admin_pause")
    people = {"type": "multi_users_select", "action_id": "value", "placeholder": label("Pick people", 150)}
    groups = {"type": "plain_text_input", "action_id": "value", "max_length": 500}
    field = {"type": "input", "optional": True}
    blocks = [
        section(_lines(waits)),
        context(t.inert(run.agent, 64), f"wait `{wait.name}`"),
        *actions([button(*toggle, Ref(run.id)), button("Cancel run", "admin_cancel_form", Ref(run.id), "danger")]),
        field | {"block_id": PEOPLE, "label": label("Reassign to", 200), "element": people},
        field
        | {"block_id": GROUPS, "label": label("Or to groups", 200), "element": groups}
        | {"hint": label("Such as @finance", 300)},
        context("They are asked instead of the present reviewers. After that you cannot decide it yourself."),
    ]
    ref = Ref(run.id, wait.id, wait.passed, items=tuple(one.id for one in waits[:MOST_REASSIGNED]))
    return modal("Manage", blocks, submit="Reassign", callback="admin_reassign", about=ref) | {
        "close": label("Close", 24)
    }


def run_named(run: MaskedRun) -> str:
    return f"the run of {t.inert(run.agent, 64)} for {asker(run)}"


def confirm_cancel(run: MaskedRun) -> Block:
    asked = f"Cancel {run_named(run)}?\nIts open cards are withdrawn, and its clean-ups run. This cannot be undone."
    view = modal("Cancel run", [section(asked)], submit="Cancel run", callback="admin_cancel", about=Ref(run.id))
    return view | {"close": label("Keep it", 24)}
