"""The talk with the bot: whether a tool is free, and if not, asking, waiting, claiming and reporting."""

import contextlib
import json
import time

from ....remote import Call, Claim, NotAllowed, OutcomeUnknown, Remote, RemoteError, connection
from ....remote.connection import Deadline
from ...setup.errors import SetupError
from . import claims
from .coding_agents import Outcome
from .tool_use import Blocked, Use

# How long one step tries to reach the bot. The agent should hear soon that there is none.
STEP_SECONDS = 3
REPORT_SECONDS = 10


def settle(use: Use, wait: float) -> None:
    """Return once the tool may run, or raise `Blocked`. It waits up to `wait` seconds for a decision."""
    try:
        _Request(use, wait).settle()
    except RemoteError as error:
        raise Blocked(error.message) from None


def report(call_id: str, claimant: str, outcome: Outcome) -> None:
    try:
        Remote().report(call_id, claimant, outcome.result, error=outcome.error, timeout=REPORT_SECONDS)
    except RemoteError as error:
        raise SetupError(error.message) from None


class _Request:
    def __init__(self, use: Use, wait: float) -> None:
        self._use, self._deadline, self._remote = use, Deadline(wait), Remote()
        self._call: Call | None = None
        self._claim: Claim | None = None

    @property
    def _step(self) -> float:
        return min(STEP_SECONDS, self._deadline.left)

    def settle(self) -> None:
        if self._is_free():
            return
        claims.prepare()
        try:
            self._claim_when_allowed(self._ask(self._step))
        except BaseException as error:
            self._let_go(error)
            raise

    def _ask(self, timeout: float) -> Call:
        use = self._use
        return self._remote.ask(use.permit, use.arguments, reason=use.reason, session=use.session, timeout=timeout)

    def _is_free(self) -> bool:
        use = self._use
        try:
            check = self._remote.check(use.permit, use.arguments, timeout=self._step)
        except RemoteError as error:
            if use.permit == "tool_use" and self._is_not_exposed(error):
                return True
            if error.code == "unknown_tool":
                raise Blocked("The bot does not expose a permit named shell, so no command can be checked.") from None
            raise
        if check.verdict in ("held", "refused"):
            raise Blocked(f"It is {check.verdict}. {check.reason or ''}")
        return check.verdict == "free"

    def _is_not_exposed(self, error: RemoteError) -> bool:
        if error.code in ("not_sent", "too_large", "bad_request"):
            # The tool's input could not be sent. That does not matter if `tool_use` is not exposed, so ask without it.
            try:
                self._remote.check("tool_use", {}, timeout=self._step)
            except RemoteError as again:
                error = again
        return error.code == "unknown_tool"

    def _claim_when_allowed(self, call: Call) -> None:
        while self._claim is None:
            self._call = call
            if call.status == "waiting":
                call = self._call = self._remote.wait(call.id, timeout=self._deadline.left)
            if call.status != "allowed":
                raise Blocked(_why_not(call))
            try:
                self._claim = self._remote.claim(call.id, timeout=self._step)
            except (NotAllowed, OutcomeUnknown):
                # Since it was allowed, the permit has been held, has ended, or was claimed by an equal request.
                time.sleep(min(connection.RETRY_SECONDS, self._deadline.left))
                call = self._remote.read(call.id, timeout=self._step)
                if call.status == "allowed" and not self._deadline.left:
                    raise Blocked("It is allowed, but could not be claimed in time. Try it again.") from None
        approved = self._claim.arguments
        if self._claim.edited or any(approved.get(name) != value for name, value in self._use.arguments.items()):
            # `call` has the arguments with their secrets masked.
            shown = json.dumps(call.arguments, ensure_ascii=False)
            raise Blocked(f"It was edited, and a hook cannot change what runs. This needs a new approval: {shown}")
        claims.keep(self._use, self._claim.id, self._claim.claimant)

    def _let_go(self, error: BaseException) -> None:
        """Clean up after a failure. A claim is given back.

        A permit that is not yet claimed stays open for the agent's next try. It is withdrawn if the user stopped the
        hook.
        """
        with contextlib.suppress(RemoteError):
            if claim := self._claim:
                why = "It was edited, so the hook did not" if isinstance(error, Blocked) else "The hook failed to"
                self._remote.report(claim.id, claim.claimant, error=f"{why} let it through.", acted=False, timeout=0)
            elif isinstance(error, KeyboardInterrupt):
                # If the hook was stopped before the bot's first answer, asking again finds the same permit.
                self._remote.withdraw((self._call or self._ask(0)).id, timeout=0)


def _why_not(call: Call) -> str:
    match call.status:
        case "waiting":
            why = call.reason or "Nobody has decided yet."
            return f"{why} The request stays open as {call.id}. Try exactly the same again to go on waiting for it."
        case "rejected":
            said = f" The reason: {call.reason}" if call.reason else ""
            return f"It was rejected, so do not try it in another way.{said}"
        case "running" | "ok" | "unknown":
            return "An equal request has used this permit, and may have run. Check that before you ask again."
        case _:
            return f"The request ended as {call.status}. {call.reason or ''}"
