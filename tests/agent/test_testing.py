"""`signoff.agent.testing`, used as a developer would: with no model settings and no network."""

from decimal import Decimal

import pytest
from signoff.agent import Agent, Approval
from signoff.agent.testing import Call, Gate, gates, scripted


async def test_gates_says_who_would_be_asked_and_runs_nothing(make, ran):
    stages = [
        Approval(reviewers=lambda ctx: [f"{ctx.requester.id}.boss@example.com"], when=lambda amount: amount > 50),
        Approval(reviewers=["@finance"], quorum=2, when=lambda amount: amount > 500),
    ]
    pay = make("pay", stages)
    assert await gates(pay, {"amount": 50}) == []
    both = await gates(pay, {"amount": Decimal(900)}, requester="maya")
    assert both == [Gate(["maya.boss@example.com"]), Gate(["@finance"], quorum=2)]
    assert await gates(make("mail", True), {}, requester="UMAYA") == [Gate(["UMAYA"])]
    with pytest.raises(ValueError, match="amount: Input should be a valid integer"):
        await gates(pay, {"amount": "lots"})
    assert ran == []


async def test_a_script_plays_every_agent_and_records_what_the_model_read(make, ran):
    top = Agent("top", tools=[Agent("clerk", tools=[make("look"), make("pay", reviewers=["@finance"])])])
    with scripted(Call("clerk", request="Pay"), [Call("look"), Call("pay", amount=5)], "Paid.", "Done.") as model:
        run = await top.run("Go")
        [wait] = run.waits
        assert (wait.reviewers, model.tools, ran) == (["@finance"], ["look", "pay"], ["look 1"])
        run.approve(wait.id, by="UADA")
        await top.resume(run)
    assert (run.output, model.results) == ("Done.", ["look 1 done", "pay 5 done", "Paid."])


async def test_a_script_that_runs_out_fails_the_run_and_ends_with_its_block():
    with scripted():
        assert (await Agent("shop").run("Go")).error == "The script has no more replies."
    assert "OPENAI_API_KEY" in (await Agent("shop").run("Go")).error
