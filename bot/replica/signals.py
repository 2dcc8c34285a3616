"""The signals that stop a bot, and the deadlines by which its process is gone.

Python waits at exit for every task, thread and pool, and a tool or a lifespan may have left some that never end.
So a timer in a thread of its own ends the process if it is still there at its deadline.
"""

import asyncio
import contextlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType

from ..setup.errors import cause_of

log = logging.getLogger("signoff")
# For the rest of a shutdown, once running tools have had their time.
SHUTDOWN_MARGIN = 10
# For Python's own exit, with its `atexit` handlers, once our work is done.
EXIT_SECONDS = 2


def unwind_on_signals(grace: float = 25) -> None:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that a private server that was just started is stopped.

    From now on the process ends within `grace + SHUTDOWN_MARGIN` seconds of a signal, and soon after this task does.
    """
    if threading.current_thread() is not threading.main_thread():
        return
    task = asyncio.current_task()
    assert task is not None
    _on_signal(task.cancel, grace + SHUTDOWN_MARGIN)
    task.add_done_callback(_exit_after)


async def until_signalled() -> None:
    """Return at Ctrl-C or SIGTERM. A second one ends the process at once."""
    stopping, task = asyncio.Event(), asyncio.current_task()
    assert task is not None
    _handle(stopping.set)
    await stopping.wait()
    _on_signal(task.cancel, EXIT_SECONDS)


def exit_soon(status: int, cause: str | None = None) -> None:
    """For a command whose work is done: if something still holds the process in a moment, end it with this status."""
    if threading.current_thread() is threading.main_thread():
        held = "Exiting without waiting for a thread, task or pool that a tool or `lifespan` left running"
        _exit_in(EXIT_SECONDS, status, f"{cause} {held}" if cause else held)


def _signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def _handle(react: Callable[[], object]) -> None:
    """Have the event loop call `react` at a signal.

    The handler that sets a deadline is put back, since asyncio replaces it.
    """
    for number in _signals():
        earlier = signal.getsignal(number)
        asyncio.get_running_loop().add_signal_handler(number, react)
        signal.signal(number, earlier)


def _on_signal(react: Callable[[], object], seconds: float) -> None:
    """The deadline is set outside the event loop, which a tool may be blocking."""

    def set_deadline(number: int, frame: FrameType | None) -> None:
        _exit_in(seconds, 1, f"Exiting, since the shutdown did not finish within {seconds:g} seconds")

    for number in _signals():
        signal.signal(number, set_deadline)
    _handle(react)


def _exit_after(task: asyncio.Task[object]) -> None:
    error = None if task.cancelled() else task.exception()
    cause = cause_of(error) if isinstance(error, Exception) else None
    exit_soon(130 if task.cancelled() else int(error is not None), cause)


def _exit_in(seconds: float, status: int, why: str) -> None:
    def leave() -> None:
        with contextlib.suppress(Exception):
            for worker in multiprocessing.active_children():
                worker.kill()
            log.warning("%s", why)
            sys.stdout.flush()
        os._exit(status)

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), leave)
    timer.daemon = True
    timer.start()
