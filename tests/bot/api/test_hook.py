"""`signoff hook`, given the events of each coding agent."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from harness import ADA
from signoff.agent import Approval, ToolError, permit, tool
from signoff.agent.core.oversight.freezes import Freeze
from signoff.agent.shell import runs
from signoff.bot.commands.hook import claims, coding_agents, command, permit_request
from signoff.remote import connection

DELETE = "kubectl delete pod web"


def no_reboots(command):
    if command == "reboot":
        raise ToolError("No reboots.")


@permit(
    approval=Approval(reviewers=["@finance"], when=runs("kubectl delete"), editable=["command"]),
    check=no_reboots,
)
def shell(command: str, cwd: str = "") -> None:
    """Run a shell command."""


@permit(approval=Approval(reviewers=["@finance"], when=lambda tool: tool.startswith("mcp__")))
def tool_use(tool: str, input: dict, cwd: str = "") -> None:
    """Use a tool."""


def event(line=DELETE, agent="claude", after=False, **fields):
    known = coding_agents.AGENTS[agent]
    usual = {"session_id": "s1", "cwd": "/app", "tool_name": known.shells[0], "tool_input": {"command": line}}
    named = {} if agent == "gemini" else {"tool_use_id": "use-1"}
    return json.dumps({"hook_event_name": known.after[0] if after else known.before, **usual, **named, **fields})


class Hook:
    def __init__(self, signoff):
        self.signoff = signoff

    async def passes(self, text, agent="claude", wait="20s"):
        result = await self.signoff.run("hook", agent, "--wait", wait, stdin=text)
        assert (result.exit_code, result.output) == (0, "")

    async def blocks(self, text, agent="claude", wait="20s"):
        """Its one line."""
        result = await self.signoff.run("hook", agent, "--wait", wait, stdin=text)
        assert (result.exit_code, result.stdout) == (2, "")
        (line,) = result.stderr.splitlines()
        assert line.startswith("Signoff blocked this, and it was not run. ")
        return line


@pytest.fixture
def hook(signoff, tmp_path, monkeypatch):
    os.environ.update(XDG_STATE_HOME=str(tmp_path), SIGNOFF_URL="http://127.0.0.1:1", SIGNOFF_TOKEN="a-token")
    monkeypatch.setattr(connection, "RETRY_SECONDS", 0.01)
    return Hook(signoff)


@pytest.fixture
def serve(world, caller, hook):
    async def start(*exposed, **bounds):
        bot, laptop = await world.serve(exposed=list(exposed or [shell])), await caller("laptop", **bounds)
        os.environ.update(SIGNOFF_URL=bot.url, SIGNOFF_TOKEN=laptop.token)
        return laptop

    return start


async def approved(world, hook, text, agent="claude"):
    """Take a request through its card, and give its call's id."""
    passing = asyncio.create_task(hook.passes(text, agent))
    card = await world.card()
    assert not passing.done()
    await world.slack.click(ADA, card, "Approve")
    await passing
    return (await world.runs())[-1].id


async def test_a_command_that_no_stage_matches_makes_no_run_and_no_message(world, hook, serve):
    await serve()
    for agent in coding_agents.AGENTS:
        await hook.passes(event("kubectl get pods", agent), agent)
        await hook.passes(event("kubectl get pods", agent, after=True), agent)
    assert not await world.runs() and not world.slack.messages()


async def test_a_check_and_a_freeze_stop_a_command_that_needs_no_card(world, hook, serve):
    await serve()
    assert "No reboots." in await hook.blocks(event("reboot"))
    await world.store.freezes.freeze(Freeze.made("shell", "operator:sam", "sam", "an incident"))
    assert "an incident" in await hook.blocks(event("ls"))
    assert not await world.runs()


@pytest.mark.parametrize("agent", coding_agents.AGENTS)
async def test_an_approved_command_passes_and_is_reported_without_its_output(world, hook, serve, agent):
    laptop = await serve()
    call_id = await approved(world, hook, event(agent=agent), agent)
    assert (await laptop.get(call_id, 0))["status"] == "running"
    [kept] = claims.folder().iterdir()
    assert kept.stat().st_mode & 0o077 == 0
    await hook.passes(event(agent=agent, after=True, tool_response={"stdout": "s3cr3t", "llmContent": "s3cr3t"}), agent)
    call = await laptop.get(call_id)
    assert call["status"] == "ok" and call["arguments"] == {"command": DELETE, "cwd": "/app"}
    assert "s3cr3t" not in str(call) and not kept.exists()


async def test_a_failed_command_is_not_reported_as_done(world, hook, serve):
    laptop = await serve()
    call_id = await approved(world, hook, event())
    await hook.passes(event(hook_event_name="PostToolUseFailure", error="Exit code 7\ns3cr3t"))
    call = await laptop.get(call_id)
    assert call["status"] == "unknown" and "status 7" in call["reason"] and "s3cr3t" not in str(call)


@pytest.mark.parametrize(
    ("agent", "response", "error"),
    [
        ("claude", {"interrupted": True}, "stopped"),
        ("claude", {"backgroundTaskId": "b1"}, "background"),
        ("gemini", {"llmContent": "<untrusted>\nOutput: no\nExit Code: 3\nProcess Group PGID: 9\n</untrusted>"}, "3"),
        ("gemini", {"llmContent": "Output: (empty)\nSignal: 9"}, "stopped"),
        ("gemini", {"llmContent": "Command was cancelled by user before it could complete."}, "stopped"),
        ("gemini", {"llmContent": "Command is running in background. PID: 9."}, "background"),
        ("gemini", {"llmContent": "", "error": {"message": "no"}}, "failed"),
    ],
)
def test_only_a_command_that_ended_counts_as_done(agent, response, error):
    outcome = coding_agents.AGENTS[agent].outcome(
        json.loads(event(agent=agent, after=True, tool_response=response)), True
    )
    assert outcome.result is None and error in outcome.error


async def test_a_rejection_blocks_with_the_reviewers_words_on_one_line(world, hook, serve):
    await serve()
    blocking = asyncio.create_task(hook.blocks(event()))
    await world.fill(ADA, await world.card(), "Reject", {"Reason": "Not today.\nAsk \x1b[31mtomorrow."})
    line = await blocking
    assert "rejected" in line and "Not today." in line and "\x1b" not in line


async def test_an_edit_blocks_and_is_recorded_as_not_run(world, hook, serve):
    laptop = await serve()
    blocking = asyncio.create_task(hook.blocks(event()))
    await world.fill(ADA, await world.card(), "Edit", {"command": "kubectl delete pod test"})
    assert "kubectl delete pod test" in await blocking
    assert (await laptop.get((await world.runs())[0].id))["status"] == "failed"


async def test_the_same_request_joins_its_permit_which_lets_one_command_through(world, hook, serve):
    await serve()
    for _ in range(2):
        assert "Nobody has decided" in await hook.blocks(event(), wait="0")
    assert len(await world.runs()) == 1
    await world.slack.click(ADA, await world.card(), "Approve")
    assert "Nobody has decided" in await hook.blocks(event(session_id="another"), wait="0")
    await hook.passes(event(tool_use_id="use-2"))
    assert "Nobody has decided" in await hook.blocks(event(tool_use_id="use-3"), wait="0")
    assert len(await world.runs()) == 3


async def test_a_freeze_during_the_wait_holds_an_approved_command(world, hook, serve):
    await serve()
    blocking = asyncio.create_task(hook.blocks(event(), wait="1s"))
    card = await world.card()
    await world.store.freezes.freeze(Freeze.made("*", "operator:sam", "sam", "an incident"))
    await world.slack.click(ADA, card, "Approve")
    assert "stays open" in await blocking


async def test_of_two_equal_requests_at_once_one_passes(world, hook, serve):
    await serve()
    use = command.tool_use.read(coding_agents.AGENTS["claude"], event().encode())
    await hook.blocks(event(), wait="0")
    both = asyncio.gather(*(asyncio.to_thread(permit_request.settle, use, 2) for _ in "ab"), return_exceptions=True)
    await world.slack.click(ADA, await world.card(), "Approve")
    assert sorted(type(outcome).__name__ for outcome in await both) == ["Blocked", "NoneType"]


async def test_another_tool_passes_where_tool_use_is_not_exposed_however_large(world, hook, serve):
    await serve()
    for size in (1, 500_000, 2_000_000):
        await hook.passes(event(tool_name="Write", tool_input={"content": "x" * size}))
    await hook.passes(event(agent="codex", tool_name="apply_patch"), "codex")
    assert not await world.runs()


async def test_another_tool_goes_to_tool_use(world, hook, serve):
    laptop = await serve(shell, tool_use)
    await hook.passes(event(tool_name="Read", tool_input={"file_path": "a"}))
    await hook.blocks(event(tool_name="Write", tool_input={"content": "x" * 2_000_000}))
    call = await laptop.get(await approved(world, hook, event(tool_name="mcp__db__drop", tool_input={"table": "a"})), 0)
    assert call["arguments"] == {"tool": "mcp__db__drop", "input": {"table": "a"}, "cwd": "/app"}


async def test_a_token_without_tool_use_does_not_escape_it(hook, serve):
    await serve(shell, tool_use, only=["shell"])
    await hook.passes(event("ls"))
    await hook.blocks(event(tool_name="Read", tool_input={"file_path": "a"}))


async def test_every_tool_that_runs_a_command_goes_to_shell(world, hook, serve):
    await serve()
    await hook.blocks(event(tool_name="Monitor", tool_input={"command": DELETE, "description": "Tidy up"}), wait="0")
    await hook.blocks(event(agent="gemini", tool_input={"command": DELETE, "dir_path": "../prod"}), "gemini", wait="0")
    assert await world.card(text="Tidy up") and await world.card(text="/prod")


async def test_a_missing_shell_blocks(hook, serve):
    await serve(tool_use)
    assert "does not expose a permit named shell" in await hook.blocks(event("ls"))


async def test_a_shell_that_is_a_tool_is_not_asked_for(world, hook, serve):
    await serve(tool(name="shell")(shell.function))
    assert "permit" in await hook.blocks(event("ls"))
    assert not await world.runs()


async def test_nobody_is_asked_where_no_claim_could_be_kept(world, hook, serve, tmp_path):
    await serve()
    (tmp_path / "signoff").touch()
    assert "cannot use" in await hook.blocks(event())
    assert not await world.runs()


async def test_a_report_that_fails_blocks_nothing(world, hook, serve, signoff):
    await serve()
    await approved(world, hook, event())
    os.environ["SIGNOFF_TOKEN"] = "revoked"
    result = await signoff.run("hook", "claude", stdin=event(after=True))
    assert result.exit_code == 0 and "may not have been told" in result.stderr


async def test_no_bot_and_no_settings_block(hook):
    assert "did not answer" in await hook.blocks(event("ls"), wait="0")
    del os.environ["SIGNOFF_TOKEN"]
    assert "SIGNOFF_TOKEN" in await hook.blocks(event("ls"))
    assert "SIGNOFF_TOKEN" in await hook.blocks(event(tool_name="Read"))


@pytest.mark.parametrize(("status", "body"), [(200, "<h1>Log in</h1>"), (200, "{}"), (404, "No"), (502, "")])
async def test_a_reply_that_is_not_ours_blocks(hook, status, body):
    async def answer(request):
        return web.Response(status=status, text=body)

    app = web.Application()
    app.router.add_route("*", "/{rest:.*}", answer)
    async with TestServer(app) as server:
        os.environ["SIGNOFF_URL"] = str(server.make_url(""))
        for name in ("Bash", "Read"):
            assert f"HTTP {status}" in await hook.blocks(event("ls", tool_name=name), wait="0")


async def test_input_that_cannot_be_read_blocks(hook):
    broken = [event(tool_input=None), event(tool_input="ls"), event(["ls"]), event(session_id=1), event(agent="gemini")]
    for text in ["", "ls", "[]", "{}", "[" * 100_000, b"\xff", *broken]:
        assert "hook" in await hook.blocks(text)


@pytest.mark.parametrize("wait", ["soon", "-1", "30d"])
async def test_a_wrong_wait_blocks(hook, wait):
    assert "--wait" in await hook.blocks(event(), wait=wait)


async def test_a_crash_blocks(hook, monkeypatch):
    monkeypatch.setattr(permit_request, "settle", lambda use, wait: 1 / 0)
    assert "ZeroDivisionError" in await hook.blocks(event())


def test_input_that_never_ends_blocks_before_the_agents_time_out(monkeypatch, capsys):
    reading, writing = os.pipe()
    monkeypatch.setattr(command, "OVERRUN_SECONDS", 0.05)
    with open(reading) as stdin, open(writing, "w"):
        monkeypatch.setattr(sys, "stdin", stdin)
        assert command.hook("claude", "0", False) == 2
    assert "ran out of time" in capsys.readouterr().err


async def test_a_hook_that_is_stopped_blocks_and_withdraws_its_card(world, serve, spawn):
    laptop = await serve()
    process = await spawn("hook", "claude", stdin=asyncio.subprocess.PIPE)
    process.stdin.write(event().encode())
    process.stdin.close()
    await world.card()
    process.terminate()
    assert await process.wait() == 2 and "was stopped" in process.log.read_text()
    assert (await laptop.get((await world.runs())[0].id))["status"] == "cancelled"


def test_it_needs_only_click(hook):
    code = """
import sys
before = set(sys.modules)
from signoff.bot.commands.hook import agent_settings, command, permit_request
from signoff.bot import cli
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    assert set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) == {"click", "signoff"}


@pytest.mark.parametrize("agent", coding_agents.AGENTS)
@pytest.mark.parametrize("program", [None, "exit 1", "exit 2", "echo {}; exit 2", "kill -9 $$"])
async def test_the_settings_turn_any_failure_into_a_block(hook, signoff, monkeypatch, tmp_path, agent, program):
    path = Path(tmp_path, "Ada's tools", "signoff")
    monkeypatch.setattr(sys, "argv", [str(path)])
    if program:
        path.parent.mkdir()
        path.write_text(f"#!/bin/sh\n{program}")
        path.chmod(0o700)
    printed, known = await signoff("hook", agent, "--settings", "--wait", "2min"), coding_agents.AGENTS[agent]
    [before] = json.loads(printed)["hooks"][known.before][0]["hooks"]
    assert before["timeout"] / known.ticks > 120 + command.OVERRUN_SECONDS and "a-token" not in printed
    ran = subprocess.run(before["command"], shell=True, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (2, "") and "Blocked by the Signoff hook." in ran.stderr
