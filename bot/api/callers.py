"""Who is calling, and which tools they may use. The engine asks `users` and `enabled` again before anything runs."""

import contextlib
import difflib
from dataclasses import dataclass

from ...agent.core import clock, decisions
from ...agent.core import events as ev
from ...agent.core.errors import Invalid, Refused
from ...agent.core.fold import fold
from ...agent.core.people import Person, is_group, service
from ...agent.core.redaction import redact
from ...agent.core.values import as_text, plain
from ...agent.core.views import MaskedRun
from ...agent.define.parameters import Checked
from ...agent.define.tools import Callee
from ...agent.runtime.bound_run import BoundRun
from ...agent.runtime.calls import permits
from ...slack_api.backend import Backend
from ...store.callers.tokens import PURPOSES, Purpose, Token, Tokens
from ...store.journal.journal import StoredJournal
from ...store.redis.pacing import Pace, turn
from ..setup.find_person import person_named
from .bodies import CallRequest, Check, Refusal

# For each token: requests of any kind, on all replicas together.
REQUESTS_PER_MINUTE = 6_000


@dataclass(frozen=True)
class Caller:
    backend: Backend
    token: Token
    requester: Person

    @property
    def actor(self) -> str:
        """Who is on record as having claimed, reported or cancelled: the token, whoever its calls are from."""
        return service(self.token.name).id

    async def pace(self, what: str, per_minute: int) -> None:
        """Count one more of `what`, or raise `Refusal`. The count is by name, so a renewed token does not reset it."""
        pace = Pace(60 / per_minute, per_minute)
        if wait := await turn(self.backend.store.connection, f"{what}:{self.token.name}", pace):
            raise Refusal("too_many", f"One token may make {per_minute:,} {what} a minute.", wait)

    def asked(self, tool: str, values: ev.Values | None = None) -> ev.Asked:
        """The first event of a run of this caller's."""
        shown = (values or ev.Values()).shown
        request = ", ".join(f"{name}: {as_text(value)}" for name, value in shown.items() if value is not None)
        origin = ev.Origin(channel=self.token.channel or self.requester.id, direct=not self.token.channel)
        asked = decisions.ask(tool, request or tool, self.requester, values=values, origin=origin)
        asked.token, asked.token_id = self.token.name, self.token.id
        return asked

    async def asking(self, request: CallRequest, *, permit_only: bool) -> tuple[ev.Asked, Callee, Checked]:
        """The first event of the run that `request` asks for, with its tool and its valid arguments, or `Refusal`."""
        callee, checked = await self.checked(request.tool, request.arguments, permit=permit_only or None)
        asked = self.asked(callee.name, checked.values)
        asked.reason, asked.permit = as_text(plain(request.reason or "")).strip(), callee.is_permit
        if entry := starter_in(request):
            if (profile := await self.backend.directory.profile(entry)) is None:
                raise Refusal("unknown_person", f"`started_by` names {entry}, whom Slack does not know.")
            asked.started_by = profile.person
        return asked, callee, checked

    async def check(self, request: CallRequest) -> Check:
        """Whether the request needs a permit. Nothing is stored."""
        asked, callee, checked = await self.asking(request, permit_only=True)
        verdict, reason = await permits.verdict(bound := self._trial_run(asked), callee, checked)
        return Check(verdict=verdict, reason=MaskedRun(bound.run).mask(reason) or None)

    async def tools(self) -> list[Callee]:
        bound = self._trial_run(self.asked("tools"))
        exposed, _ = await bound.host.exposed_tools(bound.context(bound.run.calls[ev.ROOT]))
        return [callee for callee in exposed.values() if not await self._objection(bound, callee)]

    async def checked(self, name: str, arguments: ev.Arguments, *, permit: bool | None) -> tuple[Callee, Checked]:
        """The tool and its valid arguments, or `Refusal`. `permit` says whether it must be one, if that matters."""
        bound = self._trial_run(self.asked(name.strip() or "tool"))
        callee = await bound.host.find_exposed(name, bound.context(bound.run.calls[ev.ROOT]))
        if callee is None:
            close = difflib.get_close_matches(name.lower(), [tool.name for tool in await self.tools()], 1)
            hint = f"Did you mean {close[0]}?" if close else "GET /v1/tools lists them."
            raise Refusal("unknown_tool", f"There is no tool {redact(name)!r}. {hint}")
        # This comes first, since errors in the arguments would describe a tool that is hidden.
        if objection := await self._objection(bound, callee):
            raise Refusal("not_allowed", objection)
        if permit and not callee.is_permit:
            raise Refusal("not_a_permit", f"{name} is no permit: Signoff would run it itself. Nothing was started.")
        if permit is False and callee.is_permit:
            raise Refusal("unknown_tool", f"{name} is a permit, which its caller has to run. Ask for it at /v1/calls.")
        try:
            checked = callee.parameters.check(as_text(arguments))
        except Invalid as error:
            raise Refusal("bad_arguments", f"The arguments for {name} are not valid: {error}") from None
        bound.run.secrets = checked.values.secrets
        if not await bound.enabled(callee, bound.run.calls[ev.ROOT], checked.native):
            raise Refusal("not_allowed", f"{name} is not available to {self.requester.name} with those arguments.")
        return callee, checked

    def _trial_run(self, asked: ev.Asked) -> BoundRun:
        """A run that is never stored. It gives callbacks a `ctx` before there is a real one."""
        asked.at = clock.now()
        journal = StoredJournal(self.backend.store, decisions.new_id())
        journal.run = fold(journal.run.id, [asked])
        return BoundRun(self.backend.host, journal)

    async def _objection(self, bound: BoundRun, callee: Callee) -> str | None:
        if not self.token.covers(callee.name):
            return f"The token {self.token.name} may call only {', '.join(self.token.only)}."
        if not await self.backend.directory.includes(callee.users, self.requester):
            whom = "full members of the workspace" if callee.users is None else "certain users"
            return f"{callee.name} is only for {whom}, and {self.requester.id} is not among them."
        if not await bound.enabled(callee, bound.run.calls[ev.ROOT], None):
            return f"{callee.name} is not available to {self.requester.name}."
        return None


def starter_in(request: CallRequest) -> str | None:
    """The request's `started_by` in one spelling. Empty text is refused: it is usually a variable that was not set."""
    if request.started_by is None:
        return None
    with contextlib.suppress(Refused):
        if not is_group(entry := person_named(request.started_by)):
            return entry
    given = redact(request.started_by)
    raise Refusal("unknown_person", f"`started_by` is {given!r}, which is not one person's user id or e-mail address.")


async def identify(backend: Backend, authorization: str, purpose: Purpose = "calls") -> Caller:
    """As `authenticate`, and the request counts against the token's limit."""
    caller = await authenticate(backend, authorization, purpose)
    await caller.pace("requests", REQUESTS_PER_MINUTE)
    return caller


async def authenticate(backend: Backend, authorization: str, purpose: Purpose = "calls") -> Caller:
    """The caller behind an Authorization header, if its token is for `purpose`. Otherwise `Refusal`."""
    scheme, _, secret = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise Refusal("token_missing", "Send a token, as `Authorization: Bearer TOKEN`. `signoff token` makes them.")
    token = await Tokens(backend.store).find(secret.strip())
    if token is None:
        raise Refusal("token_wrong", "The token is wrong, or another of the same name has replaced it.")
    if token.state == "revoked":
        raise Refusal("token_revoked", f"The token {token.name} has been revoked.")
    if token.state == "expired":
        raise Refusal("token_expired", f"The token {token.name} has expired.")
    if token.purpose != purpose:
        what = f"{PURPOSES[token.purpose]}, and not for {PURPOSES[purpose]}"
        raise Refusal("not_allowed", f"The token {token.name} is for {what}.")
    if purpose == "calls" and token.name in backend.triggers:
        raise Refusal("not_allowed", f"The token {token.name} has the name of a trigger. Use one with another name.")
    if token.person is None:
        return Caller(backend, token, service(token.name))
    profile = await backend.directory.profile(token.person)
    if profile is None or not profile.active:
        raise Refusal("account_closed", f"The token {token.name} is for {token.person}, whose Slack account is closed.")
    if token.own and not await backend.directory.includes(backend.token_users, token.person):
        raise Refusal("token_suspended", f"{token.person} is no longer among those who may have their own token.")
    return Caller(backend, token, profile.person)
