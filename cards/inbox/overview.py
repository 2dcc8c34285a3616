"""One person's waits and runs: the status list, and the parts of it that the Home tab shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ...agent.core.views import MaskedRun
from ..kit import text as t
from ..kit.blocks import Block, Message, context, section
from ..run.entries import Entry, entry_lines, or_apology, request_line
from ..run.status import CardLinks, in_brief

MOST_RUNS = 10
# Of the unfinished runs that a list has no room for: how many are linked to, and how many are counted.
MOST_OLDER = 15
MOST_COUNTED = 50
MOST_WAITS = 10
MOST_OUTCOMES = 2


class Away(NamedTuple):
    until: float
    delegate: str | None
    # The slash command, with which they can say that they are back.
    command: str


@dataclass(frozen=True)
class Overview:
    waits: Sequence[Entry]
    # How many waits name the person. For a long inbox, that includes a few that they cannot decide.
    total: int
    # Where in the inbox the next page begins, if there is one.
    next: int | None
    runs: Sequence[tuple[MaskedRun, str | None, CardLinks]]
    # Slack could not say which groups the person is in.
    partial: bool = False
    away: Away | None = None
    # How many of their runs are still going, and are not among `runs`.
    more_runs: int = 0
    # Links to the first of those.
    older: Sequence[str | None] = ()


def _run_entry(run: MaskedRun, url: str | None, links: CardLinks) -> list[Block]:
    about = [t.link(url, t.escape(run.agent)), f"token {t.inert(run.token, 40)}" if run.token else ""]
    about.append(t.when(run.ended) if run.ended else f"started {t.when(run.started)}")
    return [section(in_brief(run, links, MOST_OUTCOMES)), request_line(run, *about)]


def own_runs(overview: Overview) -> list[Block]:
    blocks = [block for entry in overview.runs for block in or_apology(entry[0], partial(_run_entry, *entry))]
    if not overview.more_runs:
        return blocks
    links = [t.link(url, str(number)) for number, url in enumerate(overview.older, len(overview.runs) + 1) if url]
    which = f": {', '.join(links)}{', …' * (overview.more_runs > len(links))}" if links else "."
    counted = "At least " * (overview.more_runs == MOST_COUNTED) + t.count(overview.more_runs, "older run")
    return [*blocks, context(f"{counted} of yours still going{which}")]


def absence(overview: Overview) -> list[Block]:
    if (away := overview.away) is None:
        return []
    delegate = f" {t.user(away.delegate)} stands in for you where a policy allows it." if away.delegate else ""
    back = f"`{away.command} back` ends that."
    return [section(f"🌴 *You are away* until {t.when(away.until)}, and get no reminders.{delegate} {back}")]


def caveat(overview: Overview) -> list[Block]:
    if overview.partial:
        return [context("⚠️ Slack could not say which groups you are in, so some approvals may be missing here.")]
    if overview.waits:
        return []
    return [context("Nothing is waiting for you." if overview.next is None else "The oldest are for others to decide.")]


def status_list(overview: Overview) -> Message:
    blocks = [*absence(overview), section("*Waiting for you*"), *caveat(overview)]
    blocks += [block for entry in overview.waits for block in entry_lines(entry)]
    if overview.next is not None:
        blocks.append(context(f"There are {overview.total:,} in all. My Home tab has the rest."))
    blocks += [section("*Your runs*"), *(own_runs(overview) or [context("You have no runs yet.")])]
    return Message(f"Status: {overview.total:,} waiting for you, {t.count(len(overview.runs), 'recent run')}", blocks)
