"""The card of one wait, open or settled.

Every card has one order: the decision, what is unusual about it, what exactly is decided, the small print, whom it
waits for, and the buttons. The first two are its first block.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from ...agent.core import clock
from ...agent.core.events import VOTED_ON
from ...agent.core.limits import TITLE_CHARS
from ...agent.core.redaction import Schema
from ...agent.core.state import Wait
from ...agent.core.views import MaskedRun, MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, Message, actions, button, context, quoted, section
from ..kit.refs import Ref
from ..kit.schema_form import choices
from . import ask, standing, unusual
from .details import background, details, outside_text, written_since
from .naming import is_titled, small_print, subject
from .progress import IN_A_MESSAGE, Scene, progress
from .verdict import editor, fate, verdict

RESULT_CHARS = 200
MOST_CHOICE_BUTTONS = 20
MOST_CLEANUPS = 3


def has_card(wait: Wait) -> bool:
    return bool(wait.stages)


def ref_of(wait: MaskedWait) -> Ref:
    return Ref(wait.run.id, wait.id, wait.revision)


def card(wait: MaskedWait, mentions: t.Mentions, scene: Scene = IN_A_MESSAGE) -> Message:
    shown, asked = details(wait, scene.links.get(wait.id) if scene.at_home else None), ask.discussion([wait])
    stop = standing.stop_button([wait], scene.now)
    # Show all comes before Stop allowing, so that a second tap on Approve lands on a button that only opens a form.
    more = [button("Show all", "show_all", ref_of(wait))] * (shown.cut or asked.cut or bool(stop)) + stop
    later = [*asked.blocks, *background(wait), *allowed([wait], scene)]
    if not wait.open:
        return _settled(wait, shown.blocks, [*written_since(wait), *later], more, scene)
    blocks = [*top(_heading(wait), [wait], scene), *shown.blocks, *later, progress([wait], mentions, scene)]
    buttons = [*_buttons(wait), *more]
    return Message(f"{_alert(wait)}  ·  {t.people(wait.reviewers, mentions) or 'nobody'}", blocks + actions(buttons))


def top(heading: str, waits: Sequence[MaskedWait], scene: Scene) -> list[Block]:
    """The `heading` of an open card, and what is unusual about its `waits`."""
    lines = [heading, *unusual.lines(waits, scene.frozen, scene.now or clock.now()), *outside_text(waits[0])]
    return [section("\n".join(lines)), *written_since(waits[0])]


def footer(wait: MaskedWait, at: float, *, of_batch: bool = False) -> Block:
    """For a settled card: when, and under the policies of which stages."""
    edited = f"edited by {editor(wait)}" if wait.editor and not of_batch else ""
    return context(t.when(at), *small_print(wait, wait.stages[: wait.passed + 1], with_tool=not of_batch), edited)


def allowed(waits: Sequence[MaskedWait], scene: Scene) -> list[Block]:
    return [section("\n".join(lines))] if (lines := standing.granted(waits, scene.now)) else []


def _settled(wait: MaskedWait, shown: list[Block], later: list[Block], more: list[Block], scene: Scene) -> Message:
    title = f"{verdict(wait)}: {subject(wait)}"
    ours, theirs = fate(wait, scene.links)
    reason = quoted(wait.reason) if wait.reason and wait.kind != "question" else []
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
    """List the clean-ups on an approved card. Approvers may run them early, and may not see the status message."""
    if (wait.kind, wait.outcome) != ("approval", "approved") or not (timers := wait.run.cleanups):
        return []
    return [section("\n".join(t.at_most([planned(timer) for timer in timers], MOST_CLEANUPS)))]


def planned(timer: MaskedWait) -> str:
    return f"Will run {subject(timer)} {t.when(timer.until or timer.opened)}"


def cleanup_button(ref: Ref) -> Block:
    return button("Clean up now", "clean_up_form", ref)


def without_buttons(message: Message) -> Message:
    """An open card, for someone who was sent a copy and can decide it no longer, such as a former delegate."""
    blocks = [block for block in message.blocks if block["type"] != "actions"]
    return Message(message.text, [*blocks, section("*This no longer waits for you.*")])


def _is_named(wait: MaskedWait) -> bool:
    """Whether the heading names the call. A question or a `ctx.approve` has its text under the heading instead."""
    return wait.kind in VOTED_ON and wait.call.kind != "approve"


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


def _heading(wait: MaskedWait) -> str:
    """A call without a title is headed by its tool alone, since its arguments come next."""
    about = subject(wait, TITLE_CHARS) if wait.kind == "review" or is_titled(wait) else t.inert(wait.call.tool, 64)
    heading = f"*{_question(wait, about)}*"
    return heading + "\nIt may have taken effect. Check before you run it again." * (wait.kind == "doubt")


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
            yield from resume_buttons(wait.run)
            yield button("Cancel", "cancel", Ref(wait.run.id), "danger")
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


def resume_buttons(run: MaskedRun) -> list[Block]:
    """A workflow follows fixed steps, and would not read instructions."""
    ref = Ref(run.id)
    instruct = [button("Resume with instructions", "instruct", ref)] * run.steerable
    return [button("Resume", "resume", ref, "primary"), *instruct]
