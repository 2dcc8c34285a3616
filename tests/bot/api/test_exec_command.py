"""`signoff exec`, and what it shares with `signoff call`, as processes that can import only click and Signoff."""

import asyncio
import contextlib
import os
import signal
import sys
from pathlib import Path
from subprocess import PIPE

import click
import pytest
from harness import ADA, BEN, ROOT
from signoff.agent import Approval, permit

APPEND = ("--", "sh", "-c", "echo ran >> ledger")


@permit(approval=Approval(reviewers=["@finance"], editable=["plan"]))
def release(command: str, plan: str = "") -> None:
    """Run a release."""


@permit
def free(command: list[str]) -> None:
    """Needs nobody."""


@permit
def wordless() -> None:
    """Has no command."""


@pytest.fixture
async def ci(world, caller, deploy):
    bot, made = await world.serve(exposed=[release, free, wordless, deploy]), await caller()
    os.environ.update(SIGNOFF_URL=bot.url, SIGNOFF_TOKEN=made.token)
    return made


@pytest.fixture
async def slim(tmp_path_factory):
    """Starts `signoff` as `pip install --no-deps` leaves it."""
    site, started = tmp_path_factory.mktemp("site"), []
    (site / "signoff").symlink_to(ROOT)
    (site / "click").symlink_to(Path(click.__file__).parent)
    # SIGINT is ignored in a job that a script has put in the background, as CI may have with these tests.
    program = "import signal; signal.signal(2, signal.default_int_handler); from signoff.bot.cli import main; main()"

    async def start(*words):
        options = {"env": os.environ | {"PYTHONPATH": str(site)}, "stdout": PIPE, "stderr": PIPE}
        command = (sys.executable, "-S", "-c", program, *words)
        started.append(await asyncio.create_subprocess_exec(*command, start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def ended(process):
    """Its exit status and standard error."""
    said = (await asyncio.wait_for(process.communicate(), 30))[1].decode()
    assert "Traceback" not in said, said
    return process.returncode, said


def runs():
    return Path("ledger").read_text().count("ran") if Path("ledger").exists() else 0


async def only_call(world, ci):
    [run] = await world.runs()
    return await ci.get(run.id, wait=0)


async def test_it_runs_the_command_once_approved_and_not_again_under_the_same_key(world, ci, slim):
    Path("plan.txt").write_text("1 to add\n")
    words = ("exec", "release", "--file", "plan=plan.txt", "--key", "build-7", "--started-by", "ben@example.com")
    process = await slim(*words, *APPEND)
    card = await world.card(text="1 to add")
    await world.slack.click(BEN, card, "Approve")
    await world.settled()
    assert (await only_call(world, ci))["status"] == "waiting" and runs() == 0
    await world.slack.click(ADA, card, "Approve")
    assert [(await ended(process))[0], (await ended(await slim(*words, *APPEND)))[0], runs()] == [0, 0, 1]
    call = await only_call(world, ci)
    assert (call["status"], call["arguments"]["command"]) == ("ok", "sh -c 'echo ran >> ledger'")


@pytest.mark.parametrize(
    ("button", "values", "cause", "status"),
    [("Reject", {"Reason": "Not today"}, "Not today", "rejected"), ("Edit", {"plan": "Other"}, "edited", "failed")],
)
async def test_a_rejection_or_an_edit_runs_nothing(world, ci, slim, button, values, cause, status):
    process = await slim("exec", "release", *APPEND)
    await world.fill(ADA, await world.card(), button, values)
    code, said = await ended(process)
    assert (code, runs(), (await only_call(world, ci))["status"]) == (125, 0, status) and cause in said


async def test_it_exits_as_a_failed_command_does_and_that_key_never_runs_again(world, ci, slim):
    words = ("exec", "free", "--key", "k", "--", "sh", "-c", "echo ran >> ledger; exit 7", "--help", "--")
    assert [(await ended(await slim(*words)))[0] for _ in range(2)] == [7, 125]
    assert (runs(), (await only_call(world, ci))["status"]) == (1, "unknown")


async def test_a_program_that_cannot_be_started_is_reported_as_not_run(world, ci, signoff):
    Path("broken").write_text("no first line")
    Path("broken").chmod(0o755)
    assert (await signoff.run("exec", "free", "--", "./broken")).exit_code == 125
    assert (await only_call(world, ci))["status"] == "failed"


@pytest.mark.parametrize(
    ("words", "number", "code"),
    [
        (("exec", "release", "--key", "k", *APPEND), signal.SIGTERM, 125),
        (("exec", "release", *APPEND), signal.SIGINT, 125),
        (("call", "deploy", "version=1"), signal.SIGTERM, 1),
    ],
)
async def test_a_signal_withdraws_the_card(world, ci, slim, words, number, code):
    process = await slim(*words)
    await world.card()
    process.send_signal(number)
    assert (await ended(process))[0] == code
    await world.settled()
    assert ((await only_call(world, ci))["status"], world.cards(), runs()) == ("cancelled", [], 0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_is_passed_to_a_running_command_whose_end_is_reported(world, ci, slim, number):
    process = await slim("exec", "free", "--", "sh", "-c", "echo ran >> ledger; exec sleep 30")
    await world.until(runs)
    process.send_signal(number)
    assert ((await ended(process))[0], (await only_call(world, ci))["status"]) == (128 + number, "unknown")


@pytest.mark.parametrize(("key", "status"), [((), "cancelled"), (("--key", "k"), "waiting")])
async def test_a_timeout_runs_nothing_and_leaves_open_only_a_call_with_a_key(world, ci, signoff, key, status):
    assert (await signoff.run("exec", "release", "--timeout", "0.1", *key, *APPEND)).exit_code == 125
    assert (runs(), (await only_call(world, ci))["status"]) == (0, status)


async def test_each_mistake_is_named_exits_125_and_asks_nobody(world, ci, signoff):
    Path("binary").write_bytes(b"\xff")
    Path("huge").write_text("x" * 1_000_001)
    for words, cause in [
        (("release", "true"), "Put --"),
        (("release", "--"), "Put --"),
        (("release", "--nope", *APPEND), "No such option"),
        (("relaese", *APPEND), "Did you mean release?"),
        (("deploy", *APPEND), "not a permit"),
        (("wordless", *APPEND), "no parameter `command`"),
        (("release", "command=true", *APPEND), "leave out command="),
        (("release", "--", "true && true"), "sh -c"),
        (("release", "--key", "", *APPEND), "--key"),
        (("release", "--timeout", "soon", *APPEND), "--timeout"),
        (("release", "--started-by", "nobody@example.com", *APPEND), "nobody@example.com"),
        (("release", "--file", "plan", *APPEND), "NAME=PATH"),
        (("release", "--file", "plan=missing", *APPEND), "missing cannot be read"),
        (("release", "--file", "plan=binary", *APPEND), "not UTF-8"),
        (("release", "--file", "plan=huge", *APPEND), "over the limit"),
    ]:
        result = await signoff.run("exec", *words)
        assert result.exit_code == 125 and cause in result.stderr, result.output
    assert "signoff exec release" in await signoff.refusal("call", "release", "command=true")
    assert await world.runs() == [] and runs() == 0


async def test_a_full_install_reads_the_env_file_and_keeps_it_from_the_command(ci, signoff, slim):
    Path(".env").write_text(f"SIGNOFF_TOKEN={os.environ.pop('SIGNOFF_TOKEN')}\n")
    code, said = await ended(await slim("call", "deploy"))
    assert code == 1 and ".env is read only where" in said
    await signoff("exec", "free", "--", "sh", "-c", 'echo "ran$SIGNOFF_TOKEN" > ledger')
    assert Path("ledger").read_text() == "ran\n"


async def test_without_its_dependencies_a_mistake_is_still_one_line(slim):
    for words, cause in [(("call", "x", "--timeout", "soon", "y"), "NAME=VALUE"), (("runs",), "without --no-deps")]:
        code, said = await ended(await slim(*words))
        assert code == 1 and cause in said and len(said.splitlines()) == 1
