"""One of each card and form. `signoff doctor` has Slack validate them, and the tests do so with awkward words."""

from collections.abc import Iterator
from typing import cast

from ....agent.core.limits import CALLS_PER_TURN
from ....agent.core.oversight.freezes import Freeze, Frozen
from ....agent.core.views import MaskedWait
from ....cards import modals
from ....cards.batch import card as batch_card
from ....cards.batch import chooser
from ....cards.kit.blocks import Block, Message
from ....cards.kit.schema_form import Form
from ....cards.wait import ask
from ....cards.wait.card import card
from ....cards.wait.progress import Scene
from .sample_runs import ADA, BEN, DAN, NOW, Story, Words, batch, stories

MENTIONS = {"@finance": "<!subteam^SFINANCE>", "@security": "<!subteam^SSECURITY>"}


def samples() -> Iterator[tuple[str, Message | Block]]:
    """A name, and a card's message or a form's view. One with the same shapes as an earlier one is left out."""
    told, seen = stories(words := Words()), set[frozenset[object]]()
    every = {f"card: {name}": made for name, made in cards(told).items()}
    for name, made in (every | {f"form: {name}": made for name, made in forms(words, told).items()}).items():
        if (shape := frozenset(_shape(made.blocks if isinstance(made, Message) else made))) not in seen:
            seen.add(shape)
            yield name, made


def _shape(node: Block | list[Block]) -> Iterator[object]:
    if isinstance(node, dict):
        yield node.get("type"), node.get("action_id"), node.get("callback_id"), *node
    for inner in node.values() if isinstance(node, dict) else node:
        if isinstance(inner, dict | list):
            yield from _shape(cast(Block, inner))


def cards(told: dict[str, Story]) -> dict[str, Message]:
    carded = {name: [wait for wait in story.run.waits.values() if wait.stages] for name, story in told.items()}
    scene = Scene(now=NOW)
    made = {
        name: card(MaskedWait(told[name].run, waits[-1]), MENTIONS, scene) for name, waits in carded.items() if waits
    }
    words = told["approval"].words
    freeze = Freeze.made("*", f"admin:{ADA}", "Ada", words.reason)
    return made | {
        "with a delegate": card(told["approval"].shown_wait, MENTIONS, Scene(stand_ins={DAN: ADA})),
        "frozen": card(told["approval"].shown_wait, MENTIONS, Scene(frozen=Frozen(1, [freeze]))),
        "batch": batch_card.card(batch(words, 3).shown_waits, MENTIONS),
        "long batch": batch_card.card(batch(words, CALLS_PER_TURN).shown_waits, MENTIONS),
        "batch, partly decided": batch_card.card(batch(words, 3).voted(ADA).shown_waits, MENTIONS),
        "question to the requester": ask.question(told["asked"].shown_wait, 0, "a call", by_message=True),
        "reply to a reviewer": ask.replied(told["replied"].shown_wait, 0, "a call", None),
    }


def forms(words: Words, told: dict[str, Story]) -> dict[str, Block]:
    def at(name: str) -> MaskedWait:
        return told[name].shown_wait

    several = batch(words, 3).shown_waits
    ref = batch_card.ref_of(several, 0, batch_card.likeness(several[0]))
    return {
        "reject": modals.reject(at("approval")),
        "reject all": modals.reject_all(several, ref),
        "choose": chooser.chooser(several, ref.items, chooser.Picks(ref)),
        "ask": modals.query([at("approval")], ref),
        "reply": modals.reply(at("asked"), 0),
        "send back": modals.send_back(at("review")),
        "clean up": modals.clean_up(told["clean-up to come"].shown),
        "resume": modals.instruct(told["pause"].shown),
        "edit": modals.edit(at("edited"), modals.edit_form(at("edited"), words.schema)),
        "answer": modals.answer(at("question")),
        "answer by choice": modals.answer(at("choices")),
        "answer by form": modals.answer(at("form")),
        "start a workflow": modals.workflow(words.tool, words.why, Form(words.form), "{}"),
        "in full": modals.everything(at("cut"), 0),
        "in full, edited": modals.everything(at("edited"), 1),
        "in full, an answer": modals.everything(at("review"), 0),
        "loading": modals.loading(),
        "not done": modals.told(f"This was already approved by <@{BEN}>."),
        "saved": modals.told(modals.EDITED_ONLY, done=True),
    }
