"""Whose messages count: people's, however they are sent, and those of bots that are listed."""

import pytest
from harness import GENERAL, MAYA
from signoff.agent import Agent, Context, workflow

# What Workflow Builder sends: no user.
WORKFLOW = {"user": None, "subtype": "bot_message", "bot_id": "BFLOW", "workflow_id": "Wf1", "username": "Deploys"}


@pytest.fixture
def post(world):
    world.slack.add_person("UPAGER", "Pager", bot=True)

    async def post(text, thread=None, **extra):
        line = f"<@{world.slack.bot_user_id}> {text}"
        sent = await world.slack.say("UPAGER", GENERAL, line, thread, **extra)
        await world.settled()
        return sent

    return post


async def test_slacks_own_notices_and_bots_that_are_not_listed_are_ignored(world, shop, post):
    world.slack.add_person("USLACKBOT", "Slackbot")
    await world.serve(shop.agent)
    sent = [await world.dm("You were removed from #ops", "USLACKBOT"), await post("go"), await post("go", **WORKFLOW)]
    assert all(one.acked for one in sent)
    assert (await world.runs(), world.said(""), world.slack.ephemerals("UPAGER")) == ([], [], [])


async def test_a_persons_mention_sent_through_an_app_is_theirs(world, shop):
    await world.serve(shop.agent)
    await world.mention("hello", bot_id="BRELAY", app_id="ARELAY")
    await world.saying("Hello.")
    assert [run.requester for run in await world.runs()] == [MAYA]


@pytest.mark.parametrize(
    ("listed", "extra", "name"),
    [
        ("BUPAGER", {}, "Pager"),
        ("UPAGER", {}, "Pager"),
        ("APAGER", {"app_id": "APAGER"}, "Pager"),
        ("BFLOW", WORKFLOW, "Deploys"),
        ("Wf1", WORKFLOW, "Deploys"),
    ],
)
async def test_a_listed_bot_starts_and_continues_a_run_as_a_service(world, post, listed, extra, name):
    world.model.script = lambda turn: f"Re: {turn.request}"
    await world.serve(Agent("chat"), Agent("triage", users=[listed]))
    sent = await post("disk full", **extra)
    await world.slack.redeliver(sent)
    await post("still full", sent.message.ts, **extra)
    [run] = await world.runs()
    assert (run.agent, run.requester, run.requester.name) == ("triage", f"service:{listed}", name)
    assert len(world.said("Re: disk full")) == len(world.said("Re: still full")) == 1
    assert not any("service:" in str(call.arguments.get("user")) for call in world.slack.calls)


async def test_a_listed_bot_starts_a_workflow_and_its_refusals_are_posted_but_few(world, post):
    @workflow(users=["BFLOW"])
    async def sweep(ctx: Context):
        return f"Swept for {ctx.requester.name}."

    await world.serve(Agent("chat"), sweep)
    await post("", **WORKFLOW)
    await world.saying("Swept for Deploys.")
    for _ in range(5):
        await post("chat hello", **WORKFLOW)
    assert (len(world.said("chat does not list Deploys")), len(await world.runs())) == (3, 1)


async def test_an_admins_command_in_a_message_reaches_no_agent(world):
    await world.serve(Agent("chat"), admins=MAYA)
    await world.dm("Admin freeze refund")
    await world.saying("Nothing was changed. Send that as a slash command: /signoff admin")
    assert await world.runs() == []
