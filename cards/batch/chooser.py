"""The form behind Choose: the calls of a batch a page at a time, each with a tick."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from ...agent.core.limits import TITLE_CHARS
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import (
    Block,
    actions,
    button,
    context,
    divider,
    flowed,
    label,
    modal,
    paragraph,
    rich,
    section,
    weight,
    words,
)
from ..kit.refs import Ref
from ..wait import ask
from ..wait.budget import budget_use
from ..wait.card import ref_of
from ..wait.details import Details, details, written_since
from .card import calls_of, state_of

PAGE_ITEMS = 16
# A view may have 100 blocks and 250 kB. These are for the calls, and leave room for the rest.
PAGE_BLOCKS = 88
PAGE_BYTES = 180_000
# What a call has besides its details: its state, its buttons and a divider.
FRAME_BLOCKS = 3
TICK = "tick"
BANNER = "banner"


class Picks(NamedTuple):
    """Where someone is in a batch, and what they have ticked. It travels in the form, so any replica can go on."""

    batch: Ref
    page: int = 0
    ticked: frozenset[int] = frozenset()
    # Counts redrawings. Slack keeps the state of a block whose id stays, and would then ignore `ticked`.
    drawn: int = 0

    def __str__(self) -> str:
        return f"{self.batch}/{self.page}/{'.'.join(map(str, sorted(self.ticked)))}/{self.drawn}"

    @classmethod
    def of(cls, view: Block) -> Self | None:
        """Read from a view: the list itself, with its ticks as they are now, or a form that was opened from it."""
        if not (stored := view.get("private_metadata", "").partition("|")[2]):
            return None
        batch, page, listed, drawn = stored.split("/")
        ticked = {int(number) for number in listed.split(".") if number}
        for block_id, state in view["state"]["values"].items():
            if TICK in state:
                number = int(block_id.partition(":")[0])
                ticked = ticked | {number} if state[TICK].get("selected_options") else ticked - {number}
        return cls(Ref.parse(batch), int(page), frozenset(ticked), int(drawn) + 1)


def pages(waits: Sequence[MaskedWait]) -> list[list[MaskedWait]]:
    """Split the waits into pages, which are the same for everyone, whatever they may decide."""
    found: list[list[MaskedWait]] = []
    blocks = heavy = 0
    for wait in waits:
        shown = _described(0, wait).blocks
        needs, weighs = len(shown) + FRAME_BLOCKS, weight(shown)
        if not found or len(found[-1]) == PAGE_ITEMS or blocks + needs > PAGE_BLOCKS or heavy + weighs > PAGE_BYTES:
            found.append([])
            blocks = heavy = 0
        found[-1].append(wait)
        blocks, heavy = blocks + needs, heavy + weighs
    return found


def chooser(
    waits: Sequence[MaskedWait], theirs: Collection[int], picks: Picks, banner: str = "", tick: bool | None = None
) -> Block:
    """`theirs` are the waits that this person can vote on now. `tick` ticks or unticks the page. `banner` is mrkdwn."""
    paged = pages(waits)
    at = min(picks.page, len(paged) - 1)
    before, here = sum(map(len, paged[:at])), {wait.id for wait in paged[at]}
    ticked = picks.ticked if tick is None else picks.ticked | here if tick else picks.ticked - here
    picks = picks._replace(page=at, ticked=ticked.intersection(theirs))

    advice = "Tick those to approve. The rest go on waiting." if theirs else "None of these is waiting for you."
    blocks = [*_banner(banner), section(f"*{calls_of(waits)}* for {t.user(waits[0].run.requester)}\n{advice}")]
    blocks += written_since(next((wait for wait in waits if wait.open), waits[-1]))
    elsewhere = len(picks.ticked - here)
    where = [context(f"Page {at + 1} of {len(paged)}", f"{elsewhere} ticked on other pages" * bool(elsewhere))]
    ticks = [button("Tick this page", "tick_page", picks.batch), button("Untick it", "untick_page", picks.batch)]
    blocks += [*(where if paged[1:] else []), *actions(ticks if here.intersection(theirs) else []), divider()]
    for number, wait in enumerate(paged[at], before + 1):
        blocks += _entry(number, wait, wait.id in theirs, picks)
    turns = [("Previous", at - 1)] * (at > 0) + [("Next", at + 1)] * (at + 1 < len(paged))
    blocks += [*(where if turns else []), *actions([button(name, f"pick_{to}", picks.batch) for name, to in turns])]
    title, submit = ("Choose", "Approve ticked") if theirs else ("In full", "")
    return modal(title, blocks, submit=submit, callback="pick", about=f"{picks.batch}|{picks}")


def _described(number: int, wait: MaskedWait) -> Details:
    """A call's heading and details, in as few blocks as will hold them."""
    shown, asked = details(wait), ask.discussion([wait])
    blocks = [rich(paragraph(words(f"{number}. {t.line(wait.call.title or wait.call.tool, TITLE_CHARS)}", "bold")))]
    for block in (*shown.blocks, *asked.blocks, *map(context, budget_use([wait]) if wait.open else [])):
        if block["type"] == blocks[-1]["type"] == "rich_text":
            blocks[-1] = flowed([*blocks[-1]["elements"], *block["elements"]])
        else:
            blocks.append(block)
    return Details(blocks, shown.cut or asked.cut)


def _entry(number: int, wait: MaskedWait, is_theirs: bool, picks: Picks) -> list[Block]:
    shown, ref = _described(number, wait), ref_of(wait)
    blocks = shown.blocks
    if state := state_of(wait, picks.batch.like):
        blocks.append(context(state))
    controls: list[Block] = []
    if is_theirs:
        option = {"text": label(f"Approve no. {number}", 75), "value": str(wait.id)}
        ticked = {"initial_options": [option]} if wait.id in picks.ticked else {}
        controls.append({"type": "checkboxes", "action_id": TICK, "options": [option], **ticked})
        controls += [button("Edit", "edit", ref)] * bool(wait.stage.editable) + [button("Reject", "reject", ref)]
    controls += [button("Show all", "show_all", ref)] * shown.cut
    return [*blocks, *(row | {"block_id": f"{wait.id}:{picks.drawn}"} for row in actions(controls)), divider()]


def _banner(text: str) -> list[Block]:
    return [section(text) | {"block_id": BANNER}] if text else []


def within(view: Block, picks: Picks) -> Block:
    """A form for one call, which takes the list's place and leads back to it."""
    back = actions([button("Back to the list", f"pick_{picks.page}", picks.batch)])
    return view | {"blocks": [*view["blocks"], *back], "private_metadata": f"{view['private_metadata']}|{picks}"}


def with_banner(shown: Block, text: str) -> Block:
    """A view that Slack has sent us, with a line on top. Its blocks keep their ids, and so their ticks."""
    kept = {key: shown[key] for key in ("type", "title", "submit", "close", "callback_id") if shown.get(key)}
    blocks = [*_banner(text), *(block for block in shown["blocks"] if block["block_id"] != BANNER)]
    return kept | {"blocks": blocks, "private_metadata": shown["private_metadata"]}
