"""What `/v1` and `/mcp` share: reading a request within its limits, and answering every failure in JSON."""

import contextlib
import math
from collections.abc import Generator

from aiohttp import web
from pydantic import BaseModel

from ...agent.core.errors import DefinitionError, Refused, Stuck, Transient
from ...agent.core.redaction import redact
from ...store.journal.errors import Unreadable
from ...store.redis.connection import Unavailable
from .bodies import BODY_BYTES, HTTP_STATUS, KEY_CHARS, WAIT_SECONDS, Refusal


@contextlib.contextmanager
def as_refusals() -> Generator[None]:
    """Turns Signoff's own failures into a `Refusal` for the caller."""
    try:
        yield
    except Unavailable:
        raise Refusal("unavailable", "Signoff's store is not answering. Send the same request again.", 1) from None
    except (Transient, Unreadable, Stuck, Refused, DefinitionError) as error:
        raise Refusal("unavailable", redact(str(error)), 1) from None


def answer(body: BaseModel, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return web.json_response(text=body.model_dump_json(by_alias=True), status=status, headers=headers)


def refused(refusal: Refusal) -> web.Response:
    status = HTTP_STATUS[refusal.problem.error]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if refusal.retry_after:
        headers["Retry-After"] = str(math.ceil(refusal.retry_after))
    return answer(refusal.problem, status, headers)


def authorization(request: web.Request) -> str:
    return request.headers.get("Authorization", "")


async def body_of(request: web.Request) -> bytes:
    with contextlib.suppress(web.HTTPRequestEntityTooLarge):
        try:
            if (request.content_length or 0) <= BODY_BYTES and len(body := await request.read()) <= BODY_BYTES:
                return body
        except (ConnectionError, web.RequestPayloadError):
            raise Refusal("bad_request", "The body was cut short, or is not encoded as its headers say.") from None
    raise Refusal("too_large", f"The body is over the limit of {BODY_BYTES:,} bytes.")


def key_of(request: web.Request) -> str | None:
    """An empty key is refused: it is usually a variable that was not set, and a retry would then run twice."""
    if (key := request.headers.get("Idempotency-Key")) is None:
        return None
    key = key.strip().strip('"')
    if not (0 < len(key) <= KEY_CHARS and key.isprintable()):
        raise Refusal("bad_request", f"An Idempotency-Key has 1 to {KEY_CHARS} printable characters.")
    return key


def wait_of(request: web.Request, default: float = 0) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := float(request.query.get("wait", default))) <= WAIT_SECONDS:
            return seconds
    raise Refusal("bad_request", f"`wait` must be a number of seconds, from 0 to {WAIT_SECONDS}.")


def flag_of(request: web.Request, name: str) -> bool:
    if (given := request.query.get(name, "false").lower()) not in ("true", "false"):
        raise Refusal("bad_request", f"`{name}` must be true or false.")
    return given == "true"


def is_connected(request: web.Request) -> bool:
    return request.transport is not None
