"""Many calls with few clicks, tools that share a connection, and a tool that outside programs can ask for.

Try: /signoff servers restart web-01 to web-12
Or, to see one vote cover several calls: /signoff servers restart web-01 to web-04, one at a time
"""

import sqlite3
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing
from typing import Literal

from signoff.agent import Agent, Approval, Context, Standing, ToolError, tool

Pool = Literal["web", "db"]
FLEET = [(f"{pool}-{number:02}", pool) for pool, size in (("web", 12), ("db", 2)) for number in range(1, size + 1)]


@asynccontextmanager
async def lifespan() -> AsyncGenerator[sqlite3.Connection]:
    """Entered once in each process. Tools and callbacks get what it yields as `ctx.deps`."""
    # SQLite keeps a connection to one thread, so whatever uses this one is `async def`.
    with closing(sqlite3.connect("fleet.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE IF NOT EXISTS servers (name TEXT PRIMARY KEY, pool TEXT, version TEXT, restarts)")
        db.executemany("INSERT OR IGNORE INTO servers VALUES (?, ?, '1.0', 0)", FLEET)
        yield db


async def in_pool(server: str, pool: Pool, ctx: Context) -> None:
    if not ctx.deps.execute("SELECT 1 FROM servers WHERE name = ? AND pool = ?", [server, pool]).fetchone():
        raise ToolError(f"There is no server {server} in the {pool} pool.")


def restart_title(server: str) -> str:
    return f"Restart {server}"


@tool(
    # "Approve and allow more" then covers this run's next restarts in the same pool, and none in another.
    approval=Approval(
        name="Restarts",
        reviewers=["@oncall"],
        standing=Standing(["pool"], times=12),
        editable=["server"],
        delegable=True,
    ),
    title=restart_title,
    check=in_pool,
    independent=True,
)
async def restart(server: str, pool: Pool, ctx: Context) -> str:
    """Restart one server, such as web-01."""
    ctx.deps.execute("UPDATE servers SET restarts = restarts + 1 WHERE name = ?", [server])
    return f"Restarted {server}."


def deploy_title(version: str) -> str:
    return f"Deploy {version} to the web pool"


async def running_now(ctx: Context) -> str:
    [version] = ctx.deps.execute("SELECT version FROM servers WHERE pool = 'web'").fetchone()
    return f"Running now: {version}"


@tool(approval=Approval(name="Deploys", reviewers=["@oncall"]), title=deploy_title, preview=running_now)
async def deploy(version: str, ctx: Context) -> str:
    """Put a version on every web server."""
    changed = ctx.deps.execute("UPDATE servers SET version = ? WHERE pool = 'web'", [version]).rowcount
    return f"Deployed {version} to {changed} servers."


servers = Agent(
    "servers",
    description="Restarts servers.",
    instructions=(
        "You restart servers: web-01 to web-12, db-01 and db-02. "
        "Ask for all the restarts in one turn, unless you are told to go one at a time."
    ),
    tools=[restart],
    thread_history=20,
)
agents = [servers]
exposed = [deploy]
