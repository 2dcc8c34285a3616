"""What both servers share: they listen on 127.0.0.1 and answer only callers on this machine."""

import re
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

Json = dict[str, Any]

_HOST = r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A foreign web page can reach loopback through its visitor's browser, but cannot forge these headers.
    origin = request.headers.get("Origin", "http://localhost")
    if not re.fullmatch(_HOST, request.host) or not re.fullmatch(f"https?://{_HOST}", origin):
        raise web.HTTPForbidden(text="The sandbox answers only on this machine.")
    return await handler(request)


async def listen(routes: list[web.AbstractRouteDef], port: int) -> tuple[web.AppRunner, str]:
    """Start serving. Returns the runner to clean up, and the address with its trailing slash."""
    app = web.Application(middlewares=[_local_only], client_max_size=64 * 2**20)
    app.add_routes(routes)
    # The SDK sends some long arguments, such as a file's comment, in the query string.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, max_line_size=2**17)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=2048).start()
    except OSError:
        await runner.cleanup()
        raise
    return runner, f"http://127.0.0.1:{runner.addresses[0][1]}/"


def hang_up(request: web.Request) -> web.Response:
    """Drop the connection. The response only satisfies aiohttp; it is never sent."""
    if request.transport:
        request.transport.abort()
    return web.Response()
