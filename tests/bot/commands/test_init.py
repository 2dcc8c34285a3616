"""`signoff init`."""

import json
import os
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from harness import MAYA, play
from signoff.bot.setup.agents_file import read_agents_file
from signoff.bot.setup.settings import load_settings
from signoff.sandbox import Call


def linked(output):
    link = urlsplit(re.search(r"^https://api\.slack\.com/apps\?new_app=1&\S+$", output, re.M)[0])
    return json.loads(parse_qs(link.query)["manifest_json"][0])


async def test_the_starter_files_pass_the_doctor_and_serve_an_approval(world, signoff):
    output = await signoff("init")
    assert linked(output) == yaml.safe_load(Path("manifest.yml").read_text())
    assert Path(".env").stat().st_mode & 0o077 == 0

    os.environ["SLACK_API_URL"] = world.slack.api_url
    unfilled = await signoff.run("doctor", "agents.py")
    assert unfilled.exit_code == 1 and "SLACK_BOT_TOKEN is not set" in unfilled.output
    settings = Path(".env").read_text().replace("BOT_TOKEN=", f"BOT_TOKEN={world.slack.bot_token}")
    Path(".env").write_text(settings.replace("APP_TOKEN=", f"APP_TOKEN={world.slack.app_token}"))
    assert (await signoff("doctor", "agents.py")).endswith("Ready to serve.\n")

    world.model.script = play(Call("find_order", order="A-1001"), Call("refund", order="A-1001", amount="120"))
    await world.serve(*read_agents_file(Path("agents.py")).agents)
    await world.ask("refund order A-1001")
    await world.slack.click(MAYA, await world.card(), "Approve")
    await world.saying("Refunded 120 for A-1001")


async def test_nothing_is_overwritten(signoff):
    Path(".env").write_text("MINE=1\n")
    Path("agents.py").symlink_to("elsewhere.py")
    output = await signoff("init", "--command", "ops")

    assert Path(".env").read_text() == "MINE=1\n" and not Path("elsewhere.py").exists()
    assert "Kept .env" in output and "Wrote manifest.yml" in output and "Set SIGNOFF_COMMAND=/ops" in output


async def test_a_command_and_an_address_reach_the_manifest_and_the_settings(signoff, monkeypatch):
    app = linked(await signoff("init", "new/bot", "--command", "Ops", "--url", "https://bot.example.com/"))
    monkeypatch.chdir("new/bot")
    settings, (command,) = load_settings(), app["features"]["slash_commands"]

    assert command["command"] == settings.signoff_command == "/ops"
    assert settings.signoff_public_url == "https://bot.example.com"
    addresses = {app["settings"][part]["request_url"] for part in ("event_subscriptions", "interactivity")}
    assert addresses == {command["url"]} == {"https://bot.example.com/slack/events"}
    assert app["settings"]["socket_mode_enabled"] is False and "SLACK_SIGNING_SECRET=" in Path(".env").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--command", "two words"], "--command is wrong"),
        (["--url", "bot.example.com"], "--url is wrong"),
        (["a-file"], "init takes a folder"),
        (["agents.py"], "init takes a folder"),
        (["a-file/app"], "a-file/app/agents.py cannot be written: Not a directory"),
    ],
)
async def test_bad_input_writes_nothing(signoff, words, cause):
    Path("a-file").touch()
    assert cause in await signoff.refusal("init", *words)
    assert os.listdir() == ["a-file"]


async def test_a_virtual_environment_named_env_is_not_taken_for_the_settings(signoff):
    Path(".env").mkdir()
    assert ".env cannot be written, since a folder has that name" in await signoff.refusal("init")
