"""Freezes as an admin and the operators' channel see them. On a list, no button acts: each opens a form."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ...agent.core.oversight.freezes import EVERYTHING, NAME_CHARS, REASON_CHARS, Freeze
from ...agent.core.people import is_admin, is_operator
from ...agent.core.views import MaskedCall, MaskedRun
from ..kit import text as t
from ..kit.blocks import Block, Message, actions, button, context, label, modal, notice, section
from ..run.entries import asker

NAME, REASON = "name", "reason"
MOST_LISTED = 5
LISTED_REASON_CHARS = 100


class Effect(NamedTuple):
    """What a freeze was found to do, once it was stored. A None is something that could not be found out."""

    # The tools, workflows and agents that its name fits.
    fits: Sequence[str] | None = None
    # Other names that the admin may have meant, and which are not frozen.
    others: Sequence[str] = ()
    running: Sequence[tuple[MaskedRun, MaskedCall]] | None = None
    # How many more running calls there are, which were not looked at.
    unread: int = 0


def what(name: str) -> str:
    return "everything" if name == EVERYTHING else t.inert(name, NAME_CHARS)


def _names(names: Sequence[str]) -> str:
    return ", ".join(t.at_most([what(name) for name in names], MOST_LISTED))


def _who(by: str, who: str) -> str:
    return t.user(by) if is_admin(by) else t.escaped_line(who, 80) + ", at the terminal," * is_operator(by)


def _reason(reason: str, most: int = REASON_CHARS) -> list[str]:
    return [f"Reason: {t.inert(reason, most)}"] if reason else []


def _story(freeze: Freeze, reason_chars: int = REASON_CHARS) -> str:
    said = f"🧊 {_who(freeze.by, freeze.who)} froze {what(freeze.name)}, {t.when(freeze.at)}."
    return "\n".join([said, *_reason(freeze.reason, reason_chars)])


_FITS_NOTHING = "⚠️ *This stops nothing that I know of.* No tool, workflow or agent has that name."


def listing(freezes: Sequence[Freeze], unknown: Sequence[str], most: int) -> list[Block]:
    """The `most` newest, each with Thaw. `unknown` has the names that fit nothing."""
    shown, left = freezes[::-1][:most], freezes[::-1][most:]
    rows = [
        section(_story(freeze, LISTED_REASON_CHARS) + f"\n{_FITS_NOTHING}" * (freeze.name in unknown))
        | {"accessory": button("Thaw", "admin_thaw_form", freeze.name)}
        for freeze in shown
    ]
    return rows + ([context(f"Also frozen: {_names([freeze.name for freeze in left])}")] if left else [])


def heading(freezes: Sequence[Freeze]) -> Block:
    """The heading, with the Freeze button. Its height is fixed, so that a new freeze moves no card on Home."""
    state = f"🧊 {len(freezes):,} in force" if freezes else "Nothing is frozen."
    state = "🧊 Everything is frozen." if any(freeze.name == EVERYTHING for freeze in freezes) else state
    return section(f"*Freezes*\n{state}") | {"accessory": button("Freeze", "admin_freeze_form", "form", "danger")}


def form() -> Block:
    def field(id: str, title: str, hint: str, most: int) -> Block:
        element = {"type": "plain_text_input", "action_id": "value", "max_length": most}
        words = {"label": label(title, 200), "hint": label(hint, 300)}
        return {"type": "input", "block_id": id, "optional": True, "element": element, **words}

    blocks = [
        section("No frozen call starts until you thaw it. Requests and votes are still taken."),
        field(NAME, "Tool, workflow or agent", "Leave it empty for everything. A pattern works: deploy_*", NAME_CHARS),
        field(REASON, "Reason", "Everyone whose run it holds will read this.", REASON_CHARS),
    ]
    return modal("Freeze", blocks, submit="Freeze", callback="admin_freeze")


def _freeze_button(name: str, reason: str, number: int) -> Block:
    value = f"{name}\n{t.cut(reason, REASON_CHARS)}"
    words = "Freeze everything" if name == EVERYTHING else f"Freeze {t.line(name, 64)}"
    return button(words, f"admin_freeze_{number}", value, "danger")


def _running(effect: Effect) -> str:
    if effect.running is None:
        return "I could not find out whether any call was already running."
    unread = [f"I did not look at {t.count(effect.unread, 'older running call')}."] if effect.unread else []
    if not effect.running:
        return "\n".join(unread) or "No such call was running."
    calls = [f"• {t.inert(call.tool, 64)} for {asker(run)}, run `{run.id}`" for run, call in effect.running]
    return "\n".join(["*Already running, and not stopped:*", *t.at_most(calls, MOST_LISTED), *unread])


_UNCONFIRMED = (
    "⚠️ Redis's replicas have not confirmed this freeze, so a failover could undo it. After one, freeze again."
)


def frozen(freeze: Freeze, effect: Effect, typed: str, *, confirmed: bool = True) -> Message:
    """The answer to a freeze. `typed` is all that the admin wrote, in case its first word was not meant as a name."""
    name, thaw = what(freeze.name), button("Thaw", "admin_thaw_form", freeze.name)
    offers = [_freeze_button(other, freeze.reason, number) for number, other in enumerate(effect.others, 1)]
    doubt = [] if confirmed else [section(_UNCONFIRMED)]
    if freeze.name != EVERYTHING and not effect.fits and not effect.running:
        if effect.fits is None:
            title, why = "⚠️ *This may have stopped nothing.*", "I could not check that anything is called that."
        else:
            title, why = "⚠️ *This has stopped nothing that I know of.*", "No tool, workflow or agent is called that."
        lines = [title, f"I took {name} for the name. {why} That name is frozen all the same, and *nothing else*."]
        undo = thaw | {"text": label(f"Thaw “{t.line(freeze.name, 20)}”", 75)}
        everything = _freeze_button(EVERYTHING, typed if freeze.reason else "", 0)
        return Message(title, [section("\n".join(lines)), *doubt, *actions([everything, *offers, undo])])
    title = "🧊 *Everything is frozen.*" if freeze.name == EVERYTHING else f"🧊 {name} *is frozen.*"
    lines = [title, *_reason(freeze.reason)]
    if freeze.name == EVERYTHING:
        lines.append("No call starts until you thaw it, except clean-ups. Requests and votes are still taken.")
    else:
        exact = [fitted.lower() for fitted in effect.fits or ()] in ([], [freeze.name])
        lines += [] if exact else [f"It fits {_names(effect.fits or ())}."]
        lines.append(
            "Neither it nor anything that it calls starts until you thaw it. Requests and votes are still taken."
        )
        lines += [] if exact else ["Clean-ups still run. To stop one, freeze its exact name."]
    also = [section(f"⚠️ I read {_names(effect.others)} as part of the reason, and did not freeze that.")]
    blocks = [section("\n".join(lines)), *doubt, section(_running(effect)), *also * bool(offers)]
    return Message(title, [*blocks, *actions([*offers, thaw])])


def _remaining(others: Sequence[Freeze]) -> str:
    return f"Stays frozen: {_names([other.name for other in others])}" if others else "Nothing else is frozen."


def not_frozen(name: str, freezes: Sequence[Freeze]) -> Message:
    subject = "There is no freeze of everything" if name == EVERYTHING else f"There is no freeze named {what(name)}"
    rest = "These are in force:" if freezes else "Nothing is frozen."
    return notice(f"{subject}, so nothing was thawed. {rest}", *listing(freezes, (), 2 * MOST_LISTED))


def confirm_thaw(freeze: Freeze, others: Sequence[Freeze], calls: int, still: int, unread: int) -> Block:
    """`calls` would go on, `still` would stay held by something else, and `unread` held runs were not counted."""
    count = ("At least " if unread else "") + t.count(calls, "held call")
    lines = [f"*{count} would start*, once checked again." if calls or unread else "*No held call would start.*"]
    if still:
        lines.append(f"{t.count(still, 'call')} would stay held by another freeze or a pause.")
    if unread:
        lines.append(f"I did not count those of {t.count(unread, 'more held run')}.")
    blocks = [section(_story(freeze)), section("\n".join(lines)), context(_remaining(others))]
    return modal("Thaw", blocks, submit="Thaw", callback="admin_thaw", about=json.dumps([freeze.name, freeze.at]))


def thawed(name: str, others: Sequence[Freeze]) -> Message:
    said = f"☀️ You thawed {what(name)}. Each call that it held is checked again before it starts."
    return notice(said, context(_remaining(others)))


def news(record: Block, *, fits_nothing: bool, in_force: Sequence[Freeze]) -> Message:
    """For the operators' channel, from a change's audit record. It may be posted late, so it gives the time."""
    name, by = record["frozen"], record.get("by", "")
    who = _who(f"admin:{by}" if record.get("role") == "admin" else by, record.get("who", by))
    is_freeze = record["event"] == "frozen"
    said = f"🧊 {who} froze" if is_freeze else f"☀️ {who} thawed"
    lines = [f"{said} {what(name)}, {t.when(record['at'])}.", *_reason(record.get("reason", ""))]
    now = f"Frozen now: {_names([one.name for one in in_force]) or 'nothing'}"
    return notice("\n".join(lines + [_FITS_NOTHING] * (is_freeze and fits_nothing)), context(now))
