"""Asking a model for one turn, through the `openai` package."""

import functools
import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json

from . import clock, limits
from .errors import Stuck, Transient
from .events import Message
from .redaction import describe, redact, remember
from .transcript import Conversation
from .values import plain

if TYPE_CHECKING:
    import ssl

    import openai

    from .tools import Callee

DEFAULT_MODEL = "gpt-6.1-sol"
LONGEST_RETRY_AFTER = 86_400
_BILLING = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
}


class Prompt(NamedTuple):
    model: str | None
    settings: Mapping[str, Any]
    instructions: str
    conversation: Conversation
    tools: Sequence["Callee"]


class Wanted(NamedTuple):
    tool: str
    arguments: str
    ref: str


@dataclass
class Reply:
    api: str
    items: list[Message]
    text: str = ""
    calls: list[Wanted] = field(default_factory=list[Wanted])
    tokens: int = 0
    # Why the reply stopped early, if it did.
    cut_off: str | None = None


class Model(Protocol):
    async def reply(self, prompt: Prompt) -> Reply:
        """Raises `Transient` where another try may help, and `Stuck` where it will not."""
        ...


class OpenAIModel:
    """OpenAI or a compatible server. The client is made on first use, so a workflow needs no key."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        def setting(name: str) -> str | None:
            return environment.get(name, "").strip().strip("\"'") or None

        self.key, self.base_url = setting("OPENAI_API_KEY"), setting("OPENAI_BASE_URL")
        self.name = setting("SIGNOFF_MODEL") or DEFAULT_MODEL
        hosted = self.base_url is None or (urlsplit(self.base_url).hostname or "").endswith("api.openai.com")
        self.api = (setting("SIGNOFF_MODEL_API") or ("responses" if hosted else "chat")).lower()
        self.problem: str | None = None
        if self.api not in ("responses", "chat"):
            self.problem = f'SIGNOFF_MODEL_API must be "responses" or "chat", not {self.api!r}.'
        elif self.base_url and not self.base_url.lower().startswith(("http://", "https://")):
            self.problem = "OPENAI_BASE_URL is wrong: a right one begins with https:// or http://."
        elif hosted and not self.key:
            self.problem = "OPENAI_API_KEY is not set. Set it, or set OPENAI_BASE_URL to a compatible server."
        self._client: openai.AsyncOpenAI | None = None

    def connect(self) -> "openai.AsyncOpenAI":
        import openai

        if self.problem:
            raise Stuck(self.problem)
        if self._client is None:
            # The SDK's own retries would hold a worker. Ours are waits in the journal.
            self._client = openai.AsyncOpenAI(
                api_key=self.key or "none",
                base_url=self.base_url or "https://api.openai.com/v1",
                max_retries=0,
                timeout=openai.Timeout(limits.MODEL_SECONDS, connect=10),
                # It takes less CPU than the default client, whose pool also slows as it fills.
                http_client=openai.DefaultAioHttpClient(verify=_certificates()),
            )
            if self.key and len(self.key) > 12:
                remember(self.key)
        return self._client

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()

    async def reply(self, prompt: Prompt) -> Reply:
        import aiohttp
        import openai

        from .wire import APIS

        client, api = self.connect(), APIS[self.api]
        body = {**prompt.settings, "model": prompt.model or self.name, **api.request(prompt)}
        try:
            # `create` would walk every message of the history on every turn.
            raw = await client.post(f"{client.base_url}{api.path.lstrip('/')}", content=to_json(body), cast_to=bytes)
        except openai.APIStatusError as error:
            raise failure(error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            raise Transient(f"The model could not be reached ({describe(error.__cause__ or error)}).") from None
        try:
            answer = _parsed(raw)
            if answer.get("error"):
                raise failure(200, answer["error"], {})
            return api.read(answer)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Transient(f"The model's server sent no usable reply ({describe(error)}).") from None


def _parsed(raw: bytes) -> Any:
    try:
        return from_json(raw)
    except ValueError:
        # Half of an emoji is valid JSON, which only the slower parser takes. Asking again would bring the same.
        return plain(json.loads(raw))


@functools.cache
def _certificates() -> "ssl.SSLContext":
    """Loaded once: it takes some 40 ms, and each `run` or `resume` makes a client of its own."""
    import httpx2

    return httpx2.create_ssl_context()


def failure(status: int, body: object, headers: Mapping[str, str]) -> Exception:
    """What an error from a model's server means: `Transient` or `Stuck`."""
    error = cast(dict[str, Any], body) if isinstance(body, dict) else {"message": body}
    codes = [str(error[name]) for name in ("code", "type") if error.get(name)]
    detail = redact(" ".join(str(error.get("message") or "no details").split()))[:500]
    message = f"The model's server answered {' '.join([str(status), *codes[:1]])}: {detail}"
    if _BILLING.intersection(codes) or (400 <= status < 500 and status not in (408, 409, 429)):
        return Stuck(message)
    return Transient(message, _retry_after(headers))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        text = headers.get(name, "")
        try:
            delay = parsedate_to_datetime(text).timestamp() - clock.now() if "," in text else float(text) / unit
        except ValueError:
            continue
        if math.isfinite(delay) and delay > 0:
            return min(delay, LONGEST_RETRY_AFTER)
    return None
