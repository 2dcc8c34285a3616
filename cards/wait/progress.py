"""The part of an open card that says why it is asked, of whom, and how far it has got."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from ...agent.core import clock
from ...agent.core.events import APPROVALS, Allowance, Stage
from ...agent.core.oversight import windows
from ...agent.core.oversight.freezes import Frozen
from ...agent.core.people import is_id
from ...agent.core.redaction import is_password
from ...agent.core.values import as_duration
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, section
from . import standing
from .verdict import editor, voters

MOST_LATER = 3
MOST_NAMED = 3


class Scene(NamedTuple):
    """What a card depends on besides its waits."""

    at_home: bool = False
    # Each delegate who may decide it, with the reviewer who is away.
    stand_ins: Mapping[str, str] = {}
    # The time, if it is not now.
    now: float | None = None
    # Where the cards of the run's other waits are.
    links: Mapping[int, str] = {}
    frozen: Frozen = Frozen()


IN_A_MESSAGE = Scene()


def later_people(wait: MaskedWait) -> list[str]:
    """The user ids whose plain names the card needs among its `mentions`. To mention them would notify them early."""
    stages = wait.stages[wait.passed + 1 :][:MOST_LATER]
    return [entry for stage in stages for entry in wait.run.named_in(stage)[:MOST_NAMED] if is_id(entry)]


def progress(waits: Sequence[MaskedWait], mentions: t.Mentions, scene: Scene, *, offering: bool = True) -> Block:
    """For one wait, or for those of a batch, which are alike in all but their votes and amounts."""
    wait, at_home = waits[0], scene.at_home
    same_votes = len({voters(other) for other in waits}) == 1
    lines = [*_revision(wait), *budget_use(waits), _asked(wait, mentions, same_votes), *_stand_ins(scene, mentions)]
    if wait.voters and same_votes:
        lines.append(f"Approved so far by {voters(wait)}")
    if later := wait.stages[wait.passed + 1 :]:
        told = [_later(wait, stage, mentions, at_home) for stage in later[:MOST_LATER]]
        lines.append("Then " + ", then ".join(told) + ", and more" * (len(later) > MOST_LATER))
    if at_home:
        lines.append(f"Waiting since {t.when(wait.opened)}")
    if wait.stage.expire_after is not None and wait.kind in APPROVALS:
        lines.append(f"Expires {t.when(wait.since + wait.stage.expire_after)}")
    if wait.run.paused and wait.kind != "pause":
        lines.append("⏸️ The run is paused. You can decide now, and it goes on once it is resumed.")
    lines += [*frozen_lines(wait, scene.frozen), *_window(wait, scene.now or clock.now())]
    if not at_home and wait.kind == "question" and wait.reviewers == [wait.run.requester]:
        lines += _by_reply(wait)
    return section("\n".join(lines + standing.offer(waits) * offering))


def frozen_lines(wait: MaskedWait, frozen: Frozen) -> list[str]:
    """For an open approval whose call a freeze would hold."""
    lines = [
        f"🧊 {t.escaped_line(freeze.who, 80)} froze {'everything' if freeze.name == '*' else t.inert(freeze.name, 64)}"
        + (f": {t.inert(freeze.reason, 200)}" if freeze.reason else ".")
        for freeze in (wait.call.frozen_by(frozen) if wait.kind in ("approval", "doubt") else ())
    ]
    return [*t.at_most(lines, MOST_NAMED), "It can be decided now, and starts only after the thaw."] if lines else []


def window_change(wait: MaskedWait, now: float) -> tuple[bool, float] | None:
    """For an approval that has a window: whether that is open, and until when it stays as it is."""
    if wait.kind not in ("approval", "doubt") or not (terms := windows.of(wait.stages)):
        return None
    opens = windows.first_open(terms, now)
    return (True, windows.closes(terms, now)) if opens == now else (False, opens)


def _window(wait: MaskedWait, now: float) -> list[str]:
    match window_change(wait, now):
        case True, until:
            return [f"🕒 It runs only in its window, which is open until {t.when(until)}."]
        case False, until:
            return [f"🕒 Once approved, it runs {t.when(until)}, when its window opens."]
        case _:
            return []


def _stand_ins(scene: Scene, names: t.Mentions) -> list[str]:
    """A delegate is notified by a copy of their own, and so goes by a plain name here."""
    lines = [
        f"🌴 {names.get(delegate) or t.user(delegate)} stands in for {t.user(absent)}, who is away"
        for delegate, absent in scene.stand_ins.items()
    ]
    return t.at_most(lines, MOST_NAMED)


def _revision(wait: MaskedWait) -> list[str]:
    if wait.editor:
        return [f"✏️ Edited by {editor(wait)}. Earlier approvals are void."]
    if wait.asked_because and not wait.revision:
        return [f"🔄 Asked again. {t.escape(wait.asked_because)}"]
    return ["🔄 The details changed after this was approved, so those approvals are void."] * bool(wait.revision)


def _asked(wait: MaskedWait, mentions: t.Mentions, with_votes: bool) -> str:
    stage, asked = wait.stage, t.people(wait.reviewers, mentions) or "nobody"
    parts = [f"Stage {wait.passed + 1} of {len(wait.stages)}"] if len(wait.stages) > 1 else []
    parts.append(f"{'Handed to' if wait.assigned else 'Escalated, now for' if wait.escalated else 'For'} {asked}")
    if stage.quorum > 1:
        count = (
            f"{len(wait.stage_voters)} of {stage.quorum} approvals" if with_votes else f"{stage.quorum} approvals each"
        )
        parts.append(count + " to run it again" * (wait.kind == "doubt"))
    return "  ·  ".join(parts)


def _later(wait: MaskedWait, stage: Stage, names: t.Mentions, at_home: bool) -> str:
    def name(entry: str) -> str:
        if not is_id(entry):
            return t.escaped_line(entry, 40)
        return t.user(entry) if at_home else names.get(entry, "a named reviewer")

    entries = wait.run.named_in(stage)
    more = [t.count(len(entries) - MOST_NAMED, "other")] if len(entries) > MOST_NAMED else []
    people = [*map(name, entries[:MOST_NAMED]), *more]
    who = " or ".join(people) if stage.quorum == 1 else f"{stage.quorum} of {', '.join(people)}"
    return (who if people else "other reviewers") + (f" ({t.escaped_line(stage.name, 64)})" if stage.name else "")


def _by_reply(wait: MaskedWait) -> list[str]:
    """A typed reply can be taken only while it is clear which question it answers."""
    run, schema = wait.run, wait.answer_schema
    questions = sum(other.kind == "question" and run.requester in other.reviewers for other in run.open_waits)
    if questions > 1 or any(query.reply is None for other in run.open_waits for query in other.queries):
        return ["More than one question is open, so answer on the card, and not in a message."]
    if wait.stage.reviewers is not None or wait.assigned or schema.get("type") != "string" or is_password(schema):
        return []
    return [f"You can also answer {'' if run.origin and run.origin.direct else 'by mentioning me '}in this thread."]


# An amount can come from a model, and 1e999999 must not be written out.
MOST_DIGITS = 18


def budget_use(waits: Sequence[MaskedWait]) -> list[str]:
    """For the open stage of one wait, or of those of a batch."""
    budgets = [wait.stage.budget for wait in waits if wait.stage.budget]
    if not budgets:
        return []
    wait, budget = waits[0], max(budgets, key=lambda budget: budget.used)
    name = f"the budget {t.inert(budget.name, 64)}"
    if wait.kind == "doubt":
        return [f"It was started without an approval, within {name}{_whose(wait, budget)}."] * budget.fits
    amounts = [budget.amount for budget in budgets if budget.amount is not None]
    if budget.problem:
        return [f"📊 Asked because {name} cannot tell whose it is: {t.escape(budget.problem)}."]
    if not amounts:
        return [f"📊 Asked because its amount for {name} could not be worked out."]
    if len(amounts) < len(waits) or len({budget.per for budget in budgets}) > 1:
        return [f"📊 Not covered by {name}. *Choose* has the figures for each."]
    used, limit, needed = _figures(budget.used, budget.limit, _total(amounts))
    window, these = as_duration(budget.window).removeprefix("1 "), "These need" if waits[1:] else "This needs"
    return [f"📊 Over {name}{_whose(wait, budget)}: {used} of {limit} was used in the last {window}. {these} {needed}."]


def _whose(wait: MaskedWait, budget: Allowance) -> str:
    if budget.per == wait.run.requester:
        return f" of {t.user(budget.per)}"
    return f" for {t.inert(wait.mask_data(budget.per), 60)}" if budget.per else ""


def _total(amounts: Sequence[Decimal]) -> Decimal:
    largest = max(amounts)
    return sum(amounts, Decimal(0)) if largest.adjusted() < MOST_DIGITS else largest


def _figures(*numbers: Decimal) -> list[str]:
    """With the same number of decimals, so that they compare at a glance."""
    places = min(max(-min(int(number.as_tuple().exponent) for number in numbers), 0), MOST_DIGITS)
    return [f"{n:,.{places}f}" if not n or abs(n.adjusted()) < MOST_DIGITS else f"{n:.2e}" for n in numbers]
