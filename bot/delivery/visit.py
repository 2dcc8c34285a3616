"""One look at one run's messages: what went wrong in it, and when to look again."""

import logging
from collections.abc import Awaitable, Callable

from ...agent.core import clock
from ...agent.core.errors import Transient
from ...agent.core.oversight.freezes import Frozen
from ...cards.kit.blocks import Message
from ...slack_api.backend import Backend
from ...slack_api.web_client import BAD_PLACE, GONE, SlackFailure
from ...store.slack.outbox import Mail, Posted
from ..setup.settings import Settings
from .sender import Later, Sender

log = logging.getLogger("signoff")
LONGEST_BACKOFF = 60
# After a refusal that lasts, someone has this long to mend its cause. Then only a change in the run brings a new try.
MENDING_SECONDS = 86_400
# A replica that lost a run's lease may only have stalled. Its last edit is written over after this many leases.
RECHECK_LEASES = 5
FROZEN_SECONDS = 60


class Visit:
    def __init__(self, backend: Backend, settings: Settings, mail: Mail, on_failure: Callable[[str], None]) -> None:
        self.backend, self.settings, self.mail, self.on_failure = backend, settings, mail, on_failure
        self.sender = Sender(backend.slack, mail, settings.signoff_slack_pacing)
        self._again: list[float] = []
        self._failed = self._refused = False
        # Slack's lasting refusals, each with the name of the file that it was about, if any.
        self.refusals: dict[str, str] = {}

    def come_back(self, seconds: float) -> None:
        self._again.append(clock.now() + seconds)

    def frozen(self) -> Frozen:
        """The freezes, to be shown with open approvals. No event of such a run marks a thaw, so we come back."""
        frozen, run = self.backend.store.freezes.known, self.mail.run
        asking = (wait for wait in run.open_waits if wait.stages) if run and frozen.freezes else ()
        if run and any(frozen.over(run, run.calls[wait.call]) for wait in asking):
            self.come_back(FROZEN_SECONDS)
        return frozen

    async def begin(self, taken_over: bool) -> None:
        """Slack cannot fence an edit, so after a takeover we do not trust our record of what messages show."""
        mail = self.mail
        if taken_over or float(mail.memos.get("recheck", "inf")) <= clock.now():
            for name, posted in list(mail.posted.items()):
                await mail.record(name, posted.model_copy(update={"digest": ""}))
            later = clock.now() + RECHECK_LEASES * self.settings.signoff_lease_seconds
            await mail.memo("recheck", later if taken_over else None)
        if "recheck" in mail.memos:
            self._again.append(float(mail.memos["recheck"]))

    async def end(self) -> float | None:
        """When to come back, if anything is left to do."""
        failures = int(self.mail.memos.get("failures", 0))
        await self.mail.memo("failures", failures + 1 if self._failed else None)
        if self._failed:
            self.come_back(min(2 ** min(failures, 16) / 2, LONGEST_BACKOFF))
        if self._refused:
            since = float(self.mail.memos.get("refused", clock.now()))
            await self.mail.memo("refused", since)
            if (age := clock.now() - since) < MENDING_SECONDS:
                self.come_back(max(age / 10, 1))
        elif not self._again:
            await self.mail.memo("refused", None)
        return min(self._again, default=None)

    async def attempt(self, work: Awaitable[None], file: str = "") -> bool:
        """False if the work has to be tried again on a later visit, which is then seen to."""
        try:
            await work
        except Later as later:
            self._again.append(later.at)
        except (SlackFailure, Transient) as failure:
            log.warning("A message could not be sent: %s", failure, extra={"run": self.mail.run_id})
            self.on_failure(failure.code if isinstance(failure, SlackFailure) else "lookup")
            if isinstance(failure, SlackFailure) and failure.lasting:
                self.refusals.setdefault(failure.code, file)
                self._refused = True
            else:
                self._failed = True
        else:
            return True
        return False

    async def refresh(self, copies: dict[str, Posted], message: Message, stance: str, *, cosmetic: bool) -> None:
        """Edit these copies of a message, and forget those that are gone, so that they are posted again."""
        for name, posted in copies.items():
            if posted.digest != message.digest:
                try:
                    posted = await self.sender.edit(posted, message, cosmetic=cosmetic)
                except SlackFailure as failure:
                    if not failure.among(*GONE, *BAD_PLACE):
                        # It may have been made all the same.
                        await self.mail.record(name, posted.model_copy(update={"digest": ""}))
                        raise
                    await self.mail.record(name, None)
                    self.come_back(0)
                    continue
            elif posted.stance == stance:
                continue
            await self.mail.record(name, posted.model_copy(update={"stance": stance}), drawn=True, at_once=not cosmetic)

    async def offer(self, channel: str, thread: str | None, message: Message) -> str | None:
        """Post a message that is not worth another try after a lasting refusal, and give that refusal's code."""
        try:
            await self.sender.post(channel, thread, message)
        except SlackFailure as failure:
            if not failure.lasting:
                raise
            self.on_failure(failure.code)
            log.error("Slack refused a message for %s: %s", channel, failure, extra={"run": self.mail.run_id})
            return failure.code
        return None

    async def post_unless_barred(self, channel: str, thread: str | None, message: Message) -> None:
        """Like `offer`, and a refusal is reported at the end of the visit."""
        if code := await self.offer(channel, thread, message):
            self.refusals.setdefault(code, "")

    async def tell_operators(self, message: Message) -> None:
        if channel := self.settings.signoff_ops_channel:
            await self.offer(channel, None, message)
