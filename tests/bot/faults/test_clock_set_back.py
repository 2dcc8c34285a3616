"""The system clock is set back under a running replica."""

from datetime import datetime, timedelta

from apscheduler.schedulers import base
from harness import play
from signoff.agent import Agent, Approval, tool
from signoff.bot.replica import jobs
from signoff.sandbox import Call


class SetBack(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) - timedelta(minutes=10)


async def test_an_approval_still_expires(world, monkeypatch):
    @tool(approval=Approval(reviewers=["@finance"], expire_after=timedelta(minutes=1)))
    def refund() -> None: ...

    world.model.script = play(Call("refund"))
    await world.serve(Agent("support", tools=[refund]))
    await world.ask()
    card = await world.card()
    await world.settled()
    for module in (base, jobs):
        monkeypatch.setattr(module, "datetime", SetBack)
    world.clock.advance(minutes=2)
    assert "Approve" not in (await world.showing(card, "xpired")).buttons
