"""The one place where Signoff reads the time, so that replicas can share a clock and tests can move it."""

import contextlib
import time
from collections.abc import Callable, Generator

_followed: list[Callable[[], float]] = []


def now() -> float:
    """Seconds since the epoch, to the millisecond."""
    return round(next(iter(_followed), time.time)(), 3)


@contextlib.contextmanager
def following(source: Callable[[], float]) -> Generator[None]:
    """Make the whole process read the time from `source`. If several are in use at once, the earliest set counts."""
    _followed.append(source)
    try:
        yield
    finally:
        _followed.remove(source)
