"""What stands in for a model behind a developer's own agents: the requester names the tool and its arguments."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...agent.define.agents import BaseAgent
from ...agent.define.tools import Callee
from ...sandbox import Call, Suggestion, Turn
from ...sandbox.markup import Markup
from ...sandbox.model import Reply
from .script import FOR_A_MODEL, as_example
from .task import Task

MOST_OFFERED = 12
_QUOTES = str.maketrans("“”‘’", "\"\"''")
# A quote opens a value only at its start, and closes it only before a space. Nothing is an escape.
# So that a value can hold quotes, the first choice for its end is a quote before the next name or the end of the text.
_INSIDE = r"""(?:(?!\s[^\s=]+=["“'‘]).)*?"""
_NEXT = r"(?=\s+[^\s=]+=|\s*$)"
_QUOTED = rf"""(?:["“]{_INSIDE}["”]|['‘]{_INSIDE}['’]){_NEXT}|(?:["“].*?["”]|['‘].*?['’])(?!\S)"""
_WORD = re.compile(rf"(?P<name>[^\s=]+)=(?:(?P<quoted>{_QUOTED})|(?P<bare>\S+))|\S+", re.DOTALL)


def offers(served: Sequence[Callee], *, by_hand: bool) -> list[Suggestion]:
    """The page's suggestions: each workflow and agent or, with `by_hand`, each agent's tools. All are drafts."""
    found: list[Suggestion] = []
    for top in served:
        start = f"/signoff {top.name}" if len(served) > 1 else "/signoff"
        if not isinstance(top, BaseAgent):
            found.append(Suggestion(top.name, f"/signoff {top.name}", top.description, draft=True))
        elif by_hand and top.uses_model:
            found += _tools(top, start)
        else:
            found.append(Suggestion(top.name, f"{start} ", top.summary, draft=True))
    return found[:MOST_OFFERED]


def _tools(agent: BaseAgent, start: str) -> Iterator[Suggestion]:
    for tool in agent.tools:
        if isinstance(tool, BaseAgent):
            yield from _tools(tool, f"{start} {tool.name}")
        elif isinstance(tool, Callee):
            yield Suggestion(tool.name, f"{start} {blank(tool.name, tool.parameters.schema)}", tool.description, True)


def blank(name: str, schema: dict[str, Any]) -> str:
    return " ".join([name, *(f"{parameter}=" for parameter in schema.get("required", ()))])


def play(turn: Turn, names: Markup | None = None) -> Reply:
    """Call the tool that a request of the form `[sub_agent] tool name=value …` names, and answer with its result.

    `names` has the workspace's names, with which mentions are turned back into what was typed.
    """
    task = Task.of(turn)
    if "=" not in task.request and (known := as_example(turn)):
        return known
    if task.results:
        name, arguments, output = task.results[-1]
        # A sub-agent's answer has been laid out already.
        return f"`{name}` gave:\n\n{output if list(arguments) == ['request'] else _verbatim(output)}"
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in turn.body.get("tools", ())}
    first, rest = [*task.request.split(None, 1), ""][:2]
    name = next((name for name in schemas if name.lower() == first.lower()), None)
    if name is None:
        return _usage("I cannot read requests in plain words", schemas)
    if list(schemas[name].get("properties", {})) == ["request"] and not rest.startswith("request="):
        return Call(name, request=rest or "help")
    return _call(name, _without_ids(rest, names) if names else rest, schemas)


def _without_ids(text: str, names: Markup) -> str:
    """Signoff gives a model `@Ada Example (UADA)` where `@ada` was typed. A tool called by hand gets `@ada`."""
    for handle, wire in names.handles.items():
        id = re.split(r"[@#^]", wire.partition("|")[0])[-1]
        if id in names.labels:
            text = text.replace(f"{names.labels[id]} ({id})", handle)
    return text


def _call(name: str, words: str, schemas: dict[str, Any]) -> Reply:
    fields, given, problems = schemas[name].get("properties", {}), dict[str, Any](), list[str]()
    for word in _WORD.finditer(words):
        if not word["name"]:
            problems.append(f"`{word[0].rstrip('=')}` is not a name with a value")
            continue
        if word["bare"] and word["bare"][0] in "\"'“‘":
            problems.append("A quote is not closed")
        text = word["bare"] or word["quoted"][1:-1]
        given[word["name"]] = _value(text, fields.get(word["name"], {}))
    if not problems:
        return Call(name, **given)
    has_secret = any("password" in json.dumps(fields.get(key)) for key in given)
    if has_secret and schemas[name].get("additionalProperties") is False:
        # A run masks a secret only after it has been in a call. So make the call, with an extra argument that gets it
        # refused before it runs.
        return Call(name, **given, **{problems[0]: None})
    return _usage(problems[0], schemas)


def _value(text: str, schema: dict[str, Any]) -> Any:
    if any(option.get("type") == "string" for option in schema.get("anyOf", [schema])):
        return text
    for spelling in (text, text.translate(_QUOTES)):
        with suppress(ValueError):
            return json.loads(spelling)
    return text


def _verbatim(text: str) -> str:
    """As a block of code, with a fence longer than any inside it."""
    fence = "`" * (max(map(len, re.findall("`+", f"`` {text}"))) + 1)
    return f"{fence}\n{text}\n{fence}"


def _usage(problem: str, schemas: dict[str, Any]) -> str:
    calls = "\n".join(f"- `{blank(name, schema)}`" for name, schema in schemas.items())
    how = f"Name a tool and its arguments, with quotes around spaces, and I will call it:\n{calls}\n\n" if calls else ""
    return f"{problem}, so I did nothing. I am a script that stands in for a model. {how}{FOR_A_MODEL}"
