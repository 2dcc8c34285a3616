"""A refund behind whichever policy a test is about."""

from decimal import Decimal

import pytest
from harness import GENERAL, MAYA, play
from signoff.agent import Agent, tool
from signoff.agent.core import decisions
from signoff.bot.replica import jobs
from signoff.sandbox import Call


class Shop:
    def __init__(self, world):
        self.world, self.refunds = world, []
        # How many of the next refunds raise after they have been made.
        self.timeouts = 0

    def agent(self, policy, **options):
        @tool(approval=policy, **options)
        def refund(order: str, amount: Decimal) -> str:
            self.refunds.append((order, amount))
            if self.timeouts:
                self.timeouts -= 1
                raise TimeoutError("the bank did not answer")
            return "refunded"

        return Agent("support", tools=[refund])

    async def ask(self, policy, amount=120, *, user=MAYA, channel=GENERAL, settings=None, **options):
        self.world.model.script = play(Call("refund", order="A-1", amount=amount))
        await self.world.serve(self.agent(policy, **options), **settings or {})
        await self.world.ask("refund order A-1", user, channel)

    async def card(self, policy, amount=120, **options):
        await self.ask(policy, amount, **options)
        return await self.world.card()

    async def deploy(self, policy, **options):
        await self.world.settled()
        await self.world.restart(self.agent(policy, **options))

    async def click(self, user, card, button="Approve"):
        """Click the card as it is once everything has been delivered."""
        await self.world.settled()
        await self.world.slack.click(user, self.world.slack.latest(card), button)

    async def refused(self, user, card, why, button="Approve"):
        told = len(self.world.slack.ephemerals(user))
        await self.click(user, card, button)
        await self.world.until(lambda: any(why in m.shown for m in self.world.slack.ephemerals(user)[told:]))

    async def edit(self, user, card, **fields):
        await self.world.settled()
        await self.world.fill(user, self.world.slack.latest(card), "Edit", fields)

    async def made(self):
        """The amounts refunded, once nothing more is going to happen."""
        await self.world.settled()
        return [amount for _, amount in self.refunds]

    async def reassign(self, *people):
        await self.world.settled()
        [run] = await self.world.runs()
        journal = await self.world.store.open(run.id)
        await journal.commit(lambda run, now: decisions.reassign(run, run.open_waits[0], list(people), "operator:sam"))

    async def later(self, **duration):
        """Move the clock and deliver what that calls for. A reminder is only gathered by then."""
        await self.world.settled()
        await self.world.later(**duration)
        for bot in self.world.bots:
            await jobs.send_reminders(bot.service.backend)
        await self.world.settled()
        await self.world.until(self._no_reminder_is_being_sent)

    async def _no_reminder_is_being_sent(self):
        connection = self.world.store.connection
        return not await connection.command("KEYS", connection.key("nudging", "*"))

    async def records(self, event):
        await self.world.settled()
        return [record for record in await self.world.audit() if record["event"] == event]


@pytest.fixture
def shop(world):
    return Shop(world)
