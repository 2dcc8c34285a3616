"""docs/quickstart.md, followed as it is printed: its agents file, what it types in Slack, and its shell commands."""

import asyncio
import os
import re
import sys
from pathlib import Path

from harness import ROOT

PAGE = (ROOT / "docs/quickstart.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


async def in_terminal(script):
    """The exit status and the output. The page's virtual environment is that of the tests."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = await asyncio.create_subprocess_exec(
        *("bash", "-ec", script.replace(". .venv/bin/activate", "")),
        env=os.environ | {"PATH": path, "XDG_STATE_HOME": str(Path("state").resolve())},
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_the_quickstart_leads_to_a_gated_tool_a_freeze_and_a_hook(launch):
    Path("agents.py").write_text("\n".join(blocks("python")))
    [request], [freeze, thaw, hook] = blocks("text"), blocks("sh")
    demo = await (await launch("agents.py")).ready()

    await demo.ask(request.strip().removeprefix("/signoff "))
    card = await demo.seeing("A-1001", "Approve")
    assert (await in_terminal(freeze))[0] == 0
    await demo.act("click", "UADA", on=card, label="Approve")
    await demo.seeing("The bank is down")
    assert not any("Refunded" in message["text"] for message in await demo.messages())
    status, trail = await in_terminal(thaw)
    assert status == 0 and "frozen" in trail
    await demo.seeing("Refunded 120 for A-1001.")

    export = re.search(r"export SIGNOFF_URL=.*", demo.printed)[0]
    asking = asyncio.create_task(in_terminal(f"{export}\n{hook}"))
    card = await demo.seeing("kubectl delete pod web", "Approve")
    assert not asking.done()
    await demo.act("click", "UEVE", on=card, label="Approve")
    assert await asking == (0, "")
