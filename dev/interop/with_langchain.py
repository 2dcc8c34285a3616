# /// script
# dependencies = ["langchain-mcp-adapters==0.3.2", "mcp==1.30.0", "langchain==1.7.1", "langchain-openai==1.8.11"]
# ///
"""A LangChain agent, with Signoff's tools. It prints its answer to the request that it is given."""

import asyncio
import os
import sys

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI


async def main(request: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['SIGNOFF_TOKEN']}"}
    signoff = {"transport": "http", "url": f"{os.environ['SIGNOFF_URL']}/mcp", "headers": headers}
    tools = await MultiServerMCPClient({"signoff": signoff}).get_tools()
    agent = create_agent(ChatOpenAI(model="scripted", base_url=os.environ["OPENAI_BASE_URL"]), tools)
    print((await agent.ainvoke({"messages": [("user", request)]}))["messages"][-1].text)


asyncio.run(main(sys.argv[1]))
