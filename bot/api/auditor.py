"""`GET /v1/audit`: the trail, for a token that can do nothing else."""

from aiohttp import web

from ...slack_api.backend import Backend
from ...store.audit.trail import is_cursor
from .bodies import AuditPage, Refusal
from .callers import identify
from .http import answer, authorization


async def read_trail(backend: Backend, request: web.Request) -> web.Response:
    await identify(backend, authorization(request), "audit")
    if not is_cursor(after := request.query.get("cursor", "").strip() or "0"):
        raise Refusal("bad_request", "`cursor` is not the cursor of a record. One looks like 1772357400000-0.")
    page = await backend.store.audit.page(after)
    records = [{"cursor": cursor, **(record or {"event": "damaged"})} for cursor, record in page]
    return answer(AuditPage(records=records, cursor=page[-1][0] if page else after))
