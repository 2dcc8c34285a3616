"""LangGraph: `create_agent` with `HumanInTheLoopMiddleware`, on the SQLite checkpointer, whose CPU is this process's.

Its Redis checkpointer needs modules that a plain Redis 7 lacks.
"""

import contextlib
import secrets
import tempfile
from collections.abc import AsyncGenerator

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from .referee import MODEL, compete, refund


class LangGraph:
    def __init__(self, saver: AsyncSqliteSaver) -> None:
        gate = HumanInTheLoopMiddleware(interrupt_on={"refund": True})
        model = ChatOpenAI(model=MODEL, use_responses_api=False)
        self._agent = create_agent(model, [refund], middleware=[gate], checkpointer=saver)

    def begin(self, history: list[dict[str, str]]) -> None:
        self._config = {"configurable": {"thread_id": secrets.token_hex(8)}}
        self._unsaved = convert_to_messages(history)

    async def say(self, text: str) -> str | None:
        messages, self._unsaved = [*self._unsaved, HumanMessage(text)], []
        return await self._invoke({"messages": messages})

    async def approve(self) -> str | None:
        return await self._invoke(Command(resume={"decisions": [{"type": "approve"}]}))

    async def _invoke(self, given: object) -> str | None:
        result = await self._agent.ainvoke(given, self._config, version="v2")
        return None if result.interrupts else result.value["messages"][-1].text


@contextlib.asynccontextmanager
async def entry() -> AsyncGenerator[LangGraph]:
    with tempfile.TemporaryDirectory() as folder:
        async with AsyncSqliteSaver.from_conn_string(f"{folder}/checkpoints.sqlite") as saver:
            yield LangGraph(saver)


if __name__ == "__main__":
    compete(entry)
