"""The call's votes pass the policy in force, without those of closed accounts."""

from ...core import safety
from .. import gate
from .answers import Answer, Ask, Go, Start


async def pass_the_policy(start: Start) -> Answer:
    required = await start.required()
    if (approval := start.approval) is None:
        return Ask(required) if required.stages else Go()
    if not await gate.is_enough(start.bound, start.call, required):
        return Ask(required, "The policy has changed since it was approved, so every stage is asked afresh.")
    directory, latest = start.bound.host.directory, gate.passed(start.run, start.call.id)[-1]
    for person in latest.counted:
        if await directory.is_closed(person, fresh=True):
            stages = safety.covering(required.stages, approval.stages)
            return Ask(required._replace(stages=stages), "The account of someone who approved it has been closed.")
    return Go()
