"""Says in one line which call or wait is meant, for every card, notification, list and form."""

from collections.abc import Sequence

from ...agent.core.events import Arguments, Stage
from ...agent.core.redaction import MASK
from ...agent.core.values import as_text
from ...agent.core.views import MaskedCall, MaskedWait
from ..kit import text as t

NAME_CHARS = 100
MOST_VALUES = 3
SHORT_CHARS = 32
MOST_POLICIES = 4


def call_name(call: MaskedCall) -> str:
    """Its title, else its tool and first short arguments. This is plain text: `named` makes it safe for mrkdwn."""
    if title := call.title:
        return title
    values = short_values(call.naming_arguments)[:MOST_VALUES]
    return f"{call.tool} ({', '.join(values)})" if values else call.tool


def short_values(arguments: Arguments) -> list[str]:
    """A text such as an order's id speaks for itself. A number or a flag needs its name."""
    found: list[str] = []
    for name, value in arguments.items():
        text = as_text(value).strip() if isinstance(value, str | int | float) else ""
        text = t.duration(text) or text
        if 0 < len(text) <= SHORT_CHARS and MASK not in text:
            found.append(text if any(map(str.isalpha, text)) and isinstance(value, str) else f"{name} {text}")
    return found


def named(call: MaskedCall, most: int = NAME_CHARS) -> str:
    """`call_name` as inert mrkdwn."""
    return t.inert(call_name(call), most)


def subject(wait: MaskedWait, most: int = NAME_CHARS) -> str:
    """What the wait is about, in a few words of mrkdwn."""
    call = wait.call
    if wait.kind == "review":
        return f"the answer of {t.inert(call.tool, 64)}"
    if wait.kind == "pause":
        return t.inert(wait.run.agent, 64)
    if wait.kind == "question" or call.kind == "approve":
        noun, text = "the question" if wait.kind == "question" else "the request", wait.prompt or call.summary
        return f"{noun} “{t.inert(text, most)}”" if text else noun
    return named(call, most)


def is_titled(wait: MaskedWait) -> bool:
    """Whether its card is headed by the call's title, in the place of its tool."""
    return wait.kind in ("approval", "doubt") and wait.call.kind != "approve" and bool(wait.call.title)


def small_print(wait: MaskedWait, stages: Sequence[Stage], *, with_tool: bool) -> list[str]:
    """The tool, where a title has taken its place in the heading, and the policies of these `stages`."""
    tool = [t.inert(wait.call.tool, 64)] if with_tool and is_titled(wait) else []
    policies = t.at_most([t.escaped_line(stage.name, 64) for stage in stages if stage.name], MOST_POLICIES)
    return tool + [f"Policy: {', '.join(policies)}"] * bool(policies)
