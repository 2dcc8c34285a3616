# /// script
# dependencies = ["openai-agents==0.28.0", "mcp==2.4.1"]
# ///
"""An agent of the OpenAI Agents SDK, with Signoff's tools. It prints its answer to the request that it is given."""

import asyncio
import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def main(request: str) -> None:
    set_tracing_disabled(True)
    headers = {"Authorization": f"Bearer {os.environ['SIGNOFF_TOKEN']}"}
    async with MCPServerStreamableHttp({"url": f"{os.environ['SIGNOFF_URL']}/mcp", "headers": headers}) as signoff:
        agent = Agent("coder", model=OpenAIChatCompletionsModel("scripted", AsyncOpenAI()), mcp_servers=[signoff])
        print((await Runner.run(agent, request)).final_output)


asyncio.run(main(sys.argv[1]))
