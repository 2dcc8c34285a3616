"""Logs and metrics."""

import json
import logging

import aiohttp
import pytest
from harness import ADA, MAYA
from prometheus_client.parser import text_string_to_metric_families
from signoff.agent import Person
from signoff.agent.core import decisions
from signoff.bot.replica import logs
from signoff.bot.replica.metrics import Metrics
from signoff.bot.setup.settings import load_settings


def samples(text):
    found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join([sample.name.removeprefix("signoff_"), *sample.labels.values()]): sample.value for sample in found}


async def scrape(bot):
    async with aiohttp.ClientSession() as http, http.get(f"{bot.url}/metrics") as answer:
        return samples(await answer.text())


async def logged_refund(shop, capsys, **settings):
    logs.configure(load_settings(**settings))
    run = await shop.waiting("refund A-1001 with pin-7741")
    await shop.slack.click(ADA, await shop.card(), "Approve")
    await shop.saying("Results:")
    return run, capsys.readouterr().err


async def test_logs_follow_a_run_by_its_id_and_hold_nothing_that_was_said(shop, capsys):
    run, text = await logged_refund(shop, capsys)
    records = [json.loads(line) for line in text.splitlines()]

    assert [(record["message"], record.get("by") or record.get("outcome")) for record in records] == [
        ("asked", MAYA),
        ("wait_opened", None),
        ("voted", ADA),
        ("wait_closed", ADA),
        ("call_started", None),
        ("call_finished", "ok"),
        ("ended", "done"),
    ]
    assert {record["run"] for record in records} == {run}
    assert records[4].items() >= {"call": f"{run}-c1", "tool": "refund", "level": "info"}.items()
    assert "A-1001" not in text and "pin-" not in text


async def test_debug_logs_add_arguments_but_no_secret_and_no_payload(shop, capsys):
    _, text = await logged_refund(shop, capsys, signoff_log_level="DEBUG")
    assert "A-1001" in text
    assert not any(secret in text for secret in ("pin-7741", shop.slack.bot_token, shop.slack.app_token, "trigger_id"))


@pytest.mark.parametrize("form", ["json", "text"])
def test_a_log_line_cannot_leak_a_credential_or_forge_another_line(form, capsys):
    signing, said = "0f" * 16, "card 4242"
    logs.configure(load_settings(signoff_log_format=form, slack_signing_secret=signing))
    logging.getLogger("library").warning("%s xoxb-1-abcdefgh redis://:hunter2@host\n\x1b[2Jforged", signing)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.isprintable() and not any(secret in line for secret in (signing, "abcdefgh", "hunter2"))

    try:
        raise ValueError(said)
    except ValueError:
        logs.log.exception("A step failed", extra={"run": "3f9a"})
    text = capsys.readouterr().err
    assert all(part in text for part in ("3f9a", "ValueError", "test_monitoring.py")) and said not in text


async def test_metrics_follow_an_approval_from_card_to_decision(shop):
    assert (await scrape(shop.bot))["open_approvals"] == 0
    shop.slack.fail("chat.postMessage", "internal_error")
    await shop.waiting()
    await shop.settled()
    shop.clock.advance(minutes=10)

    waiting = await scrape(shop.bot)
    assert waiting["open_approvals"] == 1 and 600 <= waiting["oldest_approval_seconds"] < 900
    assert waiting["delivery_failures_total internal_error"] == 1

    await shop.slack.click(ADA, await shop.card(), "Approve")
    await shop.saying("Results:")
    done = await scrape(shop.bot)
    assert done["open_approvals"] == done["oldest_approval_seconds"] == 0
    assert done["decision_seconds_count approved"] == 1 and 600 <= done["decision_seconds_sum approved"] < 900
    assert done["runs_total support done"] == 1
    assert done["tokens_total support"] == (await shop.runs())[0].tokens > 0


async def test_queue_lag_is_the_age_of_work_that_nobody_has_taken(store, clock):
    await store.start(decisions.ask("support", "hello", Person(MAYA)))
    clock.advance(minutes=5)
    behind = samples((await Metrics(store).render()).decode())
    await store.work.take_new(1)
    taken = samples((await Metrics(store).render()).decode())

    assert behind["queue_length work"] == 1 and 299 <= behind["queue_lag_seconds work"] < 600
    assert (taken["queue_length work"], taken["queue_lag_seconds work"]) == (1, 0)
