"""One card for several approvals that are alike. It is only a view: each call keeps its own wait and votes.

A card lists the same calls for good, under the same numbers. Its buttons cover those that are still open and still
alike. One that has moved on, to another stage or revision, gets another card, and this one says so.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby

from ...agent.core.values import digest
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, Message, actions, button, context, section
from ..kit.refs import Ref
from ..wait import ask, standing
from ..wait.card import allowed, cleanup_button, cleanups_after, footer, top
from ..wait.details import REPEATS_SECRET, background, written_since
from ..wait.naming import call_name
from ..wait.progress import IN_A_MESSAGE, Scene, progress
from ..wait.verdict import editor, in_brief, verdict, voters
from . import items as batch_items
from .items import Item

FEWEST = 3
OUTCOME_CHARS = 1_200


def likeness(wait: MaskedWait) -> str:
    """A digest that is equal for approvals that may share a card. It changes with the reviewers or the revision."""
    stages = [[s.position, s.quorum, s.allow_self, s.channel, s.editable] for s in wait.stages]
    later = [stage.reviewers for stage in wait.stages[wait.passed + 1 :]]
    people = [sorted(wait.reviewers), later, wait.escalated, bool(wait.assigned)]
    return digest([wait.call.parent, wait.call.tool, stages, people, wait.passed, wait.revision, wait.editor])[:8]


def is_batchable(wait: MaskedWait) -> bool:
    """Only approvals of a model's calls are batched. A call with a file needs a card of its own."""
    return wait.kind == "approval" and wait.call.role == "turn" and not wait.file_id


def groups(waits: Iterable[MaskedWait]) -> list[list[MaskedWait]]:
    """Open waits as their cards would hold them: batches, and the rest one by one. The order is kept."""
    alike: dict[object, list[MaskedWait]] = {}
    for wait in (waits := list(waits)):
        alike.setdefault((wait.run.id, likeness(wait) if is_batchable(wait) else wait.id), []).append(wait)
    found = [part for same in alike.values() for part in ([same] if len(same) >= FEWEST else [[one] for one in same])]
    places = {wait: place for place, wait in enumerate(waits)}
    return sorted(found, key=lambda group: places[group[0]])


def ref_of(waits: Sequence[MaskedWait], revision: int, like: str) -> Ref:
    return Ref(waits[0].run.id, waits[0].id, revision, like, tuple(wait.id for wait in waits))


def calls_of(waits: Sequence[MaskedWait]) -> str:
    return f"{t.count(len(waits), 'call')} of {t.inert(waits[0].call.tool, 64)}"


def card(waits: Sequence[MaskedWait], mentions: t.Mentions, scene: Scene = IN_A_MESSAGE, like: str = "") -> Message:
    """`like` is the likeness that the waits had when the card was posted, if that was not just now."""
    like = like or likeness(waits[0])
    live = [wait for wait in waits if is_covered(wait, like)]
    items = [Item(wait, f"{number}. {_mark(wait, like)}") for number, wait in enumerate(waits, 1)]
    whole, title = batch_items.whole(items), _title(waits, live)
    heading = "\n".join([f"*{title}*", *_outcomes(waits, like)])
    blocks = top(heading, live, scene) if live else [section(heading), *written_since(waits[-1])]
    blocks += whole or batch_items.names(items)
    if any(wait.repeats_secret for wait in waits):
        blocks.append(context(REPEATS_SECRET))
    if live and not whole:
        blocks.append(context("These do not fit on one card. *Choose* shows each of them."))
    asked, stop = ask.discussion(waits), standing.stop_button(waits, scene.now)
    blocks += [*asked.blocks, *background((live or waits)[-1]), *allowed(waits, scene)]
    if not live:
        return Message(title, blocks + _end_of_settled(waits, like, stop, is_whole=bool(whole) and not asked.cut))
    ref, every = ref_of(live, live[0].revision, like), ref_of(waits, live[0].revision, like)
    buttons = [button("Approve all", "approve_all", ref, "primary")] if whole else []
    buttons += [button("Choose", "pick", every, None if whole else "primary")]
    buttons += [button("Reject all", "reject_all", ref, "danger"), *ask.ask_button(live)]
    if offers_more := bool(whole) and standing.is_offered(live):
        buttons.append(button("Approve all and allow more", "allow_more", ref))
    blocks += [progress(live, mentions, scene, offering=offers_more), *actions(buttons + stop)]
    alert = f"{title} {t.inert(call_name(live[0].call), 100)}{', …' * (len(live) > 1)}"
    return Message(f"{alert}  ·  {t.people(live[0].reviewers, mentions) or 'nobody'}", blocks)


def is_covered(wait: MaskedWait, like: str) -> bool:
    """Whether a wait is still decided on the card that was posted for this likeness."""
    return wait.open and likeness(wait) == like


def _end_of_settled(waits: Sequence[MaskedWait], like: str, stop: list[Block], *, is_whole: bool) -> list[Block]:
    ref, closed = ref_of(waits, waits[0].revision, like), [wait.closed for wait in waits if wait.closed]
    cleanups = next((found for wait in reversed(waits) if (found := cleanups_after(wait))), list[Block]())
    buttons = [button("Show all", "pick", ref)] * (bool(stop) or not is_whole) + stop
    buttons += [cleanup_button(ref)] * bool(cleanups)
    return [*([footer(waits[0], max(closed), of_batch=True)] if closed else []), *cleanups, *actions(buttons)]


def _title(waits: Sequence[MaskedWait], live: Sequence[MaskedWait]) -> str:
    if live:
        part = f"the remaining {len(live)} of " if len(live) < len(waits) else ""
        return f"✋ Approve {part}{calls_of(waits)}?"
    shared = _shared_verdict(waits)
    return f"{shared}: {calls_of(waits)}" if shared else calls_of(waits)


def _shared_verdict(waits: Sequence[MaskedWait]) -> str:
    verdicts = {"" if wait.open else verdict(wait) for wait in waits}
    return verdicts.pop() if len(verdicts) == 1 else ""


def state_of(wait: MaskedWait, like: str) -> str:
    """Where one call stands, as mrkdwn. Empty while nothing has happened to it."""
    if not wait.open:
        return f"{verdict(wait)}{_reason(wait)}. {in_brief(wait)}{_edited(wait)}"
    if is_covered(wait, like):
        return f"⏳ Approved so far by {voters(wait)}" if wait.voters else ""
    if wait.passed and not (wait.escalated or wait.assigned):
        return f"➡️ Approved by {voters(wait)}. Now at stage {wait.passed + 1}, on another card"
    changed = f"Edited by {t.user(wait.editor)}" if wait.editor else "Changed" if wait.revision else "Passed on"
    return f"➡️ {'Escalated' if wait.escalated else changed}. Now on another card"


def _reason(wait: MaskedWait) -> str:
    return f" ({t.inert(wait.reason, 200)})" if wait.reason else ""


def _edited(wait: MaskedWait) -> str:
    return f", edited by {editor(wait)}" if wait.editor else ""


def _mark(wait: MaskedWait, like: str) -> str:
    if wait.open:
        return "" if is_covered(wait, like) else "➡️ "
    is_in_trouble = wait.outcome == "approved" and in_brief(wait).startswith("⚠️")
    return "⚠️ " if is_in_trouble else verdict(wait).partition(" ")[0] + " "


def _outcomes(waits: Sequence[MaskedWait], like: str) -> list[str]:
    """A line for each state that some of the calls are in, with their numbers."""
    is_in_title = bool(_shared_verdict(waits))
    numbers: dict[str, list[int]] = {}
    for number, wait in enumerate(waits, 1):
        state = in_brief(wait) + _reason(wait) + _edited(wait) if is_in_title else state_of(wait, like)
        numbers.setdefault(state, []).append(number)
    if len(numbers) == 1 and is_covered(waits[0], like):
        # The lines above the buttons name the voters.
        return []
    lines: list[str] = []
    for state, found in numbers.items():
        line = f"All {len(found)}: {state}" if len(found) == len(waits) else f"No. {_spans(found)}: {state}"
        if t.size("".join([*lines, line])) > OUTCOME_CHARS:
            return [*lines, "…and more. Each call’s mark shows where it stands."]
        lines += [line] if state else []
    return lines


def _spans(numbers: Sequence[int]) -> str:
    """The numbers as text, with consecutive ones as ranges."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}\N{EN DASH}{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
