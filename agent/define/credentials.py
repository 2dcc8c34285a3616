"""Telling the credentials among settings, an MCP server's or our own, from the rest, so that they can be masked."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from pydantic import SecretStr

from ..core.errors import DefinitionError

_CREDENTIAL_NAME = re.compile(r"auth(?!or(?!i))|token|key|secret|passw|credential|cookie|signature", re.IGNORECASE)
# A header or query value this long is taken for a credential whatever it is called.
_CREDENTIAL_CHARS = 20
# A value shorter than this is never taken for a credential. Otherwise USE_AUTH=true would have every "true" masked.
_SHORTEST_CREDENTIAL = 8
_SHORTEST_PASSWORD = 6
_PASSWORD_NAME = re.compile(r"(^|_)(pass|pwd)$|(password|passwd|passphrase|secret)$", re.IGNORECASE)
# A variable with such a name holds no credential. It says where a credential is, or goes.
_PLACE_NAME = re.compile(r"_(ur[li]|file|path|dir|host|channel)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")


class Revealed(NamedTuple):
    values: dict[str, str]
    secrets: frozenset[str]


def revealed(given: Mapping[str, object], *, http: bool = False) -> Revealed:
    values: dict[str, str] = {}
    secrets: set[str] = set()
    for name, value in given.items():
        if not isinstance(value, str | SecretStr):
            raise DefinitionError(f"an MCP server's {name} must be text, not {type(value).__name__}. Is it set?")
        text = values[name] = value if isinstance(value, str) else value.get_secret_value()
        marked = isinstance(value, SecretStr)
        if marked or _CREDENTIAL_NAME.search(name) or (http and len(text) >= _CREDENTIAL_CHARS):
            # The last word is noted too, since a server may quote "abc" alone from "Bearer abc".
            shortest = 1 if marked else _SHORTEST_CREDENTIAL
            secrets.update(part for part in (text.strip(), *text.split()[-1:]) if len(part) >= shortest)
    return Revealed(values, frozenset(secrets))


def in_environment(variables: Mapping[str, str]) -> set[str]:
    """The credentials among variables: those that are named as one, and the passwords in addresses."""
    found = {secret for value in variables.values() for secret in _URL_PASSWORD.findall(value)}
    found |= {value for name, value in variables.items() if _PASSWORD_NAME.search(name)}
    named = {name: value for name, value in variables.items() if not _PLACE_NAME.search(name)}
    return {secret for secret in found if len(secret) >= _SHORTEST_PASSWORD} | revealed(named).secrets


def as_headers(given: object) -> Revealed:
    if not isinstance(given, Mapping):
        raise DefinitionError(f"an MCP server's `headers` must map names to values, not be a {type(given).__name__}")
    values, secrets = revealed(cast(Mapping[str, Any], given), http=True)
    values = {name: value.strip() for name, value in values.items()}
    for name, value in values.items():
        if not (value.isascii() and value.isprintable()):
            raise DefinitionError(f"the header {name} holds a line break or a character that is not ASCII")
    return Revealed(values, secrets)
