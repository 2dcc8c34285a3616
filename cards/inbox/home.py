"""The Home tab. After a click, no card moves.

The second tap of a double tap lands on whatever is in that place by then, which must not be another card's button.
So a click keeps the blocks that were shown, and puts a receipt where the buttons were. Only Refresh and the paging
buttons bring other cards, and those buttons are above all the cards. The id of a card's first block records which
waits the card showed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

from ...agent.core.oversight.freezes import Frozen
from ...agent.core.views import MaskedWait
from ..admin import freezes
from ..admin import overview as admin
from ..batch import card as batch_card
from ..kit import text as t
from ..kit.arguments import Listing
from ..kit.blocks import Block, actions, button, context, divider, header, section, weight
from ..run.entries import Entry, entry_lines, or_apology, standing_in
from ..wait.card import card
from ..wait.progress import IN_A_MESSAGE, Scene
from .overview import Overview, absence, caveat, own_runs
from .receipts import Receipt

# A view may have 100 blocks and 250 kB. A card for which there is no room becomes a link.
HOME_CARDS = 6
HOME_CARD_BLOCKS = 56
HOME_CARD_BYTES = 180_000
# A card's block id holds its waits as a bit mask, and may have 255 characters. So their numbers span at most this.
WIDEST_BATCH = 800
PHONE_CHARS = 44
BUTTON_MARGIN_CHARS = 5
# A mention, a link or a time, and about how long each is drawn.
_TAG = re.compile("<[^>]*>")
TAG_CHARS = 10


class Slot(NamedTuple):
    """What a card showed: one wait, or those of a batch."""

    run: str
    waits: tuple[int, ...]
    # The sum of their revisions, which goes up when any of them does.
    revisions: int

    @classmethod
    def of(cls, entry: Entry) -> Self:
        first = min(wait.id for wait in entry.waits)
        waits = [wait for wait in entry.waits if wait.id < first + WIDEST_BATCH]
        return cls(waits[0].run.id, tuple(sorted(wait.id for wait in waits)), sum(wait.revision for wait in waits))

    def __str__(self) -> str:
        first = self.waits[0]
        return f"{self.run}:{first}:{sum(1 << (wait - first) for wait in self.waits):x}:{self.revisions}"

    @classmethod
    def parse(cls, text: str) -> Self:
        run, first, bits, revisions = text.split(":")
        waits = (int(first) + bit for bit in range(4 * len(bits)) if int(bits, 16) >> bit & 1)
        return cls(run, tuple(waits), int(revisions))


def _with_id(block: Block, name: str) -> Block:
    return block | {"block_id": name}


def _id(block: Block) -> str:
    return block.get("block_id", "")


def _split_foot(blocks: list[Block]) -> tuple[list[Block], list[Block]]:
    """A card's foot is its buttons and the section above them, which says whom it waits for, or else its receipt."""
    for start, block in enumerate(blocks):
        if _id(block).startswith("receipt:"):
            return blocks[:start], blocks[start:]
    kinds = [block["type"] for block in blocks]
    start = kinds.index("actions") if "actions" in kinds else len(blocks)
    if kinds[start - 1 : start + 1] == ["section", "actions"]:
        start -= 1
    return blocks[:start], blocks[start:]


def _lines(block: Block) -> int:
    """About how many lines of text would be as tall on a phone, with the gap below. A row of buttons is two."""
    if block["type"] != "actions":
        drawn = _TAG.sub("-" * TAG_CHARS, block["text"]["text"]) if block["type"] == "section" else ""
        return 1 + sum(1 + len(line) // PHONE_CHARS for line in drawn.split("\n"))
    rows, room = 0, 0
    for width in (len(one["text"]["text"]) + BUTTON_MARGIN_CHARS for one in block["elements"]):
        rows, room = (rows + 1, PHONE_CHARS - width) if width > room else (rows, room - width)
    return 2 * rows


def _filler(lines_lost: int) -> list[Block]:
    """Blank lines where buttons were, or the next card would move up into their place."""
    return [section("\n".join("\u2800" * (lines_lost - 1)))] if lines_lost > 1 else []


def home(
    overview: Overview,
    mentions: t.Mentions,
    command: str,
    *,
    start: int = 0,
    banner: str = "",
    frozen: Frozen = IN_A_MESSAGE.frozen,
    oversight: admin.Oversight | None = None,
) -> Block:
    """The Home view. An admin's `oversight` goes above and below the cards, and leaves less room for them."""
    above, below = list[Block](), list[Block]()
    if oversight:
        above = [freezes.heading(oversight.freezes)]
        below = [_with_id(header("Admin"), "admin"), *admin.details(oversight)]
    pages = [button("Refresh", "home_refresh", start)]
    pages += [] if overview.next is None else [button("Next page", "home_next", overview.next)]
    pages += [button("Back to the oldest", "home_first", 0)] if start else []
    blocks = [*([section(banner)] if banner else []), *above, *absence(overview), _count(overview)]
    blocks += [*caveat(overview), *(_with_id(row, f"pages:{overview.next}") for row in actions(pages))]
    cards: list[Block] = []
    for number, entry in enumerate(overview.waits, 1):
        draw = partial(_card, entry, mentions, frozen, above + below + cards, overview.waits[number:])
        first, *rest = or_apology(entry.waits[0].run, draw)
        cards += [_with_id(first, f"card:{Slot.of(entry)}"), *rest, divider()]
    return _view(blocks + cards + below + _rest(overview, command), start)


def _view(blocks: list[Block], start: int) -> Block:
    return {"type": "home", "blocks": blocks, "private_metadata": str(start)}


def _count(overview: Overview) -> Block:
    return _with_id(header(f"Waiting for you ({overview.total:,})" if overview.waits else "Waiting for you"), "count")


def _card(
    entry: Entry, mentions: t.Mentions, frozen: Frozen, before: list[Block], after: Sequence[Entry]
) -> list[Block]:
    waits, scene = (
        entry.waits,
        Scene(at_home=True, frozen=frozen, links={entry.waits[0].id: entry.url} if entry.url else {}),
    )
    message = batch_card.card(waits, mentions, scene) if waits[1:] else card(waits[0], mentions, scene)
    title, *rest = message.blocks
    whole = [title, *map(context, standing_in(entry)), *rest]
    # Each later card needs at least a line, the request and a divider.
    fits = len(before) + len(whole) + 3 * len(after) < HOME_CARD_BLOCKS
    return whole if fits and weight(before + whole) <= HOME_CARD_BYTES else entry_lines(entry)


def _rest(overview: Overview, command: str, unseen: int = 0) -> list[Block]:
    """All that is below the cards. `unseen` cards are counted at the top, and would be drawn by Refresh."""
    blocks = [context(f"{t.count(unseen, 'more card')} for you. Refresh is at the top.")] if unseen else []
    blocks += [] if overview.next is None else [context("More are waiting. Next page is at the top.")]
    blocks += [header("Your runs"), *(own_runs(overview) or [context(f"None yet. Start one with `{command}`.")])]
    return [_with_id(blocks[0], "rest"), *blocks[1:]]


def unavailable(banner: str) -> Block:
    blocks = [*([section(banner)] if banner else []), section("I cannot load your inbox just now. Nothing is lost.")]
    return {"type": "home", "blocks": blocks + actions([button("Try again", "home_first", 0)])}


@dataclass
class Page:
    """A Home tab as it was shown, to be changed in place."""

    start: int
    top: list[Block] = field(default_factory=list[Block])
    cards: dict[Slot, list[Block]] = field(default_factory=dict[Slot, list[Block]])
    # An admin's waits and tools, which a click on a card leaves as they are.
    admin: list[Block] = field(default_factory=list[Block])
    # Empty for a view that was not made by `home`, such as one of release 0.1.
    rest: list[Block] = field(default_factory=list[Block])

    @classmethod
    def of(cls, view: Block) -> Self:
        page = cls(int(view.get("private_metadata") or 0))
        part = page.top
        for block in view["blocks"]:
            if _id(block).startswith("card:"):
                part = page.cards.setdefault(Slot.parse(_id(block).removeprefix("card:")), [])
            elif _id(block) == "admin":
                part = page.admin
            elif _id(block) == "rest":
                part = page.rest
            part.append(block)
        return page

    @property
    def view(self) -> Block:
        cards = [block for blocks in self.cards.values() for block in blocks]
        return _view([*self.top, *cards, *self.admin, *self.rest], self.start)

    def holding(self, block_id: str) -> Slot | None:
        return next((slot for slot, blocks in self.cards.items() if block_id in map(_id, blocks)), None)

    def is_settled(self, slot: Slot) -> bool:
        return f"receipt:{slot}" in map(_id, self.cards[slot])

    def settle(self, slot: Slot, receipt: Receipt) -> None:
        """Put the receipt in the place of the card's foot, or of an earlier receipt."""
        title, *details, end = (block for block in self.cards[slot] if not _id(block).startswith("remark:"))
        heading = _with_id(section(f"*{receipt.title}*"), _id(title))
        text = _with_id(section(receipt.text), f"receipt:{slot}")
        details, foot = _split_foot(details)
        lines_lost = sum(map(_lines, [title, *foot])) - _lines(heading) - _lines(text)
        self.cards[slot] = [heading, *details, text, *_filler(lines_lost), end]

    def redraw(self, slot: Slot, waits: Sequence[MaskedWait]) -> None:
        """Show the arguments as the reader has edited them. The edit was in a form, so no second tap can go astray."""
        title, *_, end = self.cards[slot]
        details = (
            Listing(waits[0].call.arguments, waits[0].before, meanings=waits[0].call.meanings).blocks
            if len(waits) == 1
            else []
        )
        self.cards[slot] = [title, *details, end]

    def remark(self, slot: Slot | None, text: str) -> None:
        """Put this under a card's buttons or, with no card, at the very end."""
        blocks = self.cards[slot] if slot else self.rest
        blocks[:] = (block for block in blocks if not _id(block).startswith("remark:"))
        blocks.insert(len(blocks) - bool(slot), _with_id(section(text), f"remark:{slot}"))

    def skip_none(self, closed: int) -> None:
        """Move the next page's start back by the `closed` waits that have left this page, so that none is skipped."""
        for number, row in enumerate(self.top):
            if (then := _id(row).removeprefix("pages:")).isdecimal() and _id(row).startswith("pages:"):
                moved = {"value": str(max(int(then) - closed, 0))}
                buttons = [one | moved if one["action_id"] == "home_next" else one for one in row["elements"]]
                self.top[number] = row | {"elements": buttons}

    def update(self, overview: Overview, command: str) -> None:
        """Update the parts that cannot move a card: the count, and all that is below the cards."""
        self.top = [_count(overview) if _id(block) == "count" else block for block in self.top]
        shown = {(slot.run, wait) for slot in self.cards if not self.is_settled(slot) for wait in slot.waits}
        unseen = sum(any((wait.run.id, wait.id) not in shown for wait in entry.waits) for entry in overview.waits)
        self.rest = _rest(overview, command, unseen)
