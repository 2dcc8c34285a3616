"""The store's record of who serves it: one Slack app, in one format.

Every replica of a store takes any of its runs. So a replica of another app would run this app's approved calls with
its own tools and credentials.
"""

from dataclasses import dataclass, field
from functools import partial

from pydantic import TypeAdapter

from ..agent.core import clock
from ..agent.core.errors import Refused
from ..agent.core.format import FORMAT
from .journal.writer import Writer

BATCH = 500


@dataclass(frozen=True)
class SlackApp:
    """An app as it is installed in one workspace or organisation."""

    workspace_id: str
    bot_id: str
    # People may change a name, so it is only for messages.
    name: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.name} ({self.workspace_id}, {self.bot_id})"


_APP = TypeAdapter(SlackApp)


class OtherApp(Refused):
    def __init__(self, owner: SlackApp, app: SlackApp) -> None:
        super().__init__(f"This store holds the runs of {owner}, and SLACK_BOT_TOKEN is that of {app}.")


class Ownership:
    def __init__(self, store: Writer) -> None:
        self._store, self._connection, self._key = store, store.connection, store.connection.key("served_by")

    async def owner(self) -> SlackApp | None:
        """None until a bot has served the store. `Refused` if a newer Signoff has."""
        stored_format, app = await self._connection.command("HMGET", self._key, "format", "app")
        if stored_format and int(stored_format) > FORMAT:
            raise Refused(
                f"A newer Signoff has served this store, in format {int(stored_format)}, and this one reads up to "
                f"{FORMAT}. Upgrade this one, or restore the backup that was made before the upgrade."
            )
        return _APP.validate_json(app) if app else None

    async def check(self, app: SlackApp) -> None:
        """Raises `Refused` if this app may not serve the store. It changes nothing."""
        if (owner := await self.owner()) not in (None, app):
            raise OtherApp(owner, app)

    async def claim(self, app: SlackApp) -> None:
        """Record this app and this format, or raise `Refused`. A store that has both already is only read."""
        if await self.owner() is None:
            await self._connection.command("HSETNX", self._key, "app", _APP.dump_json(app))
        await self.check(app)
        if int(await self._connection.command("HGET", self._key, "format") or 0) < FORMAT:
            await self._upgrade()

    async def move(self, app: SlackApp, by: str) -> None:
        """Give the store to another app, and audit that."""
        owner, held = await self.owner(), await self._connection.command("HGET", self._key, "app")
        record = {"at": clock.now(), "event": "store_moved", "by": by, "from": str(owner), "to": str(app)}
        change = ("app", held or "", _APP.dump_json(app), *self._store.audit.command(record))
        if not await self._connection.script("swap", [self._key], *change):
            raise Refused("Someone else has just moved the store, so nothing was changed.")

    async def _upgrade(self) -> None:
        """Mark every run with the present format. The store's format is set last, so an upgrade that dies is redone."""
        keys, cursor = [self._connection.key("runs")], b"0"
        mark = partial(self._connection.script, "mark", keys, prefix=self._connection.key("run", ""), format=FORMAT)
        while (cursor := await mark(cursor=cursor.decode(), most=BATCH)) != b"0":
            pass
        await self._connection.command("HSET", self._key, "format", FORMAT)
