"""Images and PDFs on their way to a model."""

import os

import pytest
from harness import play
from model_replies import asked, error, followed_up
from signoff.agent import Agent, tool
from signoff.agent.core import events as ev
from signoff.agent.core import limits
from signoff.agent.core.values import WithFiles
from signoff.agent.models import providers
from signoff.sandbox import Call

INVOICE = ev.Attachment.of("invoice.pdf", "application/pdf", b"%PDF-1.7")


def picture(name, size=0):
    return ev.Attachment.of(f"{name}.png", "image/png", b"\x89PNG\r\n\x1a\n" + name.encode() + bytes(size))


def saw(model, *files):
    return model.requests[-1].files == [(file.media_type, file.content) for file in files]


async def test_files_of_the_thread_the_request_a_result_and_a_follow_up_arrive_in_order(model, api):
    @tool
    def chart() -> str:
        return WithFiles("The chart.", [picture("chart"), INVOICE])

    agent = Agent("shop", tools=[chart])
    model.script = lambda turn: Call("chart") if len(model.requests) == 1 else "Done."
    thread = ev.Thread(messages=[ev.ThreadMessage(author="U2", text="", at=0, files=[picture("alert")])])
    run = await asked(agent, "Look", files=[picture("shot"), INVOICE], thread=thread)
    run = await followed_up(agent, run, "", files=[picture("more")])
    assert (run.output, run.told) == ("Done.", [])
    assert saw(model, picture("alert"), picture("shot"), INVOICE, picture("chart"), INVOICE, picture("more"))
    assert '["alert.png", "shot.png", "invoice.pdf"]' in model.requests[-1].context[0]


@pytest.mark.parametrize(("limit", "value"), [("FILES_PER_TURN", 2), ("FILE_BYTES_PER_TURN", 250)])
async def test_past_a_limit_the_oldest_files_are_only_named(model, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    files = [picture(name, 100) for name in "abc"]
    await asked(Agent("shop"), "Look", files=files)
    assert saw(model, *files[1:])
    assert 'cannot see these files. Say so if you need them: ["a.png"]' in model.requests[-1].context[0]


async def test_a_model_that_takes_no_images_answers_the_rest_and_the_requester_is_told_once(model, api):
    model.takes_images, agent = False, Agent("shop")
    run = await asked(agent, "Look", files=[picture("a"), INVOICE, picture("b")])
    refusals = len(model.refusals)
    run = await followed_up(agent, run, "Thanks")
    [told] = run.told
    assert told.startswith("The model could not take a.png, b.png, ") and "only supported by certain models" in told
    assert (run.output, saw(model, INVOICE), len(model.refusals)) == ("Hello.", True, refusals)


async def test_a_result_whose_image_is_refused_is_still_read(model, api):
    @tool
    def chart() -> str:
        return WithFiles("Up 5%.", [picture("chart")])

    model.takes_images, model.script = False, play(Call("chart"))
    run = await Agent("shop", tools=[chart]).run("Chart")
    assert "Up 5%." in run.output and "cannot see" in run.output and "chart.png" in run.told[0]


async def test_a_refusal_of_one_image_costs_one_request_and_names_all_that_are_left_out(model):
    agent, wide = Agent("shop"), picture("wide")
    run = await asked(agent, "Look", files=[wide, INVOICE])
    refusal = error(400, message="messages.1.content.1.image.source.base64.data: image dimensions exceed max size")
    model.script = lambda turn: refusal if ("image/png", wide.content) in turn.files else "Done."
    run = await followed_up(agent, run, "And this", files=[picture("b")])
    assert (run.output, saw(model, INVOICE), len(model.requests)) == ("Done.", True, 3)
    assert "could not take wide.png, b.png, " in run.told[0]


async def test_a_model_that_takes_only_one_image_gets_the_newest(model):
    refusal = error(400, message="At most 1 image(s) may be provided in one request.")
    model.script = lambda turn: refusal if len(turn.images) > 1 else "Done."
    run = await asked(Agent("shop"), "Look", files=[picture(name) for name in "abcde"])
    assert (run.output, saw(model, picture("e"))) == ("Done.", True)
    assert "a.png, b.png, c.png, d.png, " in run.told[0]


async def test_a_file_that_makes_the_request_too_large_is_left_out(model):
    large = picture("large", 9000)
    model.script = lambda turn: error(413) if len(str(turn.body)) > 9000 else "Done."
    run = await asked(Agent("shop"), "Look", files=[large, picture("small")])
    assert (run.output, saw(model, picture("small")), "large.png" in run.told[0]) == ("Done.", True, True)


async def test_an_error_that_only_speaks_of_images_costs_no_file(model):
    agent = Agent("shop")
    model.script = lambda turn: error(404, message="The model `big-vision` does not exist")
    run = await asked(agent, "Look", files=[picture("a")])
    assert "does not exist" in run.error
    model.script = play("Done.")
    assert ((await agent.resume(run)).told, saw(model, picture("a"))) == ([], True)


async def test_gemini_is_sent_a_pdf_as_an_image_address(model, monkeypatch):
    os.environ["SIGNOFF_MODEL_API"] = "chat"
    gemini = providers.at("generativelanguage.googleapis.com")
    monkeypatch.setattr(providers, "at", lambda host: gemini)
    await asked(Agent("shop"), "Look", files=[INVOICE])
    [part] = model.requests[-1].body["messages"][-1]["content"][1:]
    assert part["image_url"]["url"].startswith("data:application/pdf;base64,")


async def test_anthropics_layer_is_sent_no_pdf_and_the_requester_is_told(model, monkeypatch):
    os.environ["SIGNOFF_MODEL_API"] = "chat"
    anthropic = providers.at("api.anthropic.com")
    monkeypatch.setattr(providers, "at", lambda host: anthropic)
    run = await asked(Agent("shop"), "Look", files=[INVOICE, picture("a")])
    assert saw(model, picture("a")) and len(model.requests) == 1
    assert "could not take invoice.pdf" in run.told[0] and "takes no PDFs" in run.told[0]
