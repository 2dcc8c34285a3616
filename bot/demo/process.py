"""`signoff demo`: the real bot and a store of its own, against a stand-in for Slack."""

import contextlib
import fcntl
import functools
import hashlib
import json
import logging
import os
import socket
from collections.abc import Coroutine, Generator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...agent.define.tools import Callee
from ...agent.define.triggers import Webhook
from ...agent.models.openai_model import OpenAIModel
from ...sandbox import Sandbox, ScriptedModel, keeping_history
from ..replica import logs
from ..replica.service import serving
from ..replica.signals import until_signalled, unwind_on_signals
from ..setup.agents_file import AgentsFile, needs_model, read_agents_file
from ..setup.errors import SetupError
from ..setup.find_store import DEMO_SETTINGS, demo_folder, open_store
from ..setup.manifest import manifest
from ..setup.settings import Settings, load_settings
from ..setup.terminal import printable
from . import by_hand, outage, outside, script, tour, workspace

log = logging.getLogger("signoff")
_DEFAULTS: dict[str, Any] = {"signoff_log_level": "warning", "signoff_log_format": "text", "signoff_lease_seconds": 10}
_REAL_MODEL = "Set OPENAI_API_KEY for a real model."
CONNECT_SECONDS = 60


def demo(file: Path | None, port: int) -> Coroutine[Any, Any, None]:
    """Loads the file now, before there is an event loop, since it may run one of its own."""
    settings = _settings()
    return _run(settings, read_agents_file(file) if file else tour.EXAMPLES, file, port)


async def _run(settings: Settings, contents: AgentsFile, file: Path | None, port: int) -> None:
    unwind_on_signals(settings.signoff_shutdown_seconds)
    demos = settings.signoff_data_dir / "demos"
    logs.configure(settings)
    for warning in contents.warnings:
        log.warning("%s", warning)
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(_only_demo(demos))
        folder = _folder_for(file, demos, demo_folder(settings))
        if file is None:
            # The examples keep their data in the working folder.
            (folder / "examples").mkdir(exist_ok=True)
            stack.enter_context(contextlib.chdir(folder / "examples"))
        # The same ports as last time, where they are free, keep an open tab and earlier result URLs working.
        ports = _last_ports(demos)
        slack = Sandbox(manifest(messages=bool(contents.triggers)), port=port or _if_free(ports.get("page")))
        workspace.furnish(slack)
        if file:
            workspace.add_named(slack, contents.callees, file, folder / "workspace.json", contents.triggers)
        else:
            slack.add_channel(outage.CHANNEL, "incidents")
            slack.add_channel(tour.ALERTS, "alerts")
        slack.watched = workspace.watched(slack, contents.triggers)
        try:
            await stack.enter_async_context(slack)
        except OSError as error:
            raise SetupError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from None
        stack.enter_context(keeping_history(slack, folder / "messages.db"))
        if file is None:
            outage.seed(slack)
        store = await stack.enter_async_context(open_store(settings, folder))

        model = OpenAIModel()
        scripted = not (model.key or model.base_url)
        if scripted:
            stand_in = ScriptedModel(functools.partial(by_hand.play, names=slack.markup) if file else script.play)
            await stack.enter_async_context(stand_in)
            model = OpenAIModel({"OPENAI_BASE_URL": stand_in.base_url})
        elif not model.problem:
            model.connect()
        slack.notice = _notice(contents.callees, file, None if scripted else model.name)
        steps = [*tour.REQUESTS, *tour.FREEZE_AND_THAW, tour.AWAY]
        slack.suggestions = by_hand.offers(contents.agents, by_hand=scripted) if file else steps

        tokens = {"slack_bot_token": slack.bot_token, "slack_app_token": slack.app_token}
        # With admins set, `/signoff admin` would no longer reach an agent that is called "admin".
        admins = [] if any(agent.name.lower() == "admin" for agent in contents.agents) else [workspace.ADMIN]
        settings = settings.model_copy(update={**tokens, "slack_api_url": slack.api_url, "signoff_admins": admins})
        with _without_proxies():
            bot = serving(
                settings,
                store,
                contents.agents,
                model,
                port=_if_free(ports.get("bot")),
                exposed=contents.exposed,
                lifespan=contents.lifespan,
                triggers=contents.triggers,
            )
            service = await stack.enter_async_context(bot)
        await slack.until(lambda: slack.connections, CONNECT_SECONDS)
        used = {"page": urlsplit(slack.url).port, "bot": urlsplit(service.url).port}
        (demos / "ports.json").write_text(json.dumps(used))

        parts = [f"\nThe demo is ready. Open {slack.url}", slack.notice]
        if contents.exposed:
            secret, call = await outside.token(store, folder / "token"), None if file else tour.OUTSIDE_CALL
            parts += outside.how_to_ask(service.url, secret, contents.exposed, call)
        for name in (trigger.name for trigger in contents.triggers if isinstance(trigger, Webhook)):
            secret = await outside.token(store, folder / f"token-{name}", name)
            parts += outside.how_to_fire(service.url, secret, name, {} if file else tour.ALERT)
        parts.append(f"Runs and messages are kept in {printable(str(folder))}\nCtrl-C stops it.")
        print(*parts, sep="\n\n", flush=True)
        await until_signalled()
        print("\nStopping. Whatever is waiting will be there next time.", flush=True)


def _settings() -> Settings:
    settings = load_settings(**DEMO_SETTINGS)
    unset = {name: value for name, value in _DEFAULTS.items() if name not in settings.model_fields_set}
    return settings.model_copy(update={**unset, "signoff_data_dir": settings.signoff_data_dir.resolve()})


@contextlib.contextmanager
def _only_demo(folder: Path) -> Generator[None]:
    """Hold a lock, so that only one demo runs. Two would take each other's runs, and `--demo` could mean either."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "demo.lock").open("w")
    except OSError as error:
        raise SetupError(f"Cannot write in {folder}: {error.strerror}. Set SIGNOFF_DATA_DIR.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            page = _last_ports(folder).get("page")
            where = f" at http://127.0.0.1:{page}/" if page else ""
            advice = "Stop it first, or give this one another SIGNOFF_DATA_DIR."
            raise SetupError(f"A demo is already running{where}. {advice}") from None
        yield


def _folder_for(file: Path | None, demos: Path, latest: Path) -> Path:
    """Each agents file has its own folder, so that an old card never reaches another file's tool.

    The link `latest` tells commands that are given `--demo` which folder to use.
    """
    name = f"{file.stem}-{hashlib.sha256(bytes(file.resolve())).hexdigest()[:8]}" if file else "built-in"
    (demos / name).mkdir(mode=0o700, exist_ok=True)
    try:
        latest.unlink(missing_ok=True)
        latest.symlink_to(Path(demos.name, name))
    except OSError as error:
        raise SetupError(f"Cannot make {latest} a link to the demo's folder: {error.strerror}.") from None
    return demos / name


def _last_ports(folder: Path) -> dict[str, int]:
    try:
        return json.loads((folder / "ports.json").read_text())
    except (OSError, ValueError):
        return {}


def _if_free(port: int | None) -> int:
    """The port, or 0 for any other."""
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port or 0)):
        return port or 0
    return 0


@contextlib.contextmanager
def _without_proxies() -> Generator[None]:
    """Hide the proxy variables while clients are made. Slack's would send even loopback requests to the proxy."""
    proxies = {name: os.environ.pop(name) for name in list(os.environ) if name.lower().endswith("_proxy")}
    try:
        yield
    finally:
        os.environ.update(proxies)


def _notice(served: Sequence[Callee], file: Path | None, model: str | None) -> str:
    if not needs_model(served):
        return "Slack is a stand-in. Your tools run for real."
    if model:
        return f"The model is real ({model}), so ask in your own words. Slack is a stand-in, and tools run for real."
    if file is None:
        return f"The model is scripted, and knows only the requests offered here. {_REAL_MODEL}"
    return (
        "The model is scripted, so name a tool and its arguments yourself: /signoff TOOL name=value. "
        f"Your tools, policies and workflows run for real. {_REAL_MODEL}"
    )
