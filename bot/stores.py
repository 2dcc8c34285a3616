"""Finding the store that a command means."""

import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path

from ..agent.redaction import redact
from ..store.connection import Unavailable
from ..store.private import ServerError, private_server
from ..store.runs import Store
from .errors import SetupError
from .settings import Settings

NO_STORE = "Set REDIS_URL to a Redis that keeps its data, or use `signoff serve --embedded` for a private one."


def embedded_folder(settings: Settings) -> Path:
    return settings.signoff_data_dir.expanduser() / "store"


def demo_folder(settings: Settings) -> Path:
    return settings.signoff_data_dir.expanduser() / "demo"


def exists(folder: Path) -> bool:
    """Whether a private store has ever been started there."""
    return (folder / "address").exists()


@contextlib.asynccontextmanager
async def open_store(settings: Settings, folder: Path | None = None) -> AsyncGenerator[Store]:
    """The private store in `folder`, started if need be, or else the one at REDIS_URL."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            url = await stack.enter_async_context(private_server(folder)) if folder else settings.redis_url
        except (ServerError, OSError) as error:
            raise SetupError(str(error)) from None
        if url is None:
            raise SetupError(f"There is nowhere to keep approvals. {NO_STORE}")
        namespace = "signoff" if folder == demo_folder(settings) else settings.signoff_namespace
        try:
            store = Store(url, namespace, settings.signoff_lease_seconds)
        except (ValueError, TypeError) as error:
            raise SetupError(f"REDIS_URL is wrong: {redact(str(error))}") from None
        stack.push_async_callback(store.close)
        try:
            await store.connection.command("EXISTS", store.connection.prefix)
        except (Unavailable, TypeError) as error:
            raise SetupError(f"Redis at {redact(url.partition('?')[0])} cannot be used: {error}") from None
        yield store
