"""Which messages set off an `OnMessage`."""

import asyncio

import pytest
from harness import ADA, BEN, CY, DAN, GENERAL, MAYA, OPS, play
from signoff.agent import Agent, Approval, OnMessage, tool, workflow
from signoff.bot.setup.manifest import MESSAGE_EVENTS
from signoff.bot.triggers.attending import Attendant
from signoff.handlers import messages
from signoff.sandbox import Call

# What an incoming webhook's message has: no user.
HOOK = {"user": None, "subtype": "bot_message", "bot_id": "BHOOK", "username": "Alertmanager"}


def watch(agent, name="alerts", request="Look into this alert.", channel="#ops", senders=("BHOOK",), **options):
    return OnMessage(name, agent, request, channel=channel, owners=["@finance"], senders=senders, **options)


@pytest.fixture
def post(world):
    world.slack.events |= set(MESSAGE_EVENTS)
    world.slack.add_person("UHOOK", "Hook", bot=True)

    async def post(text="", channel=OPS, thread=None, **extra):
        return await world.slack.say("UHOOK", channel, text, thread, **HOOK | extra)

    return post


@pytest.mark.parametrize(
    "shape",
    [
        {"attachments": [{"color": "danger", "title": "[FIRING:1] DiskFull", "text": "web-01 is at 97%"}]},
        {"attachments": [{"fallback": "[FIRING:1] web-01 is at 97%"}]},
        {"attachments": [{"blocks": [{"type": "section", "fields": [{"type": "mrkdwn", "text": "FIRING: at 97%"}]}]}]},
        {"blocks": [{"type": "header", "text": {"type": "plain_text", "text": "FIRING: web-01 is at 97%"}}]},
    ],
)
async def test_an_alert_with_no_text_of_its_own_starts_one_run_in_its_thread(world, triage, post, shape):
    await world.serve(triggers=[watch(triage, when=lambda text: "FIRING" in text)])
    sent = await post(**shape)
    await world.slack.redeliver(sent)
    card = await world.card(channel=OPS)
    assert card.thread_ts == sent.message.ts and "at 97%" in card.shown
    assert "at 97%" in str(world.model.requests[0]) and len(await world.runs()) == 1


async def test_nothing_else_starts_a_run(world, triage, post, news):
    slack = world.slack
    senders = ["BHOOK", slack.bot_id, slack.bot_user_id, "@security"]
    await world.serve(triggers=[watch(triage, senders=senders, when=lambda text: "resolved" not in text)])
    quiet = await post("resolved")
    ts, backend = quiet.message.ts, world.bots[0].service.backend
    sent = [
        quiet,
        await post("a reply", thread=ts),
        await post("a reply for all", thread=ts, subtype="thread_broadcast"),
        await post("elsewhere", GENERAL),
        await post("another bot", bot_id="BOTHER"),
        await post("our own, by a webhook", bot_id=slack.bot_id),
        await post("", subtype="message_changed", message={"text": "firing", "ts": ts, "bot_id": "BHOOK"}),
        await post(f"<@{slack.bot_user_id}> added by an edit", edited={"ts": ts}),
        await slack.say(CY, OPS, "has joined the channel", subtype="channel_join"),
        await slack.say(DAN, OPS, "not listed"),
    ]
    await backend.slack.call("chat.postMessage", channel=OPS, text="our own")
    await world.settled()
    assert all(one.acked for one in sent) and (await world.runs(), await news()) == ([], [])


async def test_a_message_that_also_mentions_the_bot_is_only_the_triggers(world, triage, post):
    trigger = watch(triage, senders=[MAYA], channel=GENERAL, when=lambda text: "help me" in text)
    await world.serve(Agent("chat"), triggers=[trigger])
    sent = await world.mention("help me")
    as_message = sent.again()
    as_message.body["event"] |= {"type": "message", "channel_type": "channel"}
    await world.slack.redeliver(as_message)
    await world.mention("hello")
    await world.settled()
    assert sorted((run.agent, run.requester) for run in await world.runs()) == [
        ("chat", MAYA),
        ("triage", "service:alerts"),
    ]


async def test_a_bot_that_answers_us_gets_no_answer_back(world, post):
    await world.serve(triggers=[watch(Agent("triage"))])
    sent = await post("disk full")
    await world.saying("Hello.")
    await world.settled()
    before = len(world.said(""))
    await post(f"<@{world.slack.bot_user_id}> Thanks! Anything else?", thread=sent.message.ts)
    await world.settled()
    assert (len(world.said("")), len(world.model.requests)) == (before, 1)


async def test_each_trigger_that_fits_gets_a_run_and_a_workflow_gets_arguments(world, triage, post):
    @workflow
    async def note(host: str) -> str:
        return f"noted {host}"

    await world.serve(triggers=[watch(triage), watch(note, "notes", lambda text: {"host": text.split()[0]})])
    await post("<http://web-01.example.com|web-01.example.com> is down")
    await world.saying("noted web-01.example.com", OPS)
    await world.card(channel=OPS)


async def test_whoever_wrote_the_message_cannot_approve_as_a_named_reviewer(world, post):
    @tool(approval=Approval(reviewers=["@finance"]))
    def pay() -> str:
        return "paid"

    world.model.script = play(Call("pay"))
    await world.serve(triggers=[watch(Agent("payer", tools=[pay]), senders=["@finance"])])
    await world.slack.say(ADA, OPS, "pay me")
    card = await world.card()
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "someone else has to decide")
    await world.slack.click(BEN, card, "Approve")
    await world.saying("Results: paid")


async def test_a_storm_gets_a_few_replies_and_a_message_that_was_turned_away_stays_so(world, triage, post, news):
    for _ in range(2):
        await world.serve(triggers=[watch(triage, at_once=2)])
    sent = await asyncio.gather(*(post(f"alert {n}") for n in range(60)))
    await world.settled()
    assert (len(await world.runs()), len(world.said("I started nothing for this message"))) == (2, 3)
    await world.slack.click(ADA, await world.card("Cancel", channel=OPS), "Cancel")
    await asyncio.gather(*map(world.slack.redeliver, sent))
    await world.until(news)
    world.clock.advance(days=1)

    async def counted():
        told = [each.shown for each in await news() if "nothing for" in each.shown]
        return sum(int(text.split("nothing for ")[1].split()[0]) for text in told) == 58

    await world.until(counted)
    assert len(await world.runs()) == 2


async def test_a_when_that_raises_starts_nothing_and_the_owners_hear_why(world, triage, post, news):
    await world.serve(triggers=[watch(triage, when=lambda text: int(text) > 90)])
    await post("<!channel> high")
    [told] = await world.until(news)
    assert "`when` failed on this text: ValueError" in told.shown and world.slack.reached(told) == {ADA, BEN}
    assert await world.runs() == []


@pytest.mark.parametrize("minutes", [2, 20])
async def test_a_message_that_comes_while_slack_cannot_be_asked_outlasts_a_crash(world, triage, post, news, minutes):
    world.slack.fail("conversations.list", 503, 1000)
    await world.serve(triggers=[watch(triage)])
    assert (await post("disk full")).acked
    await world.stop()
    world.slack.fail("conversations.list", 503, 0)
    world.clock.advance(minutes=minutes)
    bot = await world.restart()
    await messages.catch_up(bot.service.backend)
    await (world.card(channel=OPS) if minutes == 2 else world.saying("started nothing for 1 message", OPS))
    assert len(await world.runs()) == (minutes == 2)


async def test_owners_hear_of_a_time_in_which_nothing_listened(world, triage, news):
    await world.serve(triggers=[watch(triage)])
    await world.until(lambda: world.store.connection.command("EXISTS", world.store.connection.key("triggers")))
    await world.stop()
    world.clock.advance(hours=1)
    await world.restart()
    [told] = await world.until(news)
    assert "was not listening" in told.shown


async def test_owners_hear_in_their_dms_that_the_bot_is_not_in_the_channel(world, triage, news):
    world.slack.add_channel("CALERTS", "alerts", bot_is_member=False)
    bot = await world.serve(triggers=[watch(triage, channel="#Alerts")])
    await Attendant(bot.service.backend, None).check_channels()
    for owner in (ADA, BEN):
        [told] = await world.until(lambda owner=owner: news(world.slack.dm(owner)))
        assert "I am not in #alerts" in told.shown
