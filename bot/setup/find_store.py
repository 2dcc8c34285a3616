"""Finding the store that a command means."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

from ...agent.core import clock
from ...agent.core.redaction import redact
from ...store.redis.connection import Unavailable
from ...store.redis.embedded import ServerError, private_server
from ...store.redis.server_clock import ServerClock
from ...store.runs import Store
from .errors import SetupError
from .settings import Settings

NO_STORE = "Set REDIS_URL to a Redis that keeps its data, or use `signoff serve --embedded` for a private one."
# In the demo, whatever could lead to real work is overridden, even where its value is wrong.
DEMO_SETTINGS: dict[str, Any] = {
    "slack_bot_token": None,
    "slack_app_token": None,
    "slack_signing_secret": None,
    "slack_api_url": "http://127.0.0.1/",
    "redis_url": None,
    "signoff_redis_replicas": None,
    "signoff_namespace": "signoff",
    "signoff_approvals_channel": None,
    "signoff_ops_channel": None,
    "signoff_public_url": None,
    "signoff_command": "/signoff",
    "signoff_slack_pacing": False,
}


def embedded_folder(settings: Settings) -> Path:
    return settings.signoff_data_dir / "store"


def demo_folder(settings: Settings) -> Path:
    return settings.signoff_data_dir / "demo"


def exists(folder: Path) -> bool:
    """Whether a private store has ever been started there."""
    try:
        (folder / "address").stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise SetupError(
            f"The private store in {folder} (SIGNOFF_DATA_DIR) cannot be read: {error.strerror}."
        ) from None
    return True


def _address(url: str) -> str:
    """Without its user, password and options."""
    return url.partition("?")[0].rpartition("@")[2]


def store_named(settings: Settings, folder: Path | None) -> str:
    """Which store `open_store` opens, in words."""
    place = f"the private store in {folder}" if folder else f"Redis at {_address(settings.redis_url or '')}"
    return place if settings.signoff_namespace == "signoff" else f"{place}, namespace {settings.signoff_namespace}"


@contextlib.asynccontextmanager
async def open_store(settings: Settings, folder: Path | None = None) -> AsyncGenerator[Store]:
    """The private store in `folder`, started if need be, or else the one at REDIS_URL.

    While it is open, this process goes by its clock.
    """
    async with contextlib.AsyncExitStack() as stack:
        try:
            url = await stack.enter_async_context(private_server(folder)) if folder else settings.redis_url
        except ServerError as error:
            raise SetupError(str(error)) from None
        except OSError as error:
            raise SetupError(f"The private store cannot be kept in {folder} (SIGNOFF_DATA_DIR): {error}") from None
        if url is None:
            raise SetupError(f"There is nowhere to keep approvals. {NO_STORE}")
        # The setting is about the server at REDIS_URL. A private one has no replicas.
        replicas = 0 if folder else settings.signoff_redis_replicas
        try:
            store = Store(url, settings.signoff_namespace, settings.signoff_lease_seconds, replicas)
        except (ValueError, TypeError) as error:
            # The parser's message would quote what it took for the port, which is often a piece of the password.
            cause = "its port is no number, or its password has a / ? or # that is not percent-encoded"
            raise SetupError(f"REDIS_URL is wrong: {cause if 'Port' in str(error) else redact(str(error))}.") from None
        stack.push_async_callback(store.close)
        server_clock = ServerClock(store.connection)
        try:
            await server_clock.check()
        except (Unavailable, TypeError) as error:
            raise SetupError(f"Redis at {_address(url)} cannot be used: {error}") from None
        stack.enter_context(clock.following(server_clock.now))
        checking = asyncio.create_task(server_clock.keep_checking())
        stack.push_async_callback(asyncio.wait, [checking])
        stack.callback(checking.cancel)
        yield store
