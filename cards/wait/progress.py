"""The foot of an open card: whom it waits for, and how far it has got."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...agent.core.events import APPROVALS, Stage
from ...agent.core.oversight import windows
from ...agent.core.oversight.freezes import Frozen
from ...agent.core.people import is_id
from ...agent.core.redaction import is_password
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, section
from . import standing
from .naming import small_print
from .verdict import voters

MOST_LATER = 3
MOST_NAMED = 3


class Scene(NamedTuple):
    """What a card depends on besides its waits."""

    at_home: bool = False
    # Each delegate who may decide it, with the reviewer who is away.
    stand_ins: Mapping[str, str] = {}
    # The time, if it is not now.
    now: float | None = None
    # Where the cards of the run's waits are.
    links: Mapping[int, str] = {}
    frozen: Frozen = Frozen()


IN_A_MESSAGE = Scene()


def window_change(wait: MaskedWait, now: float) -> tuple[bool, float] | None:
    """For an approval that has a window: whether the window is open, and when it next closes or opens."""
    if wait.kind not in ("approval", "doubt") or not (terms := windows.of(wait.stages)):
        return None
    opens = windows.first_open(terms, now)
    return (True, windows.closes(terms, now)) if opens == now else (False, opens)


def later_people(wait: MaskedWait) -> list[str]:
    """The user ids whose plain names the card needs among its `mentions`. To mention them would notify them early."""
    stages = wait.stages[wait.passed + 1 :][:MOST_LATER]
    return [entry for stage in stages for entry in wait.run.named_in(stage)[:MOST_NAMED] if is_id(entry)]


def progress(waits: Sequence[MaskedWait], mentions: t.Mentions, scene: Scene, *, offering: bool = True) -> Block:
    """For one wait, or for those of a batch, which are alike in all but their votes and amounts."""
    wait, at_home = waits[0], scene.at_home
    same_votes = not waits[1:] or len({voters(other) for other in waits}) == 1
    names = small_print(wait, [wait.stage], with_tool=not waits[1:])
    lines = [*(_passed_stages(wait) if same_votes else ()), "  ·  ".join([_asked(wait, mentions, same_votes), *names])]
    if wait.stage_voters and same_votes:
        lines.append(f"Approved so far by {voters(wait, wait.passed)}")
    lines += _stand_ins(scene, mentions)
    if later := wait.stages[wait.passed + 1 :]:
        told = [_later(wait, stage, mentions, at_home) for stage in later[:MOST_LATER]]
        lines.append("Then " + ", then ".join(told) + ", and more" * (len(later) > MOST_LATER))
    if at_home:
        lines.append(f"Waiting since {t.when(wait.opened)}")
    if wait.stage.expire_after is not None and wait.kind in APPROVALS:
        lines.append(f"Expires {t.when(wait.since + wait.stage.expire_after)}")
    if not at_home and wait.kind == "question" and wait.reviewers == (wait.run.owners or [wait.run.requester]):
        lines += _by_reply(wait)
    return section("\n".join(lines + standing.offer(waits) * offering))


def _passed_stages(wait: MaskedWait) -> list[str]:
    """A line for each stage that has passed, with its voters."""
    lines = [f"✅ Stage {stage + 1}: approved by {voters(wait, stage)}" for stage in range(wait.passed)]
    return t.at_most(lines, MOST_LATER)


def _stand_ins(scene: Scene, names: t.Mentions) -> list[str]:
    """A delegate is notified by a copy of their own, and so goes by a plain name here."""
    lines = [
        f"🌴 {names.get(delegate) or t.user(delegate)} stands in for {t.user(absent)}, who is away"
        for delegate, absent in scene.stand_ins.items()
    ]
    return t.at_most(lines, MOST_NAMED)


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
    questions = sum(other.kind == "question" and wait.reviewers[0] in other.reviewers for other in run.open_waits)
    if questions > 1 or run.unreplied:
        return ["More than one question is open, so answer on the card, and not in a message."]
    if wait.stage.reviewers is not None or wait.assigned or schema.get("type") != "string" or is_password(schema):
        return []
    return [f"You can also answer {'' if run.origin and run.origin.direct else 'by mentioning me '}in this thread."]
