"""OpenAI Agents: a tool with `needs_approval`, and the paused run's `RunState` as a string in Redis."""

import contextlib
import os
import secrets
from collections.abc import AsyncGenerator

import agents
from openai import AsyncOpenAI
from redis.asyncio import Redis

from .referee import MODEL, compete, refund


class OpenAIAgents:
    def __init__(self, client: AsyncOpenAI, redis: Redis) -> None:
        self._redis = redis
        gated = agents.function_tool(needs_approval=True)(refund)
        self._agent = agents.Agent("support", tools=[gated], model=agents.OpenAIChatCompletionsModel(MODEL, client))

    def begin(self, history: list[dict[str, str]]) -> None:
        self._key, self._history = secrets.token_hex(8), history
        self._answered: agents.RunResult | None = None

    async def say(self, text: str) -> str | None:
        earlier = self._answered.to_input_list() if self._answered else self._history
        return await self._keep(await agents.Runner.run(self._agent, [*earlier, {"role": "user", "content": text}]))

    async def approve(self) -> str | None:
        saved = await agents.RunState.from_string(self._agent, await self._redis.get(self._key))
        [call] = saved.get_interruptions()
        saved.approve(call)
        return await self._keep(await agents.Runner.run(self._agent, saved))

    async def _keep(self, result: agents.RunResult) -> str | None:
        if result.interruptions:
            await self._redis.set(self._key, result.to_state().to_string())
            return None
        self._answered = result
        return result.final_output


@contextlib.asynccontextmanager
async def entry() -> AsyncGenerator[OpenAIAgents]:
    agents.set_tracing_disabled(True)
    async with AsyncOpenAI() as client, Redis.from_url(os.environ["REDIS_URL"], decode_responses=True) as redis:
        yield OpenAIAgents(client, redis)


if __name__ == "__main__":
    compete(entry)
