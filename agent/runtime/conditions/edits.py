"""What a reviewer has edited may still be edited under the policy in force."""

from .. import gate
from .answers import Answer, Go, Refuse, Start


async def still_allowed(start: Start) -> Answer:
    for wait in gate.passed(start.run, start.call.id) if start.call.edited else ():
        then = {name for stage in wait.stages for name in stage.editable}
        now = {name for stage in wait.stages for name in gate.editable(stage, start.callee)}
        if names := sorted(then.intersection(wait.changed) - now):
            return Refuse(f"A reviewer edited {', '.join(names)}, which the policy no longer allows.")
    return Go()
