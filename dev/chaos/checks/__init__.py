"""The guarantees. Each check is a function of the evidence, and gives a sentence for each violation."""

from collections import Counter

from signoff.agent.core import events as ev
from signoff.agent.core import next_steps

from ..crowd import refs_of
from . import oversight, permits, runs, triggers
from .evidence import Evidence

CHECKS = [
    runs.no_unapproved_effect,
    runs.no_budget_overspent,
    runs.no_standing_vote_past_its_bounds,
    runs.no_repeat_without_run_again,
    runs.every_grant_revoked,
    runs.every_caller_told_the_truth,
    runs.what_was_approved_ran,
    runs.nothing_happened_only_where_true,
    runs.no_request_lost_or_doubled,
    runs.no_vote_lost,
    runs.every_run_ended_or_visibly_waiting,
    runs.every_card_matches_its_state,
    runs.a_lost_lease_writes_and_starts_nothing,
    runs.the_audit_trail_verifies,
    oversight.nothing_frozen_starts,
    oversight.every_held_call_runs_afterwards,
    oversight.nothing_of_a_leavers_starts,
    permits.no_permit_has_two_claimants,
    permits.no_permit_without_its_approval,
    permits.every_claimant_told_the_truth,
    triggers.no_occasion_starts_two_runs,
    triggers.no_occasion_dropped_in_silence,
]


def tally(seen: Evidence) -> dict[str, int]:
    """What the checks had to go on."""
    waits = [wait for run in seen.runs.values() for wait in run.waits.values()]
    doubts = Counter(wait.outcome for wait in waits if wait.kind == "doubt")
    repeated = [item for item in seen.items if len(seen.effects[item.name]) > 1]
    statuses = Counter(next_steps.status(run) for run in seen.runs.values())
    triggered = Counter(run.trigger.name for run in seen.runs.values() if run.trigger)
    return {
        "runs": len(seen.runs),
        **{f"runs {status}": count for status, count in sorted(statuses.items())},
        "approvals": sum(wait.kind in ev.APPROVALS for wait in waits),
        "batch cards": sum(len(refs_of(message)) > 1 for message in seen.messages),
        "calls within a budget": len(seen.unasked("tip")),
        "calls under a standing vote": len(seen.unasked("restart")),
        "clean-ups run": sum(entry.kind == "revoked" for entry in seen.ledger),
        "outside calls ended": len(seen.told),
        "claims": len(seen.claims),
        "permits claimed": len(seen.grants),
        "permits whose claimant never reported": len(seen.grants.keys() - seen.reported.keys()),
        "freezes": len(seen.freezes),
        "calls held by a freeze": sum(1 for _ in oversight.held(seen)),
        "calls that a freeze listed as running": sum(len(freeze.running) for freeze in seen.freezes),
        **{f"runs started by a {name}": count for name, count in sorted(triggered.items())},
        **{
            f"occasions of the {name} that started nothing": len(drops)
            for name, drops in triggers.dropped(seen).items()
        },
        "audit records verified": seen.trail.sound,
        "effects": sum(map(len, seen.effects.values())),
        "doubts": doubts.total(),
        "doubts settled by It ran or a late result": doubts["answered"],
        "doubts settled by Run again": doubts["approved"],
        "doubts given up": doubts["rejected"],
        "calls with a second effect, idempotent": sum(item.tool == "provision" for item in repeated),
        "calls with a second effect, other": sum(item.tool != "provision" for item in repeated),
        "stray second cards": len({card.ts for cards in seen.cards.values() for card in cards[1:]}),
    }
