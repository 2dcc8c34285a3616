"""Deciding the calls of a batch: all that a card showed, or those that were ticked under Choose."""

from collections.abc import Collection, Mapping

from ...agent.core import voting
from ...agent.core.errors import Refused
from ...agent.core.views import MaskedRun, MaskedWait
from ...agent.runtime import acts
from ...agent.runtime.bound_run import BoundRun
from ...cards.batch import card
from ...cards.batch import chooser as choosing
from ...cards.batch.chooser import Picks
from ...cards.kit import text as t
from ...cards.kit.blocks import Block
from ...cards.kit.refs import Ref
from ...cards.wait.naming import subject
from ...slack_api.backend import Backend
from . import acting
from .acting import held, is_reviewer, require_reader
from .refusals import explain

MOST_EXPLAINED = 3


async def approve(
    backend: Backend, bound: BoundRun, ref: Ref, user: str, waits: Collection[int], *, standing: bool = False
) -> str:
    """Vote for these waits at the revision that was shown. Gives mrkdwn about any that did not count.

    A `standing` vote is given with the first of them. If that one is refused, so are they all.
    """
    voter, revisions = await acting.voter(backend, user), dict.fromkeys(waits, ref.revision)
    if standing:
        await acts.approve(bound, ref.wait, revisions.pop(ref.wait), voter, standing=True)
    return _left_out(bound, "approval", len(waits), await acts.approve_all(bound, revisions, voter))


async def reject(bound: BoundRun, ref: Ref, user: str, reason: str) -> str:
    """Like `approve`, for all of a card's waits."""
    refused = await acts.reject_all(bound, dict.fromkeys(ref.items, ref.revision), user, reason)
    return _left_out(bound, "rejection", len(ref.items), refused)


def _left_out(bound: BoundRun, decision: str, total: int, refused: Mapping[int, Refused]) -> str:
    if not refused:
        return ""
    if len(refused) == total:
        raise next(iter(refused.values()))
    run, lines = MaskedRun(bound.run), [f"Your {decision} counts for {total - len(refused)} of {total}, but not for:"]
    for number, refusal in list(refused.items())[:MOST_EXPLAINED]:
        refusal.args = (run.mask(str(refusal)),)
        lines.append(f"• {subject(wait) if (wait := run.wait(number)) else 'One call'}. {explain(refusal)}")
    more = len(refused) - MOST_EXPLAINED
    return "\n".join(lines + [f"…and {t.count(more, 'other')}."] * (more > 0))


async def decidable(bound: BoundRun, ref: Ref, user: str) -> list[MaskedWait]:
    """Those of a card's waits that are as it showed them, provided that this person may decide the first."""
    waits = [wait for number in ref.items if (wait := bound.run.waits.get(number))]
    unchanged = [wait for wait in waits if wait.open and wait.revision == ref.revision]
    await acting.decidable(bound, ref._replace(wait=unchanged[0].id) if unchanged else ref, user)
    return [MaskedWait(bound.run, wait) for wait in unchanged]


async def chooser(bound: BoundRun, picks: Picks, user: str, banner: str = "", tick: bool | None = None) -> Block:
    """The list as it stands now."""
    found = await held(bound, picks.batch.items)
    shown = [MaskedWait(run, wait) for run, wait in found]
    # A `reviewers` function is asked once for the calls that are alike. A vote is still checked for each.
    listed: dict[tuple[str, bool], bool] = {}
    theirs: set[int] = set()
    for (run, wait), view in zip(found, shown, strict=True):
        if (kind := (card.likeness(view), wait.open)) not in listed:
            listed[kind] = await is_reviewer(bound, run, wait, user)
        if listed[kind] and card.is_covered(view, picks.batch.like) and voting.awaits(run, wait, user):
            theirs.add(wait.id)
    may_read = any(listed.values()) or any(user in wait.counted for _, wait in found)
    await require_reader(bound, *max(found, key=lambda pair: pair[1].open), user, may_read)
    return choosing.chooser(shown, theirs, picks, banner, tick)
