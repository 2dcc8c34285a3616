"""The chaos suite can fail: without a guard, and on evidence of each kind of violation."""

import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from signoff.agent.core import events as ev

from dev.chaos import checks, trial
from dev.chaos.ledger import Entry


def tried(**options):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        return asyncio.run(trial.run(trial.Options(seed=1, **options), Path(folder)))


@pytest.fixture(scope="module")
def report():
    return tried(runs=22, faults=3, only="raises", without=["started"])


def test_without_the_started_record_an_effect_is_repeated(report):
    assert [name for name, found in report.violations.items() if found] == ["no repeat without run again"]


def test_without_the_check_of_its_version_a_budget_is_overspent():
    """It takes a race, which most trials have."""
    reports = (tried(runs=16, faults=0, shapes=["budget"], without=["budget"]) for _ in range(10))
    failed = next(filter(None, ([name for name, found in each.violations.items() if found] for each in reports)))
    assert failed == ["no budget overspent"]


def test_a_run_again_covers_the_later_effect_wherever_its_line_is(report):
    seen = report.evidence
    paid = (click for click in seen.clicks if click.item.tool == "pay" and seen.effects[click.item.name])
    click = next(click for click in paid if click.person in click.item.stages[0][0])
    first = seen.effects[click.item.name][0]
    lines = [first.model_copy(update={"at": first.at + 2}), first]
    again = replace(click, label="Run again", sent=first.at + 1)
    assert not list(checks.no_repeat_without_run_again(replace(seen, ledger=lines, clicks=[again])))
    assert list(checks.no_repeat_without_run_again(replace(seen, ledger=lines, clicks=[])))


def without_clicks_on(seen, tool):
    return {"clicks": [click for click in seen.clicks if click.item.tool != tool]}


def without_events(seen, kind):
    return {run: [event for event in events if not isinstance(event, kind)] for run, events in seen.journals.items()}


def with_every_outcome(seen, outcome):
    def changed(event):
        return event.model_copy(update={"outcome": outcome}) if isinstance(event, ev.CallFinished) else event

    return {run: list(map(changed, events)) for run, events in seen.journals.items()}


def zombie(*entries):
    return [Entry(kind=kind, run="r", lease=lease, version=version) for kind, lease, version in entries]


@pytest.mark.parametrize(
    ("check", "doctor"),
    [
        (checks.no_unapproved_effect, lambda seen: {"clicks": [replace(c, person="UELSE") for c in seen.clicks]}),
        (checks.no_unapproved_effect, lambda seen: {"clicks": [replace(c, sent=c.sent + 600) for c in seen.clicks]}),
        (checks.no_standing_vote_past_its_bounds, lambda seen: without_clicks_on(seen, "restart")),
        (checks.every_grant_revoked, lambda seen: {"ledger": [e for e in seen.ledger if e.kind != "revoked"]}),
        (checks.every_caller_told_the_truth, lambda seen: {"told": dict.fromkeys(seen.told, "rejected")}),
        (checks.every_caller_told_the_truth, lambda seen: {"call_ids": {0: {"one", "another"}}}),
        (checks.the_audit_trail_verifies, lambda seen: {"trail": replace(seen.trail, faults=["changed"])}),
        (checks.what_was_approved_ran, lambda seen: {"ledger": []}),
        (checks.nothing_happened_only_where_true, lambda seen: {"journals": with_every_outcome(seen, "error")}),
        (checks.no_request_lost_or_doubled, lambda seen: {"runs": {}}),
        (checks.no_request_lost_or_doubled, lambda seen: {"runs": seen.runs | {"again": seen.runs[min(seen.runs)]}}),
        (checks.no_vote_lost, lambda seen: {"journals": without_events(seen, ev.Voted | ev.WaitClosed)}),
        (checks.every_run_ended_or_visibly_waiting, lambda seen: {"answered": set()}),
        (checks.every_card_matches_its_state, lambda seen: {"messages": [m.original or m for m in seen.messages]}),
        (checks.every_card_matches_its_state, lambda seen: {"statuses": dict.fromkeys(seen.statuses)}),
        (
            checks.a_lost_lease_writes_and_starts_nothing,
            lambda seen: {"ledger": zombie(("took", "a", 1), ("took", "b", 1), ("wrote", "b", 2), ("wrote", "a", 3))},
        ),
    ],
)
def test_a_check_finds_its_violation(report, check, doctor):
    assert not list(check(report.evidence))
    assert list(check(replace(report.evidence, **doctor(report.evidence))))
