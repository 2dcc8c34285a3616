"""The two wire formats: Chat Completions and Responses.

A reply's own items go back to the provider that sent them as they came, except for the faults that would make the
next request invalid. For any other provider or API, the reply is rebuilt from its text and calls.
"""

import base64
import json
import re
import secrets
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from ..core.events import Attachment, Message, ModelReplied
from .failures import failure
from .metering import as_count
from .model import Prompt, Reply, Wanted
from .providers import OPENAI, Provider
from .remedies import PdfsRefused
from .shapes import PDF, files_of
from .tool_schemas import portable
from .transcript import Exchange, Said

Counts = tuple[int | None, int | None, int | None]


class Api(NamedTuple):
    path: str
    request: Callable[[Prompt, str, Provider], Message]
    read: Callable[[Message], Reply]
    # Gives the counts of input, output and all tokens in an answer.
    usage: Callable[[Message], Counts]


def _mend(call: Message, id_field: str, function: Message, earlier: list[Wanted]) -> Wanted:
    """Give a call an id of its own and arguments that parse, in place, and say what it asked for."""
    ref = call.get(id_field)
    if not (ref and isinstance(ref, str)) or any(other.ref == ref for other in earlier):
        call[id_field] = f"call_{secrets.token_hex(12)}"
    given = function.get("arguments")
    asked = (given.strip() or "{}") if isinstance(given, str) else json.dumps(given or {})
    function["arguments"] = given if isinstance(given, str) and _is_object(given) else _replayable(asked)
    name = str(function.get("name") or "unnamed")
    function["name"] = _sendable(name)
    return Wanted(name, asked, call[id_field])


def _sendable(name: str) -> str:
    """A model may make up a name, such as functions.pay, that its API refuses to be sent back."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64]


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _replayable(arguments: str) -> str:
    return arguments if _is_object(arguments) else "{}"


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    spoken = (part for part in content if part.get("type") not in ("thinking", "reasoning", "reasoning_text"))
    return "".join(part.get("text") or part.get("refusal") or "" for part in spoken)


def _counts(read: str, written: str, answer: Message) -> Counts:
    """The two APIs have different names for the tokens that were `read` and `written`."""
    usage = cast(Message, found) if isinstance(found := answer.get("usage"), dict) else {}
    return as_count(usage.get(read)), as_count(usage.get(written)), as_count(usage.get("total_tokens"))


_chat_counts = partial(_counts, "prompt_tokens", "completion_tokens")
_responses_counts = partial(_counts, "input_tokens", "output_tokens")


def _usage(counts: Counts) -> dict[str, Any]:
    read, written, total = counts
    return {"tokens": total or (read or 0) + (written or 0), "input_tokens": read, "output_tokens": written}


def _functions(prompt: Prompt) -> list[Message]:
    return [{"name": t.name, "description": t.description, "parameters": portable(t.schema)} for t in prompt.tools]


def _is_own(reply: ModelReplied, api: str, provider: str) -> bool:
    """Format 1 did not store the provider. A reply that says nothing, which it did store, is refused on replay."""
    return reply.api == api and reply.provider in (provider, "") and bool(reply.requests or reply.text.strip())


def _url(file: Attachment) -> str:
    return f"data:{file.media_type};base64,{base64.b64encode(file.content).decode()}"


def _chat_user(said: Said, vendor: Provider) -> Message:
    if not said.files:
        return {"role": "user", "content": said.content}
    if vendor.pdf is None and any(file.media_type == PDF for file in said.files):
        raise PdfsRefused("This provider's OpenAI-compatible layer takes no PDFs.")
    files: list[Message] = [
        {"type": "file", "file": {"filename": file.name, "file_data": _url(file)}}
        if file.media_type == PDF and vendor.pdf == "file"
        else {"type": "image_url", "image_url": {"url": _url(file)}}
        for file in said.files
    ]
    return {"role": "user", "content": [{"type": "text", "text": said.content}, *files]}


def _chat_request(prompt: Prompt, provider: str = "", vendor: Provider = OPENAI) -> Message:
    messages: list[Message] = [{"role": "system", "content": prompt.instructions}] if prompt.instructions else []
    for entry in prompt.conversation:
        if not isinstance(entry, Exchange):
            messages.append(_chat_user(entry, vendor) if isinstance(entry, Said) else entry)
            continue
        reply = entry.reply
        if reply.items and _is_own(reply, "chat", provider):
            messages += reply.items
        elif reply.requests:
            calls = [
                {
                    "id": r.ref,
                    "type": "function",
                    "function": {"name": _sendable(r.tool), "arguments": _replayable(r.arguments)},
                }
                for r in reply.requests
            ]
            messages.append({"role": "assistant", "content": reply.text.strip() or None, "tool_calls": calls})
        elif reply.text and not reply.text.isspace():
            messages.append({"role": "assistant", "content": reply.text})
        if entry.results:
            messages += [{"role": "tool", "tool_call_id": ref, "content": output} for ref, output in entry.outputs]
            messages += [_chat_user(files_of(entry), vendor)] if entry.files else []
    tools = [{"type": "function", "function": function} for function in _functions(prompt)]
    return {"messages": messages, **({"tools": tools} if tools else {})}


def _chat_read(answer: Message) -> Reply:
    if not answer.get("choices"):
        raise ValueError("it has no choices")
    choice = answer["choices"][0]
    if choice.get("error"):
        raise failure(200, choice["error"], {})
    sent: Message = choice.get("message") or {}
    message: Message = {name: value for name, value in sent.items() if value not in (None, [])}
    message["role"] = "assistant"
    text = _text(message.get("content")) or _text(message.get("refusal"))
    # OpenRouter says "stop" for much that the provider behind it calls a fault.
    endings = (str(choice[name]) for name in ("finish_reason", "native_finish_reason") if choice.get(name))
    usage = _usage(_chat_counts(answer))
    reply = Reply("chat", [message], text, ending=" ".join(dict.fromkeys(endings)), **usage)
    for call in message.get("tool_calls", ()):
        call["type"] = call.get("type") or "function"
        reply.calls.append(_mend(call, "id", call["function"], reply.calls))
    # Some servers refuse the blank text that they sent along with a call.
    message["content"] = message.get("content", text) if text.strip() else None
    if message.keys() == {"role", "content"}:
        # It can be rebuilt from its text, which need not be stored and read twice.
        reply.items = []
    return reply


def _responses_content(text: str, files: Sequence[Attachment]) -> str | list[Message]:
    if not files:
        return text
    parts: list[Message] = [
        {"type": "input_file", "filename": file.name, "file_data": _url(file)}
        if file.media_type == PDF
        else {"type": "input_image", "image_url": _url(file), "detail": "auto"}
        for file in files
    ]
    return [{"type": "input_text", "text": text}, *parts] if text else parts


def _typed(message: Message) -> Message:
    """llama.cpp refuses an assistant's message that does not give its type."""
    return {"type": "message", **message} if message.get("role") == "assistant" else message


def _responses_request(prompt: Prompt, provider: str = "", vendor: Provider = OPENAI) -> Message:
    items: list[Message] = []
    for entry in prompt.conversation:
        if isinstance(entry, Said):
            items.append({"role": "user", "content": _responses_content(entry.content, entry.files)})
            continue
        if not isinstance(entry, Exchange):
            items.append(_typed(entry))
            continue
        reply = entry.reply
        if _is_own(reply, "responses", provider):
            items += reply.items
        else:
            items += [_typed({"role": "assistant", "content": reply.text})] if reply.text.strip() else []
            items += [
                {
                    "type": "function_call",
                    "call_id": r.ref,
                    "name": _sendable(r.tool),
                    "arguments": _replayable(r.arguments),
                }
                for r in reply.requests
            ]
        if entry.results:
            items += [
                {"type": "function_call_output", "call_id": ref, "output": _responses_content(output, result.files)}
                for (ref, output), result in zip(entry.outputs, entry.results, strict=True)
            ]
    # Left to itself the API makes schemas strict, which turns optional parameters into required ones.
    tools = [{"type": "function", "strict": False, **function} for function in _functions(prompt)]
    optional = {"instructions": prompt.instructions, "tools": tools}
    # Azure sends reasoning in a form that it will take back only if it is asked to.
    include = list(dict.fromkeys([*(prompt.settings.get("include") or ()), "reasoning.encrypted_content"]))
    return {
        "input": items,
        "store": False,
        "include": include,
        **{name: value for name, value in optional.items() if value},
    }


def _responses_read(answer: Message) -> Reply:
    items: list[Message] = answer["output"] or []
    # The API refuses a reasoning item that nothing follows.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    said = [item for item in items if item["type"] == "message"]
    said = [item for item in said if item.get("phase") == "final_answer"] or said
    text = "\n\n".join(_text(item["content"]) for item in said)
    reply = Reply("responses", items, text, **_usage(_responses_counts(answer)))
    for item in items:
        if item["type"] == "function_call":
            reply.calls.append(_mend(item, "call_id", item, reply.calls))
    reply.ending = str(answer.get("status") or "")
    if reply.ending == "incomplete":
        details: Message = answer.get("incomplete_details") or {}
        reply.ending = f"incomplete: {details['reason']}" if details.get("reason") else reply.ending
    return reply


APIS = {
    "chat": Api("/chat/completions", _chat_request, _chat_read, _chat_counts),
    "responses": Api("/responses", _responses_request, _responses_read, _responses_counts),
}
