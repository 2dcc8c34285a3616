"""Typed answers are understood or explained, and never taken for something else."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from harness import ADA, MAYA, play
from pydantic import Field
from signoff.agent import Agent, Context, ask_human, workflow
from signoff.agent.core import decisions
from signoff.agent.core.events import attachments
from signoff.sandbox import Call

Money = Annotated[Decimal, Field(decimal_places=2)]
SCREENSHOT = [("shot.png", b"\x89PNG\r\n\x1a\n\0")]


def asking(schema, answers):
    @workflow
    async def survey(ctx: Context) -> str:
        answers.append(await ctx.ask("What do you say?", schema))
        return "Thanks."

    return survey


@pytest.mark.parametrize(
    ("schema", "refused", "typed", "answer"),
    [
        (
            str,
            {"status": "Your runs", "Cancel it, please": "nothing is cancelled", "help": "starts a run"},
            "cancel A-1",
            "cancel A-1",
        ),
        (Literal["Cancel", "Status"], {}, "cancel", "Cancel"),
        (Literal["Cancel", "Status"], {}, "status", "Status"),
        (Literal[5, 10], {".5": "5 or 10", ",5": "5 or 10", "-5": "5 or 10"}, "5.", 5),
        (Literal["a", "A"], {}, "A", "A"),
        (Literal["#ops", "#dev"], {}, "<#COPS> please", "#ops"),
        (bool, {"yes and no": "does not answer"}, "Yes please!", True),
        (bool, {}, "no, thanks", False),
        (date, {"03/04/2027": "4 March 2027 or 3 April 2027", "soon": "such as"}, "15/01/2027", date(2027, 1, 15)),
        (
            Money,
            {"12.345": "does not answer", "1,200": "does not answer", "€5": "does not answer"},
            "1,200.50 please",
            Decimal("1200.50"),
        ),
    ],
)
async def test_a_typed_answer(world, schema, refused, typed, answer):
    answers = []
    await world.serve(asking(schema, answers))
    thread = (await world.mention("survey")).message.ts
    await world.saying("What do you say?")
    for text, told in refused.items():
        await world.mention(text, thread=thread)
        assert told in world.slack.ephemerals(MAYA)[-1].shown
    await world.mention(typed, thread=thread)
    await world.saying("Thanks.")
    assert (answers, len(world.slack.ephemerals(MAYA))) == ([answer], len(refused))


async def test_a_screenshot_goes_to_the_model_with_an_answer(world):
    world.model.script = play(Call("ask_human", question="Which button?"))
    await world.serve(Agent("desk", tools=[ask_human]))
    await world.ask()
    await world.mention("this one", thread=(await world.card("Answer")).thread_ts, files=SCREENSHOT)
    await world.saying("Results: this one")
    events = await (await world.store.open((await world.runs())[0].id)).events()
    assert [file.name for event in events for file in attachments(event)] == ["shot.png"]
    assert world.slack.ephemerals(MAYA) == []


@pytest.mark.parametrize(("schema", "told"), [(str, "could not read shot.png"), (int, "left out what came with")])
async def test_a_screenshot_that_an_answer_cannot_hold_is_not_dropped_in_silence(world, schema, told):
    await world.serve(asking(schema, []))
    await world.ask("survey")
    await world.mention("3", thread=(await world.card("Answer")).thread_ts, files=SCREENSHOT)
    await world.saying("Thanks.")
    await world.whisper(MAYA, told)


async def reviewer_asks(world, *questions):
    """The thread of a run whose open approval has these questions from Ada."""
    card = await world.card()
    [run] = await world.runs()
    journal = await world.store.open(run.id)
    for text in questions:
        await journal.commit(lambda run, now, text=text: decisions.query(run, run.open_waits[0], ADA, True, text))
    return card.thread_ts


async def replies(world):
    [run] = await world.runs()
    return [query.reply for wait in run.open_waits for query in wait.queries]


async def test_a_message_is_the_reply_to_a_reviewers_one_question_once(world, shop):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    await world.ask()
    thread = await reviewer_asks(world, "Why?")
    for text, told in {"status": "Your runs", "cancel": "nothing is cancelled", "x" * 1_001: "limit is 1,000"}.items():
        await world.mention(text, thread=thread)
        assert told in world.slack.ephemerals(MAYA)[-1].shown
    await world.mention("", thread=thread, files=SCREENSHOT)
    await world.whisper(MAYA, "this message has none")
    sent = await world.mention("R&amp;D broke it", thread=thread, files=SCREENSHOT)
    assert "left out what came" in (await world.whisper(MAYA, "your reply to @Ada")).shown
    await reviewer_asks(world, "When?")
    await world.slack.redeliver(sent)
    assert (await replies(world), shop.refunds) == (["R&D broke it", None], [])


async def test_a_message_replies_to_neither_of_two_reviewers_questions(world, shop):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    await world.ask()
    await world.mention("It broke", thread=await reviewer_asks(world, "Why?", "When?"))
    assert "The agent will read that" in (await world.whisper(MAYA, "no reviewer got this")).shown
    assert await replies(world) == [None, None]
