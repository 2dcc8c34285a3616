"""`POST /v1/triggers/NAME`."""

from aiohttp import web
from pydantic import JsonValue
from pydantic_core import from_json

from ...agent.core import clock
from ...agent.core.errors import Refused
from ...agent.core.redaction import redact
from ...agent.core.values import as_text, is_finite
from ...agent.define.triggers import Webhook
from ...slack_api.backend import Backend
from ...store.triggers.occasions import Full, Occasion
from ...store.triggers.reading import Reading
from .bodies import Fired, Refusal
from .callers import REQUESTS_PER_MINUTE, authenticate
from .http import answer, authorization, body_of, key_of

# What a sender is told to wait when the trigger is full. A run that waits for a person does not end sooner.
FULL_SECONDS = 60


async def fire(backend: Backend, request: web.Request) -> web.Response:
    caller = await authenticate(backend, authorization(request), "trigger")
    token, name = caller.token, request.match_info["name"].strip().lower()
    if name != token.trigger:
        raise Refusal("not_allowed", f"The token {token.name} is only for the trigger {token.trigger}.")
    if not isinstance(trigger := backend.triggers.get(name), Webhook):
        raise Refusal("not_found", f"This bot's agents file has no Webhook named {name}. Nothing was started.")
    occasion = Occasion(backend.store, trigger, None, clock.now())
    try:
        await caller.pace("requests", REQUESTS_PER_MINUTE)
        if key := key_of(request):
            occasion = Occasion(backend.store, trigger, f"token:{token.name}:{key}", clock.now())
        run_id = await occasion.run() or await _start(backend, occasion, _parsed(await body_of(request)))
    except Refusal as refusal:
        await occasion.give_up("refused", refusal.problem.message)
        refusal.problem.message = f"Nothing was started. {refusal.problem.message}"
        raise
    except Full:
        full = f"The trigger {name} has as many open runs as it may ({trigger.at_once:,}), so nothing was started."
        raise Refusal("too_many", full, FULL_SECONDS) from None
    return answer(Fired(run=run_id), 202)


def _parsed(body: bytes) -> JsonValue:
    try:
        value: JsonValue = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise Refusal("bad_request", f"The body is not JSON ({error}).") from None
    if not is_finite(value):
        raise Refusal("bad_request", "The body has a number that is not finite.")
    return value


async def _start(backend: Backend, occasion: Occasion, body: JsonValue) -> str:
    try:
        asked = await Reading(backend.store, backend.host, occasion.trigger, body).asked(as_text(body))
    except Refused as refusal:
        raise Refusal("bad_arguments", redact(str(refusal))[:500]) from None
    return await occasion.start(asked)
