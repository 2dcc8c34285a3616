"""Asking a model for one turn, through the `openai` package."""

import functools
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json

from ..core import limits
from ..core.errors import Stuck, Transient
from ..core.redaction import describe, remember
from ..core.values import digest, plain
from . import providers
from .base_url import OPENAI, Address
from .failures import failure
from .metering import Meter
from .model import Prompt, Reply
from .reply_text import with_thoughts_opened
from .wire import APIS, Api

if TYPE_CHECKING:
    import ssl

    import openai


DEFAULT_MODEL = "gpt-6.1-sol"


class OpenAIModel:
    """OpenAI or a compatible server. The client is made on first use, so a workflow needs no key."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        def setting(name: str) -> str | None:
            return environment.get(name, "").strip().strip("\"'") or None

        self.key, self.base_url = setting("OPENAI_API_KEY"), setting("OPENAI_BASE_URL")
        self.address = Address.of(self.base_url or OPENAI, (setting("SIGNOFF_MODEL_API") or "").lower())
        self.api, self.name = self.address.api, self.address.deployment or setting("SIGNOFF_MODEL") or DEFAULT_MODEL
        self._vendor = providers.at(urlsplit(self.address.base).hostname or "")
        self.problem: str | None = None
        if self.api not in ("responses", "chat"):
            self.problem = f'SIGNOFF_MODEL_API must be "responses" or "chat", not {self.api!r}.'
        elif not self.address.base.startswith(("http://", "https://")):
            self.problem = "OPENAI_BASE_URL is wrong: a right one begins with https:// or http://."
        elif self.address.is_openai and not self.key:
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
                base_url=self.address.base,
                default_headers={"api-key": self.key} if self.address.is_azure and self.key else None,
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

        client, api = self.connect(), APIS[self.api]
        name = prompt.model or self.name
        provider = _provider(self.address.base, name)
        body = {**prompt.settings, "model": name, **api.request(prompt, provider, self._vendor)}
        meter = prompt.meter or Meter()
        meter.sent(name)
        try:
            # `create` would walk every message of the history on every turn.
            raw = await client.post(self.address.url(api.path), content=to_json(body), cast_to=bytes)
        except openai.APIStatusError as error:
            raise failure(error.status_code, error.response.text, error.response.headers) from None
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            raise Transient(f"The model could not be reached ({describe(error.__cause__ or error)}).") from None
        try:
            reply = _read(api, _parsed(raw), meter)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Transient(f"The model's server sent no usable reply ({describe(error)}).") from None
        if providers.OPENS_THOUGHTS.search(name) and not _has_reasoning(reply):
            reply.text = with_thoughts_opened(reply.text)
        reply.provider = provider if reply.items else ""
        return reply


def _read(api: Api, answer: Any, meter: Meter) -> Reply:
    try:
        if answer.get("error") or answer.get("object") == "error":
            raise failure(200, answer.get("error") or answer, {})
        return api.read(answer)
    except Exception:
        if any(counts := api.usage(answer)):
            meter.count(*counts, 0)
        raise


def _has_reasoning(reply: Reply) -> bool:
    """Whether the server has taken the thoughts out of the text, into an item or a field of their own."""
    return any("reasoning" in f"{item.get('type')} {' '.join(item)}" for item in reply.items)


@functools.lru_cache(maxsize=64)
def _provider(base: str, model: str) -> str:
    """A gateway has many providers behind one address, so the model counts too."""
    return digest([base, model])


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
