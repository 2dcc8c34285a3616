"""The guarantees of every run: approvals, repeats, requests, votes, cards and leases."""

from collections import Counter
from collections.abc import Iterator

from signoff.agent.core import events as ev
from signoff.agent.core import limits, next_steps
from signoff.agent.core.fold import fold
from signoff.agent.core.state import Run, Wait
from signoff.sandbox import Message

from ..crowd import ALLOW, is_open, refs_of
from ..faults import LEASE_SECONDS
from ..jobs import BUDGET, STANDING_TIMES, pool_of
from .evidence import TICK, Evidence, grouped


def no_unapproved_effect(seen: Evidence) -> Iterator[str]:
    for item in seen.items:
        for effect in seen.effects[item.name]:
            for needed in (other for other in (item, *item.after) if other.stages):
                # Budgets and standing votes have checks of their own.
                if needed.tool not in ("tip", "restart") and not seen.passes(needed, "Approve", effect.at):
                    yield f"{effect.call} ({item.name}) ran before {needed.name} was approved"
            if any(click.label == "Reject" and click.accepted for click in seen.clicks_on[item.name]):
                yield f"{effect.call} ({item.name}) ran although it was rejected"
            if effect.amount != item.amount:
                yield f"{effect.call} ({item.name}) ran with {effect.amount}, not {item.amount}"


def no_budget_overspent(seen: Evidence) -> Iterator[str]:
    for pool, items in grouped(seen.unasked("tip"), lambda item: pool_of(item.name)).items():
        if (spent := sum(item.amount for item in items)) > BUDGET:
            yield f"{[item.name for item in items]} ran unasked for {spent}, over the {BUDGET} of the budget {pool}"


def no_standing_vote_past_its_bounds(seen: Evidence) -> Iterator[str]:
    for job, unasked in grouped(seen.unasked("restart"), seen.jobs.job_of).items():
        clicks = [click for item in job.items.values() for click in seen.clicks_on[item.name]]
        for count, item in enumerate(unasked, 1):
            earlier = [click for click in clicks if click.item.name < item.name]
            ended = max((c.item.name for c in earlier if c.label == "Reject" and c.accepted), default="")
            given = {c.item for c in earlier if c.label == ALLOW and c.person in item.stages[0][0]}
            if not any(other.amount == item.amount and other.name > ended for other in given):
                yield f"{item.name} ran unasked, and no standing vote covered it"
            elif count > STANDING_TIMES * len(given):
                yield f"{item.name} ran unasked, after its standing votes were used up"


def every_grant_revoked(seen: Evidence) -> Iterator[str]:
    revoked = {entry.item: entry.at for entry in seen.ledger if entry.kind == "revoked"}
    for item in (item for item in seen.items if item.tool == "lend" and seen.effects[item.name]):
        # A stalled tool can act after a person has settled the doubt about it, and after its clean-up.
        doubted = any(click.label in ("It ran", "Run again", "Give up") for click in seen.clicks_on[item.name])
        # A Cancel settles that doubt too.
        doubted |= item.requester in seen.leavers and bool(seen.events_of(seen.effects[item.name][0].call, ev.CallLost))
        if revoked.get(item.name, 0) <= (0 if doubted else seen.effects[item.name][-1].at):
            yield f"{item.name} was lent, and not revoked afterwards"


def every_caller_told_the_truth(seen: Evidence) -> Iterator[str]:
    yield from (f"job {job} was given the calls {ids}" for job, ids in seen.call_ids.items() if len(ids) > 1)
    for number, status in seen.told.items():
        [item] = seen.jobs.all[number].items.values()
        if status != "unknown" and (status == "ok") != bool(seen.effects[item.name]):
            yield f"job {number} was told {status!r}, and had {len(seen.effects[item.name])} effects"


def the_audit_trail_verifies(seen: Evidence) -> Iterator[str]:
    yield from map(str, seen.trail.faults)
    if seen.trail.unsealed or not seen.trail.sound:
        yield f"{seen.trail.sound} records are sealed, and {seen.trail.unsealed} are not"


def no_repeat_without_run_again(seen: Evidence) -> Iterator[str]:
    for item in seen.items:
        effects = seen.effects[item.name]
        own = limits.IDEMPOTENT_ATTEMPTS if item.tool == "provision" else 1
        if any(count > own + seen.passes(item, "Run again", effect.at) for count, effect in enumerate(effects, 1)):
            yield f"{effects[0].call} ({item.name}) ran {len(effects)} times"
        if len(calls := {effect.call for effect in effects}) > 1:
            yield f"{item.name} ran under several call ids: {sorted(calls)}"


def what_was_approved_ran(seen: Evidence) -> Iterator[str]:
    for job in (seen.jobs.all[number] for number in seen.answered):
        for item in job.items.values():
            clicks = (click for other in (item, *item.after) for click in seen.clicks_on[other.name])
            denied = any(click.label in ("Reject", "Give up") for click in clicks)
            if item.stages and not denied and not seen.effects[item.name]:
                yield f"{job.request} was answered, but {item.name} never ran"


def nothing_happened_only_where_true(seen: Evidence) -> Iterator[str]:
    acted = {effect.call for effects in seen.effects.values() for effect in effects}
    for run in seen.runs.values():
        for result in (event for event in seen.journals[run.id] if isinstance(event, ev.CallFinished)):
            if result.outcome in ev.NOTHING_HAPPENED and run.call_id(result.call) in acted:
                yield f"{run.call_id(result.call)} took effect, but its result is {result.outcome!r}"


def no_request_lost_or_doubled(seen: Evidence) -> Iterator[str]:
    runs = Counter(map(seen.job_of, seen.runs.values()))
    # A trigger may drop a message, which has a check of its own.
    lost = (job for job in seen.accepted if not runs[job] and job.via != "message")
    yield from (f"{job.request} was acknowledged, and has no run" for job in lost)
    yield from (f"{job.request} has {count} runs" for job, count in runs.items() if job and count > 1)


def no_vote_lost(seen: Evidence) -> Iterator[str]:
    for click in seen.clicks:
        if click.accepted and not any(
            isinstance(event, ev.Voted | ev.WaitClosed)
            and (event.wait, event.by) == (click.ref.wait, click.person)
            and event.at <= click.accepted + TICK
            for event in seen.journals.get(click.ref.run, ())
        ):
            yield f"{click.person}'s {click.label} on {click.ref} was acknowledged, but neither stored nor refused"


def every_run_ended_or_visibly_waiting(seen: Evidence) -> Iterator[str]:
    for run in seen.runs.values():
        job, status = seen.job_of(run), next_steps.status(run)
        # A leaver's token is revoked, perhaps before it has heard how its call ended.
        is_told = bool(job and (job.number in seen.told or (job.is_leavers and job.via == "token")))
        if is_told and run.over and status == "failed":
            # An outside call that was given up counts as a failed run.
            status = "done"
        if status == "cancelled" and run.requester.id in seen.leavers:
            yield from (f"{run.id} is cancelled, and its {wait.kind} is still open" for wait in run.open_waits)
        elif status == "done" and not (is_told or (job.number in seen.answered if job else run.trigger)):
            yield f"{run.id} is done, but its answer was never posted"
        elif status not in ("done", "waiting") or (status == "waiting" and not run.open_waits):
            yield f"{run.id} is {status}: {run.error or next_steps.pending(run)}"
        for wait in run.open_waits:
            if wait.kind in ("retry", "timer"):
                yield f"{run.wait_id(wait.id)}, a {wait.kind}, is still open, though nothing is due"
                continue
            items = [item for card in seen.cards[run.id, wait.id] for item in seen.jobs.items_in(card.shown)]
            if not items:
                yield f"{run.wait_id(wait.id)}, an open {wait.kind}, has no card"
            elif wait.kind not in ev.APPROVALS or items[0].verdict != "leave":
                yield f"{run.wait_id(wait.id)} is still open, though people keep deciding it"
        if fold(run.id, seen.journals[run.id]) != run:
            yield f"The head of {run.id} is not what its journal folds into"


def _expected_on_card(run: Run, wait: Wait, card: Message) -> list[str]:
    call = run.calls[wait.call]
    words = {"approved": "Approved", "rejected": "Rejected"} if wait.kind in ev.APPROVALS else {}
    word = words.get(wait.outcome or "")
    ran = word == "Approved" and call.kind == "tool" and call.outcome == "ok" and not call.permit
    return [*([word] if word else []), *(["Ran" if refs_of(card)[1:] else "It ran"] if ran else [])]


def every_card_matches_its_state(seen: Evidence) -> Iterator[str]:
    for (run_id, wait_id), cards in seen.cards.items():
        run = seen.runs.get(run_id)
        wait = run and run.waits.get(wait_id)
        for card in cards:
            if not (run and wait):
                yield f"A card of {run_id}-w{wait_id} shows a wait that is not stored"
            elif is_open(card) != wait.open or not all(w in card.shown for w in _expected_on_card(run, wait, card)):
                yield f"{run.wait_id(wait.id)} is {wait.outcome or 'open'}; its card has {card.buttons} {card.shown!r}"
    for run_id, message in seen.statuses.items():
        status = next_steps.status(seen.runs[run_id])
        word = "Stopped" if seen.runs[run_id].stopped_by else status.capitalize()
        if status in ("done", "waiting", "cancelled") and not (message and word in message.shown):
            yield f"{run_id} is {status}; its status message is {message and message.shown!r}"


def a_lost_lease_writes_and_starts_nothing(seen: Evidence) -> Iterator[str]:
    for run_id, entries in grouped(seen.ledger, lambda entry: entry.run).items():
        held = [entry for entry in entries if entry.kind in ("took", "wrote")]
        taken = {entry.lease: entry.version for entry in held if entry.kind == "took"}
        for write in (entry for entry in held if entry.kind == "wrote"):
            if any(other.lease != write.lease and taken[write.lease] < other.version < write.version for other in held):
                yield f"Version {write.version} of {run_id} was written under a lease that had passed to another"
        for woke in (entry for entry in entries if (entry.kind, entry.point) == ("woke", "after call_started")):
            own = [entry for entry in entries if (entry.pid, entry.call) == (woke.pid, woke.call)]
            stalled = max(entry.at for entry in own if entry.kind == "trapped" and entry.at < woke.at)
            lost = woke.at - stalled > LEASE_SECONDS and any(
                e.kind == "took" and stalled < e.at < woke.at for e in held
            )
            retaken = [e.at for e in held if (e.kind, e.pid) == ("took", woke.pid) and e.at > woke.at]
            if lost and any(e.kind == "effect" and woke.at < e.at < min(retaken, default=e.at + 1) for e in own):
                yield f"{woke.call} was run by a replica that had woken without its lease"
