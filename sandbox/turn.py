"""Reads a request to either OpenAI API into one shape, and finds what the real service would refuse."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .loopback import Json

Api = Literal["chat", "responses"]


class Said(NamedTuple):
    role: str
    text: str


class Result(NamedTuple):
    name: str
    arguments: Any
    output: str


@dataclass
class Turn:
    """One request. `results` are those of the calls made since `request`, the last user message."""

    api: Api
    body: Json = field(repr=False)
    instructions: str = ""
    tools: list[str] = field(default_factory=list[str])
    messages: list[Said] = field(default_factory=list[Said])
    request: str = ""
    results: list[Result] = field(default_factory=list[Result])
    # Every message and result of the conversation, in order.
    timeline: list[Said | Result] = field(default_factory=list[Said | Result])


class Invalid(Exception):
    """The real service would answer 400."""


def _need(condition: object, problem: str) -> None:
    if not condition:
        raise Invalid(problem)


def _name(name: str) -> str:
    _need(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"Invalid tool name {name!r}.")
    return name


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)


def _chat_items(messages: list[Json]) -> Iterator[Json]:
    """Chat messages as Responses items, so that calls and results are paired in one place."""
    for message in messages:
        if message["role"] == "tool":
            id = message.get("tool_call_id")
            yield {"type": "function_call_output", "call_id": id, "output": message["content"]}
            continue
        calls: list[Json] | None = message.get("tool_calls")
        _need(calls != [], "tool_calls must not be an empty list.")
        _need(calls or message.get("content") is not None, "A message needs content or tool_calls.")
        yield {"role": message["role"], "content": message.get("content")}
        for call in calls or ():
            yield {**call["function"], "type": "function_call", "call_id": call.get("id")}


def read(turn: Turn, issued: Mapping[str, Json]) -> None:
    """Fill a turn in from its body. `issued` maps an output item's id to the reasoning item before it."""
    body = turn.body
    _need(body.get("model"), "model is required.")
    _need(not body.get("stream"), "The scripted model does not stream.")
    tools: list[Json] = body.get("tools") or []
    if turn.api == "chat":
        _need(body.get("tools") != [], "tools must not be an empty list.")
        turn.tools = [_name(tool["function"]["name"]) for tool in tools]
        items = list(_chat_items(body["messages"]))
    else:
        _need(body.get("store") is False, "store must be false.")
        _need(all(isinstance(tool.get("strict"), bool) for tool in tools), "Each tool must set strict.")
        turn.tools = [_name(tool["name"]) for tool in tools]
        turn.instructions = body.get("instructions") or ""
        given = body["input"]
        items: list[Json] = [{"role": "user", "content": given}] if isinstance(given, str) else given
        _check_reasoning(items, issued)
    _need(items, "The conversation is empty.")
    _need(len(set(turn.tools)) == len(turn.tools), "Two tools have the same name.")
    _read_items(turn, items)


def _read_items(turn: Turn, items: list[Json]) -> None:
    calls: dict[str, Json] = {}  # Those of one reply: some providers use the same ids again in the next.
    outputs: dict[str, str] = {}

    def close_reply() -> None:
        for id, call in calls.items():
            _need(id in outputs, f"Call {id} has no result right after it.")
            turn.results.append(Result(call["name"], _arguments(call["arguments"]), outputs[id]))
            turn.timeline.append(turn.results[-1])
        calls.clear()
        outputs.clear()

    for item in items:
        kind, id = item.get("type", "message"), item.get("call_id") or ""
        if kind == "function_call_output":
            _need(id in calls, f"The result for {id!r} follows no such call.")
            _need(id not in outputs, f"Call {id} has two results.")
            _need(item["output"] is not None, f"The result for {id} is null.")
            outputs[id] = _text(item["output"])
            continue
        # On Responses, one reply is several items, and its words may stand between its calls.
        same_reply = kind == "function_call" or (turn.api == "responses" and _from_model(item))
        if outputs or not same_reply:
            close_reply()
        if kind == "function_call":
            _need(id, "A call id is empty.")
            _need(id not in calls, f"Two calls have the id {id}.")
            _need(isinstance(item["arguments"], str), f"The arguments of {id} must be a string.")
            _name(item["name"])
            calls[id] = item
        elif kind != "reasoning":
            _read_message(turn, item["role"], _text(item["content"]))
    close_reply()


def _read_message(turn: Turn, role: str, text: str) -> None:
    _need(role in ("system", "developer", "user", "assistant"), f"Invalid role {role!r}.")
    if role in ("system", "developer"):
        turn.instructions = f"{turn.instructions}\n\n{text}" if turn.instructions else text
    elif text or role == "user":
        turn.messages.append(Said(role, text))
        turn.timeline.append(turn.messages[-1])
    if role == "user":
        turn.request, turn.results = text, []


def _arguments(text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text


def _from_model(item: Json) -> bool:
    return item.get("type") in ("function_call", "reasoning") or item.get("role") == "assistant"


def _check_reasoning(items: list[Json], issued: Mapping[str, Json]) -> None:
    edge: Json = {}
    for before, item in zip([edge, *items], [*items, edge], strict=True):
        reasoning = issued.get(item.get("id", ""))
        if reasoning:
            intact = all(before.get(key) == reasoning[key] for key in ("id", "encrypted_content"))
            _need(intact, f"Item {item['id']} came without its reasoning item, unchanged, before it.")
        elif before.get("type") == "reasoning":
            id = before.get("id", "")
            ours = id.startswith("rs_") and f"out_{id[3:]}_0" in issued
            _need(_from_model(item) and not ours, f"Reasoning item {id} came without the item that followed it.")
            _need(before.get("encrypted_content"), f"Reasoning item {id} is not stored, and has no content.")
