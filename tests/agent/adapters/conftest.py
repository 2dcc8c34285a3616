"""What the tests connect to, all on this machine: MCP servers, a git repository, and models for Pydantic AI."""

import asyncio
import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import uvicorn
from aiohttp import web
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from signoff.sandbox.loopback import listen
from starlette.responses import Response

SHOP = Path(__file__).with_name("shop_server.py")


class Shop:
    """`command` starts one as a subprocess. `url` reaches one in this process, from `open` until `shut`."""

    def __init__(self, folder):
        self.ledger = folder / "ledger"
        self.ledger.touch()
        self.command = [sys.executable, SHOP, self.ledger]
        self.port, self.token, self._serving = 0, None, None
        # Makes it a server of the older protocol, which has sessions.
        self.with_sessions, self.sessions = False, set()

    def _lines(self):
        return [json.loads(line) for line in self.ledger.read_text().splitlines()]

    @property
    def calls(self):
        return [(name, arguments) for name, arguments, _ in self._lines()]

    @property
    def pids(self):
        return [pid for *_, pid in self._lines()]

    @property
    def running(self):
        def alive(pid):
            try:
                os.kill(pid, 0)
            except ProcessLookupError:
                return False
            return True

        return set(filter(alive, self.pids))

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    async def open(self):
        inner = runpy.run_path(str(SHOP))["shop"](self.ledger).streamable_http_app()

        async def app(scope, receive, send):
            headers, answer = dict(scope.get("headers", ())), inner
            if headers and self.token and headers.get(b"authorization") != self.token.encode():
                answer = Response(status_code=401)
            elif self.with_sessions and headers.get(b"mcp-method") == b"server/discover":
                answer = Response(status_code=400)
            self.sessions.add(headers.get(b"mcp-session-id"))
            await answer(scope, receive, send)

        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        self._serving = asyncio.create_task(self._server.serve([listener]))
        while not (self._server.started or self._serving.done()):
            await asyncio.sleep(0.01)

    async def shut(self):
        if self._serving:
            self._server.should_exit = True
            await self._serving


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
async def http_shop(shop):
    await shop.open()
    yield shop
    await shop.shut()


class RawServer:
    """A server with sessions that sends whatever JSON a test gives it, as one that uses no SDK may."""

    def __init__(self):
        self.url, self.tools, self.cursor, self.listings = "", [], None, 0
        # For each tool, the body of the answer, or an async function that gives it or a whole HTTP response.
        self.answers = {}
        # Each call's tool, arguments and session. The Authorization of each session, and the sessions that ended.
        self.calls, self.sessions, self.ended = [], {}, set()

    def offer(self, name, schema=None, result=None, *, read_only=True, **more):
        annotations = {"readOnlyHint": read_only}
        self.tools.append({"name": name, "inputSchema": schema or {}, "annotations": annotations, **more})
        self.answers[name] = {"result": result or {"content": [{"type": "text", "text": f"did {name}"}]}}

    async def post(self, request):
        message, session = await request.json(), request.headers.get("Mcp-Session-Id")
        match message["method"]:
            case "initialize":
                session = str(len(self.sessions))
                self.sessions[session] = request.headers.get("Authorization")
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "raw", "version": "1"}}
                answer = {"result": {"protocolVersion": "2025-06-18", **about}}
            case "tools/list":
                self.listings += 1
                answer = {"result": {"tools": self.tools, "nextCursor": self.cursor}}
            case "tools/call":
                self.calls.append((message["params"]["name"], message["params"]["arguments"], session))
                answer = self.answers[message["params"]["name"]]
                answer = await answer(request) if callable(answer) else answer
            case _:
                answer = web.Response(status=400 if "id" in message else 202)
        if isinstance(answer, web.Response):
            return answer
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **answer}, headers={"Mcp-Session-Id": session})

    async def delete(self, request):
        self.ended.add(request.headers["Mcp-Session-Id"])
        return web.Response()


@pytest.fixture
async def raw():
    server = RawServer()
    runner, url = await listen([web.post("/mcp", server.post), web.delete("/mcp", server.delete)], 0)
    server.url = f"{url}mcp"
    yield server
    await runner.cleanup()


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Runs git in a repository, the current folder, that has one commit and one staged change."""

    def run(*words):
        return subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    monkeypatch.setenv("HOME", str(tmp_path))
    run("init")
    run("config", "user.name", "Test")
    run("config", "user.email", "test@example.com")
    run("commit", "--allow-empty", "--message", "Begin the manual")
    (tmp_path / "manual.txt").write_text("Press the button.\n")
    run("add", "manual.txt")
    return run


@pytest.fixture
def chat(model):
    """Pydantic AI's own OpenAI model class, at the scripted model."""
    return OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client(model)))


@pytest.fixture
def responses(model):
    provider = OpenAIProvider(openai_client=client(model))
    return OpenAIResponsesModel("gpt-6.1-sol", provider=provider, settings={"openai_store": False})


def client(model):
    return AsyncOpenAI(base_url=model.base_url, api_key="none", max_retries=0)
