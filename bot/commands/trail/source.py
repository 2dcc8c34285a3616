"""Where a command reads the trail: from the bot if SIGNOFF_TOKEN is an auditor's, and otherwise from the store."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable

from ....agent.core.errors import Refused
from ....remote import RemoteError
from ....store.audit.records import Record
from ....store.audit.trail import Audit, is_sound
from ....store.callers.tokens import looks_made_for
from ...setup.errors import SetupError
from ...setup.find_store import open_store
from ...setup.settings import Settings, load_env_file, load_settings
from ...setup.terminal import remark
from ..common import store_meant
from ..outside.reach import remote_bot

# How long to go on asking a bot that does not answer, and how often `follow` asks for new records.
PATIENCE_SECONDS = 10
FOLLOW_SECONDS = 1


class ServedTrail:
    """The trail as `GET /v1/audit` gives it."""

    def __init__(self) -> None:
        self._bot = remote_bot()

    async def read(self, after: str, *, follow: bool = False, damaged: Callable[[str], None]) -> AsyncIterator[Record]:
        """As `Audit.read`."""
        while True:
            try:
                page = await asyncio.to_thread(next, self._bot.audit(after, timeout=PATIENCE_SECONDS), None)
            except RemoteError as error:
                raise Refused(f"The trail could not be read to its end. {error}") from None
            if page is None and not follow:
                return
            if page is None:
                await asyncio.sleep(FOLLOW_SECONDS)
            for record in page.records if page else ():
                after = record["cursor"]
                if is_sound(record):
                    yield record
                else:
                    damaged(after)


Trail = Audit | ServedTrail


def remark_damaged(cursor: str) -> None:
    remark(f"The record with the cursor {cursor} is damaged, and is left out.")


def is_auditor(demo: bool) -> bool:
    load_env_file()
    return not demo and looks_made_for("audit", os.environ.get("SIGNOFF_TOKEN", ""))


@contextlib.asynccontextmanager
async def open_trail(demo: bool) -> AsyncGenerator[tuple[Settings, Trail]]:
    if is_auditor(demo):
        yield load_settings(), ServedTrail()
        return
    try:
        settings, folder = await store_meant(demo)
    except SetupError as error:
        if demo or not os.environ.get("SIGNOFF_TOKEN"):
            raise
        raise SetupError(
            "SIGNOFF_TOKEN is not an auditor's token, so it cannot read the trail. `signoff token create NAME "
            f"--auditor` makes one. Nor can the trail be read from the store. {error}"
        ) from None
    async with open_store(settings, folder) as store:
        yield settings, store.audit
