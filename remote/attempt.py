"""One attempt at a permit's work, from asking to the report. `gated` and `signoff exec` both go through it."""

import contextlib
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import TypeVar

from . import connection
from .connection import Deadline
from .errors import NotAllowed, OutcomeUnknown, RemoteError
from .replies import Call, Json, Tool
from .steps import Claim, Steps, checked_key, random_name, why_not

# How long an attempt that is being given up tries to tell the bot so.
PARTING_SECONDS = 3
# How long a step may try although the time to wait for people is up. A timeout of 0 must still get its answer.
LEAST_SECONDS = 5

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a daemon thread of its own. Waits of hours would fill a pool, and keep the process from ending."""
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Attempt:
    def __init__(self, steps: Steps, permit: str, key: str | None, timeout: float | None) -> None:
        self._steps, self._permit, self._deadline = steps, permit, Deadline(timeout)
        self._has_own_key = key is not None
        self._key = random_name() if key is None else checked_key(key)
        self._ask: Callable[[float], Call] | None = None
        self._call: Call | None = None
        self._claim: Claim | None = None
        self._changing = threading.Lock()
        self._parting: Callable[[], Call | None] | None = None
        self._parted: Call | None = None

    @property
    def _patience(self) -> float:
        return max(self._deadline.left, LEAST_SECONDS)

    def schema(self) -> Json:
        """The permit's schema. A tool of that name is refused here, since asking for it would make the bot run it."""
        try:
            tools = self._steps.tools(timeout=self._patience)
        except RemoteError as error:
            raise self._unanswered(error) from None
        # A name that is not listed is let through, since the bot's refusal of it will name the cause.
        if not (tool := tools.get(self._permit, Tool(self._permit, {}, True))).permit:
            raise NotAllowed("not_a_permit", f"{self._permit} is a tool that the bot runs itself, and not a permit.")
        return tool.schema

    def obtain(
        self,
        arguments: Json,
        reason: str | None,
        started_by: str | None,
        on_waiting: Callable[[Call], object] | None = None,
    ) -> Claim | Call:
        """Ask, wait and claim. Gives the call instead of a claim if an earlier attempt has reported it as done."""
        self._ask = lambda timeout: self._steps.ask(
            self._permit, arguments, key=self._key, reason=reason, started_by=started_by, timeout=timeout
        )
        try:
            with self._change():
                call = self._call = self._ask(self._patience)
            if call.status == "waiting" and on_waiting:
                on_waiting(call)
            return self._claimed(call)
        except RemoteError as error:
            if not (self._call or error.may_have_arrived):
                self._ask = None
            raise self._unanswered(error) from None

    def _claimed(self, call: Call) -> Claim | Call:
        while True:
            if call.status == "waiting" and self._deadline.left:
                call = self._call = self._steps.wait(call.id, timeout=self._deadline.left)
            if call.status == "waiting":
                raise NotAllowed("waiting", f"The time is up. {call.reason or 'Nobody has decided yet.'}")
            if call.status == "ok" and call.permit:
                return call
            if call.status != "allowed":
                raise why_not(call)
            try:
                with self._change():
                    self._claim = self._steps.claim(call.id, timeout=self._patience)
                return self._claim
            except (NotAllowed, OutcomeUnknown):
                if self._parting:
                    raise
                # Since it was allowed, the permit has been held, has ended, or was claimed by another attempt.
                time.sleep(min(connection.RETRY_SECONDS, self._deadline.left))
                call = self._call = self._steps.read(call.id, timeout=self._patience)
                if call.status == "allowed" and not self._deadline.left:
                    raise

    @contextlib.contextmanager
    def _change(self) -> Generator[None]:
        """Wraps each step that changes the call.

        If another thread gives up during the step, it is undone afterwards.
        """
        with self._changing:
            if self._parting:
                raise NotAllowed("cancelled", "The caller gave up.")
            try:
                yield
            finally:
                self._part()

    def _unanswered(self, error: RemoteError) -> NotAllowed | OutcomeUnknown:
        if self._has_own_key and not error.found_no_call:
            return OutcomeUnknown(f"{error} This attempt ran nothing, but another with this key may have.")
        return NotAllowed(error.code, error.message)

    def give_up(self, why: str, *, withdraw: bool) -> Call | None:
        """For work that has not begun: report a claim as not run, or else `withdraw` the call, if the bot answers."""

        def parting() -> Call | None:
            if claim := self._claim:
                return self._steps.report(claim.id, claim.claimant, error=why, acted=False, timeout=PARTING_SECONDS)
            if withdraw and self._ask and not (self._call and self._call.final):
                # Where the answer to the first ask was lost, the key finds the call.
                return self._steps.withdraw((self._call or self._ask(0)).id, timeout=PARTING_SECONDS)
            return None

        self._parting = parting
        if self._changing.acquire(timeout=PARTING_SECONDS):
            try:
                self._part()
            finally:
                self._changing.release()
        return self._parted

    def _part(self) -> None:
        if self._parting and not self._parted:
            with contextlib.suppress(RemoteError):
                self._parted = self._parting()
