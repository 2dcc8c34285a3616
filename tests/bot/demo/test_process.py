"""The real `signoff demo` process."""

import asyncio
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from signoff.bot.demo import outage
from signoff.examples import support
from signoff.sandbox import Call


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


async def test_a_card_outlives_ctrl_c_and_real_settings_are_ignored(launch, signoff, rows, tmp_path, closed_port):
    nowhere = f"127.0.0.1:{closed_port}"
    Path(".env").write_text(f"REDIS_URL=redis://{nowhere}\nSLACK_BOT_TOKEN=wrong\nSIGNOFF_APPROVALS_CHANNEL=#real\n")
    real = {"SLACK_API_URL": f"http://{nowhere}/", "HTTP_PROXY": f"http://{nowhere}", "NO_PROXY": "", "no_proxy": ""}
    first = await (await launch(**real)).ready()
    assert "The model is scripted" in first.printed
    await first.ask("refund order A-1001")
    await first.ask("laptops order a laptop for Kim")
    card = await first.seeing(button="Approve")
    call = re.search(r"signoff complete (\S+)", (await first.seeing("signoff complete"))["text"])[1]
    await first.seeing("ticket filed with")
    [command] = re.findall(r"(?<!export )SIGNOFF_URL=.*\n.*", first.printed)
    pasted = await asyncio.create_subprocess_shell(f"exec env {command} --timeout 3m", stdout=asyncio.subprocess.PIPE)
    deploy = await first.seeing("All tests pass", "Approve")

    code, errors = await (await launch()).ended()
    assert code == 1
    assert f"A demo is already running at {first.url}" in errors
    assert errors.count("\n") == 1

    server = first.server()
    assert is_alive(server)
    assert await first.ended(signal.SIGINT) == (0, "")
    assert not is_alive(server)
    with pytest.raises(ProcessLookupError):
        os.killpg(first.process.pid, 0)

    second = await (await launch(**real)).ready()
    assert second.url == first.url
    await second.act("click", "UADA", on=card, label="Approve")
    assert (await second.seeing("I refunded $120.00"))["thread"] == card["thread"]
    assert rows(second.folder / "examples/orders.db", "SELECT cents FROM refunds") == [(12000,)]
    assert command in second.printed
    await second.act("click", "UEVE", on=deploy, label="Approve")
    assert b"Deployed 1.1 to 12 servers." in (await pasted.communicate())[0]
    assert pasted.returncode == 0
    Path(".env").unlink()
    await signoff("complete", call, "--result", '"Sent by pigeon"', "--demo")
    await second.seeing("Sent by pigeon")
    assert await second.ended(signal.SIGTERM) == (0, "")
    assert not is_alive(second.server())
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


async def test_a_files_card_outlives_a_kill_and_stays_out_of_other_demos(launch, signoff, rows):
    shutil.copy(support.__file__, "mine.py")
    first = await (await launch("mine.py")).ready()
    assert "/signoff TOOL name=value" in first.printed
    await first.ask("refund order A-1003")
    card = await first.seeing(button="Approve")
    await first.seeing("Waiting for")
    await first.ended(signal.SIGKILL)
    second = await (await launch("mine.py")).ready()
    await second.act("click", "UBEN", on=card, label="Approve")
    await second.seeing("I refunded $349.00")
    assert rows("orders.db", "SELECT cents FROM refunds") == [(34900,)]
    await second.ended(signal.SIGINT)
    assert "ready to exit" in (second.folder / "server.log").read_text()
    assert "support" in await signoff("runs", "--demo")

    assert {message["channel"] for message in await (await (await launch()).ready()).messages()} == {outage.CHANNEL}
    assert "support" not in await signoff("runs", "--demo")


async def test_with_a_key_the_real_model_is_asked(launch, model):
    model.script = lambda turn: turn.results[0].output if turn.results else Call("find_order", order="A-1002")
    demo = await (await launch(OPENAI_API_KEY="sk-made-up", SIGNOFF_MODEL="some-model")).ready()
    assert "The model is real (some-model)" in demo.printed
    await demo.ask("whatever became of that mug?")
    await demo.seeing("Kit Sample")
    assert model.requests[0].request == "whatever became of that mug?"


async def test_a_signal_while_starting_leaves_no_server(launch):
    demo = await launch()
    async with asyncio.timeout(60):
        while not (server := demo.server()):
            await asyncio.sleep(0.002)
    _, errors = await demo.ended(signal.SIGTERM)
    assert errors == ""
    assert not is_alive(server)


async def test_a_port_in_use_is_named(launch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ending = await (await launch("--port", str(port))).ended()
    assert ending == (1, f"Error: Cannot listen on port {port}: Address already in use.\n")
