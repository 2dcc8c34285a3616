"""Asking a trigger's callbacks about a body or a message, before there is a run."""

from typing import Any

from ...agent.core import clock, decisions
from ...agent.core import events as ev
from ...agent.core.errors import Invalid, Refused
from ...agent.core.fold import fold
from ...agent.core.redaction import describe, redact
from ...agent.core.values import Unstorable, digest, plain
from ...agent.define.callbacks import Callback
from ...agent.define.triggers import OnMessage, Trigger, Webhook
from ...agent.runtime.bound_run import BoundRun
from ...agent.runtime.host import Host
from ..journal.journal import StoredJournal
from ..journal.writer import Writer


class Reading:
    """One body or message, as one trigger reads it. A method raises `Refused` with the cause if it cannot be used."""

    def __init__(self, store: Writer, host: Host, trigger: Trigger, given: object) -> None:
        self._store, self._host, self._trigger, self._given = store, host, trigger, given

    async def counts(self) -> bool:
        trigger = self._trigger
        return not (isinstance(trigger, OnMessage) and trigger.when) or bool(await self._ask(trigger.when))

    async def asked(self, outside: str, **setting: Any) -> ev.Asked:
        """The first event of its run. `setting` is as for `Trigger.asked`."""
        trigger, key = self._trigger, await self._key()
        request = await self._ask(trigger.request) if isinstance(trigger.request, Callback) else trigger.request
        try:
            return trigger.asked(request, outside, key=key, **setting)
        except Invalid as error:
            raise Refused(f"`request` gave no valid arguments for {trigger.agent.name}: {redact(str(error))}") from None

    async def _key(self) -> str:
        if not (isinstance(self._trigger, Webhook) and self._trigger.key):
            return ""
        try:
            key = plain(await self._ask(self._trigger.key), strict=True)
        except Unstorable as error:
            raise Refused(f"`key` gave nothing that can be compared: {error}") from None
        return "" if key in (None, "") else digest(key)

    async def _ask(self, callback: Callback) -> object:
        # A run that is never stored gives the callback its `ctx`.
        asked = decisions.ask(self._trigger.agent.name, self._trigger.name, self._trigger.requester)
        asked.at, journal = clock.now(), StoredJournal(self._store, decisions.new_id())
        journal.run = fold(journal.run.id, [asked])
        bound = BoundRun(self._host, journal)
        try:
            return await callback({self._trigger.offers: self._given}, bound.context(bound.run.calls[ev.ROOT]))
        except Exception as error:
            raise Refused(f"{callback.what} failed on this {self._trigger.offers}: {describe(error)}") from None
