from decimal import Decimal

from harness import ADA, DAN, MAYA, play
from signoff.agent import Agent, Approval, tool
from signoff.sandbox import Call


async def test_a_refund_waits_through_a_restart_and_runs_once(world):
    refunds = []

    @tool(approval=Approval(reviewers=["@finance"], when=lambda amount: amount > 50))
    def refund(order: str, amount: Decimal) -> str:
        refunds.append((order, amount))
        return "refunded"

    world.model.script = play(["It is broken.", Call("refund", order="A-1001", amount="120")])
    await world.serve(Agent("support", tools=[refund]))
    await world.ask("refund order A-1001")
    card = await world.card()
    await world.settled()
    await world.restart()
    await world.slack.click(DAN, card, "Approve")
    await world.whisper(DAN, "not among")
    await world.slack.click(ADA, card, "Approve")
    answer = await world.saying("Results: refunded")
    await world.showing(card, "It ran")
    await world.settled()
    print(world.slack.dump())
    assert refunds == [("A-1001", Decimal(120))]
    assert MAYA in answer.notified
