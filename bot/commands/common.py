"""What the commands that use a store share: finding it, and reading what the operator typed."""

import contextlib
import getpass
import os
import re
from collections.abc import AsyncGenerator, Callable
from datetime import UTC, datetime
from pathlib import Path

from ...agent.core import clock
from ...agent.core.errors import Refused
from ...agent.core.values import as_text, plain
from ...store.redis.embedded import running
from ...store.runs import Store
from ..setup.errors import SetupError
from ..setup.find_store import DEMO_SETTINGS, NO_STORE, demo_folder, embedded_folder, exists, open_store
from ..setup.settings import Settings, load_settings
from ..setup.terminal import remark
from .durations import length


async def store_meant(demo: bool, load: Callable[..., Settings] = load_settings) -> tuple[Settings, Path | None]:
    """REDIS_URL if it is set. Otherwise a private store: one that is running, or else one that has been used."""
    settings = load(**(DEMO_SETTINGS if demo else {}))
    folder = None
    if not settings.redis_url:
        folders = [demo_folder(settings)] if demo else [embedded_folder(settings), demo_folder(settings)]
        used = [folder for folder in folders if exists(folder)]
        if not used:
            raise SetupError("`signoff demo` has not been run yet." if demo else f"There is no store yet. {NO_STORE}")
        folder = ([folder for folder in used if await running(folder)] or used)[0]
    if folder == demo_folder(settings) and not demo:
        remark("Using the store of `signoff demo`.")
        settings = settings.model_copy(update=DEMO_SETTINGS)
    return settings, folder


@contextlib.asynccontextmanager
async def session(demo: bool) -> AsyncGenerator[tuple[Settings, Store]]:
    settings, folder = await store_meant(demo)
    async with open_store(settings, folder) as store:
        yield settings, store


def run_of(given: str) -> str:
    """A run's id, from itself or from the id of one of its calls or waits."""
    found = re.fullmatch(r"([0-9a-f]{16})(-[cw]\d+)?", given.strip().strip("`").lower())
    if not found:
        raise Refused(f"{given!r} is not a run id. One looks like 3f9a1c0b7d2e4a68, and `signoff runs` lists them.")
    return found[1]


def operator(name: str | None) -> str:
    """The operator's name for the audit trail. Its prefix keeps a command from posing as a person's click in Slack."""
    try:
        name = (name or "").strip() or getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return f"operator:{as_text(plain(name))}"


def moment(text: str, option: str) -> float:
    """Seconds since the epoch, for a time in ISO 8601 or an age."""
    if (age := length(text.strip().lower().removesuffix(" ago"), option)) is not None:
        return max(clock.now() - age, 0)
    try:
        time = datetime.fromisoformat(text.strip().upper())
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        forms = "Write 2026-03-01, 2026-03-01T09:30 (UTC), 2026-03-01T09:30+01:00, or an age such as 36h or 7d"
        raise Refused(f"{option} {text!r} is not a time. {forms}.") from None


def period(since: str | None, until: str | None) -> tuple[float, float]:
    start = 0 if since is None else moment(since, "--since")
    end = float("inf") if until is None else moment(until, "--until")
    if since and until and start >= end:
        raise Refused(f"--since {since} is not before --until {until}, so nothing could match.")
    return start, end
