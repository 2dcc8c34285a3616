"""Pydantic AI: a tool with `requires_approval`, and the paused run's messages as JSON in Redis."""

import contextlib
import os
import secrets
from collections.abc import AsyncGenerator

from pydantic_ai import Agent, AgentRunResult, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    TextPart,
    UserPromptPart,
)
from pydantic_ai.models.openai import OpenAIChatModel
from redis.asyncio import Redis

from .referee import MODEL, compete, refund


def _native(message: dict[str, str]) -> ModelMessage:
    if message["role"] == "user":
        return ModelRequest([UserPromptPart(message["content"])])
    return ModelResponse([TextPart(message["content"])])


class PydanticAI:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._agent = Agent(OpenAIChatModel(MODEL), output_type=[str, DeferredToolRequests])
        self._agent.tool_plain(requires_approval=True)(refund)

    def begin(self, history: list[dict[str, str]]) -> None:
        self._key, self._messages = secrets.token_hex(8), list(map(_native, history))

    async def say(self, text: str) -> str | None:
        return await self._keep(await self._agent.run(text, message_history=self._messages))

    async def approve(self) -> str | None:
        saved = ModelMessagesTypeAdapter.validate_json(await self._redis.get(self._key))
        [call] = saved[-1].tool_calls
        approved = DeferredToolResults(approvals={call.tool_call_id: True})
        return await self._keep(await self._agent.run(message_history=saved, deferred_tool_results=approved))

    async def _keep(self, result: AgentRunResult[str | DeferredToolRequests]) -> str | None:
        if isinstance(result.output, str):
            self._messages = result.all_messages()
            return result.output
        await self._redis.set(self._key, result.all_messages_json())
        return None


@contextlib.asynccontextmanager
async def entry() -> AsyncGenerator[PydanticAI]:
    async with Redis.from_url(os.environ["REDIS_URL"]) as redis:
        yield PydanticAI(redis)


if __name__ == "__main__":
    compete(entry)
