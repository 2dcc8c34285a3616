"""`signoff serve`."""

import logging
from pathlib import Path

from ..agent.model import OpenAIModel
from . import logs
from .agents_file import load_agents
from .errors import SetupError
from .service import require_settings, serving, until_signalled
from .settings import load_settings
from .stores import NO_STORE, embedded_folder, open_store

log = logging.getLogger("signoff")


async def serve(file: Path, host: str, port: int, embedded: bool) -> None:
    settings = load_settings()
    served, model = load_agents(file), OpenAIModel()
    if embedded and settings.redis_url:
        raise SetupError("Both REDIS_URL and --embedded say where to keep approvals. Remove one.")
    if not embedded and not settings.redis_url:
        raise SetupError(f"There is nowhere to keep approvals. {NO_STORE}")
    require_settings(settings, served, model)
    logs.configure(settings)
    async with (
        open_store(settings, embedded_folder(settings) if embedded else None) as store,
        serving(settings, store, served, model, host, port) as service,
    ):
        how = "Socket Mode" if settings.slack_app_token else "HTTP"
        log.info("Serving %s over %s, at %s", ", ".join(callee.name for callee in served), how, service.url)
        await until_signalled()
        log.info("Stopping: running calls get %g seconds to finish", service.grace)
