"""Uses an installed Signoff as a new user would. Run it with that environment's Python, outside the checkout.

Its argument is a pyright program, with which it checks that a user sees our types.
"""

import asyncio
import contextlib
import importlib.util
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp
import yaml
from signoff.sandbox import Call, Sandbox, ScriptedModel

SIGNOFF = Path(sys.executable).with_name("signoff")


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


async def serve():
    def script(turn):
        return f"Done: {turn.results[0].output}" if turn.results else Call("refund", order="A-1001", amount=120)

    slack = Sandbox(yaml.safe_load(Path("manifest.yml").read_text()))
    slack.add_person("UMAYA", "Maya", "maya@example.com")
    slack.add_channel("CGENERAL", "general")
    async with slack, ScriptedModel(script) as model:
        tokens = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}
        addresses = {"SLACK_API_URL": slack.api_url, "OPENAI_BASE_URL": model.base_url}
        async with signoff("serve", "agents.py", "--embedded", "--port", "0", **tokens, **addresses):
            await slack.until(lambda: slack.connections, 60)
            await slack.command("UMAYA", "CGENERAL", "/signoff refund order A-1001")
            [card] = await slack.until(lambda: [m for m in slack.messages() if "Approve" in m.buttons], 30)
            await slack.click("UMAYA", card, "Approve")
            await slack.until(lambda: any("Done: Refunded 120" in m.shown for m in slack.messages()), 30)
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
        asyncio.run(asyncio.wait_for(serve(), 120))
        types(sys.argv[1])
    print("The demo and a served starter file each went through an approval, and the types are visible.")
