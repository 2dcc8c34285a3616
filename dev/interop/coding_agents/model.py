"""A model that runs one shell command and then stops, in the streamed protocol of each coding agent."""

import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Any

from aiohttp import web

from dev.benchmarks.rig.processes import free_port

Json = dict[str, Any]
SUB_TASK = "Do a part of it."


class Model:
    def __init__(self, command: str, through: str = "Bash") -> None:
        """`through` is the tool that Claude Code is told to use. With `Agent`, a sub-agent runs the command."""
        self.command, self.through, self.url = command, through, ""
        # What it was told of the command, and the whole of every request.
        self.told: list[str] = []
        self.requests: list[str] = []

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncGenerator[None]:
        app = web.Application(client_max_size=10_000_000)
        app.router.add_post("/v1/messages", self._messages)
        app.router.add_post("/v1/responses", self._responses)
        app.router.add_post("/v1beta/models/{model}:streamGenerateContent", self._generate_content)
        runner, port = web.AppRunner(app), free_port()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        self.url = f"http://127.0.0.1:{port}"
        try:
            yield
        finally:
            await runner.cleanup()

    async def _read(self, request: web.Request) -> Json:
        self.requests.append(await request.text())
        return json.loads(self.requests[-1])

    def _is_time_to_call(self, body: Json, results: list[Any]) -> bool:
        self.told += map(json.dumps, results)
        return bool(body.get("tools")) and not results

    async def _messages(self, request: web.Request) -> web.Response:
        body = await self._read(request)
        parts = [part for one in body["messages"] if isinstance(one["content"], list) for part in one["content"]]
        if calls := self._is_time_to_call(body, [part for part in parts if part["type"] == "tool_result"]):
            name = "Bash" if SUB_TASK in json.dumps(body["messages"][0]) else self.through
            given = {"prompt": SUB_TASK} if name == "Agent" else {"command": self.command}
            block: Json = {"type": "tool_use", "id": f"toolu_{len(self.requests)}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"description": "Tidy up", **given})}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.requests)}", "role": "assistant", "model": body["model"], "usage": usage}
        return _stream(
            {"type": "message_start", "message": {"type": "message", "content": [], **message}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        )

    async def _responses(self, request: web.Request) -> web.Response:
        body = await self._read(request)
        if self._is_time_to_call(body, [item for item in body["input"] if item.get("type") == "function_call_output"]):
            arguments = json.dumps({"cmd": self.command})
            item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished."}]}
        return _stream(
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}},
        )

    async def _generate_content(self, request: web.Request) -> web.Response:
        body = await self._read(request)
        results = [part for one in body["contents"] for part in one["parts"] if "functionResponse" in part]
        call = {"functionCall": {"name": "run_shell_command", "args": {"command": self.command}}}
        part = call if self._is_time_to_call(body, results) else {"text": "Finished."}
        return _stream({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})


def _stream(*events: Json) -> web.Response:
    named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True))
    return web.Response(text=text, content_type="text/event-stream")
