"""Budgets in Redis, where runs and replicas share them."""

import asyncio
import random
from decimal import Decimal

import pytest
from harness import ADA, DAN, MAYA, play
from signoff.agent import Agent, Approval, Budget, ToolError, tool
from signoff.agent.core import events as ev
from signoff.agent.core.errors import Moved
from signoff.sandbox import Call
from signoff.store.journal import budgets

REFUNDS = ev.Allowance(name="refunds", per=MAYA, amount=Decimal(300), limit=Decimal(500), window=3600)


async def test_parallel_calls_runs_and_replicas_never_overspend(world):
    paid = []

    @tool(approval=Approval(reviewers=[ADA], budget=Budget("refunds", 500, of=lambda amount: amount, per=lambda: "us")))
    async def refund(order: int, amount: int) -> str:
        if order == 0:
            raise ToolError("No such order.")
        await asyncio.sleep(0)
        paid.append(amount)
        return "Paid."

    world.model.script = play(
        Call("refund", order=0, amount=100), [Call("refund", order=n, amount=100) for n in (1, 2)]
    )
    for _ in range(2):
        await world.serve(Agent("shop", tools=[refund]))
    await asyncio.gather(*(world.ask(user=user) for user in (MAYA, DAN, MAYA, DAN)))
    await world.until(lambda: len(paid) >= 5)
    await world.settled()
    waits = [wait for run in await world.runs() for wait in run.open_waits]
    assert (sum(paid), len(waits)) == (500, 3)


async def charge(runs, budget):
    """Start a run's only call with this charge."""
    journal = await runs.store.open(await runs.start())
    stage = ev.Stage(budget=budget)
    events = [ev.CallChecked(call=0, kind="tool", excused=[stage]), ev.CallStarted(call=0, excused=[stage])]
    await journal.commit(lambda run, now: events, pins={budget.key: budget.version})
    return journal


async def test_a_charge_is_stored_only_on_the_version_that_it_was_measured_against(runs):
    await charge(runs, REFUNDS)
    with pytest.raises(Moved):
        await charge(runs, REFUNDS)
    assert (await budgets.spent(runs.store.connection, REFUNDS))[0] == 300


async def test_a_fork_does_not_charge_its_inherited_calls_again(runs):
    journal = await charge(runs, REFUNDS)
    await journal.commit(lambda run, now: [ev.CallLost(call=0, error="Gone")])
    before = await budgets.spent(runs.store.connection, REFUNDS)
    await runs.store.fork(journal.run.id, 3)
    assert await budgets.spent(runs.store.connection, REFUNDS) == before


async def test_a_budget_is_swept_away_only_once_its_charges_are_no_longer_kept(runs, clock):
    connection = runs.store.connection
    await charge(runs, REFUNDS)
    for minutes, used, keys in [(59, 300, 3), (2, 0, 3), (31 * 24 * 60, 0, 0)]:
        clock.advance(minutes=minutes)
        assert (await budgets.spent(connection, REFUNDS))[0] == used
        await budgets.sweep(connection)
        assert len(await connection.command("KEYS", connection.key("budget*"))) == keys


@pytest.mark.parametrize("seed", range(3))
async def test_the_running_total_is_the_sum_of_the_charges_in_whatever_window_is_in_force(runs, clock, seed):
    rng, connection, charged = random.Random(seed), runs.store.connection, {}
    for _ in range(300):
        clock.advance(seconds=rng.choice([0, 10, 10, 100]))
        budget = REFUNDS.model_copy(update={"window": rng.choice([55, 3605, 3605, 3605])})
        used, budget.version = await budgets.spent(connection, budget)
        assert used == sum(each.amount for each, at in charged.values() if at > clock.now() - budget.window)
        if charged and rng.random() < 0.2:
            event = ev.GivenBack(call=0, charges=[charged.pop(rng.choice(list(charged)))[0]])
        else:
            budget.amount = Decimal(rng.randrange(1000)) / 100
            event, charged[budget.version] = (
                ev.CallStarted(call=0, excused=[ev.Stage(budget=budget)]),
                (budget, clock.now()),
            )
        event.at = clock.now()
        for command in budgets.commands(connection, event.charges, event):
            await connection.command(*command)
    assert await connection.command("HLEN", connection.key(REFUNDS.key)) <= 5 + budgets.FOLDED_AT
