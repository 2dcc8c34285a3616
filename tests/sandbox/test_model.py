"""The real openai client against the scripted model."""

import openai
import pytest
from signoff.sandbox import Call, Hang, Raw, ScriptedModel

USER = {"role": "user", "content": "greet"}


def script(turn):
    if turn.results:
        return " and ".join(result.output for result in turn.results)
    return ["On it.", Call("greet", name="Ana"), Call("greet", name="Ben")]


@pytest.fixture
async def model():
    async with ScriptedModel(script) as model:
        yield model


@pytest.fixture
async def api(model):
    async with openai.AsyncOpenAI(base_url=model.base_url, api_key="none", max_retries=0) as api:
        yield api


@pytest.fixture
async def chat(api):
    """A valid second request: the user, the model's two calls, and their results."""
    reply = (await api.chat.completions.create(model="m", messages=[USER])).choices[0].message
    results = [
        {"role": "tool", "tool_call_id": c.id, "content": n} for c, n in zip(reply.tool_calls, "ab", strict=True)
    ]
    return [USER, reply.model_dump(exclude_none=True), *results]


@pytest.fixture
async def items(api):
    """The same on Responses: the user, reasoning, words, two calls, and their results."""
    output = (await api.responses.create(model="m", input=[USER], store=False)).output
    results = [
        {"type": "function_call_output", "call_id": call.call_id, "output": name}
        for call, name in zip(output[2:], "ab", strict=True)
    ]
    return [USER, *(item.model_dump(exclude_none=True) for item in output), *results]


async def test_both_apis_give_the_script_the_same_turn(model, api, chat, items):
    completion = await api.chat.completions.create(
        model="m",
        messages=[{"role": "system", "content": "Be kind."}, *chat],
        tools=[{"type": "function", "function": {"name": "greet"}}],
    )
    tools = [{"type": "function", "name": "greet", "strict": False}]
    response = await api.responses.create(model="m", instructions="Be kind.", input=items, tools=tools, store=False)
    assert completion.choices[0].message.content == response.output_text == "a and b"
    assert completion.usage.total_tokens and response.usage.total_tokens
    for turn in model.requests[-2:]:
        assert (turn.instructions, turn.tools, turn.request) == ("Be kind.", ["greet"], "greet")
        assert turn.messages == [("user", "greet"), ("assistant", "On it.")]
        assert turn.results == [("greet", {"name": "Ana"}, "a"), ("greet", {"name": "Ben"}, "b")]


async def test_results_start_afresh_at_each_user_message(model, api, chat):
    await api.chat.completions.create(model="m", messages=[*chat, *chat, {"role": "user", "content": "more"}])
    assert (model.requests[-1].request, model.requests[-1].results) == ("more", [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: {"messages": m[:-1]}, "no result"),
        (lambda m: {"messages": [*m, m[-1]]}, "two results"),
        (lambda m: {"messages": [m[0], *m[2:]]}, "no such call"),
        (lambda m: {"messages": [*m[:2], USER, *m[2:]]}, "no result"),
        (
            lambda m: {"messages": [{**m[1], "tool_calls": [{**m[1]["tool_calls"][0], "id": ""}]}]},
            "id is empty",
        ),
        (lambda m: {"messages": m, "tools": []}, "empty list"),
        (
            lambda m: {"messages": m, "tools": [{"type": "function", "function": {"name": "a.b"}}]},
            "tool name",
        ),
    ],
)
async def test_an_invalid_chat_request_is_refused(model, api, chat, change, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        await api.chat.completions.create(model="m", **change(chat))
    assert len(model.violations) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda i: {"input": i[:-1]}, "no result"),
        (lambda i: {"input": i[:2]}, "item that followed"),
        (lambda i: {"input": [*i[:2], *i[3:]]}, "item that followed"),
        (lambda i: {"input": [i[0], *i[2:]]}, "without its reasoning"),
        (lambda i: {"input": [i[0], {**i[1], "encrypted_content": "x"}, *i[2:]]}, "unchanged"),
        (lambda i: {"input": i, "store": True}, "store"),
        (lambda i: {"input": i, "tools": [{"type": "function", "name": "greet"}]}, "strict"),
    ],
)
async def test_an_invalid_responses_request_is_refused(model, api, items, change, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        await api.responses.create(**{"model": "m", "store": False, **change(items)})
    assert len(model.violations) == 1


async def test_an_async_script_can_answer_anything_or_nothing(model, api):
    async def limited(turn):
        return Raw({"error": {"code": "insufficient_quota"}}, 429, {"retry-after": "7"})

    model.script = limited
    with pytest.raises(openai.RateLimitError) as caught:
        await api.chat.completions.create(model="m", messages=[USER])
    assert (caught.value.code, caught.value.response.headers["retry-after"]) == ("insufficient_quota", "7")

    model.script = lambda turn: Hang()
    with pytest.raises(openai.APITimeoutError):
        await api.chat.completions.create(model="m", messages=[USER], timeout=0.05)
    assert model.violations == []


async def test_a_broken_script_is_reported_and_not_retried(model, api):
    model.script = lambda turn: turn.results[0]
    with pytest.raises(openai.BadRequestError, match="IndexError"):
        await api.chat.completions.create(model="m", messages=[USER])
    assert len(model.violations) == 1
