"""`signoff tools`, and the inventory that replicas publish."""

import csv
import io
import sys
from pathlib import Path

from harness import ROOT
from signoff.agent import Agent, tool
from signoff.store.oversight import inventory

AGENTS = """
from datetime import timedelta
from signoff.agent import Agent, Approval, Budget, Window, permit, tool, workflow

print("loading")

def is_large(amount):
    raise AssertionError("a callback is named, and never run")

@tool(approval=[
    Approval(reviewers=["@finance"], budget=Budget("small", 50, of=lambda amount: amount)),
    Approval(reviewers=["@cfo", "@ceo"], quorum=2, when=is_large,
             window=Window("0 9 * * mon", timedelta(hours=8), timezone="Europe/Berlin")),
])
def refund(amount: int): ...

@tool(name="-1")
def look_up(): ...

def grant(): ...
def revoke(): ...
def not_a_step(): ...

async def lend(ctx):
    await ctx.defer(revoke, after=timedelta(hours=1))

@workflow
async def access(ctx):
    not_a_step()
    await ctx.step(grant)
    await lend(ctx)

@permit(approval=Approval(reviewers=["@sre"]))
def shell(command: str): ...

billing = Agent("billing", tools=[refund], users=["@finance"], spend=Budget("tokens", 5000))
agents = [Agent("support", tools=[look_up, billing], users=["@support"]), Agent("desk", tools=[look_up]), access]
billing.tools.append(agents[0])
exposed = [shell]
"""


async def listed(signoff, *words):
    return {entry["name"]: entry for entry in await signoff.json("tools", *words)}


async def test_a_file_gives_each_tool_who_has_it_and_its_stages(signoff):
    Path("agents.py").write_text(AGENTS)
    found = await listed(signoff, "agents.py")
    assert {name for name, entry in found.items() if entry["no_policy"]} == {"-1", "grant", "revoke"}
    assert found["-1"]["agents"] == ["desk", "support"] and found["revoke"]["agents"] == ["access"]
    assert found["refund"]["who"] == ["@support who are also among @finance"]
    assert (found["shell"]["kind"], found["shell"]["exposed"]) == ("permit", True)
    assert "the budget tokens (5,000 tokens in 1 day for each requester)" in found["billing"]["notes"][0]
    first, second = found["refund"]["stages"]
    assert "over the budget small (50 by the lambda at agents.py:11 in 1 day for each requester)" in first
    assert second.startswith("If is_large() says so: 2 of @cfo, @ceo must approve")
    assert "at 09:00 on Monday (Europe/Berlin), for 8 hours" in second

    text = await signoff("tools", "agents.py")
    assert "grant  (tool)  NO POLICY" in text and text.endswith("with no policy: 3 of 5.\n")
    rows = list(csv.DictReader(io.StringIO((await signoff("tools", "agents.py", "--csv")).lstrip("\ufeff"))))
    assert (rows[0]["name"], rows[0]["no_policy"], len(rows)) == ("'-1", "yes", len(found))


async def test_the_tools_of_mcp_servers_and_frameworks_are_listed_and_a_server_that_is_down_is_named(signoff):
    server = [sys.executable, str(ROOT / "tests/agent/adapters/shop_server.py"), "ledger"]
    Path("agents.py").write_text(f"""
import pydantic_ai
from signoff.agent import Agent
from signoff.agent.mcp import MCPServer
from signoff.agent.pydantic_ai import PydanticAgent

def wire(): ...

inner = pydantic_ai.Agent("test", tools=[pydantic_ai.Tool(wire, requires_approval=True)])
shop, gone = MCPServer({server!r}, only=["pay", "totals"], prefix="shop"), MCPServer(["false"], prefix="gone")
agents = [Agent("clerk", tools=[shop]), PydanticAgent(inner, name="bank"), Agent("other", tools=[gone])]
""")
    result = await signoff.run("tools", "agents.py")
    assert result.exit_code == 0, result.stderr
    assert "shop_pay  (tool, MCP server shop)\n" in result.stdout and "wire  (tool, PydanticAgent)\n" in result.stdout
    assert "shop_totals  (tool, MCP server shop)  NO POLICY" in result.stdout
    assert "The tools of the MCP server gone are not listed: it did not answer." in result.stderr


async def test_what_is_published_follows_deploys_and_outlasts_the_replicas(configured, signoff):
    async def names():
        found = await inventory.read(configured.store.connection)
        return found and [entry.name for entry in found.entries]

    async def becomes(*expected):
        async def is_so():
            return await names() == list(expected)

        await configured.until(is_so)

    def serving(name):
        return Agent("desk", tools=[tool(lambda: None, name=name)])

    assert "No replica has published" in await signoff.refusal("tools")
    old = await configured.serve(serving("old"))
    await configured.serve(serving("new"))
    await becomes("desk", "new", "old")
    await old.stop()
    assert await names() == ["desk", "new"]
    await configured.stop()
    assert list(await listed(signoff)) == ["desk", "new"]
    assert "No replica is up" in (await signoff.run("tools")).stderr
