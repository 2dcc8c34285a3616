"""`signoff simulate` and `signoff report`, on what a bot has written."""

import runpy
from pathlib import Path

import pytest
from harness import ADA, play
from signoff.agent import Agent, Approval, Budget, tool
from signoff.sandbox import Call

FILE = """
from signoff.agent import Agent, Approval, Budget, tool

@tool(approval={policy})
def refund({parameters}) -> str:
    raise SystemExit("A tool was run.")

agents = [Agent("support", tools=[refund])]
"""


@pytest.fixture
async def history(configured):
    """Refunds of 10 and 20 ran on a budget. Of those that were asked, 30 was approved, 40 rejected and 500 edited."""
    world, policy = configured, Approval(reviewers=[ADA], editable=True, name="Refunds", budget=Budget("calls", 2))

    @tool(approval=policy)
    def refund(order: str, amount: int) -> str:
        return "refunded"

    world.model.script = lambda turn: play(Call("refund", order="A-1", amount=int(turn.request)))(turn)
    await world.serve(Agent("support", tools=[refund]))
    for amount in (10, 20, 30, 40, 500):
        await world.ask(str(amount))
        await world.settled()
    await world.slack.click(ADA, await world.card(text="amount  30"), "Approve")
    await world.fill(ADA, await world.card(text="amount  40"), "Reject", {"Reason": "Paid already"})
    await world.fill(ADA, await world.card(text="amount  500"), "Edit", {"Amount": "50"})
    await world.settled()


def write(policy, parameters="order: str, amount: int"):
    Path("new.py").write_text(FILE.format(policy=policy, parameters=parameters))
    return "new.py"


async def test_it_counts_cards_saved_and_added_and_lists_what_people_objected_to(history, signoff):
    async def outcome(*code):
        found = await signoff.json("simulate", write(*code))
        unasked = [(call["arguments"]["amount"], call["event"]) for call in found["would_run_unasked"]]
        return [found[name] for name in ("calls", "cards", "saved", "added", "unjudged")], unasked

    assert await outcome("True") == ([5, 3, 0, 2, 0], [])
    assert await outcome("Approval(when=lambda amount: amount > 45)") == ([5, 3, 2, 0, 0], [(40, "rejected")])
    assert await outcome("None") == ([5, 3, 3, 0, 0], [(40, "rejected"), (500, "edited")])
    assert await outcome("Approval(budget=Budget('sum', 60, of=lambda amount: amount))") == ([5, 3, 1, 0, 0], [])
    assert await outcome("Approval(when=lambda amount: 1 / 0)") == ([5, 3, 0, 0, 5], [])
    assert await outcome("True", "cents: int") == ([5, 3, 0, 0, 5], [])

    text = await signoff("simulate", write("Approval(when=lambda amount: amount > 45)"))
    assert (
        f"rejected by {ADA}: Paid already" in text and "Of 3 cards for 5 calls, 2 would be saved, and 0 added." in text
    )
    assert "only audited calls" in text and "today's data" in text

    [row] = await signoff.json("report")
    assert [row[name] for name in ("policy", "cards", "edited", "rejected", "unasked")] == ["Refunds", 3, 1, 1, 2]


UNCHANGED = """
import pydantic_ai
from signoff.agent import Agent, Approval, Budget, tool
from signoff.agent.pydantic_ai import PydanticAgent

def refund(amount: int) -> None: ...

inner = pydantic_ai.Agent("openai-chat:any", name="billing", tools=[pydantic_ai.Tool(refund, requires_approval=True)])
nobodys = tool(approval=Approval(budget=Budget("each", 500, per=lambda: None)))(refund)
agents = [Agent("support", tools=[nobodys]), PydanticAgent(inner)]
"""


async def test_an_unchanged_file_changes_nothing(configured, signoff, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    Path("same.py").write_text(UNCHANGED)
    configured.model.script = play(Call("refund", amount=5))
    await configured.serve(*runpy.run_path("same.py")["agents"])
    for agent in ("support", "billing"):
        await configured.ask(f"{agent} refund it")
    await configured.until(lambda: len(configured.cards()) == 2)
    found = await signoff.json("simulate", "same.py")
    assert [found[name] for name in ("calls", "cards", "saved", "added", "unjudged")] == [2, 2, 0, 0, 0]
