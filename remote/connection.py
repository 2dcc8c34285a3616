"""The one HTTP client: it sends a request until the bot has answered it, or the time is up."""

import json
import os
import queue
import re
import threading
import time
import urllib.request
from collections.abc import Callable
from http.client import HTTPException, IncompleteRead
from typing import NamedTuple, TypeVar

from .errors import RemoteError
from .replies import Json, call_in, shaped

ANSWER_SECONDS = 15
# How long a request that was sent just before its deadline may take.
GRACE_SECONDS = 2
# How long to look for a bot that has never answered, whose address may be wrong.
FIRST_CONTACT_SECONDS = 60
RETRY_SECONDS = 0.5
BODY_BYTES = 1_000_000
REPLY_BYTES = 64_000_000

T = TypeVar("T")


class Deadline:
    """A moment `timeout` seconds from now, or never for None."""

    def __init__(self, timeout: float | None) -> None:
        self._at = time.monotonic() + (float("inf") if timeout is None else timeout)

    @property
    def left(self) -> float:
        return max(self._at - time.monotonic(), 0)


class NotClaimable(RemoteError):
    """The one refusal that carries the call."""

    def __init__(self, problem: Json, may_have_arrived: bool) -> None:
        super().__init__(problem["error"], problem["message"], may_have_arrived)
        self.call = call_in(problem.get("call"))


class _Reply(NamedTuple):
    status: int
    retry_after: str
    content: bytes


class Connection:
    def __init__(self, url: str | None, token: str | None, on_retry: Callable[[str], object] | None) -> None:
        url, self._token = _setting(url, "SIGNOFF_URL"), _setting(token, "SIGNOFF_TOKEN")
        if not re.fullmatch(r"(?i)https?://(?=[!-~]+$)(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?(/[^?#]*)?", url):
            raise RemoteError("not_sent", "Set SIGNOFF_URL to the bot's address, which begins with https:// or http://")
        if not re.fullmatch(r"[!-~]+", self._token):
            raise RemoteError("not_sent", "Set SIGNOFF_TOKEN to a token from `signoff token create`.")
        self._url, self._on_retry = re.sub(r"(/v1|/mcp)?/*$", "", url), on_retry
        self._has_answered = False
        # With only these handlers, no redirect is followed, and plain HTTP loads no certificates.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        is_tls = url.lower().startswith("https")
        self._opener.add_handler(urllib.request.HTTPSHandler() if is_tls else urllib.request.HTTPHandler())

    def send(
        self,
        method: str,
        path: str,
        read: Callable[[object], T],
        timeout: float | None,
        body: Json | None = None,
        *,
        key: str | None = None,
        wait: float = 0,
    ) -> T:
        """The reply, as `read` makes it. The request must be safe to repeat. `wait` is how long the bot may hold it."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        if key is not None:
            headers["Idempotency-Key"] = key.encode().decode("latin-1")
        data = None if body is None else _encoded(body)
        deadline, first_contact, arrived = Deadline(timeout), Deadline(FIRST_CONTACT_SECONDS), False
        while True:
            request = urllib.request.Request(self._url + path, data, headers, method=method)
            reply = self._exchange(request, min(wait + ANSWER_SECONDS, deadline.left + GRACE_SECONDS))
            pause = RETRY_SECONDS
            try:
                return self._understood(reply, read, arrived)
            except RemoteError as error:
                arrived = error.may_have_arrived
                is_patient = deadline.left and (self._has_answered or first_contact.left)
                if error.code not in ("no_answer", "unavailable", "too_many") or not is_patient:
                    raise
                if self._on_retry:
                    self._on_retry(error.message)
            if isinstance(reply, _Reply) and reply.retry_after.isdecimal():
                pause = max(pause, min(float(reply.retry_after), 60))
            time.sleep(min(pause, deadline.left))

    def _understood(self, reply: _Reply | Exception, read: Callable[[object], T], arrived: bool) -> T:
        """The reply as `read` makes it, or `RemoteError`.

        `arrived` says whether an earlier try may have reached the bot.
        """
        if isinstance(reply, Exception):
            cause = getattr(reply, "reason", reply)
            # An error of the protocol quotes the other side, which may have echoed the token.
            said = type(cause).__name__ if isinstance(cause, HTTPException) else str(cause)
            trouble = f"The bot at SIGNOFF_URL did not answer ({said})."
            raise RemoteError("no_answer", trouble, arrived or not isinstance(cause, ConnectionRefusedError))
        try:
            answer = json.loads(reply.content)
            if 200 <= reply.status < 300:
                value = read(answer)
                self._has_answered = True
                return value
            refusal = _refusal(shaped(answer, error=str, message=str), arrived)
        except (ValueError, RecursionError):
            trouble = f"SIGNOFF_URL gave HTTP {reply.status}, and no answer of Signoff's."
            # A proxy may answer anything while the bot restarts, and an answer that is cut in its head has no body.
            if not self._has_answered and (300 <= reply.status < 500 or (reply.status < 300 and reply.content)):
                raise RemoteError("not_signoff", f"{trouble} Check the address.", True) from None
            raise RemoteError("no_answer", trouble, True) from None
        self._has_answered = True
        raise refusal

    def _exchange(self, request: urllib.request.Request, seconds: float) -> _Reply | Exception:
        """Send one request. It runs in a thread, since a socket's time-out limits neither DNS nor a slow reply."""
        outcome = queue.SimpleQueue[_Reply | Exception]()

        def exchange() -> None:
            try:
                with self._opener.open(request, timeout=seconds) as response:
                    content = response.read(REPLY_BYTES)
                    if response.length:
                        raise IncompleteRead(content)
                    outcome.put(_Reply(response.status, response.headers.get("Retry-After", ""), content))
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=exchange, daemon=True).start()
        try:
            return outcome.get(timeout=seconds)
        except queue.Empty:
            return TimeoutError("timed out")


def _refusal(problem: Json, arrived: bool) -> RemoteError:
    if problem["error"] == "not_claimable" and problem.get("call"):
        return NotClaimable(problem, arrived)
    return RemoteError(
        problem["error"], problem["message"], arrived or problem["error"] in ("unavailable", "call_deleted")
    )


def _setting(given: str | None, name: str) -> str:
    return (os.environ.get(name, "") if given is None else given).strip().strip("\"'“”‘’")


def _encoded(body: Json) -> bytes:
    try:
        data = json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    except UnicodeError:
        raise RemoteError("not_sent", "A value is not UTF-8 text, so it cannot be sent.") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise RemoteError("not_sent", f"A value cannot be sent as JSON ({error}).") from None
    if len(data) > BODY_BYTES:
        raise RemoteError("not_sent", f"The request has {len(data):,} bytes, over the limit of {BODY_BYTES:,}.")
    return data
