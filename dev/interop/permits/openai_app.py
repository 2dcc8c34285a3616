# /// script
# dependencies = ["openai-agents==0.28.0"]
# ///
"""An OpenAI Agents SDK app that takes a recipe's name and an order. It resumes a saved run, or else starts again."""

import asyncio
import sys
from pathlib import Path

import openai_tools
from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI


async def main(recipe: str, order: str) -> None:
    set_tracing_disabled(True)
    model, saved = OpenAIChatCompletionsModel("scripted", AsyncOpenAI()), Path(f"{order}.json")
    agent = Agent("support", model=model, tools=[getattr(openai_tools, recipe)])
    result = await (openai_tools.resume(agent, saved.read_text()) if saved.exists() else Runner.run(agent, order))
    if result.interruptions:
        saved.write_text(result.to_state().to_string())
    print("Suspended" if result.interruptions else result.final_output)


asyncio.run(main(*sys.argv[1:]))
