"""How to ask: the help, the offer of a workflow's form, and what could not be read."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .kit import text as t
from .kit.blocks import Message, actions, button, context, notice, section

MOST_SERVED = 30
MOST_GAPS = 12


class Entry(NamedTuple):
    name: str
    about: str
    takes: Literal["request", "form", "nothing"]


def help_message(command: str, served: Sequence[Entry], *, tokens: bool = False, admins: bool = False) -> Message:
    """`tokens` and `admins` say whether anyone here may use those two commands."""
    asking = f"`{command} your request` starts a run. So does mentioning me, or sending me a message."
    lines = [
        asking if served else "No agent takes requests here. I bring you what other programs ask to have approved.",
        f"`{command} status` lists your runs and what waits for you. So does my Home tab.",
        f"`{command} away until Monday @colleague` stops your reminders, and may name someone to stand in for you. "
        f"`{command} back` ends that.",
    ]
    if tokens:
        lines.append(f"`{command} token` gives you a token for your coding agent or scripts.")
    if admins:
        lines.append(f"`{command} admin` is for admins, who can freeze tools and step into any run.")
    if served:
        lines.append("Anything risky stops for a person to approve first. To add to a run, mention me in its thread.")
    endings = {"request": " your request`", "form": "` opens a form", "nothing": "`"}
    listed = [
        context(f"`{command} {name}{endings[takes]}", t.escaped_line(about, 150))
        for name, about, takes in served[:MOST_SERVED]
    ]
    if len(served) > MOST_SERVED:
        listed.append(context("Also: " + ", ".join(f"`{entry.name}`" for entry in served[MOST_SERVED:])))
    if len(served) > 1:
        listed.insert(0, section("*To choose who takes it*, begin with their name. Otherwise the first one does."))
    return Message(f"How to use {command}", [section("\n".join(lines)), *listed])


def form_offer(name: str, place: str) -> Message:
    fill_in = button("Fill in", "open_form", place, "primary")
    return notice(f"*{t.escape(name)}* starts with a form.", *actions([fill_in]))


def with_gaps(receipt: Message | None, gaps: Sequence[str]) -> Message | None:
    """A receipt, if there is one, followed by sentences on what the agent was not given."""
    if not gaps:
        return receipt
    shown = (
        [*gaps[: MOST_GAPS - 2], "There is more that I could not read.", gaps[-1]] if len(gaps) > MOST_GAPS else gaps
    )
    told = notice("\n".join(t.escaped_line(gap, 240) for gap in shown))
    return Message(receipt.text, [*receipt.blocks, *told.blocks]) if receipt else told
