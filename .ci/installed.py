"""Uses an installed Signoff as a new user would. Run it with that environment's Python, outside the checkout.

Its arguments are a pyright program, with which it checks that a user sees our types, and the `signoff` of an
environment that has no other package but click.
"""

import asyncio
import contextlib
import importlib.util
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp
import yaml
from signoff.sandbox import Call, Sandbox, ScriptedModel

SIGNOFF = Path(sys.executable).with_name("signoff")
PERMITS = """
from signoff.agent import permit

@permit
def shell(command: str, cwd: str = "") -> None:
    "Run a shell command."

exposed = [shell]
"""


@contextlib.asynccontextmanager
async def signoff(*words, **settings):
    process = await asyncio.create_subprocess_exec(SIGNOFF, *words, env=os.environ | settings, stdout=subprocess.PIPE)
    try:
        yield process
    finally:
        process.terminate()
        await process.wait()
    assert process.returncode == 0, f"signoff {words[0]} ended with {process.returncode}"


async def demo():
    async with signoff("demo") as process:
        while not (address := re.search(r"http://\S+/", (await process.stdout.readuntil()).decode())):
            pass
        async with aiohttp.ClientSession(address[0], raise_for_status=True) as page:

            async def message(wanted):
                while not (found := list(filter(wanted, await (await page.get("page/messages")).json()))):
                    await asyncio.sleep(0.1)
                return found[0]

            assert "<script" in await (await page.get("")).text()
            request = {"do": "send", "user": "UMAYA", "channel": "CGENERAL", "text": "/signoff refund order A-1001"}
            await page.post("page/act", json=request)
            card = await message(lambda message: "Approve" in message["buttons"])
            await page.post("page/act", json={"do": "click", "user": "UADA", "on": card, "label": "Approve"})
            await message(lambda message: "I refunded $120.00" in message["text"])
    [orders] = Path().rglob("orders.db")
    with contextlib.closing(sqlite3.connect(orders)) as book:
        assert book.execute("SELECT count(*) FROM refunds").fetchone() == (1,)


async def from_outside(slim, token, url):
    async def status(*words, stdin=b""):
        environment = os.environ | {"SIGNOFF_URL": url, "SIGNOFF_TOKEN": token}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(slim, *words, env=environment, **pipes)
        assert b"Traceback" not in (said := (await process.communicate(stdin))[1]), said
        return process.returncode

    assert await status("exec", "shell", "--", "touch", "ran") == 0 and Path("ran").exists()
    assert await status("exec", "unknown", "--", "true") == 125
    assert await status("call", "shell", "command=true") == 1
    event = {"hook_event_name": "PreToolUse", "session_id": "1", "cwd": os.getcwd(), "tool_name": "Bash"}
    assert await status("hook", "--help") == 0
    assert await status("hook", "claude", stdin=json.dumps(event | {"tool_input": {"command": "ls"}}).encode()) == 0
    assert await status("hook", "claude", stdin=b"not an event") == 2


async def serve(slim):
    def script(turn):
        return f"Done: {turn.results[0].output}" if turn.results else Call("refund", order="A-1001", amount=120)

    slack = Sandbox(yaml.safe_load(Path("manifest.yml").read_text()))
    slack.add_person("UMAYA", "Maya", "maya@example.com")
    slack.add_channel("CGENERAL", "general")
    async with slack, ScriptedModel(script) as model:
        tokens = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
        addresses = {"SLACK_API_URL": slack.api_url, "OPENAI_BASE_URL": model.base_url}
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        Path("served.py").write_text(Path("agents.py").read_text() + PERMITS)
        async with signoff("serve", "served.py", "--embedded", "--port", port, **tokens, **addresses):
            await slack.until(lambda: slack.connections, 60)
            await slack.command("UMAYA", "CGENERAL", "/signoff refund order A-1001")
            [card] = await slack.until(lambda: [m for m in slack.messages() if "Approve" in m.buttons], 30)
            await slack.click("UMAYA", card, "Approve")
            await slack.until(lambda: any("Done: Refunded 120" in m.shown for m in slack.messages()), 30)
            token = await asyncio.to_thread(subprocess.check_output, [SIGNOFF, "token", "create", "ci"], text=True)
            await from_outside(slim, token, f"http://127.0.0.1:{port}")
    assert slack.violations == model.violations == []


def types(pyright):
    Path("typed.py").write_text("from agents import support\nreveal_type(support.run)\nsupport.run(7)\n")
    Path("pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')
    report = subprocess.run([pyright, "--pythonpath", sys.executable], capture_output=True, text=True).stdout
    assert "Continuation" in report and "reportArgumentType" in report and "agents.py" not in report, report


if __name__ == "__main__":
    assert not any(map(importlib.util.find_spec, ("mcp", "pydantic_ai"))), "The extras should be optional."
    for name in [name for name in os.environ if name.startswith(("SLACK_", "SIGNOFF_", "OPENAI_", "REDIS_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ |= {"SIGNOFF_DATA_DIR": f"{folder}/data", "SIGNOFF_LOG_LEVEL": "warning"}
        asyncio.run(asyncio.wait_for(demo(), 120))
        subprocess.run([SIGNOFF, "init"], check=True, stdout=subprocess.DEVNULL)
        asyncio.run(asyncio.wait_for(serve(sys.argv[2]), 120))
        types(sys.argv[1])
    print("The demo and a served starter file each went through an approval, and the types are visible.")
    print("call, exec and hook each ran with click alone.")
