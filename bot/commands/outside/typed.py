"""NAME=VALUE pairs and files, read as a tool's parameters take them."""

import contextlib
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from ....remote.connection import BODY_BYTES
from ....remote.replies import Json
from ...setup.errors import SetupError


def texts_of(pairs: Sequence[str], files: Sequence[str]) -> dict[str, str]:
    """The text of each argument, by name."""
    named: list[tuple[str, str]] = []
    for number, pair in enumerate(pairs, 1):
        name, equals, text = pair.partition("=")
        if not (name and equals):
            # The message does not quote the argument, since it may be half of a secret.
            raise SetupError(f"Argument {number} is not NAME=VALUE. Put quotes round a value that has spaces.")
        named.append((name, text))
    for file in files:
        name, _, path = file.partition("=")
        if not (name and path):
            raise SetupError("--file takes NAME=PATH, as in --file plan=plan.txt.")
        named.append((name, _text_in(path)))
    texts: dict[str, str] = {}
    for name, text in named:
        if name in texts:
            raise SetupError(f"{name} is given twice. Write a list as JSON, as in {name}='[1, 2]'.")
        texts[name] = text
    return texts


def _text_in(path: str) -> str:
    try:
        # A shell leaves the ~ in NAME=~/file as it is, unless it is bash.
        with Path(path).expanduser().open("rb") as file:
            content = file.read(BODY_BYTES + 1)
        if len(content) > BODY_BYTES:
            raise SetupError(f"{path} is over the limit of {BODY_BYTES:,} bytes.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{path} is not UTF-8 text.") from None


def arguments_of(texts: dict[str, str], schema: Json) -> Json:
    return {name: _value(text, schema, name) for name, text in texts.items()}


def _value(text: str, schema: Json, name: str) -> Any:
    """Text stays as typed wherever the parameter takes text, so that version=1.10 is not sent as 1.1."""
    field: Json | bool | None = schema.get("properties", {}).get(name)
    if not _takes_text(field, schema):
        with contextlib.suppress(ValueError):
            value = json.loads(text.lower() if text.lower() in ("true", "false", "null") else text)
            # Where the parameter has no type, text is taken for a number only if that loses nothing of it.
            is_typed = isinstance(field, dict) and field.keys() & {"type", "anyOf", "oneOf", "allOf", "$ref", "enum"}
            if is_typed or type(value) not in (int, float) or (math.isfinite(value) and repr(value) == text):
                return value
    return text


def _takes_text(node: object, root: Json, depth: int = 8) -> bool:
    if not isinstance(node, dict) or not depth:
        return False
    field = cast(Json, node)
    inner: list[object] = [part for keyword in ("anyOf", "oneOf", "allOf") for part in field.get(keyword, ())]
    if reference := re.fullmatch(r"#/(\$defs|definitions)/(.+)", field.get("$ref", "")):
        inner.append(root.get(reference[1], {}).get(reference[2]))
    has_text = "string" in field.get("type", ()) or any(isinstance(choice, str) for choice in field.get("enum", ()))
    return has_text or any(_takes_text(part, root, depth - 1) for part in inner)
