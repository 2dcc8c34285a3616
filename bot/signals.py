"""Signals that arrive while a bot is starting."""

import asyncio
import signal
import threading


def unwind_on_signals() -> None:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that a private server that was just started is stopped."""
    if threading.current_thread() is not threading.main_thread():
        return
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            loop.add_signal_handler(number, task.cancel)
