"""What a run does about a reply that cannot be used, or a request that its server refuses."""

import os

import pytest
from harness import play
from in_memory import approved, only, resumed
from model_replies import calling, chat, error, followed_up, in_turn
from signoff.agent import Agent
from signoff.sandbox import Call, Raw


@pytest.mark.parametrize(
    "reply",
    [
        chat(content="I have refund", finish="error"),
        chat(calling("", id="a"), finish="error"),
        Raw({"choices": [{"finish_reason": "stop", "native_finish_reason": "network_error", "message": {}}]}),
        Raw({"choices": [{"error": {"code": 502, "message": "Upstream"}, "message": {"content": "I have"}}]}),
    ],
)
async def test_a_reply_that_broke_off_is_no_answer_and_runs_nothing(model, make, ran, parked, reply):
    agent = Agent("shop", tools=[make("pay")])
    model.script = in_turn(reply)
    run = await agent.run("Pay")
    only(run, "timer")
    parked.advance(seconds=2)
    assert ((await resumed(agent, run)).output, ran, len(model.requests[-1].timeline)) == ("Done.", [], 1)


async def test_a_failed_response_waits_and_names_its_cause(model, parked):
    os.environ["SIGNOFF_MODEL_API"] = "responses"
    model.script = in_turn(Raw({"status": "failed", "error": {"code": "server_error", "message": "Oh"}, "output": []}))
    assert "server_error: Oh" in only(await Agent("shop").run("Go"), "timer").prompt


@pytest.mark.parametrize(
    "reply",
    [
        chat(content=None, finish="MALFORMED_FUNCTION_CALL"),
        chat(content="", reasoning_content="Let me think.", finish="stop"),
        chat(content=[{"type": "thinking", "text": "Let me think."}], finish="stop"),
        chat(content="<think>Let me think.", finish="stop"),
        chat(content="\n", finish=None),
        error(400, "tool_use_failed"),
    ],
)
async def test_an_empty_or_malformed_reply_is_asked_for_again_and_never_sent_back(model, reply):
    agent = Agent("shop")
    model.script = in_turn(reply)
    run = await followed_up(agent, await agent.run("Go"), "More")
    assert model.requests[0].body == model.requests[1].body
    assert (run.output, model.requests[-1].messages) == (
        "Done.",
        [("user", "Go"), ("assistant", "Done."), ("user", "More")],
    )


async def test_a_response_with_only_reasoning_is_asked_for_again(model):
    os.environ["SIGNOFF_MODEL_API"] = "responses"
    model.script = in_turn(Raw({"status": "completed", "output": [{"type": "reasoning", "id": "rs_1"}]}))
    assert (await Agent("shop").run("Go")).output == "Done."


async def test_a_model_that_stays_silent_is_nudged_and_then_the_run_fails_for_a_retry(model):
    model.script = lambda turn: chat(content="", finish="stop")
    run = await Agent("shop").run("Go")
    assert (run.error, run.head.retryable) == ("The model's reply was empty. It was asked 3 times.", True)
    assert ["empty or malformed" in turn.context[-1] for turn in model.requests] == [False, False, True]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "pay", "arguments": {"amount": 5}}\n{"name": "pay"}',
        '```json\n{\n  "name": "pay",\n  "parameters": {}\n}\n```',
        'I will pay.\n<tool_call>\n{"name": "pay", "arguments": {}}\n</tool_call>',
        "<function=pay>\n<parameter=amount>5</parameter></function>",
        '[TOOL_CALLS]pay{"amount": 5}',
    ],
)
async def test_a_call_written_as_text_is_neither_run_nor_shown(model, make, ran, text):
    agent = Agent("shop", tools=[make("pay")])
    model.script = in_turn(text)
    assert ((await agent.run("Pay")).output, ran) == ("Done.", [])
    model.script = lambda turn: text
    assert "wrote its call to pay as text" in (await agent.run("Pay")).error


@pytest.mark.parametrize(
    "text",
    ['{"name": "Ada", "arguments": 2}', '{"name": "pay", "owner": "Ada"}', 'Qwen writes `<tool_call>{"name": "pay"}`.'],
)
async def test_an_answer_that_only_resembles_a_call_is_an_answer(model, make, text):
    model.script = lambda turn: text
    assert (await Agent("shop", tools=[make("pay")]).run("Go")).output == text


async def test_the_answer_comes_without_the_thoughts_before_it(model, api):
    model.script = lambda turn: "<think>They want a refund.</think>\n\nRefunded."
    assert (await Agent("shop").run("Go")).output == "Refunded."


async def test_a_server_that_refuses_user_after_tool_answers_and_its_form_is_kept(model, make, ran):
    model.strict, agent = True, Agent("shop", tools=[make("pay", True)])
    model.script = in_turn(chat(calling(id="abcdefghi")))
    run = await followed_up(agent, await agent.run("Pay"), "And say when.")
    run = await approved(agent, run)
    assert (run.output, ran, model.requests[-1].request) == ("Done.", ["pay 1"], "And say when.")
    assert (await followed_up(agent, run, "Thanks")).output == "Done."
    assert model.refusals == ["Unexpected role 'user' after role 'tool'"]


async def test_a_strict_server_gets_plain_ids_no_unknown_fields_and_roles_in_turn(model, make):
    model.strict, agent = True, Agent("shop", tools=[make("pay")])
    model.script = in_turn(error(401), chat(calling(id="call_0"), reasoning="Hmm."))
    run = await followed_up(agent, await agent.run("Pay"), "Please")
    assert (run.output, model.requests[-1].request) == ("Done.", "Pay\n\nPlease")


async def test_another_models_private_fields_are_left_out(model, make):
    os.environ["SIGNOFF_MODEL_API"] = "responses"
    agent = Agent("shop", tools=[make("pay", True)])
    model.script = play(Call("pay"))
    run = await agent.run("Pay")
    os.environ["SIGNOFF_MODEL"] = "another"
    assert (await approved(agent, run)).output == "Results: pay 1 done"
    assert "encrypted_content" not in str(model.requests[-1].body["input"])


async def test_private_fields_that_the_same_address_no_longer_takes_are_left_out(model, make):
    os.environ["SIGNOFF_MODEL_API"] = "responses"
    agent, usual = Agent("shop", tools=[make("pay", True)]), play(Call("pay"))
    refusal = error(400, "invalid_encrypted_content")
    model.script = lambda turn: refusal if "encrypted_content" in str(turn.body["input"]) else usual(turn)
    assert (await approved(agent, await agent.run("Pay"))).output == "Results: pay 1 done"


async def test_a_model_that_takes_no_call_without_its_own_signature_is_told_of_it_in_words(model, make):
    refusal = error(400, message="Function call is missing a thought_signature")
    model.script = lambda turn: refusal if turn.results else "Done." if len(turn.context) > 1 else Call("pay")
    assert (await Agent("shop", tools=[make("pay")]).run("Pay")).output == "Done."
    assert model.requests[-1].context[-1].endswith('"pay" with "{}". Outcome: ok. "pay 1 done"')


async def test_a_refusal_that_no_form_mends_fails_with_its_cause(model, make):
    said = "Unexpected role 'user' after role 'tool'"
    model.script = lambda turn: error(400, message=said) if len(model.requests) > 1 else Call("pay")
    run = await Agent("shop", tools=[make("pay")]).run("Pay")
    assert (run.error, len(model.requests)) == (f"The model's server answered 400: {said}", 4)


async def test_a_filtered_prompt_fails_with_no_retry_and_a_sub_agents_caller_reads_why(model):
    filtered, inner = error(400, "content_filter", "Filtered."), Agent("inner")
    model.script = lambda turn: play(Call("inner", request="Go"))(turn) if turn.tools else filtered
    run = await inner.run("Go")
    assert (run.status, run.head.retryable) == ("failed", False)
    assert run.error == "The model's server answered 400 content_filter: Filtered."
    assert (await Agent("outer", tools=[inner]).run("Go")).output == f"Results: Error: {run.error}"


@pytest.mark.parametrize(("name", "answer"), [("DeepSeek-R1", "Refunded."), ("other", "Hmm.\n</think>\n\nRefunded.")])
async def test_a_lone_closing_tag_ends_thoughts_only_for_a_model_whose_template_opens_them(model, name, answer):
    model.script = lambda turn: "Hmm.\n</think>\n\nRefunded."
    assert (await Agent("shop", model=name).run("Go")).output == answer


async def test_reasoning_is_asked_for_in_the_form_that_azure_takes_back(model):
    os.environ["SIGNOFF_MODEL_API"] = "responses"
    await Agent("shop", model_settings={"include": ["message.output_text.logprobs"]}).run("Go")
    assert model.requests[0].body["include"] == ["message.output_text.logprobs", "reasoning.encrypted_content"]
