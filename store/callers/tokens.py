"""Tokens, with which callers outside the process ask for calls. Only a hash of each is stored."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal

from ...agent.core import clock
from ...agent.core.errors import Refused
from ...agent.core.events import NEW_LIST, Stored
from ..audit.records import Record
from ..journal.writer import Writer

NAME = r"[a-z0-9][a-z0-9_.-]{0,39}"
_SHAPE = re.compile(rf"(?:([a-z]+)-)?signoff_({NAME})_[0-9a-f]{{40}}")

# A token serves one purpose, and each route names the purpose that it takes.
Purpose = Literal["calls", "audit", "trigger"]
PURPOSES: dict[Purpose, str] = {
    "calls": "making calls",
    "audit": "reading the audit trail",
    "trigger": "firing a trigger",
}


class Token(Stored):
    name: str
    digest: str
    created: float
    by: str
    purpose: Purpose = "calls"
    # For the purpose `trigger`: the name of the one webhook that it fires.
    trigger: str | None = None
    # Its person made it in Slack, so it works only while SIGNOFF_TOKEN_USERS includes them.
    own: bool = False
    # The user id of the requester. Without one, the requester is the service of this name.
    person: str | None = None
    channel: str | None = None
    # Patterns of the tools that it may call. With none, it may call all.
    only: list[str] = NEW_LIST
    expires: float | None = None
    revoked: float | None = None

    @property
    def id(self) -> str:
        """Tells this token from an earlier one of the same name."""
        return self.digest[:16]

    @property
    def state(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= clock.now() else "active"

    def covers(self, tool: str) -> bool:
        return not self.only or any(fnmatchcase(tool.lower(), pattern.lower()) for pattern in self.only)


def _digest(secret: str) -> str:
    # The secret has 160 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def looks_made_for(purpose: Purpose, secret: str) -> bool:
    """A secret begins with its purpose, unless that is `calls`. This tells a command where to go, and is no proof."""
    shaped = _SHAPE.search(secret)
    return shaped is not None and (shaped[1] or "calls") == purpose


def _made(name: str, by: str, **bounds: Any) -> tuple[str, Token, Record]:
    """A new secret, its token and the audit record of that. `bounds` are fields of the token."""
    token = Token(name=name, digest="", created=clock.now(), by=by, **bounds)
    secret = ("" if token.purpose == "calls" else f"{token.purpose}-") + f"signoff_{name}_{secrets.token_hex(20)}"
    token.digest = _digest(secret)
    given = token.model_dump(include=set(bounds), exclude_defaults=True)
    return secret, token, {"event": "token_created", "by": by, **given}


class Tokens:
    def __init__(self, store: Writer) -> None:
        self._store, self._key = store, store.connection.key("tokens")

    async def create(
        self,
        name: str,
        by: str,
        *,
        purpose: Purpose = "calls",
        trigger: str | None = None,
        person: str | None = None,
        channel: str | None = None,
        only: Sequence[str] = (),
        expires: float | None = None,
    ) -> str:
        """Make a token and give its secret. It takes the place of a revoked or expired one of that name."""
        if not re.fullmatch(NAME, name):
            raise Refused(f"{name!r} is no name for a token. Use up to 40 letters, digits, _ . and -, such as ci.")
        bounds = {"purpose": purpose, "person": person, "channel": channel, "only": list(only), "expires": expires}
        secret, token, record = _made(name, by, trigger=trigger, **bounds)
        stored = await self._stored(name)
        if (stored and _read(stored).state == "active") or not await self._replace(stored, token, record):
            raise Refused(f"There is already a token named {name}. Revoke it first, or choose another name.")
        return secret

    async def create_own(self, person: str, expires: float) -> tuple[str, bool]:
        """Make a person's own token. Gives its secret, and whether it took the place of one that still worked."""
        secret, token, record = _made(f"own-{person.lower()}", person, own=True, person=person, expires=expires)
        while True:
            stored = await self._stored(token.name)
            replaces = bool(stored) and _read(stored).state == "active"
            if replaces and not _read(stored).own:
                raise Refused(f"No token was made, since an operator has given one the name {token.name}.")
            if await self._replace(stored, token, record | ({"replaced": True} if replaces else {})):
                return secret, replaces

    async def revoke(self, name: str, by: str) -> bool:
        """False if it had been revoked already."""
        while stored := await self._stored(name):
            token = _read(stored)
            if token.revoked is not None:
                return False
            token.revoked = clock.now()
            if await self._replace(stored, token, {"event": "token_revoked", "by": by}):
                return True
        raise Refused(f"There is no token named {name!r}. `signoff token list` shows them.")

    async def find(self, secret: str) -> Token | None:
        """The token with this secret, even if it is revoked or expired."""
        shaped = _SHAPE.fullmatch(secret)
        stored = await self._stored(shaped[2]) if shaped else b""
        token = _read(stored) if stored else None
        return token if token and hmac.compare_digest(token.digest, _digest(secret)) else None

    async def all(self) -> list[Token]:
        return sorted(map(_read, await self._store.connection.command("HVALS", self._key)), key=lambda t: t.name)

    async def _stored(self, name: str) -> bytes:
        return await self._store.connection.command("HGET", self._key, name) or b""

    async def _replace(self, stored: bytes, token: Token, record: Record) -> bool:
        audited = self._store.audit.command({"at": clock.now(), **record, "token": token.name})
        new = token.model_dump_json(exclude_defaults=True)
        return bool(await self._store.connection.script("swap", [self._key], token.name, stored, new, *audited))


def _read(stored: bytes) -> Token:
    try:
        return Token.model_validate_json(stored)
    except ValueError:
        raise Refused("A stored token cannot be read. It is damaged, or a newer release of Signoff made it.") from None
