"""An app that is installed across an organisation has a token of no one workspace."""

from harness import ADA, APPROVALS, DAN, play
from signoff.agent import Agent, Approval, tool
from signoff.sandbox import Call


async def test_a_group_approves_in_a_channel_that_is_named(world):
    paid = []

    @tool(approval=Approval(reviewers=["@finance"], channel="#approvals"))
    def pay() -> None:
        paid.append(1)

    world.slack.org_wide, world.model.script = True, play(Call("pay"))
    await world.serve(Agent("billing", tools=[pay]))
    await world.ask()
    card = await world.card(channel=APPROVALS)
    await world.slack.click(DAN, card, "Approve")
    await world.whisper(DAN)
    assert paid == []
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results:")
    assert paid == [1]
