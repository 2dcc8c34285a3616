"""`signoff serve`."""

import contextlib
import gc
import logging
import resource
from pathlib import Path

from ...agent.models.openai_model import OpenAIModel
from ..replica import logs
from ..replica.service import require_settings, serving
from ..replica.signals import until_signalled, unwind_on_signals
from ..setup.agents_file import AgentsFile, read_agents_file
from ..setup.errors import SetupError
from ..setup.find_store import NO_STORE, embedded_folder, open_store
from ..setup.settings import Settings, load_settings, overlooked_env_file

log = logging.getLogger("signoff")
# Each waiting caller holds a connection, and a process is often allowed only 256 or 1,024 at first.
OPEN_FILES = 10_000


def prepare(file: Path, embedded: bool) -> tuple[Settings, AgentsFile, OpenAIModel]:
    """What is done before the event loop starts, since an agents file may call `asyncio.run` itself."""
    settings = load_settings()
    if embedded and settings.redis_url:
        raise SetupError("Both REDIS_URL and --embedded say where to keep approvals. Remove one.")
    served = read_agents_file(file)
    model = OpenAIModel()
    try:
        if not embedded and not settings.redis_url:
            raise SetupError(f"There is nowhere to keep approvals. {NO_STORE}")
        require_settings(settings, served.callees, model)
    except SetupError as missing:
        raise SetupError(f"{missing} {overlooked_env_file(file) or ''}".rstrip()) from None
    return settings, served, model


def _allow_open_files() -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most if 0 <= most < OPEN_FILES else OPEN_FILES, most))


async def serve(settings: Settings, served: AgentsFile, model: OpenAIModel, host: str, port: int) -> None:
    unwind_on_signals(settings.signoff_shutdown_seconds)
    logs.configure(settings)
    if served.exposed:
        _allow_open_files()
    for warning in served.warnings:
        log.warning("%s", warning)
    async with (
        open_store(settings, None if settings.redis_url else embedded_folder(settings)) as store,
        serving(
            settings,
            store,
            served.agents,
            model,
            host,
            port,
            exposed=served.exposed,
            lifespan=served.lifespan,
            triggers=served.triggers,
        ) as service,
    ):
        # A full collection would otherwise walk every imported module, and hold clicks up for some 100 ms.
        gc.freeze()
        # At the default of 700, a busy replica walks every run that it holds, and every open wait, again and again.
        gc.set_threshold(20_000)
        how = "Socket Mode" if settings.slack_app_token else "HTTP"
        log.info("Serving %s over %s, at %s", ", ".join(served.offered), how, service.url)
        await until_signalled()
        log.info("Stopping: running calls get %g seconds to finish", service.grace)
