"""The chaos suite can fail: without a guard, and on evidence of each kind of violation."""

import asyncio
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from signoff.agent.core import events as ev

from dev.chaos import trial
from dev.chaos.checks import oversight, permits, runs, triggers
from dev.chaos.checks.evidence import Mark
from dev.chaos.claimants import Reading, Report
from dev.chaos.ledger import Entry
from dev.chaos.operator import Freeze, Leaver


def tried(**options):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        return asyncio.run(trial.run(trial.Options(seed=1, **options), Path(folder)))


@pytest.fixture(scope="module")
def report():
    return tried(runs=28, faults=3, only="raises", without=["started"])


def test_without_the_started_record_an_effect_is_repeated(report):
    """That record also charges a budget, so one may be overspent as well."""
    failed = {name for name, found in report.violations.items() if found}
    assert failed - {"no budget overspent"} == {"no repeat without run again"}


def test_without_the_check_of_its_version_a_budget_is_overspent():
    """It takes a race, which most trials have."""
    reports = (tried(runs=16, faults=0, shapes=["budget"], without=["budget"]) for _ in range(10))
    failed = next(filter(None, ([name for name, found in each.violations.items() if found] for each in reports)))
    assert failed == ["no budget overspent"]


@pytest.fixture(scope="module")
def unguarded():
    """Two guards go in one trial, to save time. Each violation takes a race, which most trials have."""
    options = {"shapes": ["nested", "clean-up", "permit"], "without": ["freeze", "claimant"]}
    reports = (tried(runs=12, faults=1, only="everything, before call_started", **options) for _ in range(10))
    wanted = ("nothing frozen starts", "no permit has two claimants")
    return next(each for each in reports if all(each.violations[name] for name in wanted))


def test_without_its_pin_a_freeze_is_overtaken(unguarded):
    assert any(line.startswith("By the trail") for line in unguarded.violations["nothing frozen starts"])


def test_without_telling_claimants_apart_a_permit_is_shared_but_still_needs_approval(unguarded):
    assert unguarded.violations["no permit has two claimants"]
    assert not unguarded.violations["no permit without its approval"]


def test_a_run_again_covers_the_later_effect_wherever_its_line_is(report):
    seen = report.evidence
    paid = (click for click in seen.clicks if click.item.tool == "pay" and seen.effects[click.item.name])
    click = next(click for click in paid if click.person in click.item.stages[0][0])
    first = seen.effects[click.item.name][0]
    lines = [first.model_copy(update={"at": first.at + 2}), first]
    again = replace(click, label="Run again", sent=first.at + 1)
    assert not list(runs.no_repeat_without_run_again(replace(seen, ledger=lines, clicks=[again])))
    assert list(runs.no_repeat_without_run_again(replace(seen, ledger=lines, clicks=[])))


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


def frozen_throughout(seen, name, running=()):
    marks = [Mark("frozen", name), *(m for m in seen.marks if m.event == "started"), Mark("thawed", name)]
    return replace(seen, freezes=[Freeze(name, 0, set(running))], marks=marks)


def test_a_start_under_a_freeze_is_found_by_the_journal_the_trail_and_the_ledger(unguarded):
    seen = unguarded.evidence
    effect = next(e for item in seen.items if item.tool == "pay" for e in seen.effects[item.name])

    def found(*freeze):
        return [
            line for line in oversight.nothing_frozen_starts(frozen_throughout(seen, *freeze)) if effect.call in line
        ]

    assert {line.split()[1] for line in found("p?y")} == {"its", "the", f"({effect.item})"}
    assert {line.split()[1] for line in found("pay", [effect.call])} == {"its", "the"}
    assert not found("wire")


def test_a_freeze_of_an_agent_covers_what_is_beneath_it_and_only_its_name_covers_a_clean_up(unguarded):
    def acted(name):
        lines = oversight.nothing_frozen_starts(frozen_throughout(unguarded.evidence, name))
        return {line.split()[0] for line in lines if " acted " in line}

    ledger, jobs = unguarded.evidence.ledger, unguarded.evidence.jobs
    effects = [(e, jobs.all[int(e.item[1:-1])].shape) for e in ledger if e.kind == "effect"]
    assert acted("billing") == {e.call for e, shape in effects if shape == "nested" and e.item[-1] != "a"}
    assert acted("*") == {e.call for e, _ in effects}
    assert acted("revoke") == {e.call for e in ledger if e.kind == "revoked"}


def test_a_start_of_a_leavers_is_found_by_the_journal_the_trail_and_the_ledger(unguarded):
    seen = unguarded.evidence
    item = next(item for item in seen.items if item.tool == "pay" and seen.effects[item.name])
    gone = replace(seen, leavers={item.requester: Leaver(0)}, marks=[Mark("offboarded", item.requester), *seen.marks])
    found = [line for line in oversight.nothing_of_a_leavers_starts(gone) if seen.effects[item.name][0].call in line]
    assert {line.split()[1] for line in found} == {"its", "the", "took"}


def held_at_the_end(seen):
    hold = ev.WaitOpened(wait=99, call=1, kind="hold", rests_on="freezes")
    return {"journals": {run: [*events, hold] for run, events in seen.journals.items()}}


def granted(seen, **changes):
    return {"claims": [*seen.claims, *(claim._replace(**changes) for claim in seen.claims)]}


def again(seen, name):
    run = next(run for run in seen.runs.values() if run.trigger and run.trigger.name == name)
    return {"runs": seen.runs | {"again": run.model_copy(update={"id": "again"})}}


def reading(seen, status):
    return {"readings": {job: {status: Reading(0, math.inf)} for job in seen.grants}}


@pytest.mark.parametrize(
    ("check", "doctor"),
    [
        (runs.no_unapproved_effect, lambda seen: {"clicks": [replace(c, person="UELSE") for c in seen.clicks]}),
        (runs.no_unapproved_effect, lambda seen: {"clicks": [replace(c, sent=c.sent + 600) for c in seen.clicks]}),
        (runs.no_standing_vote_past_its_bounds, lambda seen: without_clicks_on(seen, "restart")),
        (runs.every_grant_revoked, lambda seen: {"ledger": [e for e in seen.ledger if e.kind != "revoked"]}),
        (runs.every_caller_told_the_truth, lambda seen: {"told": dict.fromkeys(seen.told, "rejected")}),
        (runs.every_caller_told_the_truth, lambda seen: {"call_ids": {0: {"one", "another"}}}),
        (runs.the_audit_trail_verifies, lambda seen: {"trail": replace(seen.trail, faults=["changed"])}),
        (oversight.every_held_call_runs_afterwards, held_at_the_end),
        (oversight.nothing_of_a_leavers_starts, lambda seen: {"leavers": {"UGONE": Leaver(token_still_works=True)}}),
        (permits.no_permit_has_two_claimants, lambda seen: granted(seen, claimant="another")),
        (permits.no_permit_without_its_approval, lambda seen: granted(seen, received=1)),
        (permits.no_permit_without_its_approval, lambda seen: granted(seen, arguments={})),
        (permits.every_claimant_told_the_truth, lambda seen: reading(seen, "allowed")),
        (permits.every_claimant_told_the_truth, lambda seen: reading(seen, "rejected")),
        (
            permits.every_claimant_told_the_truth,
            lambda seen: {"reported": {job: [Report("a loser", "ok", "ok")] for job in seen.grants}},
        ),
        (triggers.no_occasion_starts_two_runs, lambda seen: again(seen, "webhook")),
        (triggers.no_occasion_starts_two_runs, lambda seen: again(seen, "message")),
        (triggers.no_occasion_starts_two_runs, lambda seen: again(seen, "schedule")),
        (triggers.no_occasion_dropped_in_silence, lambda seen: {"turned_away": [(0, math.inf)]}),
        (triggers.no_occasion_dropped_in_silence, lambda seen: {"runs": {}, "messages": [], "scheduled": (0, 0)}),
        (triggers.no_occasion_dropped_in_silence, lambda seen: {"scheduled": (0, 600)}),
        (runs.what_was_approved_ran, lambda seen: {"ledger": []}),
        (runs.nothing_happened_only_where_true, lambda seen: {"journals": with_every_outcome(seen, "error")}),
        (runs.no_request_lost_or_doubled, lambda seen: {"runs": {}}),
        (
            runs.no_request_lost_or_doubled,
            lambda seen: {"runs": seen.runs | {"again": next(filter(seen.job_of, seen.runs.values()))}},
        ),
        (runs.no_vote_lost, lambda seen: {"journals": without_events(seen, ev.Voted | ev.WaitClosed)}),
        (runs.every_run_ended_or_visibly_waiting, lambda seen: {"answered": set()}),
        (runs.every_card_matches_its_state, lambda seen: {"messages": [m.original or m for m in seen.messages]}),
        (runs.every_card_matches_its_state, lambda seen: {"statuses": dict.fromkeys(seen.statuses)}),
        (
            runs.a_lost_lease_writes_and_starts_nothing,
            lambda seen: {"ledger": zombie(("took", "a", 1), ("took", "b", 1), ("wrote", "b", 2), ("wrote", "a", 3))},
        ),
    ],
)
def test_a_check_finds_its_violation(report, check, doctor):
    assert not list(check(report.evidence))
    assert list(check(replace(report.evidence, **doctor(report.evidence))))
