"""No framework, for scale: two calls of the `openai` package's `create`, one SET and one GET."""

import contextlib
import json
import os
import secrets
from collections.abc import AsyncGenerator
from typing import Any, cast

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionToolParam
from redis.asyncio import Redis

from .referee import MODEL, compete, refund

_SCHEMA: dict[str, object] = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS: list[ChatCompletionToolParam] = [{"type": "function", "function": {"name": "refund", "parameters": _SCHEMA}}]


class Sdk:
    def __init__(self, client: AsyncOpenAI, redis: Redis) -> None:
        self._client, self._redis = client, redis
        self.begin([])

    def begin(self, history: list[dict[str, str]]) -> None:
        self._key = secrets.token_hex(8)
        self._messages: list[Any] = list(history)

    async def say(self, text: str) -> str | None:
        return await self._turn({"role": "user", "content": text})

    async def approve(self) -> str | None:
        self._messages = json.loads(await self._redis.get(self._key) or "")
        [call] = self._messages[-1]["tool_calls"]
        result = await refund(**json.loads(call["function"]["arguments"]))
        return await self._turn({"role": "tool", "tool_call_id": call["id"], "content": result})

    async def _turn(self, message: dict[str, str]) -> str | None:
        self._messages.append(message)
        reply = await self._client.chat.completions.create(model=MODEL, messages=self._messages, tools=TOOLS)
        said = reply.choices[0].message
        self._messages.append(said.to_dict())
        if said.tool_calls:
            await self._redis.set(self._key, json.dumps(self._messages))
            self._messages = []
        return said.content


@contextlib.asynccontextmanager
async def entry() -> AsyncGenerator[Sdk]:
    async with AsyncOpenAI() as client, cast(Any, Redis).from_url(os.environ["REDIS_URL"]) as redis:
        yield Sdk(client, redis)


if __name__ == "__main__":
    compete(entry)
