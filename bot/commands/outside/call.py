"""`signoff call`: ask a bot for one call and wait for it, with only an address and a token."""

import contextlib
import json
import math
import os
import re
import secrets
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException
from typing import Any, cast

from pydantic import JsonValue

from ....agent.core.errors import Refused
from ....agent.core.redaction import describe, redact, remember
from ...api.bodies import KEY_CHARS, Call, Problem
from ...setup.errors import SetupError
from ...setup.settings import load_env_file
from ...setup.terminal import remark, say_json
from ..durations import duration

OK, NOTHING_RAN, UNKNOWN = 0, 1, 3
# Under the minute after which proxies commonly drop a quiet connection.
POLL_SECONDS = 30
ANSWER_SECONDS = 15
# How long to look for a bot that has never answered, whose address may be wrong.
FIRST_CONTACT_SECONDS = 60
RETRY_SECONDS = 0.5

Json = dict[str, Any]


class _GaveUp(Exception):
    pass


class _Bot:
    """Sends each request until the bot has answered it, which is safe since a call is asked for with a key."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self._url, self._token = url, token
        self._began = time.monotonic()
        self._deadline = self._began + timeout
        self._has_answered = False
        # A request to start the call has been sent, and was not plainly refused.
        self.may_have_started = False
        # The bot has looked the key up, and has no such call under it.
        self.found_no_call = False

    @property
    def time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def ask(self, path: str, body: Json | None = None, key: str = "", wait: float = 0) -> Json:
        """The bot's answer. Raises `Refused` for a refusal, and `_GaveUp` when the time is up."""
        request = urllib.request.Request(self._url + path, None if body is None else json.dumps(body).encode())
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        if body is not None:
            request.add_header("Content-Type", "application/json")
            request.add_header("Idempotency-Key", key.encode().decode("latin-1"))
        said = None
        while isinstance(outcome := self._try(request, wait), tuple):
            trouble, delay = outcome
            if not self.time_left or (
                not self._has_answered and time.monotonic() - self._began > FIRST_CONTACT_SECONDS
            ):
                raise _GaveUp(trouble)
            if trouble != said:
                remark(f"{(said := trouble)} Trying again.")
            time.sleep(min(delay, self.time_left))
        return outcome

    def _try(self, request: urllib.request.Request, wait: float) -> Json | tuple[str, float]:
        """The answer, or what went wrong and how long to pause."""
        earlier = self.may_have_started
        self.may_have_started |= request.data is not None
        try:
            status, retry_after, content = _exchange(request, min(wait + ANSWER_SECONDS, self.time_left + 2))
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ConnectionRefusedError):
                self.may_have_started = earlier
            return f"The bot at SIGNOFF_URL did not answer ({describe(cause)}).", RETRY_SECONDS
        try:
            answer: Json = json.loads(content)
            problem = Problem.model_validate(answer) if status >= 300 else None
        except ValueError:
            trouble = f"SIGNOFF_URL gave HTTP {status}, and no answer of Signoff's."
            # A proxy may answer anything while the bot restarts, and an answer that is cut in its head has no body.
            if status < 500 and content and not self._has_answered:
                raise Refused(f"{trouble} Check the address.") from None
            return trouble, RETRY_SECONDS
        self._has_answered = True
        if problem is None:
            return answer
        if problem.error not in ("unavailable", "call_deleted"):
            self.may_have_started = earlier
        self.found_no_call = problem.error in ("unknown_tool", "not_allowed", "bad_arguments", "key_reused")
        if problem.error in ("unavailable", "too_many"):
            return problem.message, float(retry_after) if retry_after.isdecimal() else RETRY_SECONDS
        raise Refused(problem.message)


def _exchange(request: urllib.request.Request, timeout: float) -> tuple[int, str, bytes]:
    try:
        response = urllib.request.urlopen(request, timeout=timeout)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status or 0, response.headers.get("Retry-After", ""), response.read()


def call(tool: str, pairs: Sequence[str], key: str | None, reason: str | None, timeout: str | None) -> int:
    """Print the call, and give the exit status."""
    load_env_file()
    typed, is_new_key = _typed(pairs), key is None
    key = secrets.token_hex(8) if key is None else key.strip()
    if not (0 < len(key) <= KEY_CHARS and key.isprintable()):
        raise Refused(f"--key has 1 to {KEY_CHARS} printable characters. Is it a variable that was not set?")
    bot = _Bot(*_address(), math.inf if timeout is None else duration(timeout, "--timeout", m_is_minutes=True))
    again = f"It may have run, or may yet. To find out, run the same command with --key {key}"
    try:
        schemas: dict[str, Json] = {each["name"]: each["schema"] for each in bot.ask("/v1/tools")["tools"]}
        arguments = {name: _value(text, schemas.get(tool, {}), name) for name, text in typed.items()}
        asked = Call.model_validate(bot.ask("/v1/calls", {"tool": tool, "arguments": arguments, "reason": reason}, key))
        if not asked.final:
            remark(f"Waiting for call {asked.id}, whose key is {key}")
        while not asked.final and (wait := min(POLL_SECONDS, bot.time_left)):
            asked = Call.model_validate(bot.ask(f"/v1/calls/{asked.id}?wait={wait:.3f}", wait=wait))
        say_json(asked.model_dump(), indent=2)
    except (Exception, KeyboardInterrupt) as error:
        # Whatever has gone wrong, the status must not say that nothing ran unless that is known.
        cause = redact(str(error)) if isinstance(error, Refused | _GaveUp) else describe(error)
        if bot.may_have_started:
            remark(f"Error: {cause} {again}")
        elif is_new_key or bot.found_no_call:
            remark(f"Error: {cause} Nothing was started.")
            return NOTHING_RAN
        else:
            remark(f"Error: {cause} This command started nothing, but an earlier one with this key may have.")
        return UNKNOWN
    if not asked.final:
        remark(f"The time is up, and the call is still {asked.status}. {again}")
    return OK if asked.status == "ok" else NOTHING_RAN if asked.final and asked.status != "unknown" else UNKNOWN


def _address() -> tuple[str, str]:
    url, token = (os.environ.get(name, "").strip().strip("\"'“”‘’") for name in ("SIGNOFF_URL", "SIGNOFF_TOKEN"))
    if not re.fullmatch(r"https?://[!-~]+", url):
        raise SetupError("Set SIGNOFF_URL to the bot's address, which begins with https:// or http://")
    if not re.fullmatch(r"[!-~]+", token):
        raise SetupError("Set SIGNOFF_TOKEN to a token from `signoff token create`.")
    remember(token)
    return re.sub(r"(/v1|/mcp)?/*$", "", url), token


def _typed(pairs: Sequence[str]) -> dict[str, str]:
    typed: dict[str, str] = {}
    for number, pair in enumerate(pairs, 1):
        name, equals, text = pair.partition("=")
        if not (name and equals):
            # It is not quoted, since it may be half of a secret.
            raise Refused(f"Argument {number} is not NAME=VALUE. Put quotes round a value that has spaces.")
        if name in typed:
            raise Refused(f"{name} is given twice. Write a list as JSON, as in {name}='[1, 2]'.")
        typed[name] = text
    return typed


def _value(text: str, schema: Json, name: str) -> JsonValue:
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
