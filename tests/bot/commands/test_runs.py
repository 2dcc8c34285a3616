"""`signoff runs` and `signoff show`."""

import json
import os
import re
from datetime import timedelta
from pathlib import Path

import pytest
from harness import ADA, DAN, MAYA, play
from pydantic import BaseModel, SecretStr
from signoff.agent import Agent, Approval, Context, Person, tool, workflow
from signoff.agent.core import decisions
from signoff.bot.setup.find_store import open_store
from signoff.bot.setup.settings import Settings
from signoff.sandbox import Call

HOSTILE = "ok\x1b[2J\x1b]0;owned\x07\r\nforged line\x9b31m\u202e\x7f"


async def test_runs_are_listed_newest_first_and_filtered(shop, signoff):
    old = await shop.waiting("the old one", DAN)
    await signoff("cancel", old)
    await shop.settled()
    shop.clock.advance(hours=2)
    new = await shop.waiting("the new one")

    async def listed(*filters):
        return [run["id"] for run in await signoff.json("runs", *filters)]

    heading, first, second = (await signoff("runs")).splitlines()
    assert heading.split() == ["RUN", "STARTED", "AGENT", "REQUESTER", "STATUS", "WAITS", "ON", "REQUEST"]
    assert re.fullmatch(rf"{new}  \S+Z  support  Maya +waiting \(approval\)  refund +the new one", first)
    assert re.fullmatch(rf"{old}  \S+Z  support  Dan +cancelled +- +the old one", second)
    assert await listed("--status", "Waiting") == await listed("--since", "1h") == await listed("--limit", 1) == [new]
    assert await listed("--requester", "udan") == await listed("--requester", "Dan@Example.com") == [old]
    assert await listed("--until", "1 hour ago") == [old]
    assert await listed("--status", "waiting", "--status", "cancelled", "--agent", "Support") == [new, old]
    assert await listed("--agent", "billing") == []
    assert "newest 1" in (await signoff.run("runs", "--limit", 1)).stderr


async def test_listing_the_waiting_runs_reads_no_finished_one(shop, signoff):
    finished = await shop.waiting()
    await signoff("cancel", finished)
    await shop.settled()
    waiting = await shop.waiting()
    await shop.settled()
    await shop.store.connection.command("HSET", shop.store.connection.key("run", finished), "format", "damaged")

    assert finished in (await signoff.run("runs")).stderr
    for filters in ([], ["--requester", MAYA]):
        result = await signoff.run("runs", "--status", "waiting", *filters)
        assert waiting in result.stdout and result.stderr == ""


async def test_show_numbers_the_steps_and_says_what_is_awaited(shop, signoff):
    run = await shop.waiting()
    shown, data = await signoff("show", run), await signoff.json("show", run)

    assert shown.startswith(f"Run {run} of support for Maya: waiting\n")
    assert re.search(r"^1  \S+Z  Maya asked support: refund it$", shown, re.M)
    assert re.search(
        rf'^{run}-w1 +approval +{run}-c1 +@finance +refund {{"order": "A-1001", "amount": "120"', shown, re.M
    )
    events = await (await shop.store.open(run)).events()
    assert [(step["step"], step["type"]) for step in data["steps"]] == [(n, e.type) for n, e in enumerate(events, 1)]
    assert await signoff("show", f" {run.upper()}-C1 ") == shown


async def test_a_secret_is_in_no_output_even_if_it_was_typed_and_returned(shop, signoff):
    run = await shop.waiting("refund it, the pin is pin-7741")
    commands = [("runs",), ("runs", "--json"), ("show", run, "--full"), ("show", run, "--json")]
    commands += [("audit",), ("audit", "--json"), ("audit", "--csv")]
    printed = [await signoff(*words) for words in commands]
    await shop.slack.click(ADA, await shop.card(), "Approve")
    await shop.saying("Results:")
    printed += [await signoff(*words) for words in commands]

    for output in printed:
        assert "7741" not in output and "the pin is" in output


async def test_show_masks_short_secrets_and_those_of_calls_that_were_never_valid(configured, signoff):
    @tool
    def unlock(door: int, pin: SecretStr) -> str:
        return "open"

    configured.model.script = play(Call("unlock", door="back", pin="first-guess"), Call("unlock", door=1, pin="q7z"))
    await configured.serve(Agent("porter", tools=[unlock]))
    await configured.ask()
    await configured.saying("Results:")

    shown = await signoff("show", (await configured.runs())[0].id, "--full")
    assert "first-guess" not in shown and "q7z" not in shown and '"door": 1' in shown


async def test_show_has_words_for_a_workflow_and_keeps_its_private_text(configured, signoff):
    class Login(BaseModel):
        password: SecretStr

    @tool
    def revoke() -> str:
        return "revoked"

    @workflow
    async def access(ctx: Context) -> str:
        await ctx.approve("Grant it?", [Approval(reviewers=[ADA]), Approval(reviewers=[DAN])])
        await ctx.defer(revoke, after=timedelta(hours=2))
        await ctx.tell("the key is 5150", private=True)
        await ctx.ask("Choose a password", Login)
        return "granted"

    await configured.serve(access)
    await configured.ask("go")
    await configured.slack.click(ADA, await configured.card(), "Approve")
    await configured.settled()
    await configured.slack.click(DAN, await configured.card(), "Approve")
    await configured.saying("Choose a password")
    journal = await configured.store.open((await configured.runs())[0].id)
    await journal.commit(lambda run, now: decisions.answer(run, run.open_waits[-1], MAYA, True, {"password": "x9q"}))
    await configured.saying("granted")

    shown = await signoff("show", journal.run.id)
    for words in ("Ada voted", "A stage passed", "was deferred to", "private message", "The run ended, done", "timer"):
        assert words in shown
    assert "5150" not in shown and "x9q" not in shown


async def test_stored_text_reaches_the_terminal_as_text(shop, signoff):
    shop.model.script = play([HOSTILE, Call("refund", order=HOSTILE, amount=1, pin="1234")])
    asked = decisions.ask("support", HOSTILE, Person(MAYA, HOSTILE))
    run = await shop.store.start(asked)
    await shop.settled()

    for words in (["runs"], ["show", run], ["show", run, "--full"], ["audit"]):
        for output in (await signoff(*words), await signoff(*words, "--json")):
            assert "owned" in output
            assert all(line.isprintable() and not line.startswith("forged") for line in output.split("\n"))
    assert (await signoff.json("show", run))["request"] == HOSTILE
    assert (await signoff.refusal("reassign", run, "@" + HOSTILE)).isprintable()


async def test_commands_find_the_private_stores_and_keep_the_demos_apart(signoff):
    assert "REDIS_URL" in await signoff.refusal("runs")
    assert "has not been run" in await signoff.refusal("runs", "--demo")

    async def start_in(folder):
        async with open_store(Settings(), Path("data", folder).resolve()) as store:
            return await store.start(decisions.ask("support", "hello", Person(MAYA)))

    in_demo = await start_in("demo")
    fallen_back = await signoff.run("runs")
    assert in_demo in fallen_back.stdout and "signoff demo" in fallen_back.stderr
    embedded = await start_in("store")
    assert [run["id"] for run in await signoff.json("runs")] == [embedded]
    os.environ.update(REDIS_URL="not even an address", SLACK_BOT_TOKEN="wrong", SIGNOFF_NAMESPACE="production")
    assert [run["id"] for run in await signoff.json("runs", "--demo")] == [in_demo]


@pytest.mark.parametrize("command", ["show", "cancel", "retry"])
async def test_an_unknown_or_damaged_run_is_named(configured, signoff, command):
    run = await configured.store.start(decisions.ask("support", "hello", Person(MAYA)))
    await configured.store.connection.command("HSET", configured.store.connection.key("run", run), "version", "x")

    assert "There is no run 0123456789abcdef" in await signoff.refusal(command, "0123456789abcdef")
    assert "'A-1001' is not a run id" in await signoff.refusal(command, "A-1001")
    assert f"Run {run} has damaged data" in await signoff.refusal(command, run)


async def test_a_data_folder_that_cannot_be_read_is_named(signoff):
    Path("data").symlink_to("data")
    assert "(SIGNOFF_DATA_DIR) cannot be read: Too many levels" in await signoff.refusal("runs")


@pytest.mark.parametrize("filters", [[], ["--requester", MAYA], ["--status", "running"]])
async def test_runs_that_cannot_be_read_are_named_beside_the_list(configured, signoff, filters):
    store = configured.store
    damaged, sound, newer = [await store.start(decisions.ask("support", "hello", Person(MAYA))) for _ in range(3)]
    await store.connection.command("HSET", store.connection.key("run", damaged), "version", "x")
    await store.connection.command("HSET", store.connection.key("run", newer), "format", 999)

    result = await signoff.run("runs", "--json", *filters)

    assert result.exit_code == 0
    assert [run["id"] for run in json.loads(result.stdout)] == [sound]
    assert f"Left out: Run {damaged} has damaged data" in result.stderr
    assert f"Left out: Run {newer} was stored by a newer Signoff" in result.stderr


async def test_show_names_a_timer_that_has_closed(configured, signoff):
    @workflow
    async def nap(ctx: Context) -> str:
        await ctx.sleep(timedelta(0))
        return "Rested."

    await configured.serve(nap)
    await configured.ask("nap")
    await configured.saying("Rested.")
    assert "Closed timer w1 of sleep (c1)" in await signoff("show", (await configured.runs())[0].id)


async def test_a_run_that_cannot_be_shown_is_named_and_spoils_no_list(shop, signoff):
    bad, sound = await shop.waiting(), await shop.waiting()
    await shop.settled()
    head = json.loads((await shop.store.open(bad)).run.model_dump_json())
    head["waits"]["1"]["call"] = 99
    await shop.store.connection.command("HSET", shop.store.connection.key("run", bad), "head", json.dumps(head))
    result = await signoff.run("runs")
    assert result.exit_code == 0 and sound in result.stdout and f"run {bad} cannot be shown" in result.stderr
