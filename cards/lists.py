"""What one person sees of their own: help, the status list and the Home tab."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..agent.state import Run, Wait
from . import text as t
from .arguments import weight
from .blocks import Block, Message, actions, button, context, divider, header, notice, section
from .reminders import wait_line
from .status import CardLinks, activity, state
from .waits import card, subject

# A view may have 100 blocks and 250 kB. A card has at most 10 blocks, and one that is too heavy becomes a link.
HOME_CARDS = 7
HOME_CARD_BYTES = 180_000
MOST_RUNS = 10
MOST_WAITS = 10
MOST_SERVED = 30


@dataclass(frozen=True)
class Overview:
    waits: Sequence[tuple[Run, Wait, str | None]]
    # All that name the person, which for a long inbox includes a few that they cannot decide.
    total: int
    # Where in the inbox the next page begins, if there is one.
    next: int | None
    runs: Sequence[tuple[Run, str | None, CardLinks]]


def help_message(command: str, served: Sequence[tuple[str, str, bool]]) -> Message:
    """`served` has each agent's name and description, and whether it is a workflow."""
    lines = [
        f"`{command} your request` starts a run. So does mentioning me, or sending me a message.",
        f"`{command} status` lists your runs and what waits for you. So does my Home tab.",
        "Anything risky stops for a person to approve first.",
    ]
    listed = [
        context(f"`{command} {name}{'` opens a form' if form else ' your request`'}", t.escape(t.line(about, 150)))
        for name, about, form in served[:MOST_SERVED]
    ]
    several = len(served) > 1 or served[0][2]
    choose = [section("*To choose who takes it*, begin with their name:"), *listed] if several else []
    return Message(f"How to use {command}", [section("\n".join(lines)), *choose])


def form_offer(name: str, place: str) -> Message:
    return notice(
        f"*{t.escape(name)}* starts with a form.", *actions([button("Fill in", "open_form", place, "primary")])
    )


def _run_block(run: Run, url: str | None, links: CardLinks) -> Block:
    title = f"{state(run)}  ·  {t.link(url, t.escape(run.agent))}  ·  {t.inert(run.hide(run.request), 60)}"
    return section("\n".join([title, *activity(run, links, 1)]))


def status_list(overview: Overview) -> Message:
    blocks = [section("*Waiting for you*")]
    blocks += [section(wait_line(*entry)) for entry in overview.waits] or [context(_nothing(overview))]
    if overview.next is not None:
        blocks.append(context(f"These are the oldest of {overview.total:,}. My Home tab has them all."))
    blocks.append(section("*Your runs*"))
    blocks += [_run_block(*entry) for entry in overview.runs] or [context("You have no runs yet.")]
    return Message(f"Status: {overview.total:,} waiting for you, {t.count(len(overview.runs), 'recent run')}", blocks)


def home(overview: Overview, mentions: t.Mentions, command: str, *, start: int = 0, banner: str = "") -> Block:
    blocks = [section(banner)] if banner else []
    blocks.append(header(f"Waiting for you ({overview.total:,})" if overview.waits else "Waiting for you"))
    room = HOME_CARD_BYTES
    for run, wait, url in overview.waits:
        shown = card(run, wait, mentions, at_home=True).blocks
        if weight(shown) > room:
            shown = [section(wait_line(run, wait, url))]
        room -= weight(shown)
        blocks += [*shown, divider()]
    if not overview.waits:
        blocks.append(context(_nothing(overview)))
    pages = [button("Back to the oldest", "home_first", 0)] if start else []
    pages += [] if overview.next is None else [button("Next page", "home_next", overview.next)]
    blocks += [*actions(pages), header("Your runs")]
    blocks += [_run_block(*entry) for entry in overview.runs] or [context(f"None yet. Start one with `{command}`.")]
    return {"type": "home", "blocks": blocks, "private_metadata": str(start)}


def _nothing(overview: Overview) -> str:
    return "Nothing is waiting for you." if overview.next is None else "The oldest ones are for other people to decide."


def receipt(run: Run, wait_id: int, action: str) -> str:
    """What a click on the Home tab did, since its card is gone and the next has taken its place."""
    if (wait := run.waits.get(wait_id)) is None:
        return "✅ Done."
    verb = "approved" if action == "approve" else "answered" if wait.kind == "question" else "decided on"
    return f"✅ You {verb} {subject(run, wait)} for {t.user(run.requester)}."


def home_unavailable(banner: str) -> Block:
    blocks = [*([section(banner)] if banner else []), section("I cannot load your inbox just now. Nothing is lost.")]
    return {"type": "home", "blocks": blocks + actions([button("Try again", "home_first", 0)])}
