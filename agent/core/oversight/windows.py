"""When windows are open. A window opens at each time of its cron text, and stays open for a fixed number of seconds."""

import math
from collections.abc import Iterable, Sequence

from ..events import Stage, WindowTerms
from ..values import as_duration
from .cron import Cron

# Two windows that have not been open together in this many of their openings are taken never to be.
MOST_OPENINGS = 500


def of(stages: Iterable[Stage]) -> list[WindowTerms]:
    """The windows of `stages`, each once."""
    return list({(w.cron, w.seconds, w.timezone): w for stage in stages if (w := stage.window)}.values())


def _latest_or_next_start(window: WindowTerms, at: float) -> float:
    return Cron(window.cron, window.timezone).after(at - window.seconds)


def first_open(windows: Sequence[WindowTerms], at: float) -> float:
    """The first moment, from `at` on, at which all of `windows` are open. Infinity if there is none."""
    for _ in range(MOST_OPENINGS):
        latest = max((_latest_or_next_start(window, at) for window in windows), default=at)
        if latest <= at or latest == math.inf:
            return max(latest, at)
        at = latest
    return math.inf


def closes(windows: Sequence[WindowTerms], at: float) -> float:
    """When the first of `windows` closes, given that all are open at `at`. Openings that overlap are not joined."""
    return min(_latest_or_next_start(window, at) + window.seconds for window in windows)


def words(window: WindowTerms) -> str:
    """Such as "at 09:00 on Monday through Friday (Europe/Berlin), for 8 hours"."""
    opens = Cron(window.cron, window.timezone).words
    return f"{opens[0].lower()}{opens[1:]}, for {as_duration(window.seconds)}"
