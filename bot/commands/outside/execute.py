"""`signoff exec`: run a command here, once a permit for it has been claimed."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence

from ....remote import Call, Claim, NotAllowed, OutcomeUnknown, Remote, RemoteError
from ....remote.attempt import Attempt, in_thread
from ....remote.replies import Json
from ...setup.errors import SetupError
from ...setup.terminal import remark
from .interrupts import Interrupted, Interrupts, caught
from .reach import key_of, remote_bot, seconds_of
from .typed import arguments_of, texts_of

NOT_RUN = 125


def execute(
    permit: str,
    pairs: Sequence[str],
    command: Sequence[str],
    files: Sequence[str],
    key: str | None,
    reason: str | None,
    started_by: str | None,
    timeout: str | None,
) -> int:
    """Give the command's exit status, or `NOT_RUN`."""
    # Taken before `.env` is read, whose secrets are not the command's.
    environment = dict(os.environ)
    attempt: Attempt | None = None

    def obtain(attempt: Attempt, texts: dict[str, str]) -> Claim | Call:
        schema = attempt.schema()
        arguments = arguments_of(texts, schema) | {"command": _as_argument(command, permit, schema)}
        granted = attempt.obtain(arguments, reason, started_by, lambda call: remark(f"Waiting for call {call.id}"))
        if isinstance(granted, Claim) and (granted.edited or granted.arguments.get("command") != arguments["command"]):
            raise NotAllowed("failed", "Its arguments were edited, and `signoff exec` runs only what it was given.")
        return granted

    with caught() as interrupts:
        pending: list[int] = []
        try:
            texts = texts_of(pairs, files)
            _check(command, texts)
            remote = remote_bot()
            attempt = started = Attempt(remote, permit, key_of(key), seconds_of(timeout))
            # In a thread, so that a signal cannot lose the answer to an ask or a claim.
            granted = in_thread(lambda: obtain(started, texts)).result()
            if isinstance(granted, Call):
                remark(f"Call {granted.id}, which has this key, was reported as done. The command was not run again.")
                return 0
            interrupts.handler = pending.append
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except (Exception, Interrupted) as error:
            interrupts.ignore()
            _give_up(error, attempt, has_key=key is not None)
            return NOT_RUN
        interrupts.handler = lambda number: _pass_on(child, number)
        for number in pending:
            child.send_signal(number)
        status = child.wait()
        _report(remote, granted, status, interrupts)
        return status if status >= 0 else 128 - status


def _check(command: Sequence[str], texts: dict[str, str]) -> None:
    """Refuse a command that could not run, before anyone is asked about it."""
    if "command" in texts:
        raise SetupError("The parameter `command` is filled with what follows --, so leave out command=.")
    if not shutil.which(command[0]):
        advice = "For a line of shell, write: -- sh -c 'LINE'."
        raise SetupError(f"The first word after -- is not a program that can be run here. {advice}")


def _as_argument(command: Sequence[str], permit: str, schema: Json) -> str | list[str]:
    if schema and "command" not in schema.get("properties", {}):
        raise SetupError(f"The permit {permit} has no parameter `command`, so no reviewer would see what is run.")
    takes_list = schema.get("properties", {}).get("command", {}).get("type") == "array"
    return list(command) if takes_list else shlex.join(command)


def _give_up(error: BaseException, attempt: Attempt | None, has_key: bool) -> None:
    """Say why the command was not run, and withdraw its call. After a time-out, a call with a key is left open."""
    if isinstance(error, NotAllowed):
        cause = f"Rejected: {error.reason}" if error.status == "rejected" else error.reason or f"It is {error.status}."
    elif isinstance(error, Interrupted):
        cause = f"Stopped by {error}."
    else:
        cause = str(error) if isinstance(error, SetupError | OutcomeUnknown) else f"{type(error).__name__}: {error}."
    withdraw = isinstance(error, Interrupted) or not has_key
    call = attempt and attempt.give_up(cause, withdraw=withdraw)
    fate = f" Call {call.id} is {'now ' if call.final else 'still '}{call.status}." if call else ""
    with contextlib.suppress(OSError):
        remark(f"Error: The command was not run. {cause}{fate}")


def _pass_on(child: subprocess.Popen[bytes], number: int) -> None:
    """Pass a signal on to the command.

    A terminal's Ctrl-C is not passed on. The command has had it already, and a second makes some programs skip tidying
    up.
    """
    if number != signal.SIGINT or not _is_in_foreground():
        child.send_signal(number)


def _is_in_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _report(remote: Remote, claim: Claim, status: int, interrupts: Interrupts) -> None:
    """The exit status stays the command's, whatever becomes of the report."""
    ending = f"exited with {status}" if status >= 0 else f"was ended by signal {-status}"
    try:
        interrupts.handler = None
        remote.report(claim.id, claim.claimant, error=f"The command {ending}." if status else None)
        interrupts.ignore()
    except (RemoteError, Interrupted, OSError) as trouble:
        with contextlib.suppress(OSError):
            remark(f"The command {ending}, and that may not have been reported for call {claim.id}: {trouble}")
