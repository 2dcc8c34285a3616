"""The HTTP routes: Slack's signed requests, outside results, health and metrics."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import JsonValue
from pydantic_core import from_json
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import Clock, SignatureVerifier

from ...agent.core import clock, decisions
from ...agent.core.errors import Refused, Stuck
from ...agent.core.state import split_call_id
from ...agent.core.values import as_text, is_finite
from ...agent.runtime import acts
from ...store.journal.errors import Unreadable
from ...store.journal.journal import StoredJournal
from ...store.redis.connection import Unavailable
from ...store.runs import Store
from .metrics import Metrics

HEALTH_SECONDS = 2


def _answer(status: int, text: str) -> web.Response:
    return web.Response(status=status, text=text + "\n")


class _SharedClock(Clock):
    """By its own clock, a replica that is a few minutes out would refuse every request as too old."""

    def now(self) -> float:
        return clock.now()


class Routes:
    def __init__(self, store: Store, metrics: Metrics, deaf: Callable[[], Awaitable[str | None]]) -> None:
        self._store, self._metrics, self._deaf = store, metrics, deaf
        self.app = web.Application(client_max_size=2**21)
        self.app.router.add_get("/healthz", self._health)
        self.app.router.add_get("/metrics", self._measure)
        self.app.router.add_post("/results/{call}/{token}", self._result)

    def accept_slack(self, bolt: AsyncApp, signing_secret: str) -> None:
        verifier = SignatureVerifier(signing_secret, _SharedClock())

        async def events(request: web.Request) -> web.Response:
            try:
                signed = verifier.is_valid_request(await request.read(), dict(request.headers))
            except (ValueError, TypeError):
                signed = False
            if not signed:
                return _answer(401, "The request lacks Slack's signature, or it is wrong or over five minutes old.")
            return await to_aiohttp_response(await bolt.async_dispatch(await to_bolt_request(request)))

        self.app.router.add_post("/slack/events", events)

    async def _health(self, request: web.Request) -> web.Response:
        connection = self._store.connection
        try:
            # A server that is demoted, full or unable to save still answers reads.
            await asyncio.wait_for(connection.command(*connection.trial_write), HEALTH_SECONDS)
        except (Unavailable, TimeoutError) as error:
            refused = isinstance(error, Unavailable) and error.answered
            return _answer(503, f"Redis refuses writes. {error}" if refused else "Redis is not answering.")
        problem = await self._deaf()
        return _answer(503, problem) if problem else _answer(200, "ok")

    async def _measure(self, request: web.Request) -> web.Response:
        try:
            return web.Response(body=await self._metrics.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})
        except Unavailable:
            return _answer(503, "Redis is not answering.")

    async def _result(self, request: web.Request) -> web.Response:
        try:
            try:
                run_id, call = split_call_id(request.match_info["call"])
                journal = await self._store.open(run_id)
                token = request.match_info["token"].encode(errors="replace")
                if not hmac.compare_digest(token, decisions.result_token(journal.run, call).encode()):
                    raise Refused
            except Refused:
                return _answer(404, "There is no such result URL.")
            try:
                body: JsonValue = from_json(await request.read())
            except ValueError as error:
                return _answer(400, f'The body is not JSON ({error}). Send {{"result": ...}}.')
            if not is_finite(body):
                return _answer(400, "Numbers must be finite.")
            written = await _report(journal, call, body)
        except Unreadable as error:
            # A sender tries again after a 503, by when this replica may have been upgraded.
            return _answer(503 if error.newer else 409, str(error))
        except (Refused, Stuck) as refusal:
            return _answer(409, str(refusal))
        except Unavailable:
            return _answer(503, "The store is not answering. Send it again.")
        return _answer(200, "Taken." if written else "Nothing changed: the call has that, or its result, already.")


async def _report(journal: StoredJournal, call: int, body: JsonValue) -> bool:
    """An object with only `progress`, `error` or `result` is that. Any other JSON is itself the result."""
    kind, value = next(iter(body.items())) if isinstance(body, dict) and len(body) == 1 else ("", body)
    if kind == "progress":
        return await acts.progress(journal, "result_url", call, as_text(value))
    result = value if kind in ("result", "error") else body
    return await acts.complete(journal, "result_url", call, result, failed=kind == "error")
