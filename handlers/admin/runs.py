"""An admin pauses, resumes, cancels or reassigns someone else's run. Each function gives its receipt as mrkdwn."""

import re
from collections.abc import Sequence

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.events import DECIDED
from ...agent.core.people import as_admin, is_id, tidy
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedRun, MaskedWait
from ...agent.runtime import acts
from ...agent.runtime.bound_run import BoundRun
from ...cards.admin.waits import run_named
from ...cards.batch.card import groups
from ...cards.kit import text as t
from ...cards.run.entries import subjects
from ...slack_api.backend import Backend

MOST_PEOPLE = 50
_ENTRY = re.compile(r"<[^<>]*>|[^\s,;<]+")
_GROUP = re.compile(r"<!subteam\^(\w+)[^<>]*>")


async def pause(bound: BoundRun, user: str) -> str:
    if bound.run.paused:
        raise Refused("That run is paused already.")
    await acts.pause(bound, await acts.in_role(bound, user))
    return f"⏸️ You paused {run_named(MaskedRun(bound.run))}. A call that is already running goes on to its end."


async def resume(bound: BoundRun, user: str) -> str:
    await acts.resume(bound.journal, await acts.in_role(bound, user))
    return f"▶️ You resumed {run_named(MaskedRun(bound.run))}."


async def cancel(bound: BoundRun, user: str) -> str:
    is_cancelled = await acts.cancel(bound.journal, await acts.in_role(bound, user))
    named = run_named(MaskedRun(bound.run))
    if not is_cancelled:
        return f"Nothing was cancelled, since {named} had ended. Its clean-ups are due now."
    running = any(call.kind == "tool" and call.under_way for call in bound.run.calls.values())
    return f"🚫 You cancelled {named}." + " A call was already running, and may still take effect." * running


def card_of(run: Run, wait: Wait) -> list[MaskedWait]:
    """The open waits that share a card with `wait`."""
    cards = groups(MaskedWait(run, other) for other in run.open_waits)
    return next(card for card in cards if any(other.id == wait.id for other in card))


def only_wait(run: Run, call: int | None) -> Wait:
    """The one open wait of a run, or of its `call`, for an admin who gave that id instead of a wait's."""
    waits = [wait for wait in run.open_waits if wait.kind in DECIDED and call in (None, wait.call)]
    if len(waits) == 1:
        return waits[0]
    choices = ", ".join(t.at_most([run.wait_id(wait.id) for wait in waits], 5))
    raise Refused(f"That run has several waits. Choose one of {choices}." if waits else "That waits for nobody.")


async def people_in(backend: Backend, wire: str) -> list[str]:
    """The people, groups and addresses in a text, however Slack has marked them up."""
    entries = [entry.strip("`*_\"'“”‘’.") for entry in _ENTRY.findall(wire)]
    entries = [entry for entry in entries if entry.strip("@") and entry.lower() not in ("to", "and", "or", "&amp;")]
    if len(entries) > MOST_PEOPLE:
        raise Refused(f"Name at most {MOST_PEOPLE} people, or a group. Nothing was reassigned.")
    handles = await backend.directory.labels(_GROUP.findall(wire))
    named = tidy([_GROUP.sub(lambda group: handles.get(group[1], group[0]), entry) for entry in entries], "people")
    if unclear := next((entry for entry in named if is_id(entry) and not t.is_user(entry.upper())), None):
        raise Refused(f"{t.line(unclear, 80)} is no mention, @group or e-mail address. Nothing was reassigned.")
    return [entry.upper() if is_id(entry) else entry for entry in named]


async def reassign(backend: Backend, bound: BoundRun, user: str, waits: Sequence[Wait], named: list[str]) -> str:
    """Hand over one wait, or those of a batch. If the first is refused, so is the whole."""
    if not named:
        raise Refused("Say who should review it. Nothing was reassigned.")
    numbers = await acts.reassign(bound.journal, as_admin(user), waits, named, await backend.directory.everyone(named))
    handed = [MaskedWait(bound.run, wait) for wait in waits if wait.id in numbers]
    left = f" {t.count(len(waits) - len(handed), 'other')} could not be handed over." * (len(handed) < len(waits))
    return f"You handed {subjects(handed, 80)} to {t.people(named, {})}. You cannot decide it yourself.{left}"


def as_shown(run: Run, numbers: Sequence[int], passed: int) -> list[Wait]:
    """Those of a form's waits that are still open, and at the stage that it showed."""
    waits = [wait for wait in run.open_waits if wait.id in numbers and wait.passed == passed]
    if not waits:
        decisions.current(run, numbers[0])
        raise Refused("This has gone on to its next stage since you opened the form. Nothing was reassigned.")
    return waits
