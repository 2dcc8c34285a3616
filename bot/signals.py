"""The signals that stop a bot, while it starts and once it serves."""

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


async def until_signalled() -> None:
    """Return at Ctrl-C or SIGTERM. A second one ends the process at once."""
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in numbers:
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:
            loop.add_signal_handler(number, stopping.set)
    await stopping.wait()
    task = asyncio.current_task()
    assert task is not None
    for number in numbers[:2]:
        loop.add_signal_handler(number, task.cancel)
