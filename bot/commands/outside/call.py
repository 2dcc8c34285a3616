"""`signoff call`: ask a bot for one call and wait for it, with only an address and a token."""

import contextlib
import secrets
from collections.abc import Sequence
from concurrent.futures import Future

from ....remote import Call, Remote, RemoteError, Tool
from ....remote.attempt import PARTING_SECONDS, in_thread
from ....remote.connection import Deadline
from ...setup.terminal import remark, say_json
from .interrupts import Interrupted, caught
from .reach import key_of, remote_bot, seconds_of
from .typed import arguments_of, texts_of

OK, NOTHING_RAN, UNKNOWN = 0, 1, 3


def call(
    tool: str,
    pairs: Sequence[str],
    files: Sequence[str],
    key: str | None,
    reason: str | None,
    started_by: str | None,
    timeout: str | None,
) -> int:
    """Print the call, and give the exit status."""
    texts, is_new_key, key = texts_of(pairs, files), key is None, key_of(key) or secrets.token_hex(8)
    remote, deadline = remote_bot(), Deadline(seconds_of(timeout))
    again = f"It may have run, or may yet. To find out, run the same command with --key {key}"
    asking: Future[Call] | None = None
    with caught() as interrupts:
        try:
            listed = remote.tools(timeout=deadline.left).get(tool, Tool(tool, {}, False))
            if listed.permit:
                advice = f"Use: signoff exec {tool} -- COMMAND"
                remark(f"Error: {tool} is a permit, so the bot would run nothing. Nothing was started. {advice}")
                return NOTHING_RAN
            arguments = arguments_of(texts, listed.schema)
            # In a thread, so that a signal cannot lose the answer, which has the id of the call to withdraw.
            asking = in_thread(
                lambda: remote.ask(
                    tool, arguments, key=key, reason=reason, started_by=started_by, timeout=deadline.left
                )
            )
            if not (asked := asking.result()).final:
                remark(f"Waiting for call {asked.id}, whose key is {key}")
                asked = remote.wait(asked.id, timeout=deadline.left)
            interrupts.ignore()
            stopped = "The time is up"
        except (Exception, Interrupted) as error:
            interrupts.ignore()
            if not (isinstance(error, Interrupted) and asking and (asked := _withdrawn(remote, asking))):
                return _failed(error, asking, is_new_key, again)
            stopped = f"Stopped by {error}. It had started, so it was not withdrawn"
        try:
            say_json(asked._asdict(), indent=2)
        except OSError as error:
            remark(f"Error: The call's status is {asked.status}, and it could not be printed ({error.strerror}).")
            return UNKNOWN
    if not asked.final:
        remark(f"{stopped}, and the call is still {asked.status}. {again}")
    return OK if asked.status == "ok" else NOTHING_RAN if asked.final and asked.status != "unknown" else UNKNOWN


def _withdrawn(remote: Remote, asking: Future[Call]) -> Call | None:
    with contextlib.suppress(RemoteError, TimeoutError):
        return remote.withdraw(asking.result(PARTING_SECONDS).id, timeout=PARTING_SECONDS)
    return None


def _failed(error: BaseException, asking: Future[Call] | None, is_new_key: bool, again: str) -> int:
    """Whatever has gone wrong, the status must not say that nothing ran unless that is known."""
    cause = str(error) if isinstance(error, RemoteError) else f"{type(error).__name__}: {error}."
    refusal = asking.exception() if asking and asking.done() else None
    if asking and not (isinstance(refusal, RemoteError) and not refusal.may_have_arrived):
        remark(f"Error: {cause} {again}")
    elif is_new_key or (isinstance(refusal, RemoteError) and refusal.found_no_call):
        remark(f"Error: {cause} Nothing was started.")
        return NOTHING_RAN
    else:
        remark(f"Error: {cause} This command started nothing, but an earlier one with this key may have.")
    return UNKNOWN
