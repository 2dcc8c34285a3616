"""The turns of other frameworks' agents are counted and capped like any other."""

import pydantic_ai as ai
import pytest
import strands
from harness import play
from in_memory import only
from model_replies import error, in_turn
from signoff.agent import Budget, tool
from signoff.agent.core import events as ev
from signoff.agent.pydantic_ai import PydanticAgent
from signoff.agent.strands import StrandsAgent
from signoff.sandbox import Call, Raw
from strands import hooks
from strands.models.openai import OpenAIModel


@tool
def look() -> str:
    return "seen"


@pytest.fixture(params=["pydantic", "strands"])
def wrap(request, chat, model):
    """Makes an agent that has its model asked again when the answer is "Again."."""

    def with_pydantic(**options):
        agent = ai.Agent(chat, name="own")

        @agent.output_validator
        def check(text: str) -> str:
            if text == "Again.":
                raise ai.ModelRetry("Once more.")
            return text

        return PydanticAgent(agent, **options)

    def with_strands(**options):
        def check(event: hooks.AfterModelCallEvent):
            event.retry = bool(event.stop_response) and event.stop_response.message["content"] == [{"text": "Again."}]

        client = {"base_url": model.base_url, "api_key": "none", "max_retries": 0}
        agent = strands.Agent(OpenAIModel(client_args=client, model_id="scripted"), name="own")
        agent.hooks.add_callback(hooks.AfterModelCallEvent, check)
        return StrandsAgent(agent, **options)

    return with_pydantic if request.param == "pydantic" else with_strands


def uses(run):
    return [event.use for event in run.events if isinstance(event, ev.ModelReplied | ev.TurnLost)]


async def test_a_turn_stores_its_model_and_tokens_and_the_next_is_held(wrap, model):
    model.script = play(Call("look"))
    run = await wrap(tools=[look], spend=Budget("tokens", 10)).run("Go")
    (use,) = uses(run)
    assert (use.agent, use.model, use.estimated) == ("own", "scripted", False)
    assert use.input_tokens > 0 < use.output_tokens and use.charges[0].amount == run.head.tokens
    assert "used up" in only(run, "hold").prompt


async def test_the_frameworks_own_repeats_count_even_if_the_turn_then_fails(wrap, model):
    written = []
    for replies in (["Agreed"], ["Again.", "Agreed"], ["Again.", error(401)]):
        model.script = in_turn(*replies)
        (use,) = uses(run := await wrap(tools=[look]).run("Go"))
        written.append(use.output_tokens)
    assert run.status == "failed" and written == [written[0], 2 * written[0], written[0]]


async def test_a_reply_with_no_usage_is_estimated(wrap, model):
    about = '"id": "1", "created": 1, "model": "scripted"'
    said = '"index": 0, "finish_reason": "stop", "%s": {"role": "assistant", "content": "It is all done."}'
    whole = f'{{{about}, "object": "chat.completion", "choices": [{{{said % "message"}}}]}}'
    chunk = f'data: {{{about}, "object": "chat.completion.chunk", "choices": [{{{said % "delta"}}}]}}\n\n'
    model.script = lambda turn: (
        Raw(chunk, headers={"content-type": "text/event-stream"}) if turn.body.get("stream") else Raw(whole)
    )
    (use,) = uses(await wrap(tools=[look]).run("Go"))
    assert use.estimated and use.input_tokens > 0 and use.output_tokens == 5
