"""A run with many rounds keeps a small head, and its old cards stay true."""

from harness import ADA, MAYA, play
from in_memory import approved
from signoff.agent import Agent, Context, tool, workflow
from signoff.agent.core import fold
from signoff.sandbox import Call


async def test_the_head_stops_growing(model):
    @tool(approval=True)
    def put(text: str): ...

    agent, sizes = Agent("shop", tools=[put]), []
    model.script = lambda turn: Call("put", text="x" * 2000)
    run = await agent.run("Go")
    for _ in range(2 * fold.SETTLED_WAITS):
        run = await approved(agent, run)
        sizes.append(len(run.head.model_dump_json()))
    assert sizes[-1] - sizes[fold.SETTLED_WAITS] < 2000


async def test_a_workflows_approval_allows_its_steps_however_many_waits_follow(model, monkeypatch):
    monkeypatch.setattr(fold, "SETTLED_WAITS", 0)

    def approvers(ctx: Context):
        return ctx.approvers

    @workflow
    async def flow(ctx: Context):
        await ctx.approve("Go?")
        return [await ctx.step(approvers), await ctx.step(approvers)]

    assert (await approved(flow, await flow.run(requester=MAYA))).output == [[MAYA], [MAYA]]


async def test_a_follow_up_is_shown_beside_the_request_on_later_cards_only(world, shop):
    world.model.script = lambda turn: f"Did {turn.request}" if turn.results else Call("refund", order=turn.request)
    await world.serve(shop.agent)
    await world.ask("A-1")
    first = await world.card()
    await world.slack.click(ADA, first, "Approve")
    await world.saying("Did A-1")
    await world.settled()
    settled = world.slack.latest(first).shown
    await world.mention("B-2", thread=first.thread_ts)
    assert "asked support:\n“A-1”\nand last added: “B-2”" in (await world.card(text="B-2")).shown
    await world.slack.click(ADA, first, "Approve")
    await world.whisper(ADA, "already approved by @Ada")
    await world.settled()
    assert (world.slack.latest(first).shown, len(shop.refunds)) == (settled, 1)
    opened = [record for record in await world.audit() if record["event"] == "approval_opened"]
    assert [(record["request"], record.get("added")) for record in opened] == [("A-1", None), ("A-1", "B-2")]


async def test_a_wait_that_is_forgotten_during_an_outage_still_settles_its_card_and_is_told(world, shop, monkeypatch):
    monkeypatch.setattr(fold, "SETTLED_WAITS", 0)
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    await world.ask()
    card = await world.card()
    await world.settled()
    for method in ("chat.update", "chat.postMessage"):
        world.slack.fail(method, 503, 1000)
    await world.fill(ADA, card, "Reject", {"words": "Too late"})

    async def ended():
        return [run for run in await world.runs() if run.ending]

    assert (await world.until(ended))[0].waits == {}
    for method in ("chat.update", "chat.postMessage"):
        world.slack.fail(method, 503, 0)
    await world.later(minutes=1)
    assert (await world.showing(card, "Rejected by @Ada")).buttons == []
    assert "Too late" in (await world.saying("refund (A-1, amount 120) was rejected")).shown
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "no longer waiting")
    await world.settled()
    assert ("Rejected by @Ada" in world.slack.latest(card).shown, shop.refunds) == (True, [])
