"""Triggers, which start runs that no person asks for: at set times, for a webhook, or for a message in a channel."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from pydantic import JsonValue

from ..core import decisions, limits
from ..core import events as ev
from ..core.errors import DefinitionError, Invalid
from ..core.oversight.cron import Cron
from ..core.people import channel_name, service, tidy
from ..core.values import Unstorable, as_text, plain
from .agents import Served
from .callbacks import Callback
from .workflows import BaseWorkflow

Request = str | Mapping[str, Any] | Callable[..., Any] | None
MOST_AT_ONCE = 1_000


class Trigger:
    """What `Schedule`, `Webhook` and `OnMessage` share."""

    # The parameter in which the trigger's callbacks get the outside input, such as `body`. Empty if there is none.
    offers = ""
    # The word for one of the trigger's occasions, in messages to its owners.
    noun = "time"

    def __init__(
        self, name: str, agent: Served, request: Request, channel: str, owners: Sequence[str], at_once: int
    ) -> None:
        self.name = name.strip().lower() if isinstance(cast(object, name), str) else ""
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,39}", self.name):
            raise DefinitionError(f"{name!r} is no name for a trigger. Use up to 40 letters, digits, _ . and -")
        if not isinstance(cast(object, agent), Served):
            raise DefinitionError(f"{self}: `agent` must be an Agent or a workflow, not {agent!r}")
        self.agent, self.requester = agent, service(self.name)
        self.channel = channel_name(channel) if isinstance(cast(object, channel), str) else ""
        if not re.fullmatch(r"#[^\s#@<>,]+|[CG][A-Z0-9_]+", self.channel):
            raise DefinitionError(f"{self}: `channel` must be a channel's #name or id, not {channel!r}")
        self.owners = self._people(owners, "`owners`")
        if type(at_once) is not int or not 1 <= at_once <= MOST_AT_ONCE:
            most = f"{MOST_AT_ONCE:,}"
            raise DefinitionError(f"{self}: `at_once` must be a whole number from 1 to {most}, not {at_once!r}")
        self.at_once = at_once
        self.request = self._checked(request)

    def __repr__(self) -> str:
        return f"trigger {self.name}"

    def _people(self, given: Sequence[str], what: str) -> list[str]:
        if not (people := tidy(given, f"{self}: {what}")):
            raise DefinitionError(f"{self}: {what} is empty. Name someone, or a @group")
        return people

    def _callback(self, function: Callable[..., Any], what: str) -> Callback:
        callback = Callback(function, f"{self}: {what}")
        callback.what = what
        callback.verify(str(self), [self.offers])
        return callback

    def _checked(self, request: Request) -> str | Mapping[str, Any] | Callback:
        name = self.agent.name
        if self.agent.kind != "workflow":
            if not (isinstance(request, str) and 0 < len(request.strip()) <= limits.REQUEST_CHARS):
                most = f"{limits.REQUEST_CHARS:,} characters"
                raise DefinitionError(f"{self}: `request` must be text that tells {name} what to do, of up to {most}")
            return request
        if callable(request) and self.offers:
            return self._callback(request, "`request`")
        try:
            self.asked({} if request is None else request)
        except Invalid as error:
            raise DefinitionError(f"{self}: `request` does not fit the workflow {name}: {error}") from None
        return dict(cast(Mapping[str, Any], request or {}))

    def asked(
        self,
        request: object,
        outside: str | None = None,
        *,
        origin: ev.Origin | None = None,
        key: str = "",
        files: Sequence[ev.Attachment] = (),
    ) -> ev.Asked:
        """The first event of a run. Raises `Invalid` if `request` is not the arguments that a workflow takes."""
        origin = origin or ev.Origin(channel=self.channel)
        if self.agent.kind == "workflow":
            workflow = cast(BaseWorkflow[..., object], self.agent)
            asked = workflow.asked(_arguments(request), self.requester, origin)
        else:
            asked = decisions.ask(self.agent.name, str(request), self.requester, origin=origin, files=files)
        asked.trigger = ev.Occasion(name=self.name, owners=self.owners, key=key, outside=outside and _cut(outside))
        return asked


def _arguments(request: object) -> dict[str, JsonValue]:
    try:
        arguments = plain(request, strict=True)
    except Unstorable as error:
        raise Invalid({"": str(error)}) from None
    if not isinstance(arguments, dict):
        raise Invalid({"": f"a workflow takes a dict of its arguments, not {type(request).__name__}"})
    return arguments


def _cut(text: str) -> str:
    rest = f"\n[Cut here, of {len(text):,} characters.]" if len(text) > limits.REQUEST_CHARS else ""
    return as_text(plain(text[: limits.REQUEST_CHARS] + rest))


class Schedule(Trigger):
    """Starts one run at each of its times, however many replicas there are.

    Args:
        name: Its runs' requester is `service:NAME`.
        agent: The agent or workflow to start. It need not be in `agents`.
        request: Text for an agent, or a dict of a workflow's arguments.
        cron: Its times, as in a crontab, such as "0 9 * * mon-fri".
        timezone: The zone of those times, such as "Europe/Berlin".
        channel: Where its runs are shown: a #name or an id.
        owners: User ids, @groups and e-mail addresses. They do what a requester would, and hear of missed times.
        at_once: How many of its runs may be open. Past that, a time starts nothing.
    """

    def __init__(
        self,
        name: str,
        agent: Served,
        request: str | Mapping[str, Any] | None = None,
        *,
        cron: str,
        timezone: str,
        channel: str,
        owners: Sequence[str],
        at_once: int = 1,
    ) -> None:
        super().__init__(name, agent, request, channel, owners, at_once)
        self.cron = Cron.checked(cron, timezone, str(self))


class Webhook(Trigger):
    """Starts a run for the JSON that is sent to `POST /v1/triggers/NAME`.

    Args:
        name: The end of its address. Its runs' requester is `service:NAME`.
        agent: The agent or workflow to start. It need not be in `agents`.
        request: Text for an agent, which reads the body after it. For a workflow, a dict of its arguments, or a
            callback of `body` that gives one.
        channel: Where its runs are shown: a #name or an id.
        owners: User ids, @groups and e-mail addresses. They do what a requester would, and hear of refused bodies.
        key: A callback of `body` that says what it is about. A body whose key has an open run starts no other.
        at_once: How many of its runs may be open. Past that, the sender gets 429.
    """

    offers, noun = "body", "request"

    def __init__(
        self,
        name: str,
        agent: Served,
        request: Request = None,
        *,
        channel: str,
        owners: Sequence[str],
        key: Callable[..., Any] | None = None,
        at_once: int = 10,
    ) -> None:
        super().__init__(name, agent, request, channel, owners, at_once)
        self.key = None if key is None else self._callback(key, "`key`")


class OnMessage(Trigger):
    """Starts a run in the thread of each new top-level message in a channel.

    Args:
        name: Its runs' requester is `service:NAME`.
        agent: The agent or workflow to start. It need not be in `agents`.
        request: Text for an agent, which reads the message after it. For a workflow, a dict of its arguments, or a
            callback of `text` that gives one.
        channel: The channel to watch: a #name or an id.
        owners: User ids, @groups and e-mail addresses. They do what a requester would, and hear of messages that
            started nothing.
        senders: Whose messages count: user ids, @groups, e-mail addresses, and the ids of bots, apps and workflows.
        when: A callback of `text`, which includes attachments and blocks. A message counts only if it gives True.
        at_once: How many of its runs may be open. Past that, a message starts nothing.
    """

    offers, noun = "text", "message"

    def __init__(
        self,
        name: str,
        agent: Served,
        request: Request = None,
        *,
        channel: str,
        owners: Sequence[str],
        senders: Sequence[str],
        when: Callable[..., Any] | None = None,
        at_once: int = 10,
    ) -> None:
        super().__init__(name, agent, request, channel, owners, at_once)
        self.senders = self._people(senders, "`senders`")
        self.when = None if when is None else self._callback(when, "`when`")


def started_by(triggers: Iterable[Trigger]) -> dict[str, Served]:
    """The agents and workflows that these triggers start, by name."""
    return {trigger.agent.name: trigger.agent for trigger in triggers}
