"""What a server leaves in a reply's text when it does not parse its model's own markup: thoughts and calls."""

import re
from collections.abc import Iterable

_THOUGHTS = re.compile(r"\A(?:\s*<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z))+\s*", re.DOTALL)
# A line that begins with a model's marker for calls, or a reply that begins with a call as JSON.
_CALL = re.compile(
    r"^(?:<[\w|\uff5c\u2581]{0,20}(?:tool.call|function=|function_calls|python_tag)|\[TOOL_CALLS\])(.{0,200})"
    r'|\A\s*(?:```(?:json)?\s*)?\[?\{\s*"name":\s*("[\w-]+")\s*(?:\}|,\s*"(?:arguments|parameters)")',
    re.DOTALL | re.MULTILINE,
)


def without_thoughts(text: str) -> str:
    return _THOUGHTS.sub("", text)


def with_thoughts_opened(text: str) -> str:
    """For a model whose chat template opens `<think>` itself: the text as the model saw it."""
    return f"<think>{text}" if re.search(r"^</think>\s*$", text, re.MULTILINE) and "<think>" not in text else text


def call_in(text: str, tools: Iterable[str]) -> str | None:
    """The tool, if the text is a call to one of these."""
    found = _CALL.search(text)
    words = re.findall(r"[\w-]+", found[1] or found[2] or "") if found else ()
    return next((tool for tool in tools if tool in words), None)
