"""A trigger's owners do what a requester would, and nobody else does."""

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, OPS, play
from signoff.agent import Agent, Approval, Context, Webhook, ask_human, tool
from signoff.sandbox import Call, Raw


@pytest.fixture
def fire(world, send):
    async def fire(agent, *served, channel="#ops", owners=("@finance",), **settings):
        trigger = Webhook("alerts", agent, "Look into this.", channel=channel, owners=owners, at_once=1)
        await world.serve(*served, triggers=[trigger], **settings)
        assert (await send({"alert": "disk full"}))[0] == 202

    return fire


@pytest.fixture
def say(world):
    async def say(user, text, under):
        line = f"<@{world.slack.bot_user_id}> {text}"
        await world.slack.say(user, under.channel, line, under.thread_ts or under.ts)
        await world.settled()

    return say


def payer(*more, **stage):
    @tool(approval=Approval(**stage))
    def pay() -> str:
        return "paid"

    return Agent("payer", tools=[pay, *more], users=[MAYA])


async def test_only_an_owner_confirms_and_even_one_who_has_steered(world, triage, fire, say):
    await fire(triage, approvals_channel="#approvals")
    card = await world.card(channel=OPS)
    await world.slack.click(DAN, card, "Approve")
    await world.whisper(DAN, "not among the people")
    await say(ADA, "be gentle", card)
    await world.whisper(ADA, "Noted.")
    await world.slack.click(ADA, card, "Approve")
    await world.until(lambda: "be gentle" in str(world.model.requests[-1]))
    assert world.restarted == ["web-01"]


async def test_a_mention_by_someone_else_neither_steers_nor_starts_a_run(world, triage, fire, say):
    await fire(triage, Agent("chat"))
    await say(DAN, "restart them all", await world.card(channel=OPS))
    await world.whisper(DAN, "Only its owners can steer")
    [run] = await world.runs()
    assert not run.added


async def test_an_owner_follows_up_on_a_run_that_is_done(world, fire, say):
    world.model.script = lambda turn: f"Re: {turn.request[:15]}"
    await fire(Agent("triage", users=[MAYA]))
    await say(BEN, "and web-02?", await world.saying("Re: Look into this."))
    await world.saying("Re: and web-02?", OPS)
    assert len(await world.runs()) == 1


async def test_an_owner_who_has_steered_is_barred_where_reviewers_are_named(world, fire, say):
    world.model.script = play(Call("pay"))
    await fire(payer(reviewers=["@finance", CY]))
    card = await world.card(channel=OPS)
    await say(ADA, "pay double", card)
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "You started or steered this")
    [steered] = [record for record in await world.audit() if record["event"] == "steered"]
    assert (steered["by"], steered["role"]) == (ADA, "owner") and "double" not in str(steered)
    await world.slack.click(BEN, card, "Approve")
    await world.until(lambda: "paid" in str(world.model.requests[-1]))


async def test_an_owner_answers_its_question_by_a_mention_and_is_then_barred(world, fire, say):
    world.model.script = play(Call("ask_human", question="How much?"), Call("pay"))
    await fire(payer(ask_human, reviewers=["@finance"]))
    question = await world.card("Answer", channel=OPS)
    assert world.slack.reached(question) == {ADA, BEN}
    await say(DAN, "a million", question)
    await say(BEN, "ten", question)
    card = await world.card(channel=OPS)
    await world.slack.click(BEN, card, "Approve")
    await world.whisper(BEN, "someone else has to decide")
    await world.slack.click(ADA, card, "Approve")
    assert "ten" in (await world.saying("| paid")).shown


async def test_owners_pause_resume_with_instructions_and_cancel(world, triage, fire):
    await fire(triage)
    await world.card(channel=OPS)
    status = await world.card("Pause", channel=OPS)
    await world.slack.click(DAN, status, "Cancel")
    await world.whisper(DAN, "Only the owners of this run")
    await world.slack.click(ADA, status, "Pause")
    await world.slack.click(DAN, paused := await world.card("Resume", "Paused"), "Resume")
    await world.whisper(DAN, "can resume it")
    await world.fill(BEN, paused, "Resume with instructions", {"words": "only web-02"})
    await world.slack.click(ADA, await world.showing(status, "only web-02"), "Cancel")
    await world.showing(status, "cancelled it, as one of its owners")
    [run] = await world.runs()
    assert (run.ending, run.involved, world.restarted) == ("cancelled", [BEN], [])
    assert {record["by"] for record in await world.audit() if record.get("role") == "owner"} == {ADA, BEN}


async def test_a_failure_reaches_every_owner_and_makes_room_and_an_owner_retries(world, triage, fire, send):
    world.slack.add_channel("CALERTS", "alerts", [ADA, DAN])
    script, world.model.script = world.model.script, lambda turn: Raw({"error": {"message": "No."}}, 401)
    await fire(triage, channel="#alerts", owners=["@finance", "cy@example.com"])
    failure = await world.saying("cannot go on", "CALERTS")
    await world.settled()
    assert world.slack.reached(failure) == {ADA} and "Use Retry" in failure.shown
    assert [len(world.said("cannot go on", world.slack.dm(owner))) for owner in (ADA, BEN, CY)] == [0, 1, 1]
    status = await world.card("Retry", channel="CALERTS")
    world.model.script = script
    await world.slack.click(DAN, status, "Retry")
    await world.whisper(DAN, "Only the owners")
    assert (await send())[0] == 202
    await world.slack.click(ADA, status, "Retry")
    await world.until(lambda: len(world.cards(channel="CALERTS")) == 2)


async def test_owners_settle_a_doubt_and_are_called_by_a_tools_message(world, fire):
    @tool(approval=True)
    async def wipe(ctx: Context) -> str:
        await ctx.tell("Wiping now.")
        raise TimeoutError

    world.model.script = play(Call("wipe"))
    await fire(Agent("cleaner", tools=[wipe]))
    await world.slack.click(ADA, await world.card(channel=OPS), "Approve")
    doubt = await world.card("It ran", channel=OPS)
    assert world.slack.reached(doubt) == world.slack.reached(await world.saying("Wiping now.")) == {ADA, BEN}
    await world.slack.click(DAN, doubt, "It ran")
    await world.whisper(DAN)
    await world.slack.click(BEN, doubt, "It ran")
    await world.saying("Results:")


async def test_a_rejection_by_reviewers_calls_on_the_owners(world, fire):
    world.model.script = play(Call("pay"))
    await fire(payer(reviewers=["@security"]))
    await world.fill(CY, await world.card(channel=OPS), "Reject")
    assert world.slack.reached(await world.saying("was rejected by")) >= {ADA, BEN}


async def test_a_run_whose_channel_is_closed_goes_on_in_its_owners_dms(world, triage, fire):
    await fire(triage, channel="#gone")
    await world.card(channel=world.slack.dm(ADA))
    card = await world.card(channel=world.slack.dm(BEN))
    await world.settled()
    assert len(world.cards()) == 2
    await world.slack.click(BEN, card, "Approve")
    await world.saying("Results: restarted", world.slack.dm(ADA))


async def test_nobody_can_ask_an_agent_that_only_a_trigger_starts(world, triage, fire):
    await fire(triage)
    await world.ask("triage restart it", ADA)
    await world.whisper(ADA, "No agent takes requests here")
    assert len(await world.runs()) == 1


async def test_an_owner_may_read_all_of_a_card_that_others_decide(world, fire):
    @tool(approval=Approval(reviewers=["@security"]))
    def run_sql(sql: str) -> str:
        return "ran"

    world.model.script = play(Call("run_sql", sql="SELECT 1;\n" * 500 + "-- the end"))
    await fire(Agent("dba", tools=[run_sql]))
    card = await world.card("Show all", channel=OPS)
    await world.slack.click(DAN, card, "Show all")
    await world.whisper(DAN, "can read all of this")
    await world.slack.click(ADA, card, "Show all")
    assert "SELECT 1" in (await world.until(lambda: world.slack.modal(ADA))).shown
