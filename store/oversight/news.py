"""Which replica passes on a freeze or a thaw, and which of them are still to be told."""

from ..audit.records import Record
from ..audit.trail import parsed
from ..redis.connection import Connection
from .freezes import StoredFreezes

# Longer than a post can take. After this, the turn of a replica that has died passes to another.
TURN_SECONDS = 45


class News:
    def __init__(self, connection: Connection, freezes: StoredFreezes) -> None:
        self._command, self._key = connection.command, freezes.news_key
        self._turn, self._redrawn = f"{self._key}:turn", f"{self._key}:redrawn"
        self._oldest = b""

    async def take(self) -> Record | None:
        """The oldest change, if there is one and no other replica is telling it. Follow it with `told` or `put_off`."""
        if not await self._command("LLEN", self._key):
            return None
        if not await self._command("SET", self._turn, 1, "NX", "EX", TURN_SECONDS):
            return None
        # Read only now, since another replica may have told one meanwhile.
        self._oldest = await self._command("LINDEX", self._key, 0) or b""
        if (record := parsed({b"": self._oldest})) is None:
            await self.told()
        return record

    async def told(self) -> None:
        await self._command("LREM", self._key, 1, self._oldest)
        await self._command("DEL", self._turn)

    async def put_off(self, seconds: float) -> None:
        """Keep the change, and let no replica try again until then."""
        await self._command("PEXPIRE", self._turn, int(seconds * 1000))

    async def is_first_to_see(self, version: int) -> bool:
        """True for one replica at each version of the freezes."""
        return int(await self._command("SET", self._redrawn, version, "GET") or 0) != version
