"""The single steps of a call or a permit, each one safe to send again."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from . import connection
from .connection import Connection, Deadline, NotClaimable
from .errors import NotAllowed, OutcomeUnknown, RemoteError
from .replies import Call, Check, Json, Page, Tool, call_in, check_in, page_in, tools_in

STEP_SECONDS = 60
# Under the minute after which proxies commonly drop a quiet connection.
POLL_SECONDS = 30
KEY_CHARS = 255
ERROR_CHARS = 1_000


class Claim(NamedTuple):
    """The right to run a permit's work once, now.

    Args:
        id: The call's id.
        claimant: What `report` needs, to show that it comes from whoever claimed.
        arguments: The approved arguments, unmasked. Run these, and no others.
        edited: A reviewer has changed them.
    """

    id: str
    claimant: str
    arguments: Json
    edited: bool

    def __repr__(self) -> str:
        return f"Claim(id={self.id!r})"


def random_name() -> str:
    return os.urandom(16).hex()


def checked_key(key: str, called: str = "A key") -> str:
    """An empty key is refused: it is usually a variable that was not set, and a retry would then run twice."""
    if not (0 < len(key := key.strip()) <= KEY_CHARS and key.isprintable()):
        advice = "Is it a variable that was not set?"
        raise RemoteError("not_sent", f"{called} has 1 to {KEY_CHARS} printable characters. {advice}")
    return key


def why_not(call: Call) -> NotAllowed | OutcomeUnknown:
    """The error for a call that this attempt cannot run."""
    if call.status in ("running", "ok", "unknown"):
        said = f" {call.reason}" if call.reason else ""
        return OutcomeUnknown(f"Call {call.id} was claimed before, and its status is {call.status}.{said}")
    return NotAllowed(call.status, call.reason)


class Steps:
    """Every step is sent again until the bot answers, for `timeout` seconds (None is for ever) and at most two more.

    A bot that has never answered is given a minute at most. A refusal, or no answer, raises `RemoteError`.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, on_retry: Callable[[str], object] | None = None
    ) -> None:
        self._send = Connection(url, token, on_retry).send

    def tools(self, *, timeout: float | None = STEP_SECONDS) -> dict[str, Tool]:
        """What the token may ask for, by name.

        Args:
            timeout: How long to go on trying, in seconds.
        """
        return self._send("GET", "/v1/tools", tools_in, timeout)

    def check(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        started_by: str | None = None,
        session: str | None = None,
        timeout: float | None = STEP_SECONDS,
    ) -> Check:
        """Whether a call would need a permit. It makes no run.

        Args:
            tool: The permit's name.
            arguments: Its arguments, as JSON values.
            started_by: As for `ask`.
            session: As for `ask`.
            timeout: How long to go on trying, in seconds.
        """
        body = _request(tool, arguments, started_by=started_by, session=session)
        return self._send("POST", "/v1/checks", check_in, timeout, body)

    def ask(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        key: str | None = None,
        reason: str | None = None,
        started_by: str | None = None,
        session: str | None = None,
        timeout: float | None = STEP_SECONDS,
    ) -> Call:
        """Ask for a call or a permit, without waiting for it.

        Args:
            tool: The name of the permit, tool or workflow.
            arguments: Its arguments, as JSON values.
            key: The same key gives the same call. By default each ask is a new call.
            reason: Why you ask, for the reviewers.
            started_by: The id or e-mail address of one more person who may not approve it.
            session: For a permit with no key: the same request in the same session joins one that is unclaimed.
            timeout: How long to go on trying, in seconds.
        """
        key = checked_key(key) if key is not None else None if session else random_name()
        body = _request(tool, arguments, reason=reason, started_by=started_by, session=session)
        return self._send("POST", "/v1/calls", call_in, timeout, body, key=key)

    def read(self, call_id: str, *, timeout: float | None = STEP_SECONDS) -> Call:
        """The call with this id, as it is now.

        Args:
            call_id: The `id` of what `ask` gave.
            timeout: How long to go on trying, in seconds.
        """
        return self._about(call_id, "GET", "", timeout)

    def wait(self, call_id: str, *, timeout: float | None = None) -> Call:
        """The call once it has ended, a permit once it is no longer `waiting`, or either as it is at `timeout`.

        Args:
            call_id: The `id` of what `ask` gave.
            timeout: How long to wait, in seconds. By default, for ever.
        """
        deadline = Deadline(timeout)
        while True:
            seconds, pace = min(POLL_SECONDS, deadline.left), Deadline(connection.RETRY_SECONDS)
            call = self._about(call_id, "GET", f"?wait={seconds:.3f}", deadline.left, wait=seconds)
            if call.final or (call.permit and call.status != "waiting") or not deadline.left:
                return call
            # A replica that is stopping answers at once.
            time.sleep(min(pace.left, deadline.left))

    def claim(self, call_id: str, *, timeout: float | None = STEP_SECONDS) -> Claim:
        """Take an allowed permit, as a new claimant. Run the work only if this returns, and then `report`.

        Raises `OutcomeUnknown` if it was claimed before. Otherwise raises `NotAllowed` if it cannot be claimed, with
        the status `waiting` if it may be later.

        Args:
            call_id: The `id` of what `ask` gave.
            timeout: How long to go on trying, in seconds.
        """
        claimant = random_name()

        def granted(value: object) -> Claim:
            call = call_in(value, call_id)
            if not (call.permit and call.status == "running"):
                raise ValueError("not a claim")
            return Claim(call.id, claimant, call.arguments, call.edited)

        try:
            return self._send("POST", _path(call_id, "/claim"), granted, timeout, {"claimant": claimant})
        except RemoteError as error:
            call = error.call if isinstance(error, NotClaimable) else None
            if error.may_have_arrived and (call is None or call.status == "running"):
                call = self._give_back(call_id, claimant) or call
            if call is None:
                raise
            raise why_not(call) from None

    def _give_back(self, call_id: str, claimant: str) -> Call | None:
        """Report a claim whose answer was lost as not run.

        The bot takes that only if the claim did go to `claimant`.
        """
        try:
            error = "The answer to the claim was lost, so it was not run."
            call = self.report(call_id, claimant, error=error, acted=False, timeout=0)
        except RemoteError:
            return None
        return call if call.final else None

    def report(
        self,
        call_id: str,
        claimant: str,
        result: Any = None,
        *,
        error: str | None = None,
        acted: bool = True,
        timeout: float | None = STEP_SECONDS,
    ) -> Call:
        """Say how claimed work ended.

        Args:
            call_id: The claim's `id`.
            claimant: The claim's `claimant`.
            result: A JSON value, if it ran to its end.
            error: What went wrong, if it did not. Only the first 1,000 characters are sent.
            acted: With `error`: False only if it is certain that nothing took effect.
            timeout: How long to go on trying, in seconds.
        """
        if error is None and not acted:
            raise ValueError("acted=False needs an `error` that says why it was not run.")
        outcome: Json = {"result": result}
        if error is not None:
            outcome = {"error": error[:ERROR_CHARS].encode(errors="replace").decode(), "acted": acted}
        return self._about(call_id, "POST", "/result", timeout, {"claimant": claimant, **outcome})

    def withdraw(self, call_id: str, *, timeout: float | None = STEP_SECONDS) -> Call:
        """Cancel the call with this id, unless it has started, and give it as it then is.

        Args:
            call_id: The `id` of what `ask` gave.
            timeout: How long to go on trying, in seconds.
        """
        return self._about(call_id, "DELETE", "?unless_started=true", timeout)

    def audit(self, cursor: str | None = None, *, timeout: float | None = STEP_SECONDS) -> Iterator[Page]:
        """The audit trail, page by page, for an auditor's token.

        Args:
            cursor: Begin after the record with this cursor. By default, at the start.
            timeout: How long to go on trying for each page, in seconds.
        """
        while True:
            asked = urlencode({"cursor": cursor} if cursor else {})
            page = self._send("GET", f"/v1/audit?{asked}", page_in, timeout)
            if page.records:
                yield page
            if page.cursor in (cursor, None, ""):
                return
            cursor = page.cursor

    def _about(
        self, call_id: str, method: str, rest: str, timeout: float | None, body: Json | None = None, wait: float = 0
    ) -> Call:
        return self._send(method, _path(call_id, rest), lambda got: call_in(got, call_id), timeout, body, wait=wait)


def _path(call_id: str, rest: str) -> str:
    return f"/v1/calls/{quote(call_id, safe='')}{rest}"


def _request(tool: str, arguments: Mapping[str, Any], **optional: str | None) -> Json:
    given = {name: value for name, value in optional.items() if value is not None}
    return {"tool": tool, "arguments": dict(arguments), **given}
