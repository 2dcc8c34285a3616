"""What the model reads of an MCP tool's result."""

import base64
import contextlib
import json
from collections.abc import Iterator, Mapping

from pydantic import JsonValue

from ..core.values import as_text
from .extras import extra
from .mcp_mending import STRUCTURED
from .result_files import Files

with extra("mcp"):
    from mcp import types


def text_of(result: types.CallToolResult, files: Files) -> str:
    """The result as text. Its images and documents go to `files`, and the text names them."""
    parts = [_part(block, files) for block in result.content]
    structured: JsonValue = (result.meta or {}).get(STRUCTURED)
    # Most servers say the same thing twice, but some put a summary in the text and the data here.
    if structured is not None and not set(_leaves(structured)) <= set(_said(result)):
        encoded = {data: part for block, part in zip(result.content, parts, strict=True) if (data := _base64(block))}
        parts.append(as_text(_replaced(structured, encoded)))
    return "\n".join(parts)


def _part(block: types.ContentBlock, files: Files) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return files.add(_decoded(_base64(block)), block.resource.mime_type, block.resource.uri)
        case _:
            return files.add(_decoded(block.data), block.mime_type)


def _base64(block: types.ContentBlock) -> str:
    match block:
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return resource.blob
        case types.ImageContent() | types.AudioContent():
            return block.data
        case _:
            return ""


def _decoded(data: str) -> bytes:
    """Some servers send a whole `data:` URL, or leave out the padding."""
    try:
        return base64.b64decode(f"{data.rpartition(',')[2]}==")
    except ValueError:
        return b""


def _said(result: types.CallToolResult) -> Iterator[str]:
    """Every value in the result's content, those inside a text that is JSON included."""
    for block in result.content:
        yield from _leaves(block.model_dump(mode="json", exclude_none=True))
        if isinstance(block, types.TextContent):
            with contextlib.suppress(ValueError, RecursionError):
                yield from _leaves(json.loads(block.text))


def _leaves(value: JsonValue) -> Iterator[str]:
    if value and isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield as_text(value)


def _replaced(value: JsonValue, texts: Mapping[str, str]) -> JsonValue:
    if isinstance(value, dict):
        return {name: _replaced(inner, texts) for name, inner in value.items()}
    if isinstance(value, list):
        return [_replaced(inner, texts) for inner in value]
    return texts.get(value, value) if isinstance(value, str) else value
