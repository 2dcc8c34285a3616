"""What an agent reads of the thread that it is mentioned in."""

import pytest
from harness import ADA, DAN, GENERAL, MAYA
from signoff.agent import Agent
from signoff.bot.setup.manifest import OPTIONAL

PNG = b"\x89PNG\r\n\x1a\n\0"


@pytest.fixture
async def incident(world):
    """A thread that an alert started."""
    world.slack.add_person("UPAGER", "Pager", bot=True)
    alert = [{"title": "FIRING: checkout 5xx", "fields": [{"title": "Service", "value": "web"}]}]
    sent = await world.slack.say("UPAGER", GENERAL, "", attachments=alert)
    return sent.message.ts


async def events(world, kind):
    await world.settled()
    [run] = await world.runs()
    return [event for event in await (await world.store.open(run.id)).events() if event.type == kind]


def lines(thread):
    return [(message.name, message.text) for message in thread.messages]


async def test_a_request_brings_the_first_and_newest_messages_and_a_follow_up_those_since(world, incident):
    world.slack.people[MAYA].timezone = "Asia/Tokyo"
    await world.serve(Agent("oncall", thread_history=3))
    for number in range(1_100):
        world.slack.post(GENERAL, DAN, incident, text=f"note {number}", blocks=[], options={})
    await world.slack.say(ADA, GENERAL, f"<@{DAN}> shipped d-42", incident, [("graph.png", PNG)])
    await world.mention("roll back what caused this", thread=incident)
    [asked] = await events(world, "asked")
    assert lines(asked.thread) == [
        ("Pager", "FIRING: checkout 5xx\nService: web"),
        ("Dan", "note 1099"),
        ("Ada", "@Dan (UDAN) shipped d-42"),
    ]
    assert (asked.request, asked.thread.left_out, asked.timezone) == ("roll back what caused this", 1_099, "Asia/Tokyo")
    assert [file.media_type for file in asked.thread.messages[-1].files] == ["image/png"]

    await world.slack.say(DAN, GENERAL, "still failing", incident)
    for text in ("and now?", "and again?"):
        await world.mention(text, thread=incident)
        await world.settled()
    first, second = await events(world, "steered")
    assert (lines(first.thread), second.thread) == ([("Dan", "still failing")], None)
    assert world.slack.ephemerals(MAYA) == []


async def test_a_follow_up_in_its_own_thread_repeats_neither_the_request_nor_the_answer(world):
    await world.serve(Agent("oncall", thread_history=10))
    thread = (await world.mention("hello")).message.ts
    await world.saying("Hello.")
    await world.slack.say(DAN, GENERAL, "x" * 9_000, thread)
    await world.mention("see that", thread=thread)
    [steered] = await events(world, "steered")
    [(name, text)] = lines(steered.thread)
    assert name == "Dan" and text.endswith("x\n[Cut here, of 9,000 characters.]")


@pytest.mark.parametrize(
    ("history", "scopes", "cause"), [(0, (), "not set up to read"), (20, OPTIONAL, "lacks the history scope")]
)
async def test_someone_is_told_once_that_the_thread_is_closed_to_the_agent(world, incident, history, scopes, cause):
    world.slack.scopes -= set(scopes)
    await world.serve(Agent("oncall", thread_history=history))
    for text in ("roll back", "please do"):
        await world.slack.redeliver(await world.mention(text, thread=incident))
        await world.settled()
    [told] = world.slack.ephemerals(MAYA)
    assert cause in told.shown and told.thread_ts == incident
    assert len(world.said("Hello.")) == 2 and "FIRING" not in str(world.model.requests)
    assert "conversations.replies" not in {call.method for call in world.slack.calls}


async def test_an_app_with_the_scopes_of_release_0_1_takes_requests_with_no_notice(world, shop):
    world.slack.scopes -= set(OPTIONAL)
    await world.serve(shop.agent)
    await world.ask()
    for send in (world.mention, world.dm):
        thread = (await send("hello", files=[("a.txt", "a")])).message.ts
        await world.settled()
        await send("more", thread=thread)
    await world.settled()
    assert (len(world.said("Hello.")), world.slack.ephemerals(MAYA)) == (5, [])


async def test_a_thread_that_slack_withholds_for_now_is_read_at_the_next_mention(world, incident):
    await world.serve(Agent("oncall", thread_history=20))
    world.slack.fail("conversations.replies", 429)
    await world.mention("roll back", thread=incident)
    await world.whisper(MAYA, "could not read this thread just now")
    await world.settled()
    await world.mention("try again", thread=incident)
    [steered] = await events(world, "steered")
    assert [name for name, _ in lines(steered.thread)] == ["Pager"]
