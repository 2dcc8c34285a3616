"""Turning a request into a run, however it arrived."""

import json
from typing import Any

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.events import Arguments, Origin
from ...agent.core.people import Person, is_service
from ...agent.define.agents import BaseAgent
from ...agent.define.parameters import for_forms
from ...agent.define.tools import Callee
from ...agent.define.workflows import BaseWorkflow
from ...cards import help, modals
from ...cards.kit.blocks import Block, Message
from ...cards.kit.schema_form import Form
from ...slack_api.backend import Backend
from ...store.redis.pacing import Pace, turn
from . import typed_text
from .forms import open_modal

BUTTON_VALUE_CHARS = 2_000


async def text_of(backend: Backend, wire: str) -> str:
    # On a phone, Slack may write a mention of us with our bot id in place of our member id.
    us = backend.slack.identity
    wire = typed_text.without_mention(wire, filter(None, (us["user_id"], us.get("bot_id"))))
    return typed_text.as_typed(wire, await backend.directory.labels(typed_text.mentioned(wire)))


def named(backend: Backend, text: str) -> Callee | None:
    """The agent or workflow that the first word names. With only one served, the word is part of the request."""
    first = typed_text.bare(typed_text.first_word(text)[0]).replace("-", "_")
    served = list(backend.host.served.values())
    return next((c for c in served if len(served) > 1 and first == typed_text.bare(c.name).replace("-", "_")), None)


def choose(backend: Backend, text: str, usual: Callee | None = None) -> tuple[Callee, str]:
    """Who takes the request, and the rest of it. If it names nobody, that is `usual` or the first one served."""
    if callee := named(backend, text):
        return callee, typed_text.first_word(text)[1]
    if not backend.host.served:
        raise Refused("No agent takes requests here. I only bring you what other programs ask to have approved.")
    return usual or next(iter(backend.host.served.values())), text


def needs_form(callee: Callee) -> bool:
    return isinstance(callee, BaseWorkflow) and bool(callee.parameters.names)


def help_message(backend: Backend, command: str) -> Message:
    served = [
        help.Entry(name, callee.summary, "request")
        if isinstance(callee, BaseAgent)
        else help.Entry(name, callee.description, "form" if needs_form(callee) else "nothing")
        for name, callee in backend.host.served.items()
    ]
    return help.help_message(command, served, tokens=bool(backend.token_users), admins=bool(backend.host.admins))


async def require_pace(backend: Backend, user: str) -> None:
    if wait := await turn(
        backend.store.connection, f"person:{user}", Pace(60 / backend.requests_per_minute, backend.requests_per_minute)
    ):
        limit = f"One person may make {backend.requests_per_minute} requests a minute"
        raise Refused(f"{limit}, so I did not take this one. Try again in {max(round(wait), 1)} s.")


async def require_turn(backend: Backend, user: str, callee: Callee) -> Person:
    """The requester, provided that they may use this agent and are not flooding us."""
    await require_pace(backend, user)
    if not await backend.directory.includes(callee.users, user):
        whom = "full members of this workspace" if callee.users is None else "certain people"
        raise Refused(f"Sorry, {callee.name} is only for {whom}.")
    return Person.of(user) if is_service(user) else await backend.directory.person(user)


async def start(backend: Backend, user: str, callee: Callee, given: str | Arguments, origin: Origin, key: str) -> None:
    """Start a run from a command's text or, for a workflow, from its arguments."""
    requester = await require_turn(backend, user, callee)
    if isinstance(callee, BaseWorkflow):
        asked = callee.asked(given if isinstance(given, dict) else {}, requester, origin)
    else:
        timezone = await backend.directory.timezone(user)
        asked = decisions.ask(callee.name, str(given), requester, origin=origin, timezone=timezone)
    await backend.store.start(asked, key, admitted=isinstance(callee, BaseAgent))


def place(callee: Callee, origin: Origin, typed: str = "") -> str:
    """What a workflow's form carries along: which workflow, and where its run will be shown.

    A button that opens the form also carries what was `typed` after the workflow's name, if it has room for that.
    """
    fields = {"name": callee.name, "origin": origin.model_dump()}
    with_typed = json.dumps(fields | {"typed": typed})
    return with_typed if typed and len(with_typed) <= BUTTON_VALUE_CHARS else json.dumps(fields)


def typed_in(carried: str) -> str:
    return json.loads(carried).get("typed", "")


def from_place(backend: Backend, carried: str) -> tuple[Callee, Origin]:
    fields: dict[str, Any] = json.loads(carried)
    if fields["name"] not in backend.host.served:
        raise Refused(f"I no longer serve {fields['name']}.")
    return backend.host.served[fields["name"]], Origin.model_validate(fields["origin"])


async def open_form(backend: Backend, user: str, trigger: str, callee: Callee, origin: Origin, typed: str) -> None:
    """`typed` is what followed the workflow's name. Each name=value in it fills a field."""

    async def make() -> Block:
        await require_turn(backend, user, callee)
        rest, values = typed_text.assignments(typed)
        form = Form(for_forms(callee.parameters), typed=values)
        # Only names are repeated, since a value may be a secret.
        unused = " ".join([rest, *(f"{name}=…" for name in form.unused)])
        return modals.workflow(callee.name, callee.description, form, place(callee, origin), unused)

    await open_modal(backend, trigger, make())
