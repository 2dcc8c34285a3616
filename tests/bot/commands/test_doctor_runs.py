"""`signoff doctor` tries the waiting runs against the agents file."""

from pathlib import Path

import pytest
from harness import ADA, play
from signoff.bot.setup.agents_file import read_agents_file
from signoff.sandbox import Call

AGENTS = """
from datetime import timedelta
from pathlib import Path
from signoff.agent import Agent, Approval, Context, Pending, tool, workflow

def did(what):
    with Path("effects").open("a") as effects:
        effects.write(what + " ")

@tool(approval=Approval(reviewers=["@finance"]))
def refund(order: str):
    did("refund")

@tool
def export():
    return Pending("Exporting")

@tool(name="revoke")
def revoke():
    did("revoke")

@tool
async def grant(ctx: Context):
    await ctx.defer(revoke, after=timedelta(hours=2))

def book():
    did("book")

@workflow
async def trip(ctx: Context):
    await ctx.step(book)
    await ctx.approve("Pay for the trip?", Approval(reviewers=["@finance"]))
    await ctx.tell("Paid")

support = Agent("support", tools=[Agent("billing", tools=[refund]), grant, export])
agents = [support, trip]
"""


@pytest.fixture
async def waiting(configured):
    """The ids of a refund in a sub-agent, a workflow's approval, a clean-up and an outside result."""
    world, ids = configured, {}
    Path("old.py").write_text(AGENTS)
    await world.serve(*read_agents_file(Path("old.py")).agents)

    def script(turn):
        tools = [tool["function"]["name"] for tool in turn.body.get("tools", ())]
        if "refund" in tools:
            return Call("refund", order="A-1")
        return play(Call(wanted, request="refund it") if wanted == "billing" else Call(wanted))(turn)

    world.model.script = script
    for wanted in ("billing", "trip", "grant", "export"):
        await world.ask(wanted)
        await world.settled()
        (ids[wanted],) = {run.id for run in await world.runs()} - set(ids.values())
    return ids


async def test_each_run_that_a_change_would_break_is_named_and_nothing_is_done(world, waiting, signoff):
    async def versions():
        return [(await world.store.open(run)).version for run in waiting.values()]

    before = await versions()
    changes = [
        ("Pay for the trip?", "Pay for this trip?", "trip", "no longer follows its record"),
        ("await ctx.step(book)", "pass", "trip", "reached approve where step 1 was book"),
        ("[support, trip]", "[support]", "trip", "needs the agent trip, which is no longer served"),
        ("def trip(ctx: Context)", "def trip(ctx: Context, city: str)", "trip", "that takes these arguments"),
        ("tools=[refund]", "tools=[]", "billing", "needs the tool refund"),
        ('Agent("billing"', 'Agent("accounts"', "billing", "needs the agent billing"),
        ("refund(order: str)", "refund(order: str, why: str)", "billing", "refund no longer takes the arguments"),
        ("@tool(approval", "@tool(enabled=lambda: False, approval", "billing", "no longer available"),
    ]
    for number, (old, new, broken, why) in enumerate(changes):
        Path(f"new{number}.py").write_text(AGENTS.replace(old, new))
        result = await signoff.run("doctor", f"new{number}.py")
        (failed,) = [line for line in result.output.splitlines() if line.startswith("FAIL")]
        assert result.exit_code == 1 and waiting[broken] in failed and why in failed, new
        assert "3 other open runs can go on" in result.output
    assert await versions() == before and Path("effects").read_text() == "book "


async def test_a_clean_up_that_could_not_be_found_is_named(waiting, spawn):
    """In a process of its own, since a process remembers every clean-up that it has loaded."""
    Path("old.py").write_text(AGENTS.replace('name="revoke")\ndef revoke', 'name="undo")\ndef undo'))
    output, _ = await (await spawn("doctor", "old.py")).communicate()
    assert f"{waiting['grant']}, of support for Maya, could not go on. It needs the clean-up revoke" in output.decode()


async def test_changes_that_a_run_survives_pass(world, waiting, signoff):
    harmless = AGENTS.replace("refund(order: str)", "refund(order: str, why: str = '')").replace(", export]", "]")
    harmless = harmless.replace("    await ctx.step(book)", "    await ctx.tell('Hi')\n    await ctx.step(book)")
    Path("new.py").write_text(harmless.replace('"Paid"', '"All paid"'))
    output = await signoff("doctor", "new.py")
    assert "4 open runs can go on with this file" in output and output.endswith("Ready to serve.\n")

    await world.redeploy(*read_agents_file(Path("new.py")).agents)
    await world.slack.click(ADA, await world.card(text="Pay for the trip"), "Approve")
    await world.saying("All paid")
    await signoff("complete", f"{waiting['export']}-c1", "--result", '"exported"')
    await world.saying("Results: exported")
