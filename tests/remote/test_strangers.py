"""`Remote` against loopback servers that are not a bot, or not a well one."""

import asyncio
import contextlib

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from signoff.remote import NotAllowed, OutcomeUnknown, Remote, RemoteError, connection

CALL = {"id": "a1", "status": "running", "result": None, "arguments": {}, "approvers": [], "reason": None}


@pytest.fixture
async def stranger(monkeypatch):
    """Gives a `Remote` for a server that answers with a handler. `stranger.requests` is what the servers got."""
    monkeypatch.setattr(connection, "RETRY_SECONDS", 0.01)

    async def serve(handler):
        async def handle(request):
            serve.requests.append(request)
            return await response if asyncio.iscoroutine(response := handler(request)) else response

        app = web.Application()
        app.router.add_route("*", "/{rest:.*}", handle)
        server = await servers.enter_async_context(TestServer(app))
        return Remote(str(server.make_url("")), "the-token")

    serve.requests = []
    async with contextlib.AsyncExitStack() as servers:
        yield serve


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_redirect_is_not_followed(stranger, status):
    remote = await stranger(lambda _: web.Response(status=status, headers={"Location": "/login"}))
    with pytest.raises(RemoteError, match="Check the address"):
        await asyncio.to_thread(remote.tools)
    assert [request.path for request in stranger.requests] == ["/v1/tools"]


@pytest.mark.parametrize(
    "body",
    [
        "<h1>Log in</h1>",
        "",
        "{}",
        "[]",
        "true",
        '{"status": "ok"}',
        '{"verdict": "fine"}',
        pytest.param("[" * 99_999, id="deep"),
    ],
)
async def test_a_reply_that_is_not_ours_is_never_a_pass(stranger, body):
    remote = await stranger(lambda _: web.Response(text=body))
    for step in (lambda: remote.check("shell", {}, timeout=0), lambda: remote.claim("a1", timeout=0)):
        with pytest.raises(RemoteError, match="no answer of Signoff's"):
            await asyncio.to_thread(step)


@pytest.mark.parametrize("change", [{"id": "b2"}, {"status": "allowed"}, {"permit": False}])
async def test_only_this_running_permit_is_a_claim(stranger, change):
    remote = await stranger(lambda _: web.json_response(CALL | {"permit": True} | change))
    with pytest.raises(RemoteError):
        await asyncio.to_thread(remote.claim, "a1", timeout=0)


async def test_a_reply_that_trickles_does_not_outlast_the_timeout(stranger, monkeypatch):
    monkeypatch.setattr(connection, "GRACE_SECONDS", 0.2)
    given_up = asyncio.Event()

    async def trickle(request):
        await (response := web.StreamResponse()).prepare(request)
        while not given_up.is_set():
            await response.write(b" ")
            await asyncio.sleep(0.01)
        return response

    remote = await stranger(trickle)
    with pytest.raises(RemoteError, match="timed out"):
        await asyncio.wait_for(asyncio.to_thread(remote.tools, timeout=0), 20)
    given_up.set()


async def test_the_trail_is_paged_until_its_cursor_stands_still(stranger):
    pages = {None: ([{"n": 1}], "1-0"), "1-0": ([], "2-0"), "2-0": ([{"n": 2}], "3-0"), "3-0": ([], "3-0")}
    remote = await stranger(
        lambda request: web.json_response(
            dict(zip(("records", "cursor"), pages[request.query.get("cursor")], strict=True))
        )
    )
    assert await asyncio.to_thread(list, remote.audit()) == [([{"n": 1}], "1-0"), ([{"n": 2}], "3-0")]


@pytest.mark.parametrize(("key", "error"), [(None, NotAllowed), ("refund-7", OutcomeUnknown)])
async def test_with_no_bot_nothing_runs_and_a_key_is_not_taken_for_unused(stranger, key, error):
    ran = []
    remote = await stranger(lambda _: web.Response(text="Log in"))
    with pytest.raises(error):
        await asyncio.to_thread(remote.gated("refund", key)(lambda: ran.append(1)))
    assert ran == []


@pytest.mark.parametrize(
    "url", ["", "localhost:3000", "http://me:hunter2@127.0.0.1", "http://127.0.0.1/a b", "file:///"]
)
def test_an_unusable_address_is_refused_and_not_quoted(url):
    with pytest.raises(RemoteError, match="Set SIGNOFF_URL") as refusal:
        Remote(url, "token")
    assert "hunter2" not in str(refusal.value)


def test_what_cannot_be_gated_is_refused_where_it_is_defined():
    remote = Remote("http://127.0.0.1:1", "token")
    for options, function, cause in [
        ({}, lambda: (yield), "generator"),
        ({}, lambda **more: None, "a name for each parameter"),
        ({"key": lambda ordr: ordr}, lambda order: None, "ordr"),
        ({"local": ["ctx"]}, lambda order: None, "ctx"),
    ]:
        with pytest.raises(TypeError, match=cause):
            remote.gated("refund", **options)(function)
    with pytest.raises(TypeError, match=r"local=\['order'\]"):
        remote.gated("refund")(lambda order: None)(object())
