"""A Chat Completions server that keeps no state. It prints its address, whose next segment is a delay in seconds.

It answers a request that begins with "Refund" by calling that tool, a tool's result by repeating it with the number
of messages that it was sent, and anything else with a paragraph. `Call TOOL TIMES ARGUMENTS` gets that many calls, with
prose of that length in place of each number among the arguments.
"""

import asyncio
import secrets
import time
from typing import Any

from aiohttp import web
from pydantic_core import from_json, to_json

from ..prose import excerpt, paragraph

Json = dict[str, Any]


def reply_to(messages: list[Json]) -> Json:
    last = messages[-1]
    if last["role"] == "tool":
        return {"content": f"{last['content']} ({len(messages)} messages)"}
    # Signoff puts the requester and the time before the request.
    request: str = last["content"].rpartition("</signoff-context>")[2].strip()
    if request.startswith("Refund"):
        return _calling("refund", [{"order": request.split()[-1]}])
    if request.startswith("Call "):
        _, tool, times, given = request.split(" ", 3)
        return _calling(tool, [_filled(from_json(given), number) for number in range(int(times))])
    return {"content": paragraph(len(messages))}


def _filled(given: Json, number: int) -> Json:
    return {name: excerpt(number, value) if isinstance(value, int) else value for name, value in given.items()}


def _calling(tool: str, arguments: list[Json]) -> Json:
    functions = [{"name": tool, "arguments": to_json(one).decode()} for one in arguments]
    calls = [{"id": f"call_{secrets.token_hex(12)}", "type": "function", "function": one} for one in functions]
    return {"content": None, "tool_calls": calls}


async def complete(request: web.Request) -> web.Response:
    body = from_json(await request.read())
    await asyncio.sleep(float(request.match_info["delay"]))
    message = {"role": "assistant", **reply_to(body["messages"])}
    answer = {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }
    return web.Response(body=to_json(answer), content_type="application/json")


async def serve() -> None:
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/{delay}/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
