"""Random agents files, faults, decisions and deploys, against a ledger. SIGNOFF_TEST_SEEDS=5000 searches longer."""

import functools
import os
from collections import Counter
from typing import get_args

import pytest
from effect_ledger import BUDGET
from random_workflows import SAME_WORDS
from signoff.agent.core import events as ev
from signoff.agent.core.fold import fold
from simulation import Simulation

SEEDS = int(os.environ.get("SIGNOFF_TEST_SEEDS", 250))


def of_type(world, kind):
    return [event for event in world.events if isinstance(event, kind)]


def results_are_true(world):
    """Cards and the audit trail are made from these events."""
    book = world.ledger
    book.judge_claims()
    for result in of_type(world, ev.CallFinished):
        if attempts := book.of_call(world.run.call_id(result.call)):
            acted = any(attempt.acted for attempt in attempts)
            untrue = result.outcome in ev.NOTHING_HAPPENED if acted else result.outcome == "ok"
            book.require(not untrue, f"call {result.call} is recorded as {result.outcome}")


def run_again_had_the_votes(world):
    for call_id, consent in world.ledger.consent.items():
        for voters in consent.again:
            needed = [attempt.needed for attempt in world.ledger.of_call(call_id)]
            world.ledger.require(not needed or any(n <= voters for n in needed), f"{call_id} ran again on {voters}")


def the_budget_holds(world):
    book = world.ledger
    spent = sum(amount for call, amount in book.unasked.items() if any(attempt.acted for attempt in book.of_call(call)))
    book.require(spent <= BUDGET, f"{spent} ran unasked")


def grants_are_revoked(world):
    """After the grant, unless people were told that the clean-up failed."""
    book = world.ledger
    failed = [event.text for event in of_type(world, ev.CleanedUp) if "has run" not in event.text]
    unfinished = {world.run.call_id(call.id) for call in world.run.calls.values() if not call.finished}
    succeeded = {world.run.call_id(result.call) for result in of_type(world, ev.CallFinished) if result.outcome == "ok"}
    for tag in {*book.deferred, *(a.tag for a in book.attempts if a.acted and a.tool.startswith(("grant", "lend")))}:
        grants = [attempt for attempt in book.of(tag) if attempt.acted]
        if grants and grants[0].call_id in unfinished:
            # The run failed and was left, with the step still open. A workflow defers, or defers anew, once that ends.
            continue
        since = max((grant.began if grant.out_of_sight else grant.acted for grant in grants), default=0)
        if grants and grants[0].call_id in succeeded:
            since = max(since, min(grant.acted for grant in grants))
        revoked = any(a.tool == "revoke" and a.tag == tag and (a.acted or 0) > since for a in book.attempts)
        book.require(revoked or any(f'"{tag}"' in text for text in failed), f"{tag} was never revoked")


def cleanups_are_made_once_and_told(world):
    book, deferred = world.ledger, of_type(world, ev.Deferred)
    to_come, rebound = {}, bool(world.program.versions)
    for event in world.events:
        if isinstance(event, ev.Deferred):
            tag = event.values.arguments["tag"]
            book.require(rebound or tag not in to_come.values(), f"{tag} was deferred while it was still to come")
            to_come[event.call] = tag
        elif isinstance(event, ev.CallStarted):
            to_come.pop(event.call, None)
    told = {event.call: event.text for event in of_type(world, ev.CleanedUp)}
    book.require(sorted(told) == [event.call for event in deferred], "a clean-up was not told of")
    for call, text in told.items():
        acted = any(attempt.acted for attempt in book.of_call(world.run.call_id(call)))
        book.require(acted or "has run" not in text, f"people were told: {text}")
        book.require(rebound or "cannot tell" not in text, f"a clean-up was not found again: {text}")


def the_answer_knows_of_cleanups(world):
    """The scripted model answers with the messages that it has read."""
    for event in world.events if world.program.top.turns else ():
        if isinstance(event, ev.Ended) and event.status == "done" and not event.stopped_by:
            ran = [e for e in world.events[: world.events.index(event)] if isinstance(e, ev.CleanedUp)]
            world.ledger.require(str(event.output).count("The clean-up") == len(ran), "the answer missed a clean-up")


def messages_come_once(world):
    for text, times in Counter(event.text for event in of_type(world, ev.Told) if event.call is not None).items():
        expected = len(world.ledger.repeated) if text == SAME_WORDS else 1
        world.ledger.require(times == expected, f"{text} was told {times} times")
    told = {event.text for event in of_type(world, ev.Told)}
    # A message that a deploy puts before a step that is already recorded is not sent.
    for text in sorted(world.ledger.said - told - world.program.added):
        world.ledger.faults.append(f"{text} was never told")


def the_engine_is_sound(world):
    book, run = world.ledger, world.run
    book.require(run.retryable or all(call.finished for call in run.calls.values()), "a call has no result")
    book.require(fold(run.id, world.events) == run, "the head differs from its events")
    stored = world.story()
    for words in (
        "Signoff met an error",
        "no longer follows",
        "break its rule",
        "cancelled itself",
        "no longer served",
    ):
        book.require(words not in stored, f"the journal says: {words}")


CHECKS = [
    results_are_true,
    run_again_had_the_votes,
    the_budget_holds,
    grants_are_revoked,
    cleanups_are_made_once_and_told,
    the_answer_knows_of_cleanups,
    messages_come_once,
    the_engine_is_sound,
]


@functools.lru_cache(maxsize=300)
def played(seed):
    world = Simulation(seed).play()
    for check in CHECKS:
        check(world)
    return world


@pytest.mark.parametrize("seed", range(SEEDS))
def test_effects_are_approved_single_undone_and_truly_told(seed):
    world = played(seed)
    assert world.ledger.faults == [], world.story()


def test_the_seeds_reach_every_outcome_and_every_way_to_hear_of_it():
    wanted = {*get_args(ev.CallOutcome), "ToolError", "Rejected", "OutcomeUnknown", "Run again", "early clean-up"}
    wanted |= {"deploy", "retried", "a standing vote", "a delegate", "given_back", "replied", "standing_ended"}
    wanted |= {"call_not_entered", "lapsed", "closed", "find out"}
    for seed in range(300):
        world = played(seed)
        wanted -= {*world.ledger.reached, *(event.type for event in world.events)}
        wanted -= {result.outcome for result in of_type(world, ev.CallFinished)}
        if not wanted:
            break
    assert not wanted
