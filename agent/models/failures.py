"""What each error from a model's server, and each way in which a reply can end, means for the run.

An error means what providers.py says of its words, or else what its status does: `Transient` to wait and try again,
`Stuck` to fail and offer Retry, or one of remedies.py. One that nothing documents fails with its own words.
"""

import re
from collections.abc import Iterable, Mapping

from ..core.errors import Stuck, Transient
from ..core.redaction import redact
from . import error_text, reply_text
from .model import Reply
from .providers import PROVIDERS
from .remedies import CutOff, Final, Malformed, TooLong

# By a reply's finish reason. The first that matches counts, and a reply that matches none is an answer.
_ENDINGS: list[tuple[str, type[Exception]]] = [
    (r"malformed|unexpected_tool_call|too_many_tool_calls", Malformed),
    (r"context_window", TooLong),
    (r"filter|safety|recitation|blocklist|prohibited|spii|sensitive|guardrail|refusal", CutOff),
    (r"error|fail|abort|cancel|time_?out|insufficient_system_resource|in_progress|queued|\bother\b", Transient),
    (r"length|max_\w+|limit|incomplete|deadline|steered", CutOff),
]
# A fault in the definition of a tool may quote any words at all.
_ABOUT_A_TOOL = r"\binvalid_function_parameters\b|invalid schema for function|\btools[.\[]\d"
_REFUSED_WITH_200 = r"\b(invalid_api_key|authentication_error|invalid_request_error|model_not_found)\b"


def failure(status: int, body: object, headers: Mapping[str, str]) -> Exception:
    """What an error from a model's server means. `body` is its text, or parsed JSON of any shape."""
    found = list(dict.fromkeys(error_text.causes(body)))
    codes = [text for field, text in found if field in error_text.CODES]
    # A gateway that has already sent 200 gives the real status as a code.
    if status == 200:
        status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), status)
    names = [text for field, text in found if field in ("code", "type", "status") and not text.isdecimal()]
    name = next((name for name in names if name != "error"), "")
    said = " ".join(text for field, text in found if field not in error_text.CODES) or "no details"
    heading, detail = (" ".join(redact(text).split()) for text in (f"{status} {name}", said))
    message = f"The model's server answered {heading[:100]}: {detail[:500]}"
    kind = _kind(status, " ".join([*codes, said[:5000]]).lower())
    return Transient(message, error_text.delay(headers, str(body))) if kind is Transient else kind(message)


def judge(reply: Reply, tools: Iterable[str] = ()) -> str | None:
    """Raise unless the reply can be used, and take the thoughts out of its text. Gives why it was cut off, if so."""
    reply.text = reply_text.without_thoughts(reply.text)
    kind = next((kind for pattern, kind in _ENDINGS if re.search(pattern, reply.ending.lower())), None)
    empty = not (reply.calls or reply.text.strip())
    if kind is CutOff and empty:
        raise Stuck(f"The model stopped before it had said anything ({reply.ending}).")
    if kind not in (None, CutOff):
        raise kind(f"The model's reply did not end well ({reply.ending}).")
    if empty:
        raise Malformed("The model's reply was empty.")
    if not reply.calls and (tool := reply_text.call_in(reply.text, tools)):
        raise Malformed(f"The model wrote its call to {tool} as text, which its server did not parse as a call.")
    return reply.ending.removeprefix("incomplete: ") if kind is CutOff else None


def _kind(status: int, words: str) -> type[Exception]:
    """The exception for an error with this status and these words. A gateway may send one with the status 200."""
    if 400 <= status < 500 and re.search(_ABOUT_A_TOOL, words):
        return Stuck
    rows = (row for provider in PROVIDERS for row in provider.errors.items())
    said = [kind for kind, patterns in rows if any(re.search(pattern, words) for pattern in patterns)]
    if status in (408, 409, 429):
        return next((kind for kind in said if kind in (Stuck, TooLong)), Transient)
    if status in (401, 402, 403):
        return Final if Final in said else Stuck
    if said or status == 413:
        return said[0] if said else TooLong
    return Stuck if 400 <= status < 500 or (status == 200 and re.search(_REFUSED_WITH_200, words)) else Transient
