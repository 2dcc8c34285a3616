"""The table of errors and endings, in providers' own words."""

import json

import pytest
from signoff.agent.core.errors import Stuck, Transient
from signoff.agent.models.failures import failure, judge
from signoff.agent.models.model import Reply, Wanted
from signoff.agent.models.remedies import (
    FilesRefused,
    Final,
    FormRefused,
    ImagesRefused,
    Malformed,
    PdfsRefused,
    TooLong,
)


def sorted_as(status, message, **fields):
    return failure(status, json.dumps({"error": {"message": message, **fields}}), {})


@pytest.mark.parametrize(
    ("status", "message", "limit"),
    [
        # OpenAI and Azure
        (400, "This model's maximum context length is 128000 tokens. However, your messages resulted in 1", 128000),
        (400, "Your input exceeds the context window of this model. Please adjust your input and try again.", None),
        (400, "Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300000", 272000),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 54021.", 30000),
        # Anthropic and Bedrock
        (400, "prompt is too long: 285744 tokens > 200000 maximum", 200000),
        (400, "input length and `max_tokens` exceed context limit: 199759 + 8192 > 200000", 200000),
        (400, "Input is too long for requested model.", None),
        # Gemini
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).", 1048575),
        # vLLM
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
        (400, "You passed 9000 input tokens. However, the model's context length is only 8192 tokens", 8192),
        # llama.cpp
        (400, "request (5012 tokens) exceeds the available context size (2048 tokens), try increasing it", 2048),
        (500, "Context size has been exceeded.", None),
        # Others
        (400, "tokens in request more than max tokens allowed", None),
        (400, "Input length 140000 exceeds the maximum allowed input length of 131040 tokens.", 131040),
        (200, "This endpoint's maximum context length is 32768 tokens.", 32768),
        (413, "Payload Too Large", None),
    ],
)
def test_a_conversation_that_is_too_long_is_recognised(status, message, limit):
    found = sorted_as(status, message)
    assert (type(found), found.limit) == (TooLong, limit)


@pytest.mark.parametrize(
    ("status", "message", "fields", "kind"),
    [
        (429, "Too many tokens per day, please wait before trying again.", {}, Transient),
        (400, "Throttling error: Too many tokens, please wait before trying again.", {}, Transient),
        (429, "You exceeded your current quota, please check your plan and billing details.", {}, Transient),
        (529, "Overloaded", {"type": "overloaded_error"}, Transient),
        (503, "The multimodal worker is starting.", {}, Transient),
        (200, "Upstream went away", {"code": 502}, Transient),
        (429, "Quota exceeded for metric: requests, limit: 0", {}, Stuck),
        (429, "Out of credit", {"type": "insufficient_quota"}, Stuck),
        (400, "Your credit balance is too low to access the Anthropic API.", {}, Stuck),
        (200, "No auth credentials found", {"code": 401}, Stuck),
        (404, "The model `gpt-7` does not exist", {"code": "model_not_found"}, Stuck),
        (400, "Invalid schema for function 'read_file': array schema missing items", {}, Stuck),
        (400, "max_tokens is too large: 99999. This model supports at most 16384 completion tokens.", {}, Stuck),
        (400, "The response was filtered", {"code": "content_filter"}, Final),
        (400, "Invalid prompt: your prompt was flagged", {"code": "invalid_prompt"}, Final),
        (400, "Failed to call a function.", {"code": "tool_use_failed"}, Malformed),
        (500, "Failed to parse tool call arguments as JSON", {}, Malformed),
        (400, "Invalid content type. image_url is only supported by certain models.", {}, ImagesRefused),
        (404, "No endpoints found that support image input", {}, ImagesRefused),
        (400, "qwen is not a multimodal model", {}, FilesRefused),
        (500, "image input is not supported - hint: you may need to provide the mmproj", {}, ImagesRefused),
        (400, "Unexpected role 'user' after role 'tool'", {}, FormRefused),
        (400, "It could not be verified.", {"code": "invalid_encrypted_content"}, FormRefused),
        (400, "Function call is missing a thought_signature in functionCall parts.", {}, FormRefused),
        (400, "Invalid content part type: file", {}, PdfsRefused),
        (404, "File not found", {}, Stuck),
        (400, "The tool read_file takes no argument `path`", {}, Stuck),
        (400, "Unknown parameter: 'rate_limit_tier'.", {"code": "unknown_parameter"}, Stuck),
        (400, "String too long.", {"code": "string_above_max_length", "param": "tools[0].function.description"}, Stuck),
        (400, "String too long.", {"code": "string_above_max_length", "param": "messages[3].content"}, TooLong),
        (400, "The role of this key does not allow documents to be signed with a signature.", {}, Stuck),
        (500, "Conversation roles must alternate user/assistant/user/assistant/...", {}, FormRefused),
    ],
)
def test_each_error_has_its_remedy_and_keeps_its_cause(status, message, fields, kind):
    found = sorted_as(status, message, **fields)
    assert (type(found), message in str(found)) == (kind, True)


@pytest.mark.parametrize(
    "body",
    [
        {"error": "No such model"},
        {"object": "error", "message": "No such model"},
        [{"error": {"code": 400, "message": "No such model", "status": "INVALID_ARGUMENT"}}],
        {"detail": [{"msg": "No such model", "input": "the whole request"}]},
        {"Message": "No such model"},
        {"error": {"message": "Provider returned error", "metadata": {"raw": '{"error":{"message":"No such model"}}'}}},
        "<html><body><h1>No such model</h1></body></html>",
    ],
)
def test_a_cause_is_read_wherever_the_provider_puts_it(body):
    said = str(failure(400, body if isinstance(body, str) else json.dumps(body), {}))
    assert said.endswith("No such model") and not {"{", "<"} & set(said)


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "55s"}]}, 55),
        ({"message": "Please try again in 1m30.5s."}, 90.5),
        ({"message": "Please retry after 6 seconds."}, 6),
        ({"message": "Please try again in 250ms."}, 0.25),
        ({"message": "Try again in 500 milliseconds"}, 0.5),
        ({"message": "Try again in 2 minutes"}, 120),
        ({"message": "Try again in 1 month"}, None),
        ({"message": "Try again in 9999h"}, 86_400),
    ],
)
def test_a_delay_in_the_body_is_obeyed(fields, seconds):
    assert failure(429, json.dumps([{"error": fields}]), {}).after == seconds


@pytest.mark.parametrize(
    ("endings", "kind"),
    [
        ("error error_finish network_error abort failed cancelled insufficient_system_resource OTHER", Transient),
        ("rate_limit_error in_progress", Transient),
        ("MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL", Malformed),
        ("model_context_window_exceeded", TooLong),
    ],
)
def test_a_reply_that_did_not_end_well_is_not_used(endings, kind):
    for ending in endings.split():
        with pytest.raises(kind, match=ending):
            judge(Reply("chat", [], "Half a", [Wanted("pay", "{}", "a")], ending=ending))


def test_other_endings_give_an_answer_which_may_be_cut_off():
    for ending in ("", "stop", "STOP", "end_turn", "eos", "tool_calls", "stop_sequence", "completed", "unheard_of"):
        assert judge(Reply("chat", [], "Hi", ending=ending)) is None
    for ending in ("length", "MAX_TOKENS", "model_length", "content_filter", "SAFETY", "RECITATION", "incomplete"):
        assert judge(Reply("chat", [], "Hi", ending=ending)) == ending


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hmm.\nYes.</think>\n\nRefunded.", "Refunded."),
        ("\n<thinking>a</thinking> <thought>b</thought>Refunded.", "Refunded."),
        ("<reasoning>They want it back.</reasoning>Refunded.", "Refunded."),
        ("The model ends its thoughts with </think>\nand then answers.", None),
        ("The closing tag is:\n</think>\n\nThat is all.", None),
        ("Models write <think>a</think>\nbefore answers.", None),
        ("Close it with `</think>`.", None),
    ],
)
def test_thoughts_before_an_answer_are_dropped_and_an_answer_about_them_is_whole(text, answer):
    reply = Reply("chat", [], text)
    judge(reply)
    assert reply.text == (answer or text)
