"""`signoff hook`. The agents run the tool on any exit status but 2, so every failure before a tool must end in 2."""

import contextlib
import signal
import sys
import threading
from collections.abc import Generator

from ...setup.errors import SetupError
from ...setup.terminal import remark, say_json, shortened
from ..durations import duration
from . import claims, tool_use
from .coding_agents import AGENTS, Outcome
from .tool_use import Blocked, Use

PASS, BLOCK = 0, 2
# This plus `OVERRUN_SECONDS` must stay under a minute, which is Gemini CLI's default time-out for a hook.
WAIT_SECONDS = 30
WAIT_SECONDS_IN_SETTINGS = 600
LONGEST_WAIT_SECONDS = 86_400
# How long after `--wait` the hook gives up, whatever it is doing.
OVERRUN_SECONDS = 20


def hook(name: str, wait: str | None, settings: bool) -> int:
    try:
        seconds = _seconds(wait, WAIT_SECONDS_IN_SETTINGS if settings else WAIT_SECONDS)
        if settings:
            return _print_settings(name, seconds)
        with _bounded(seconds + OVERRUN_SECONDS):
            use = tool_use.read(AGENTS[name], sys.stdin.buffer.read())
            if use.outcome:
                _report(use, use.outcome)
            else:
                # Imported late: loading the HTTP client is half of this command's time, and most events after a tool do
                # not need it.
                from .permit_request import settle

                settle(use, seconds)
        return PASS
    except BaseException as error:
        with contextlib.suppress(OSError):
            remark(_cause(error) if settings else f"Signoff blocked this, and it was not run. {_cause(error)}")
        return BLOCK


def _seconds(wait: str | None, default: int) -> float:
    if wait is None:
        return default
    if wait.strip() in ("0", "0s"):
        return 0
    if (seconds := duration(wait, "--wait", m_is_minutes=True)) > LONGEST_WAIT_SECONDS:
        raise Blocked("--wait can be a day at most.")
    return seconds


def _print_settings(name: str, wait: float) -> int:
    from .agent_settings import settings

    agent = AGENTS[name]
    say_json(settings(name, wait), indent=2)
    remark(f"Add these to {agent.settings_file}, and start {agent.name} with SIGNOFF_URL and SIGNOFF_TOKEN set.")
    remark(agent.caution)
    return PASS


def _report(use: Use, outcome: Outcome) -> None:
    """The tool has run, so nothing that goes wrong here blocks it."""
    try:
        if claim := claims.take(use):
            from .permit_request import report

            report(*claim, outcome)
    except (Exception, KeyboardInterrupt) as failure:
        remark(f"It ran, but Signoff may not have been told how it ended. {_cause(failure)}")


def _cause(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "The hook was stopped."
    if isinstance(error, Blocked | SetupError):
        return shortened(str(error), 4_000)
    if isinstance(error, OSError) and error.filename:
        return f"The hook cannot use {error.filename}: {error.strerror}."
    return f"The hook failed with {type(error).__name__}."


@contextlib.contextmanager
def _bounded(seconds: float) -> Generator[None]:
    """Turn a signal, or running for longer than `seconds`, into an exception. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, _frame: object) -> None:
        raise Blocked("The hook ran out of time.") if number == signal.SIGALRM else KeyboardInterrupt()

    previous = {number: signal.signal(number, stop) for number in (signal.SIGALRM, signal.SIGHUP, signal.SIGTERM)}
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in previous.items():
            signal.signal(number, handler)
