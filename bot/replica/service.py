"""One replica: handlers, a worker, delivery and the scheduler, wired together."""

import asyncio
import contextlib
import logging
import socket as sockets
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult

from ...agent.core.errors import DefinitionError
from ...agent.define import direct_calls
from ...agent.define.agents import Toolset
from ...agent.define.tools import Callee
from ...agent.define.triggers import Trigger, started_by
from ...agent.models.openai_model import OpenAIModel
from ...agent.runtime.host import Host
from ...handlers import register
from ...slack_api.backend import Backend
from ...slack_api.directory import SlackDirectory
from ...slack_api.web_client import Slack, SlackFailure
from ...store.absences import Absences
from ...store.redis.connection import Unavailable
from ...store.runs import Store
from ...store.slack.outbox import Outbox
from ..api.routes import add_routes
from ..delivery import Delivery
from ..leases.crash_loops import Suspects
from ..leases.spare_time import expect_requests
from ..setup.agents_file import Lifespan, entered, needs_model
from ..setup.errors import SetupError
from ..setup.inventory import publishing
from ..setup.settings import Settings
from ..setup.sign_in import claim_store, sign_in
from ..triggers.attending import Attendant
from ..triggers.names import require_own_names
from . import jobs, logs
from .metrics import Metrics
from .my_runs_tool import runs_tool
from .socket_mode import Socket
from .web import Routes
from .worker import Worker

log = logging.getLogger("signoff")


@dataclass
class Service:
    url: str
    backend: Backend
    # How long running tools get to finish when the service stops.
    grace: float


def require_settings(settings: Settings, served: Sequence[Callee], model: OpenAIModel) -> None:
    if not settings.slack_bot_token:
        raise SetupError("SLACK_BOT_TOKEN is not set. It is the app's xoxb- token; put it in the environment or .env.")
    if not settings.slack_app_token and not settings.slack_signing_secret:
        raise SetupError("Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET to take requests over HTTP.")
    if model.problem and needs_model(served):
        raise SetupError(model.problem)


def _backend(
    settings: Settings,
    store: Store,
    slack: Slack,
    served: Sequence[Callee],
    model: OpenAIModel,
    url: str,
    deps: object,
    exposed: Sequence[Callee | Toolset],
    triggers: Sequence[Trigger],
) -> Backend:
    directory = SlackDirectory(slack, Absences(store), settings.signoff_ops_channel)
    in_dms: list[Callee] = []
    host = Host(
        served={callee.name: callee for callee in served},
        model=model,
        directory=directory,
        public_url=(settings.signoff_public_url or url).rstrip("/"),
        handover=2 * settings.signoff_lease_seconds,
        extra_tools=lambda run: in_dms if run.origin and run.origin.direct else (),
        deps=deps,
        exposed=exposed,
        absences=directory,
        freezes=store.freezes,
        triggered=started_by(triggers),
        admins=settings.signoff_admins,
        audits_all=settings.signoff_audit == "all",
    )
    limit = settings.signoff_requests_per_minute
    backend = Backend(store, Outbox(store), host, slack, directory, settings.signoff_command, limit)
    backend.token_users = settings.signoff_token_users
    backend.triggers = {trigger.name: trigger for trigger in triggers}
    in_dms.append(runs_tool(backend))
    return backend


def _bolt(backend: Backend) -> AsyncApp:
    us = backend.slack.identity
    known = AuthorizeResult(
        enterprise_id=us.get("enterprise_id"),
        team_id=us.get("team_id"),
        bot_id=us.get("bot_id"),
        bot_user_id=us["user_id"],
        bot_token=backend.slack.client.token,
    )

    async def authorize() -> AuthorizeResult:
        # Bolt asks this first, for every request.
        expect_requests()
        return known

    # Given a token, Bolt asks Slack who we are. If that fails, it acknowledges the request and then drops it.
    anonymous: Any = type(backend.slack.client)(base_url=backend.slack.client.base_url)
    quiet = logging.getLogger("slack_bolt")
    quiet.setLevel(logging.ERROR)
    app = AsyncApp(
        # Bolt resets the level of the logger of this name on every request.
        name="slack_bolt.app",
        logger=quiet,
        client=anonymous,
        authorize=authorize,
        process_before_response=True,
        # web.py checks signatures, before anything is parsed.
        request_verification_enabled=False,
    )
    register(app, backend)
    return app


@contextlib.asynccontextmanager
async def serving(
    settings: Settings,
    store: Store,
    served: Sequence[Callee],
    model: OpenAIModel,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    exposed: Sequence[Callee | Toolset] = (),
    lifespan: Lifespan | None = None,
    triggers: Sequence[Trigger] = (),
) -> AsyncGenerator[Service]:
    """Serve until the block ends. Then stop listening, let running tools finish, and hand the rest over."""
    require_settings(settings, [*served, *started_by(triggers).values()], model)
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(direct_calls.enforced())
        stack.enter_context(direct_calls.minding(store.freezes))
        slack = Slack(settings.slack_bot_token or "", settings.slack_api_url)
        stack.push_async_callback(slack.aclose)
        stack.push_async_callback(model.close)
        await claim_store(store, await sign_in(slack, settings))
        try:
            await store.prepare()
            await store.freezes.read()
            await require_own_names(store, [trigger.name for trigger in triggers])
            for warning in await store.connection.warnings():
                log.warning("%s", warning)
        except Unavailable as error:
            log.warning("Redis could not be checked: %s", error)
        if not model.problem:
            # The SDK takes a second to import, which no request should have to wait for.
            model.connect()
        listener = stack.enter_context(_listen(host, port))
        shown = "127.0.0.1" if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
        url = f"http://{shown}:{listener.getsockname()[1]}"
        deps = await stack.enter_async_context(entered(lifespan))
        backend, metrics = _backend(settings, store, slack, served, model, url, deps, exposed, triggers), Metrics(store)
        stack.push_async_callback(backend.host.close)
        try:
            await backend.host.prepare()
        except DefinitionError as error:
            raise SetupError(str(error)) from None
        await stack.enter_async_context(publishing(store.connection, backend.host, triggers))
        store.observers = [logs.log_events, metrics.observe]
        service, bolt = Service(url, backend, settings.signoff_shutdown_seconds), _bolt(backend)
        socket = await _socket(bolt, slack, settings.slack_app_token) if settings.slack_app_token else None

        async def deaf() -> str | None:
            return None if socket is None or await socket.connected() else "Not connected to Slack."

        routes = Routes(store, metrics, deaf)
        if socket is None:
            routes.accept_slack(bolt, settings.slack_signing_secret or "")
        add_routes(routes.app, backend)
        suspects = Suspects(store)
        worker = Worker(store, backend.host, suspects)
        delivery = Delivery(backend, settings, suspects, metrics.delivery_failed)
        runner = web.AppRunner(routes.app, access_log=None, shutdown_timeout=3)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        worker.start()
        delivery.consumer.start()
        scheduled = jobs.Jobs(backend, settings, Attendant(backend, deaf))
        try:
            if socket:
                await socket.open()
            yield service
        finally:
            scheduled.stop()
            try:
                await asyncio.gather(
                    _stop_listening(socket, runner, backend, service.grace), worker.stop(service.grace)
                )
            except asyncio.CancelledError:
                service.grace = 0
                raise
            finally:
                await delivery.consumer.stop(min(service.grace, 3))


def _listen(host: str, port: int) -> sockets.socket:
    try:
        return sockets.create_server(
            (host, port), family=sockets.AF_INET6 if ":" in host else sockets.AF_INET, backlog=1024
        )
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}. Choose another with --host and --port.") from None


async def _socket(bolt: AsyncApp, slack: Slack, token: str) -> Socket:
    try:
        # The SDK would retry a wrong token for ever.
        opened = await slack.call("apps.connections.open", app_token=token)
    except SlackFailure as failure:
        if failure.among("unreachable", "http_", "ratelimited"):
            raise SetupError(f"Slack did not open a Socket Mode connection: {failure.code}. Try again.") from None
        raise SetupError(f"Slack refused SLACK_APP_TOKEN: {failure.code}.") from None
    return Socket(bolt, slack, token, opened["url"])


async def _stop_listening(socket: Socket | None, runner: web.AppRunner, backend: Backend, grace: float) -> None:
    if socket:
        if backend.background and grace:
            # A click that is being stored can be acknowledged only on the connection that brought it.
            await asyncio.wait(backend.background, timeout=min(grace, 1))
            await asyncio.sleep(0.01)
        await socket.close()
    await runner.cleanup()
    if backend.background and grace:
        await asyncio.wait(backend.background, timeout=min(grace, 3))
    for task in list(backend.background):
        task.cancel()
