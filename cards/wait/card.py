"""The card of one wait, open or settled. Its first block is its heading, and its buttons come last."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...agent.core.events import VOTED_ON, Stage
from ...agent.core.limits import TITLE_CHARS
from ...agent.core.redaction import Schema
from ...agent.core.state import Wait
from ...agent.core.views import MaskedRun, MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, Message, actions, button, context, quoted, section
from ..kit.refs import Ref
from ..kit.schema_form import choices
from . import ask, standing
from .details import background, details
from .naming import subject
from .progress import IN_A_MESSAGE, Scene, progress
from .verdict import editor, fate, verdict

RESULT_CHARS = 200
MOST_CHOICE_BUTTONS = 20
MOST_CLEANUPS = 3
MOST_POLICIES = 4


def has_card(wait: Wait) -> bool:
    return bool(wait.stages)


def ref_of(wait: MaskedWait) -> Ref:
    return Ref(wait.run.id, wait.id, wait.revision)


def card(wait: MaskedWait, mentions: t.Mentions, scene: Scene = IN_A_MESSAGE) -> Message:
    shown, asked = details(wait), ask.discussion([wait])
    more = standing.stop_button([wait], scene.now)
    more += [button("Show all", "show_all", ref_of(wait))] * (shown.cut or asked.cut)
    later = [*background(wait), *asked.blocks, *allowed([wait], scene)]
    if not wait.open:
        return _settled(wait, shown.blocks, later, more, scene)
    blocks = [_heading(wait), *caption(wait), *shown.blocks, *later, progress([wait], mentions, scene)]
    buttons = [*_buttons(wait), *more]
    return Message(f"{_alert(wait)}  ·  {t.people(wait.reviewers, mentions) or 'nobody'}", blocks + actions(buttons))


def caption(wait: MaskedWait, *, of_batch: bool = False) -> list[Block]:
    """The tool, where a title has taken its place in the heading, and the policy that asks."""
    parts = _names(wait, [wait.stage], with_tool=not of_batch)
    return [context(*parts)] if parts else []


def _names(wait: MaskedWait, stages: Sequence[Stage], *, with_tool: bool = True) -> list[str]:
    tool = [t.inert(wait.call.tool, 64)] if with_tool and _is_titled(wait) else []
    policies = t.at_most([t.escaped_line(stage.name, 64) for stage in stages if stage.name], MOST_POLICIES)
    return tool + [f"Policy: {', '.join(policies)}"] * bool(policies)


def footer(wait: MaskedWait, at: float, *, of_batch: bool = False) -> Block:
    """For a settled card: when, and under the policies of which stages."""
    edited = f"edited by {editor(wait)}" if wait.editor and not of_batch else ""
    return context(t.when(at), *_names(wait, wait.stages[: wait.passed + 1], with_tool=not of_batch), edited)


def allowed(waits: Sequence[MaskedWait], scene: Scene) -> list[Block]:
    return [section("\n".join(lines))] if (lines := standing.granted(waits, scene.now)) else []


def _settled(wait: MaskedWait, shown: list[Block], later: list[Block], more: list[Block], scene: Scene) -> Message:
    title = f"{verdict(wait)}: {subject(wait)}"
    ours, theirs = fate(wait, scene.links)
    reason = quoted(wait.reason) if wait.kind != "question" else []
    if reason and wait.kind == "review":
        shown, reason = [*shown, context("Why:"), *reason], []
    heading = section(f"*{title if _is_named(wait) else verdict(wait)}*\n{ours}".strip())
    blocks = [heading, *reason, *quoted(theirs, RESULT_CHARS), *shown, *later]
    blocks.append(footer(wait, wait.closed or wait.opened))
    buttons: list[Block] = []
    if cleanups := cleanups_after(wait):
        blocks, buttons = [*blocks, *cleanups], [*buttons, cleanup_button(ref_of(wait))]
    return Message(title, blocks + actions([*buttons, *more]))


def cleanups_after(wait: MaskedWait) -> list[Block]:
    """Those who approved something may end it early, and the status message may be out of their reach."""
    if (wait.kind, wait.outcome) != ("approval", "approved") or not (timers := wait.run.cleanups):
        return []
    lines = [planned(timer) for timer in timers[:MOST_CLEANUPS]]
    lines += [f"…and {len(timers) - MOST_CLEANUPS} more"] if len(timers) > MOST_CLEANUPS else []
    return [section("\n".join(lines))]


def planned(timer: MaskedWait) -> str:
    return f"Will run {subject(timer)} {t.when(timer.until or timer.opened)}"


def cleanup_button(ref: Ref) -> Block:
    return button("Clean up now", "clean_up", ref)


def _is_named(wait: MaskedWait) -> bool:
    """A question, or a workflow's own words, stand under the heading and not in it."""
    return wait.kind in VOTED_ON and wait.call.kind != "approve"


def _is_titled(wait: MaskedWait) -> bool:
    return _is_named(wait) and wait.kind != "review" and bool(wait.call.title)


def _question(wait: MaskedWait, about: str) -> str:
    match wait.kind:
        case "doubt":
            return f"⚠️ Did {about} run?"
        case "question":
            return "💬 A question for you"
        case "pause":
            return "⏸️ Keep going?"
        case _:
            return f"✋ Approve {about}?" if _is_named(wait) else "✋ Approval needed"


def _heading(wait: MaskedWait) -> Block:
    """A call without a title is headed by its tool alone, since its arguments come next."""
    about = subject(wait, TITLE_CHARS) if wait.kind == "review" or _is_titled(wait) else t.inert(wait.call.tool, 64)
    heading = f"*{_question(wait, about)}*"
    return section(heading + "\nIt may have taken effect. Check before you run it again." * (wait.kind == "doubt"))


def _alert(wait: MaskedWait) -> str:
    """For the notification, which may be all that a phone shows."""
    question = _question(wait, subject(wait))
    if wait.kind == "review":
        return f"{question} {t.inert(wait.run.request, 100)}"
    return question if _is_named(wait) or not wait.prompt else f"{question} {t.inert(wait.prompt, 100)}"


def _buttoned_choices(schema: Schema) -> list[tuple[str, Any]]:
    """The answers that fit on buttons, if all of them do and no two look alike."""
    options = choices(schema)
    labels = {t.line(text, 75) for text, _ in options if t.size(text) <= 70}
    return options if len(labels) == len(options) <= MOST_CHOICE_BUTTONS else []


def _buttons(wait: MaskedWait) -> Iterator[Block]:
    ref = ref_of(wait)
    match wait.kind:
        case "doubt":
            yield button("It ran", "it_ran", ref)
            yield button("Run again", "run_again", ref)
            yield button("Give up", "give_up", ref, "danger")
        case "question":
            options = _buttoned_choices(wait.answer_schema)
            for number, (option, _) in enumerate(options):
                yield button(t.line(option, 75), f"choose_{number}", ref)
            if not options:
                yield button("Answer", "answer", ref, "primary")
        case "pause":
            yield from paused_buttons(wait.run)
        case _:
            yield button("Approve", "approve", ref, "primary")
            if wait.kind == "review":
                yield button("Send back", "send_back", ref)
            yield button("Reject", "reject", ref, "danger")
            if wait.stage.editable:
                yield button("Edit", "edit", ref)
    yield from ask.ask_button([wait])
    if standing.is_offered([wait]):
        yield button("Approve and allow more", "allow_more", ref)


def paused_buttons(run: MaskedRun) -> list[Block]:
    """A workflow follows fixed steps, and would not read instructions."""
    ref = Ref(run.id)
    instruct = [button("Resume with instructions", "instruct", ref)] * run.steerable
    return [button("Resume", "resume", ref, "primary"), *instruct, button("Cancel", "cancel", ref, "danger")]
