"""Starting a run: by command, mention or DM."""

import asyncio
import json

import aiohttp
import pytest
from harness import DAN, EVE, GENERAL, GUS, MAYA, play
from signoff.agent import Agent, ask_human
from signoff.handlers.message import attachments
from signoff.sandbox import Call


def requests(world):
    return [turn.request for turn in world.model.requests]


@pytest.mark.parametrize("http", [False, True], ids=["socket", "http"])
async def test_a_command_a_mention_and_a_dm_each_start_one_run_however_often_delivered(world, shop, http):
    world.model.script = lambda turn: f"Re: {turn.request}"
    await world.serve(shop.agent, http=http)
    await world.serve(shop.agent, http=http)
    slack = world.slack
    sent = {
        "by command": await world.ask("by command"),
        "by mention": await world.mention("by mention"),
        "by DM": await world.dm("by DM"),
    }
    await asyncio.gather(*(slack.redeliver(one, replica=n) for one in sent.values() for n in (0, 1)))
    for text, delivery in sent.items():
        answer = await world.saying(f"Re: {text}")
        await slack.redeliver(delivery)
        asked = delivery.message or world.said(text)[0]
        assert (answer.channel, answer.thread_ts) == (asked.channel, asked.ts)
    await world.settled()
    assert sorted(requests(world)) == sorted(sent)
    assert len(await world.runs()) == len(world.said("Done")) == len(world.said("Re: ")) == 3


async def test_an_edit_starts_a_run_only_if_it_is_prompt_and_the_message_has_started_none(world, shop):
    await world.serve(shop.agent)
    sent = await world.mention("hello")
    event = sent.body["event"]
    for ts, seconds, runs in ((event["ts"], 5, 1), ("1700000000.000100", 86_400, 1), ("1700000000.000200", 5, 2)):
        event |= {"ts": ts, "edited": {"user": MAYA, "ts": f"{float(ts) + seconds:.6f}"}}
        await world.slack.redeliver(sent)
        assert len(await world.runs()) == runs


@pytest.fixture
async def two_agents(world):
    """A thread in which `first` has answered. Either agent asks a question when it is told to."""
    world.model.script = lambda turn: (
        Call("ask_human", question="Which?") if turn.request == "ask" and not turn.results else f"Re: {turn.request}"
    )
    await world.serve(Agent("first", tools=[ask_human]), Agent("second", tools=[ask_human]))
    thread = (await world.mention("hello")).message.ts
    await world.settled()

    async def say(text):
        sent = await world.mention(text, thread=thread)
        await world.settled()
        return sent

    return say


@pytest.mark.parametrize("edited", [False, True], ids=["redelivered", "edited"])
@pytest.mark.parametrize("since", ["second hello", "second ask", None], ids=["another run", "a question", "deleted"])
@pytest.mark.parametrize("said", [["more"], ["ask", "this one"], ["second go", "first go"]], ids=lambda said: said[-1])
async def test_a_message_acts_once_whatever_became_of_its_thread(world, two_agents, said, since, edited):
    sent = [await two_agents(text) for text in said]
    if since:
        await two_agents(since)
    else:
        await world.store.purge(world.clock.now() + 1)
        assert await world.runs() == []
    before = requests(world), await world.runs()
    for one in sent:
        event = one.body["event"]
        if edited:
            event |= {"text": f"{event['text']} please", "edited": {"user": MAYA, "ts": event["ts"]}}
        await world.slack.redeliver(one)
    await world.settled()
    assert (requests(world), await world.runs()) == before
    assert all("not the rest of this thread" in told.shown for told in world.slack.ephemerals(MAYA))


async def test_two_deliveries_at_once_act_once_though_another_run_starts_between_them(world, two_agents, monkeypatch):
    read, release = attachments.read, asyncio.Event()

    async def slow_download(*arguments):
        monkeypatch.setattr(attachments, "read", read)
        await release.wait()
        return await read(*arguments)

    monkeypatch.setattr(attachments, "read", slow_download)
    [thread] = {run.origin.thread for run in await world.runs()}
    sent = await world.mention("more", thread=thread)
    await world.mention("second go", thread=thread)
    await world.saying("Re: go")
    await world.slack.redeliver(sent)
    await world.saying("Re: more")
    release.set()
    await world.settled()
    assert requests(world) == ["hello", "go", "more"]
    assert all("not the rest of this thread" in told.shown for told in world.slack.ephemerals(MAYA))


async def test_a_message_that_was_refused_acts_when_it_is_corrected(world, two_agents):
    sent = await two_agents("second")
    await world.whisper(MAYA, "empty")
    event = sent.body["event"]
    event |= {"text": f"{event['text']} go", "edited": {"user": MAYA, "ts": event["ts"]}}
    await world.slack.redeliver(sent)
    await world.saying("Re: go")


async def test_a_request_without_slacks_signature_is_refused(world, shop):
    bot = await world.serve(shop.agent, http=True)
    event = {"type": "app_mention", "user": MAYA, "channel": GENERAL, "ts": "1.1", "text": "hello"}
    body, now = json.dumps({"type": "event_callback", "event": event}), str(int(world.clock.now()))
    async with aiohttp.ClientSession() as http:
        for headers in ({}, {"x-slack-request-timestamp": now, "x-slack-signature": "v0=00"}):
            async with http.post(f"{bot.url}/slack/events", data=body, headers=headers) as response:
                assert response.status == 401
                assert "signature" in await response.text()
    assert await world.runs() == []


async def test_help_and_empty_requests_explain_and_start_nothing(world, shop):
    await world.serve(shop.agent, Agent("billing"))
    for text in ("", "  ", "help", " HELP! ", "“help”"):
        await world.ask(text)
    await world.mention("")
    await world.dm("Help?")
    await world.ask("billing")
    await world.whisper(MAYA, "The request is empty")
    helps = [*world.slack.ephemerals(MAYA)[:-1], await world.saying("/signoff status")]
    assert len(helps) == 7
    assert all("/signoff billing" in help.shown and "Helps with orders." in help.shown for help in helps)
    assert await world.runs() == []


async def test_the_first_word_chooses_an_agent_only_where_several_are_served(world):
    support, billing = Agent("support", instructions="S"), Agent("billing_desk", instructions="B")
    world.model.script = lambda turn: f"{turn.instructions[0]}/{turn.request}"
    await world.serve(support, billing)
    for typed, heard in {
        "billing_desk pay it": "B/pay it",
        "Billing-Desk: pay\nthem": "B/pay\nthem",
        "support billing_desk is down": "S/billing_desk is down",
        "pay it": "S/pay it",
    }.items():
        await world.ask(typed)
        await world.saying(heard)
    await world.redeploy(support)
    await world.ask("support me")
    await world.saying("S/support me")


async def test_a_mention_by_the_bots_id_is_like_one_by_its_member_id(world, shop):
    await world.serve(shop.agent)
    await world.dm(f"<@{world.slack.bot_id}> status")
    await world.saying("Your runs")
    world.slack.events.add("message.channels")
    for text in (f"<@{world.slack.bot_id}> one", f"<@{world.slack.bot_user_id}> two", "<@BOTHER> three", "four"):
        await world.slack.say(MAYA, GENERAL, text)
    assert sorted(run.request for run in await world.runs()) == ["one", "two"]


async def test_a_mention_that_is_also_sent_to_the_channel_counts(world, shop):
    await world.serve(shop.agent)
    thread = (await world.slack.say(MAYA, GENERAL, "It broke")).message.ts
    await world.mention("hello", thread=thread, subtype="thread_broadcast")
    assert (await world.saying("Hello.")).thread_ts == thread


async def test_the_model_reads_what_the_person_typed(world, shop):
    await world.serve(shop.agent)
    typed = {
        "mail <mailto:a@example.com|a@example.com>": "mail a@example.com",
        "R&amp;D &lt;b&gt; &amp;amp; &lt;@UDAN&gt;": "R&D <b> &amp; <@UDAN>",
        "say “it’s fine”": "say “it’s fine”",
        "see <http://example.com|example.com>, <https://example.com/?a=1&amp;b=2>": (
            "see example.com, https://example.com/?a=1&b=2"
        ),
        "merge <https://example.com/web/pulls/7?tab=diff|https://example.com/w[…]ls/7>": (
            "merge https://example.com/web/pulls/7?tab=diff"
        ),
        "<https://example.com/web/pulls/8|example.com/web/…> <https://example.com/y|wait…>": (
            "https://example.com/web/pulls/8 wait… (https://example.com/y)"
        ),
        "read <https://example.com/x|the terms>": "read the terms (https://example.com/x)",
        "ask <@UDAN> in <#COPS|ops>, <!subteam^SFINANCE|@finance> <!here>": (
            "ask @Dan (UDAN) in #ops (COPS), @finance (SFINANCE) @here"
        ),
        "<#COPS|> <#CNONE> <!subteam^SSECURITY> <@UNONE>": "#ops (COPS) #CNONE @security (SSECURITY) @UNONE",
        "by <!date^1800000000^{date_short} at {time}|then>": "by 2027-01-15 08:00 UTC",
        "call <tel:5551234|555-1234>": "call 555-1234",
    }
    for send in (world.ask, world.mention, world.dm):
        world.model.requests.clear()
        for wire in typed:
            await send(wire)
        await world.settled()
        assert sorted(requests(world)) == sorted(typed.values())


@pytest.mark.parametrize("place", ["two people", "no bot", "private"])
async def test_a_command_typed_where_the_bot_cannot_post_goes_on_in_the_requesters_dm(world, shop, place):
    slack = world.slack
    slack.add_channel("CSIDE", "side", private=place == "private", bot_is_member=False)
    world.model.script = lambda turn: f"Re: {turn.request}"
    await world.serve(shop.agent)
    await world.ask("first", channel=slack.dm_between(MAYA, DAN) if place == "two people" else "CSIDE")
    answer = await world.saying("Re: first", slack.dm(MAYA))
    await (world.whisper(MAYA, "your DM") if place == "two people" else world.saying("cannot post in #side"))
    await world.dm("second", thread=answer.thread_ts)
    await world.saying("Re: second", slack.dm(MAYA))
    assert len(await world.runs()) == 1


async def test_a_renamed_command_works_and_the_help_uses_its_name(world, shop):
    world.slack.commands = {"/ask": {"command": "/ask"}}
    await world.serve(shop.agent, command="/ask")
    await world.slack.command(MAYA, GENERAL, "/ask hello")
    await world.saying("Hello.")
    await world.slack.command(MAYA, GENERAL, "/ask help")
    await world.dm("help")
    for help in (await world.whisper(MAYA), await world.saying("starts a run")):
        assert "/ask status" in help.shown and "/signoff" not in help.shown


async def test_guests_and_outsiders_are_told_that_an_agent_is_not_for_them(world, shop):
    await world.serve(shop.agent)
    for person in (GUS, EVE):
        await world.mention("hello", person)
        await world.whisper(person, "only for full members")
    assert await world.runs() == []


async def test_one_persons_flood_meets_the_limit_and_harms_nobody_else(world, shop):
    await world.serve(shop.agent, requests_per_minute=3)
    await asyncio.gather(*(world.ask(f"request {number}") for number in range(6)))
    await world.mention("one more")
    await world.ask("mine", DAN)
    refusals = world.slack.ephemerals(MAYA)
    assert len(refusals) == 4 and all("3 requests a minute" in refusal.shown for refusal in refusals)
    assert sorted(run.requester for run in await world.runs()) == [DAN, MAYA, MAYA, MAYA]
    await world.ask("status")
    await world.whisper(MAYA, "Your runs")


async def test_status_lists_only_a_persons_own_with_links_to_the_cards_and_no_model_call(world, shop):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    await world.ask("refund the teapot")
    card = await world.card()
    await world.settled()
    link = f"/archives/{GENERAL}/p{card.ts.replace('.', '')}"
    for text in ("Status?", " STATUS ", "status please", "*status*"):
        await world.dm(text)
    await world.ask("status")
    await world.mention("status")
    lists = [*world.said("Your runs"), *world.slack.ephemerals(MAYA)]
    assert len(lists) == 6
    assert all("teapot" in shown.shown and link in json.dumps(shown.blocks) for shown in lists)

    for person, reviews in (("UADA", True), (DAN, False)):
        await world.ask("status", person)
        blocks = json.dumps((await world.whisper(person)).blocks)
        assert (link in blocks, "refund" in blocks) == (reviews, reviews)
    assert len(world.model.requests) == 1


async def test_a_question_in_a_dm_is_answered_from_the_senders_own_runs(world, shop):
    def script(turn):
        return play(Call("list_my_runs") if "how" in turn.request else Call("refund", order="A-1"))(turn)

    world.model.script = script
    await world.serve(shop.agent)
    await world.ask("refund the teapot")
    await world.ask("refund the sofa", DAN)
    await world.until(lambda: len(world.cards()) == 2)
    assert not any("list_my_runs" in turn.tools for turn in world.model.requests)
    await world.dm("how is my refund doing?")
    await world.saying("Results:", world.slack.dm(MAYA))
    [mine] = json.loads(world.model.requests[-1].results[0].output)
    assert (mine["request"], mine["status"]) == ("refund the teapot", "waiting")
    assert [(w["kind"], w["tool"], w["from"]) for w in mine["waiting_for"]] == [("approval", "refund", ["@finance"])]


async def test_with_no_agent_served_a_request_is_told_so_and_status_works(world, shop):
    await world.serve(exposed=[shop.refund])
    for text in ("hello", "help", "status"):
        await world.ask(text)
    await world.mention("hello")
    assert ["No agent takes requests" in told.shown for told in world.slack.ephemerals(MAYA)] == [
        True,
        True,
        False,
        True,
    ]


async def test_an_agent_can_be_named_after_the_colleagues_who_are_mentioned_first(world):
    await world.serve(Agent("first"), Agent("second"))
    await world.slack.say(MAYA, GENERAL, f"<@UDAN> <!subteam^SFINANCE>, <@{world.slack.bot_user_id}> second fix this")
    [run] = await world.runs()
    assert (run.agent, run.request) == ("second", "@Dan (UDAN) @finance (SFINANCE), fix this")
