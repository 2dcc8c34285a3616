"""The admin's overview: the freezes, the oldest waits and the tools, as a message or as a part of Home."""

from collections.abc import Sequence
from typing import NamedTuple

from ...agent.core.oversight.freezes import Freeze
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, Message, context, divider, section
from . import freezes, waits

MOST_WAITS = 5
MOST_FREEZES, MOST_FREEZES_AT_HOME = 8, 3
TOOL_CHARS = 1_200


class Tools(NamedTuple):
    """Names of tools and permits. A name is in both lists if one agent has it with a policy and another without."""

    without_policy: Sequence[str]
    with_policy: Sequence[str]
    # A sentence for each source whose tools could not be listed.
    gaps: Sequence[str] = ()


class Oversight(NamedTuple):
    freezes: Sequence[Freeze]
    # The names of those freezes that fit nothing.
    unknown: Sequence[str]
    # The waits of each of the oldest cards, and how many approvals are open in all.
    cards: Sequence[Sequence[MaskedWait]]
    open: int
    # None until a replica has published them.
    tools: Tools | None


def _listed(names: Sequence[str]) -> str:
    shown, room = list[str](), TOOL_CHARS
    for name in (t.inert(name, 64) for name in names):
        if (room := room - t.size(name) - 2) < 0:
            break
        shown.append(name)
    return ", ".join(shown) + f" and {len(names) - len(shown):,} more" * (len(shown) < len(names))


def _tools(tools: Tools | None) -> list[Block]:
    if tools is None:
        return [section("*Tools*\nThey have not been listed yet. Look again in a minute.")]
    bare, guarded = tools.without_policy, tools.with_policy
    lacking = f"⚠️ *{len(bare):,} with no policy of their own:* {_listed(bare)}" if bare else "None lacks a policy."
    gaps = t.at_most([f"⚠️ {t.escaped_line(gap, 200)}" for gap in tools.gaps], 3)
    return [
        section(f"*Tools*\n{lacking}"),
        *([section(f"🔒 {len(guarded):,} with a policy: {_listed(guarded)}")] if guarded else []),
        context("\n".join([*gaps, "At a terminal, `signoff tools` gives each policy, and who may ask."])),
    ]


def details(seen: Oversight, most_freezes: int = MOST_FREEZES_AT_HOME) -> list[Block]:
    """The whole overview, except for the heading of the freezes."""
    listed = freezes.listing(seen.freezes, seen.unknown, most_freezes)
    return [*listed, divider(), *waits.oldest(seen.cards, seen.open), divider(), *_tools(seen.tools)]


def message(seen: Oversight, command: str) -> Message:
    blocks = [freezes.heading(seen.freezes), *details(seen, MOST_FREEZES)]
    title = f"Admin: {t.count(len(seen.freezes), 'freeze')}, {t.count(seen.open, 'open approval')}"
    return Message(title, [*blocks, context(f"`{command} admin help` lists what you can type.")])


def usage(command: str) -> str:
    return "\n".join(
        [
            f"`{command} admin` shows the freezes, the oldest waits and the tools. After it you can add:",
            "• `freeze` to stop everything",
            "• `freeze NAME reason` for one tool, workflow or agent",
            "• `thaw` or `thaw NAME`",
            "• `pause RUN`, `resume RUN` or `cancel RUN`",
            "• `reassign WAIT @people`",
        ]
    )
