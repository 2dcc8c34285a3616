"""An OpenAI-compatible server whose replies come from a Python function."""

import asyncio
import inspect
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from aiohttp import web

from .loopback import Json, hang_up, listen
from .turn import Invalid, Turn, check_strictly, read

# About what a model charges for a picture or a page, whatever its size in bytes.
_FILE_TOKENS = 1_000


class Call:
    """The model calls a tool."""

    def __init__(self, name: str, /, **arguments: Any) -> None:
        self.name, self.arguments = name, arguments


@dataclass
class Raw:
    """Exactly this answer. A body that is not text is sent as JSON."""

    body: Any
    status: int = 200
    headers: Mapping[str, str] | None = None


class Hang:
    """No answer at all, for as long as the caller cares to wait."""


Reply = str | Call | Sequence[str | Call] | Raw | Hang
Script = Callable[[Turn], Reply | Awaitable[Reply]]


class ScriptedModel:
    """Serves Chat Completions and Responses at `base_url`. Use with `async with`.

    What any provider would refuse is noted in `violations`. The attributes below imitate a provider with tighter
    limits, which a client can discover only by trying. Requests that break those are noted in `refusals`.
    """

    #: How many tokens a request may have, at four characters each. Files are not counted.
    context_tokens: int | None = None
    takes_images = True
    #: On Chat Completions, roles must alternate, call ids have nine characters, and unknown fields are refused.
    strict = False

    def __init__(self, script: Script, *, port: int = 0) -> None:
        self.script = script
        self.base_url = ""
        self.requests: list[Turn] = []
        self.violations: list[str] = []
        self.refusals: list[str] = []
        self._port = port
        self._issued: dict[str, Json] = {}
        self._closing = asyncio.Event()

    async def __aenter__(self) -> Self:
        paths = ("/v1/chat/completions", "/v1/responses")
        self._runner, url = await listen([web.post(path, self._answer) for path in paths], self._port)
        self.base_url = f"{url}v1"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing.set()
        await self._runner.cleanup()

    async def _answer(self, request: web.Request) -> web.Response:
        turn = Turn("responses" if request.path.endswith("responses") else "chat", {})
        sent = await request.read()
        self.requests.append(turn)
        try:
            turn.body = json.loads(sent)
            read(turn, self._issued)
        except Invalid as problem:
            return self._refuse(str(problem))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            return self._refuse(f"Malformed request: {error!r}")
        if problem := self._beyond_limits(turn, sent):
            self.refusals.append(problem)
            return _bad_request(problem)
        try:
            reply = self.script(turn)
            reply = await reply if inspect.isawaitable(reply) else reply
            if isinstance(reply, Hang):
                await self._closing.wait()
                return hang_up(request)
            if isinstance(reply, Raw):
                text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
                headers = {"content-type": "application/json", **(reply.headers or {})}
                return web.Response(body=text.encode(), status=reply.status, headers=headers)
            parts = [reply] if isinstance(reply, str | Call) else list(reply)
            build = _completion if turn.api == "chat" else self._response
            tokens_read = _text_tokens(turn, sent) + _FILE_TOKENS * len(turn.files)
            answer = {"model": turn.body["model"], **build(parts, tokens_read)}
            return _streamed(answer) if turn.body.get("stream") else web.json_response(answer)
        except Exception as error:  # A 500 would be retried, and hide the broken script behind a timeout.
            return self._refuse(f"The script failed: {error!r}")

    def _beyond_limits(self, turn: Turn, sent: bytes) -> str | None:
        tokens = _text_tokens(turn, sent)
        if self.context_tokens and tokens > self.context_tokens:
            return f"This model's maximum context length is {self.context_tokens} tokens. You requested {tokens}."
        if turn.images and not self.takes_images:
            return "Invalid content type. image_url is only supported by certain models."
        try:
            check_strictly(turn.body["messages"] if self.strict and turn.api == "chat" else [])
        except Invalid as problem:
            return str(problem)
        return None

    def _refuse(self, problem: str) -> web.Response:
        self.violations.append(problem)
        return _bad_request(problem)

    def _response(self, parts: list[str | Call], read_tokens: int) -> Json:
        key = secrets.token_hex(8)
        reasoning: Json = {
            "type": "reasoning",
            "id": f"rs_{key}",
            "summary": [],
            "encrypted_content": secrets.token_urlsafe(24),
        }
        phase = "commentary" if any(isinstance(part, Call) for part in parts) else "final_answer"
        output = [reasoning]
        for index, part in enumerate(parts):
            item: Json = {"id": f"out_{key}_{index}", "status": "completed"}
            if isinstance(part, Call):
                item |= {"type": "function_call", "call_id": _call_id(), **_function(part)}
            else:
                content: Json = {"type": "output_text", "text": part, "annotations": []}
                item |= {"type": "message", "role": "assistant", "phase": phase, "content": [content]}
            output.append(item)
        self._issued[f"out_{key}_0"] = reasoning
        written = _tokens(json.dumps(output[1:]))
        return {
            "id": f"resp_{key}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": read_tokens,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": read_tokens + written,
            },
        }


def _bad_request(problem: str) -> web.Response:
    error = {"message": problem, "type": "invalid_request_error", "param": None, "code": None}
    return web.json_response({"error": error}, status=400)


def _completion(parts: list[str | Call], read_tokens: int) -> Json:
    words = [part for part in parts if isinstance(part, str)]
    calls = [
        {"id": _call_id(), "type": "function", "function": _function(part)} for part in parts if isinstance(part, Call)
    ]
    message: Json = {"role": "assistant", "content": "\n".join(words) if words else None}
    if calls:
        message["tool_calls"] = calls
    written = _tokens(json.dumps(message))
    return {
        "id": f"chatcmpl-{secrets.token_hex(8)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {
            "prompt_tokens": read_tokens,
            "completion_tokens": written,
            "total_tokens": read_tokens + written,
        },
    }


def _streamed(completion: Json) -> web.Response:
    """The same completion as server-sent events: its message, why it ended, and what it used."""
    [choice], usage = completion.pop("choices"), completion.pop("usage")
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        call["index"] = index
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        {"choices": [], "usage": usage},
    ]
    lines = [json.dumps(completion | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return web.Response(
        text="".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]), content_type="text/event-stream"
    )


def _function(call: Call) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def _call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def _text_tokens(turn: Turn, sent: bytes) -> int:
    """The tokens of a request, less those of its files' base64, which has four characters for three bytes."""
    return _tokens(sent) - sum(len(file.content) // 3 for file in turn.files)


def _tokens(text: str | bytes) -> int:
    return len(text) // 4 + 1
