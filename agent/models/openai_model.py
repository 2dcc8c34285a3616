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
        self._client: _Client | None = None

    def connect(self) -> "_Client":
        if self.problem:
            raise Stuck(self.problem)
        if self._client is None:
            self._client = _Client(self.address, APIS[self.api], self.key)
            if self.key and len(self.key) > 12:
                remember(self.key)
        return self._client

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()

    async def reply(self, prompt: Prompt) -> Reply:
        client, api = self.connect(), APIS[self.api]
        name = prompt.model or self.name
        provider = _provider(self.address.base, name)
        body = {**prompt.settings, "model": name, **api.request(prompt, provider, self._vendor)}
        meter = prompt.meter or Meter()
        meter.sent(name)
        raw = await client.post(to_json(body))
        try:
            reply = _read(api, _parsed(raw), meter)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Transient(f"The model's server sent no usable reply ({describe(error)}).") from None
        if providers.OPENS_THOUGHTS.search(name) and not _has_reasoning(reply):
            reply.text = with_thoughts_opened(reply.text)
        reply.provider = provider if reply.items else ""
        return reply


class _Client:
    """The `openai` package's HTTP client and headers, which follow the proxies and settings of the environment.

    The package's `create` would walk every message on every turn, and its `post` would work out the same address and
    headers each time. Its retries would hold a worker, while ours are waits in the journal.
    """

    def __init__(self, address: Address, api: Api, key: str | None) -> None:
        import httpx2
        import openai

        # The aiohttp client takes less CPU than the default one, whose pool also slows as it fills.
        self._http = openai.DefaultAioHttpClient(verify=_certificates())
        azure = {"api-key": key} if address.is_azure and key else None
        sdk = openai.AsyncOpenAI(
            api_key=key or "none", base_url=address.base, default_headers=azure, http_client=self._http
        )
        self._url, self._headers = httpx2.URL(address.url(api.path)), self._http.headers.copy()
        for name, value in (*sdk.auth_headers.items(), *sdk.default_headers.items()):
            if isinstance(value, str):
                self._headers[name] = value
        self._timeout = openai.Timeout(limits.MODEL_SECONDS, connect=10).as_dict()

    async def post(self, body: bytes) -> bytes:
        """The body of a successful answer. Any other is raised as `failure` reads it."""
        import aiohttp
        import httpx2

        request = httpx2.Request(
            "POST", self._url, headers=self._headers, content=body, extensions={"timeout": self._timeout}
        )
        try:
            response = await self._http.send(request)
        except (httpx2.RequestError, aiohttp.ClientError, OSError) as error:
            raise Transient(f"The model could not be reached ({describe(error)}).") from None
        if not response.is_success:
            raise failure(response.status_code, response.text, response.headers)
        return response.content

    async def close(self) -> None:
        await self._http.aclose()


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
    """An id for whoever answers. It includes the model, since a gateway has many providers behind one address."""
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
