"""Pydantic AI agents through Slack and across restarts."""

import asyncio
import runpy
from decimal import Decimal

import pydantic_ai as ai
import pytest
from harness import ADA, BEN, DAN, MAYA, play
from signoff.agent import Approval
from signoff.agent.pydantic_ai import PydanticAgent
from signoff.bot.client import Client
from signoff.bot.setup.errors import SetupError
from signoff.sandbox import Call

FINANCE = Approval(reviewers=["@finance"], editable=["amount"])


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_refund_is_reminded_edited_and_audited_and_nothing_is_repeated_after_a_restart(world, api, request):
    done, llm = [], request.getfixturevalue(api)

    def deploy():
        agent = ai.Agent(llm, name="support", system_prompt="Be brief.", instructions="Be kind.")

        @agent.tool_plain
        def find_order(order: str) -> dict[str, int]:
            done.append(order)
            return {"total": 120}

        @agent.tool_plain(requires_approval=True)
        def refund(order: str, amount: Decimal, notify: bool = True) -> str:
            done.append(amount)
            return "refunded"

        return PydanticAgent(agent, approval=FINANCE)

    world.model.script = play(Call("find_order", order="A-1"), Call("refund", order="A-1", amount="120"))
    await world.serve(deploy())
    await world.ask("refund A-1")
    card = await world.card(text="notify")
    await world.settled()
    await world.restart(deploy())

    posted = len(world.slack.messages())
    world.clock.advance(hours=4, seconds=1)
    await world.settled()
    # Reminders wait a little, to go out together.
    world.clock.advance(minutes=5)
    await world.until(lambda: world.slack.messages()[posted:])
    assert "refund" in world.slack.messages()[posted].shown
    await world.slack.click(DAN, card, "Approve")
    await world.whisper(DAN)
    assert done == ["A-1"]

    await world.fill(ADA, card, "Edit", {"amount": "99.50"})
    await world.saying("Results:")
    assert done == ["A-1", Decimal("99.50")]
    assert len(world.model.requests) == 3
    last = world.model.requests[-1]
    assert (last.instructions.count("Be brief."), last.instructions.count("Be kind.")) == (1, 1)
    assert last.results[0].output == '{"total": 120}'
    assert "A reviewer changed the arguments" in last.results[1].output
    [started] = [record for record in await world.audit() if record["event"] == "started"]
    assert (started["arguments"], started["approvers"]) == ({"order": "A-1", "amount": "99.50", "notify": True}, [ADA])


async def test_the_example_asks_only_above_its_limit(world, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    example = runpy.run_module("signoff.examples.pydantic_agent")
    world.model.script = play(
        Call("grant_credit", customer="acme", dollars=20),
        [Call("grant_credit", customer="acme", dollars=200), Call("close_account", customer="globex")],
    )
    await world.serve(*example["agents"])
    await world.ask()
    grant, close = await world.card(text="grant_credit"), await world.card(text="close_account")
    await world.settled()
    await world.restart()
    assert example["credit"] == {"acme": 20, "globex": 0}

    await world.slack.click(ADA, grant, "Approve")
    await world.until(lambda: example["credit"]["acme"] == 220)
    await world.fill(BEN, close, "Reject", {"Reason": "They still pay."})
    await world.saying("They still pay.")
    await world.saying("Results:")
    assert example["credit"] == {"acme": 220, "globex": 0}
    assert len(world.model.requests) == 3


async def test_a_crash_after_the_effect_asks_a_person_and_repeats_nothing(world, chat):
    paid, agent = [], ai.Agent(chat, name="billing")

    @agent.tool
    async def pay(ctx: ai.RunContext, amount: int) -> str:
        if not ctx.tool_call_approved:
            raise ai.ApprovalRequired
        paid.append(amount)
        await asyncio.Event().wait()

    world.model.script = play(Call("pay", amount=70))
    await world.serve(PydanticAgent(agent, approval=FINANCE))
    await world.ask()
    await world.slack.click(ADA, await world.card(), "Approve")
    await world.until(lambda: paid)
    await world.restart()
    await world.slack.click(BEN, await world.card("It ran"), "It ran")
    await world.saying("Results:")
    assert paid == [70]
    assert len(world.model.requests) == 2


async def test_a_deferred_call_is_completed_by_its_id_after_a_restart_and_the_thread_goes_on(world, chat):
    tickets, agent = [], ai.Agent(chat, name="desk")

    @agent.tool
    def order_laptop(ctx: ai.RunContext) -> str:
        tickets.append(ctx.tool_call_id)
        raise ai.CallDeferred({"status": "Ticket filed"})

    world.model.script = lambda turn: "Black." if turn.request == "Colour?" else play(Call("order_laptop"))(turn)
    await world.serve(PydanticAgent(agent))
    await world.ask("a laptop")
    status = await world.saying("Ticket filed")
    await world.settled()
    await world.restart()
    async with Client(world.redis_url, namespace=world.namespace) as client:
        await client.complete(tickets[0], {"serial": 7})
    await world.saying('Results: {"serial": 7}')

    await world.slack.say(MAYA, status.channel, f"<@{world.slack.bot_user_id}> Colour?", thread_ts=status.ts)
    await world.saying("Black.")
    assert [said.text for said in world.model.requests[-1].messages] == [
        "a laptop",
        'Results: {"serial": 7}',
        "Colour?",
    ]
    assert len(tickets) == 1


async def test_a_policy_for_no_tool_stops_start_up(world, chat):
    agent = ai.Agent(chat, name="billing", tools=[ai.Tool(lambda: "paid", name="pay")])
    with pytest.raises(SetupError, match="billing: `policies` has 'refund', which fits no tool: pay"):
        await world.serve(PydanticAgent(agent, policies={"refund": True}))
