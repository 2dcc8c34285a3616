"""An agents file's code, made ready as `serve` would, for commands that ask it questions and run none of its tools."""

import contextlib
from collections.abc import AsyncGenerator

from ...agent.define.tools import tool
from ...agent.models.openai_model import OpenAIModel
from ...agent.runtime.host import Host
from ..setup.agents_file import AgentsFile, entered


# Takes the place of the tool that `serve` gives to every agent in a DM, which no agents file holds.
@tool
def list_my_runs() -> None:
    """List the requester's own recent requests, with their status, their outcome and what they wait for."""


@contextlib.asynccontextmanager
async def trial_host(file: AgentsFile, model: OpenAIModel) -> AsyncGenerator[Host]:
    """The file's `lifespan` is entered, since callbacks and workflows may read `ctx.deps`."""
    async with entered(file.lifespan) as deps:
        host = Host(
            {callee.name: callee for callee in file.agents},
            model,
            extra_tools=lambda run: [list_my_runs] if run.origin and run.origin.direct else [],
            deps=deps,
            exposed=file.exposed,
            triggered=file.triggered,
        )
        try:
            yield host
        finally:
            await host.close()
            await model.close()
