"""Each budget that excuses the call from a stage still has room for it."""

from .. import budgets, gate
from .answers import Answer, Ask, Go, Start


async def has_room(start: Start) -> Answer:
    stages, excused = await start.required()
    if not (owing := budgets.uncharged(start.call, excused)):
        return Go()
    await start.until_stored.enter_async_context(start.bound.budgeting)
    measured = [await budgets.measured_again(start.bound, start.call, stage) for stage in owing]
    if over := {stage.place: stage for stage in measured if not (stage.budget and stage.budget.fits)}:
        asked = sorted([*stages, *over.values()], key=lambda stage: stage.position)
        return Ask(gate.Required(asked, [stage for stage in excused if stage.place not in over]))
    return Go({stage.budget.key: stage.budget.version for stage in measured if stage.budget}, measured)
