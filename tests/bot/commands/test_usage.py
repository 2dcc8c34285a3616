"""`signoff usage`, and `Agent(spend=)` across runs and replicas."""

import asyncio
from datetime import timedelta
from decimal import Decimal

from harness import DAN, MAYA
from signoff.agent import Agent, Budget
from signoff.agent.core import events as ev
from signoff.sandbox import Raw
from signoff.store.journal import budgets
from signoff.store.oversight import usage


def reply(usage):
    return Raw({"choices": [{"message": {"content": "All done."}}], "usage": usage})


HUNDRED = reply({"prompt_tokens": 70, "completion_tokens": 30})


async def test_tokens_are_summed_by_agent_requester_and_model_also_for_deleted_runs(configured, signoff):
    world = configured
    assert "No use of a model is recorded." in await signoff("usage")
    world.model.script = lambda turn: reply(None) if turn.request == "quietly" else HUNDRED
    await world.serve(Agent("sales", model="big"), Agent("support", model="sm\x1b[2Jall"))
    for text, user in [("sales go", MAYA), ("sales go", DAN), ("support go", DAN)]:
        await world.ask(text, user)
    await world.until(lambda: len(world.said("All done.")) == 3)
    await world.settled()
    await world.store.purge(world.clock.now() + 1)
    assert await world.runs() == []

    async def rows(by, *options):
        found = await signoff.json("usage", "--by", by, *options)
        return [(row[by.lower()], row["input_tokens"], row["output_tokens"]) for row in found["rows"]]

    assert await rows("agent") == [("sales", 140, 60), ("support", 70, 30)]
    assert await rows("Requester") == [(DAN, 140, 60), (MAYA, 70, 30)]
    assert "sm\\x1b[2Jall     70      30          0" in await signoff("usage", "--by", "model")

    world.clock.advance(days=3)
    await world.ask("sales quietly")
    await world.until(lambda: len(world.said("All done.")) == 4)
    recent = await signoff.json("usage", "--since", "1h")
    assert recent["since"].endswith(":00:00Z")
    assert recent["estimated_tokens"] == recent["input_tokens"] + recent["output_tokens"] > 0
    text = await signoff("usage", "--since", "1h")
    assert f"counts from {recent['since']}" in text and "guessed from the length" in text
    assert "is not a time" in await signoff.refusal("usage", "--since", "lately")
    assert "in the future" in await signoff.refusal("usage", "--since", "2999-01-01")

    world.clock.advance(days=usage.KEPT_DAYS - 1)
    await usage.sweep(connection := world.store.connection)
    assert len(await connection.command("KEYS", connection.key("usage*"))) == 1
    assert await rows("agent") == [("sales", recent["input_tokens"], recent["output_tokens"])]


async def test_turns_in_flight_are_all_charged_and_later_runs_hold_until_there_is_room(world):
    together = asyncio.Barrier(3)

    async def script(turn):
        if turn.request == "together":
            await together.wait()
        return HUNDRED

    world.model.script = script
    for _ in range(2):
        await world.serve(Agent("sales", spend=Budget("tokens", 250, window=timedelta(hours=1))))
    await asyncio.gather(*(world.ask("together") for _ in range(3)))
    await world.until(lambda: len(world.said("All done.")) == 3)
    await world.ask("one more")
    assert "on hold until" in (await world.saying("The spending budget 'tokens' of sales is used up.")).shown
    await world.ask("mine", DAN)
    await world.until(lambda: len(world.said("All done.")) == 4)
    await world.settled()
    (held,) = (run for run in await world.runs() if run.open_waits)
    await world.later(minutes=30)
    await world.settled()
    assert (await world.store.open(held.id)).run == held
    await world.later(minutes=31)
    await world.until(lambda: len(world.said("All done.")) == 5)


async def test_there_is_room_when_enough_of_the_oldest_charges_have_left(world, clock):
    connection, start = world.store.connection, clock.now()
    budget = ev.Allowance(name="turns", per=MAYA, amount=Decimal(1), limit=Decimal(0), window=3600)
    for second in range(40):
        turn = ev.TurnLost(call=0, use=ev.Use(agent="a"), at=start - 100 + second)
        for command in budgets.commands(connection, [budget], turn):
            await connection.command(*command)
        assert (await budgets.spent(connection, budget))[0] == second + 1
    assert await connection.command("HLEN", connection.key(budget.key)) <= 5 + budgets.FOLDED_AT
    rooms = [await budgets.room_at(connection, budget.model_copy(update={"limit": limit})) for limit in (40, 10, 0)]
    assert [room and round(room - start) for room in rooms] == [3500, 3530, None]
