"""Triggers in the agents file, and what the commands say of them."""

import re
from pathlib import Path

import pytest
import yaml
from signoff.agent import Webhook
from signoff.bot.setup.agents_file import read_agents_file
from signoff.bot.setup.errors import SetupError

HEAD = """
from signoff.agent import Agent, OnMessage, Schedule, Webhook, tool, workflow

@tool
def look() -> str:
    return "fine"

@workflow
async def sweep(days: int) -> str:
    return "swept"

triage = Agent("triage", tools=[look])
TO = {"channel": "#ops", "owners": ["@finance"]}
DAILY = {"cron": "0 9 * * *", "timezone": "Asia/Tokyo", **TO}
"""
ALL = """triggers = [
    Schedule("Weekly", sweep, {"days": 7}, **DAILY),
    Webhook("alerts", triage, "Look.", **TO),
    OnMessage("pages", triage, "Look.", senders=["B012", "@nobody"], channel="<#COPS|ops>", owners="ADA@example.com"),
]"""


def written(text):
    Path("agents.py").write_text(HEAD + text)
    return Path("agents.py")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ('Webhook("my alerts", triage, "Go.", **TO)', "'my alerts' is no name for a trigger"),
        ('Webhook("a", look, "Go.", **TO)', "trigger a: `agent` must be an Agent or a workflow"),
        ('Webhook("a", triage, **TO)', "trigger a: `request` must be text"),
        ('Webhook("a", triage, lambda body: "Go.", **TO)', "trigger a: `request` must be text"),
        ('Webhook("a", sweep, "Go.", **TO)', "trigger a: `request` does not fit the workflow sweep"),
        ('Schedule("a", sweep, {"days": "many"}, **DAILY)', "trigger a: `request` does not fit .* days"),
        ('Schedule("a", sweep, lambda: {"days": 1}, **DAILY)', "trigger a: `request` does not fit"),
        ('Webhook("a", triage, "Go.", key="groupKey", **TO)', "trigger a: `key` must be a function"),
        ('Webhook("a", triage, "Go.", key=lambda b: b, **TO)', "trigger a: `key` takes 'b', which is not one of: body"),
        ('Webhook("a", triage, "Go.", at_once=0, **TO)', "trigger a: `at_once` must be a whole number"),
        ('Webhook("a", triage, "Go.", channel="", owners="@a")', "trigger a: `channel` must be"),
        ('Webhook("a", triage, "Go.", channel="@ada", owners="@a")', "trigger a: `channel` must be"),
        ('Webhook("a", triage, "Go.", channel="#a", owners=[])', "trigger a: `owners` is empty"),
        ('Webhook("a", triage, "Go.", channel="#a", owners=["ada"])', "trigger a: the owner 'ada' is no user id"),
        ('OnMessage("a", triage, "Go.", senders=["Alertmanager"], **TO)', "trigger a: the sender 'Alertmanager'"),
        ('Schedule("a", triage, "Go.", **DAILY | {"cron": "0 9 * *"})', "trigger a: .* is not cron text"),
        ('Schedule("a", triage, "Go.", **DAILY | {"timezone": "Mars"})', "trigger a: 'Mars' is no time zone"),
        ('Webhook("a", triage, "Go.", **TO), Webhook("A", triage, "Go.", **TO)', "two named 'a'"),
        ('Webhook("a", triage, "Go.", **TO), triage', "which is no Schedule"),
        ('Webhook("a", triage, "Go.", **TO), Webhook("b", Agent("triage"), "Go.", **TO)', "trigger b: another agent"),
    ],
)
def test_a_bad_trigger_stops_start_up_with_its_name_and_the_cause(entries, cause):
    with pytest.raises(SetupError, match=cause):
        read_agents_file(written(f"triggers = [{entries}]"))


@pytest.mark.parametrize("value", ['["refund", "cancel"]', '{"a": 1}', "len", "__import__('decimal').Decimal(1)"])
def test_a_file_may_use_the_name_for_something_else(value):
    file = read_agents_file(written(f"agents = [triage]\ntriggers = {value}"))
    assert file.triggers == [] and "`triggers` is ignored" in file.warnings[0]


async def test_an_owner_whom_slack_does_not_know_is_pointed_out(world, triage, caplog):
    await world.serve(triggers=[Webhook("alerts", triage, "Go.", channel="#ops", owners=["@secuirty", "@security"])])
    await world.until(lambda: "has the owner @secuirty" in caplog.text)
    assert "owner @security" not in caplog.text


@pytest.mark.parametrize("line", ["alerts = {}", "trigger = [{}]"])
def test_a_trigger_that_is_not_listed_is_pointed_out(line):
    file = read_agents_file(written("agents = [triage]\n" + line.format('Webhook("alerts", triage, "Go.", **TO)')))
    assert file.warnings == ["agents.py: the trigger alerts is not in `triggers`, so it starts nothing."]


async def test_tools_shows_each_trigger_its_agent_and_the_next_times(signoff):
    rows = {row["name"]: row for row in await signoff.json("tools", written(ALL))}
    assert [rows[name]["source"] for name in ("weekly", "alerts", "pages")] == ["Schedule", "Webhook", "OnMessage"]
    assert rows["look"]["who"] == rows["triage"]["who"] == ["the trigger alerts", "the trigger pages"]
    assert [time[10:] for time in rows["weekly"]["next_times"]] == [" 09:00+09:00"] * 3
    assert re.search(r"Next +\d{4}-", await signoff("tools", "agents.py"))


async def test_doctor_checks_what_triggers_need(configured, signoff):
    configured.slack.scopes.remove("channels:history")
    result = await signoff.run("doctor", written(ALL))
    for line in (
        r"ok +Triggers +weekly: At 09:00 every day \(Asia/Tokyo\)\. .* Next: \d{4}-",
        r"warn +Triggers +The bot events message.channels and message.groups",
        r"warn +Triggers +No token can fire alerts",
        r"FAIL +Channels +#ops, in the trigger pages, sends no messages to an app that lacks channels:history",
        r"Channels +#ops, in the trigger alerts,",
        r"FAIL +People +@nobody, named by the trigger pages,",
        r"ok +Model +triage:",
    ):
        assert re.search(line, result.stdout), result.stdout
    assert result.exit_code == 1


async def test_init_subscribes_to_messages_only_where_they_are_needed(signoff):
    written(ALL)
    for words, expected in ((["."], True), (["plain"], False), (["asked", "--messages"], True)):
        said = await signoff("init", *words)
        settings = yaml.safe_load(Path(words[0], "manifest.yml").read_text())["settings"]
        assert ("message.groups" in settings["event_subscriptions"]["bot_events"]) == expected
        assert ("message.groups" in said) == expected
