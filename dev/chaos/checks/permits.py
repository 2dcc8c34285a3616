"""The guarantees of a permit, by what its callers sent and were told."""

from collections.abc import Iterator

from ..callers import OPEN
from .evidence import Evidence, grouped


def no_permit_has_two_claimants(seen: Evidence) -> Iterator[str]:
    for job, grants in seen.grants.items():
        if len(claimants := {grant.claimant for grant in grants}) > 1:
            yield f"The permit of job {job} was given to {len(claimants)} claimants"


def no_permit_without_its_approval(seen: Evidence) -> Iterator[str]:
    for job, grants in seen.grants.items():
        [item] = seen.jobs.all[job].items.values()
        if not all(seen.passes(item, "Approve", grant.received or 0) for grant in grants):
            yield f"The permit of job {job} was given before it was approved"
        if any(click.label == "Reject" and click.accepted for click in seen.clicks_on[item.name]):
            yield f"The permit of job {job} was given although it was rejected"
        if any(grant.arguments != {"item": item.name, "amount": item.amount} for grant in grants):
            yield f"The permit of job {job} was given with other arguments"


def every_claimant_told_the_truth(seen: Evidence) -> Iterator[str]:
    claims = grouped(seen.claims, lambda claim: claim.job)
    for job, readings in seen.readings.items():
        [item] = seen.jobs.all[job].items.values()
        grants, reports = seen.grants.get(job, []), seen.reported.get(job, [])
        given = min((grant.received for grant in grants if grant.received), default=None)
        if len(ends := readings.keys() - OPEN) > 1:
            yield f"The permit of job {job} ended in several ways: {sorted(ends)}"
        for status, (first, last) in readings.items():
            true = {
                "waiting": not (given and last > given),
                "allowed": not (given and last > given) and seen.passes(item, "Approve", first),
                "running": any(claim.sent < first for claim in claims[job]),
                "unknown": any(claim.sent < first for claim in claims[job]),
                "ok": bool(seen.effects[item.name]),
                "failed": not seen.effects[item.name],
                "rejected": not grants and any(click.label == "Reject" for click in seen.clicks_on[item.name]),
                "cancelled": not grants and item.requester in seen.leavers,
            }
            if not true.get(status):
                yield f"The permit of job {job} read {status!r} when it was not"
        for report in reports:
            if report.claimant not in {grant.claimant for grant in grants}:
                yield f"A report on job {job} was taken from a claimant who was never given the permit"
            elif report.status != report.meant:
                yield f"A report on job {job} led to {report.status!r}, and not to {report.meant!r}"
