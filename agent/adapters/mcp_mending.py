"""Mending a server's answers before the SDK reads them.

The SDK refuses a whole list of tools for a fault in one, and the result of a call that has run for a fault in one
of its parts.
"""

import json
from collections.abc import Callable
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from ..core.values import as_text
from ..models.tool_schemas import Schema, mapping, sequence
from .extras import extra

with extra("mcp"):
    from mcp import types
    from mcp.shared.message import SessionMessage

_BLOCK = TypeAdapter[types.ContentBlock](types.ContentBlock)
# Where a result's `structuredContent` is moved to, since the older protocols allow only an object in its place.
STRUCTURED = "signoff/structured"


class Mended:
    """The stream of a server's messages. `unusable` is told the name of each tool that is dropped, and why."""

    def __init__(self, stream: Any, unusable: Callable[[str, str], None]) -> None:
        self._stream, self._unusable = stream, unusable

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self._stream.__aexit__(*raised)

    async def aclose(self) -> None:
        await self._stream.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        item = await anext(self._stream)
        if isinstance(item, ValidationError):
            item = _read_again(item)
        if isinstance(message := getattr(item, "message", None), types.JSONRPCResponse):
            result = message.result
            if "tools" in result:
                result["tools"] = [
                    tool for listed in sequence(result["tools"]) if (tool := self._tool(mapping(listed)))
                ]
            elif not result or result.keys() & {"content", "structuredContent", "isError"}:
                _mend_result(result)
        return item

    def _tool(self, listed: Schema) -> Schema | None:
        """The parts of a listed tool that Signoff uses.

        `outputSchema` is dropped, so the SDK checks no result against it.
        """
        name, schema, description = listed.get("name"), mapping(listed.get("inputSchema")), listed.get("description")
        if not isinstance(name, str):
            return self._unusable(as_text(name), "its name is not text")
        if "object" not in (sequence(schema.get("type")) or [schema.get("type") or "object"]):
            return self._unusable(name, f"its arguments are of the type {as_text(schema['type'])}, not an object")
        return {
            "name": name,
            "description": description if isinstance(description, str) else "",
            "inputSchema": _input_schema(schema),
            **_about(listed),
        }


def _about(listed: Schema) -> Schema:
    """What else the server says of a tool, without the parts that the SDK would refuse or take for a yes."""

    def fits(**parts: Any) -> bool:
        try:
            types.Tool.model_validate({"name": "", "inputSchema": {}, **parts}, strict=True, by_name=False)
        except ValidationError:
            return False
        return True

    hints = {name: hint for name, hint in mapping(listed.get("annotations")).items() if fits(annotations={name: hint})}
    rest = {
        name: listed[name] for name in ("title", "icons", "_meta") if name in listed and fits(**{name: listed[name]})
    }
    return rest | ({"annotations": hints} if hints else {})


def _read_again(error: ValidationError) -> Any:
    """Parse a message again, leniently.

    The SDK drops one that has half an emoji or a bare tab in its text, and the call would then wait for it in vain.
    """
    try:
        text = json.dumps(json.loads(error.errors()[0]["input"], strict=False), ensure_ascii=False)
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(text.encode(errors="replace"), by_name=False))
    except (ValueError, TypeError, RecursionError):
        return error


def _input_schema(schema: Schema) -> Schema:
    mended = {keyword: value for keyword, value in schema.items() if value is not None} | {"type": "object"}
    if "properties" in mended:
        fields = mapping(mended["properties"]).items()
        mended["properties"] = {name: field for name, field in fields if isinstance(field, dict | bool)}
    if "required" in mended:
        mended["required"] = [name for name in sequence(mended["required"]) if isinstance(name, str)]
    if not isinstance(mended.get("$schema", ""), str):
        del mended["$schema"]
    return mended


def _mend_result(result: Schema) -> None:
    content = result.get("content")
    blocks = sequence(content) or ([content] if content else [])
    result["content"] = [_block(block) for block in blocks]
    result["_meta"] = mapping(result.get("_meta")) | {STRUCTURED: result.pop("structuredContent", None)}


def _block(given: Any) -> Schema:
    block = {key: value for key, value in mapping(given).items() if key not in ("annotations", "_meta")}
    try:
        if "type" in block and _BLOCK.validate_python(block, by_name=False):
            return block
    except ValidationError:
        pass
    # The reference filesystem server, for one, sends a file of an unknown kind as {"type": "blob", "data": ...}.
    if isinstance(block.get("data"), str):
        return {"type": "image", "data": block["data"], "mimeType": as_text(block.get("mimeType") or "")}
    return {"type": "text", "text": as_text(block or given)}
