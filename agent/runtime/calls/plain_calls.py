"""Whether a tool that is running may call a gated tool as a plain function.

It may if the votes that it was started with pass every stage that applies to the inner call. A plain call cannot
wait, so a stage applies unless its `when` says False on the spot, nobody can be looked up in a group, and a stage that
has a window never passes.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from ...core import safety, voting
from ...core.events import Stage
from ...core.people import tidy
from ...core.state import Call, Run
from ...define.context import Context
from ...define.direct_calls import CannotWait
from ...define.policy import Approval
from ...define.tools import Function


def is_allowed(
    run: Run, caller: Call, ctx: Context, tool: Function[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> bool:
    given = inspect.signature(tool.function).bind(*args, **kwargs)
    given.apply_defaults()
    arguments = {name: value for name, value in given.arguments.items() if name != tool.signature.context}
    approval = run.authority(caller)
    applying = [
        _stage(policy, position, arguments, ctx, approval.stages if approval else [])
        for position, policy in enumerate(tool.policy)
        if policy.when is None or policy.when.on_the_spot(arguments, ctx) is not False
    ]
    if any(stage.window for stage in applying):
        raise CannotWait(f"{tool.name} was not called, since a plain call cannot wait for its window.")
    stages = safety.covering(applying, run.barred.get(tool.name, ()))
    if approval is None:
        return not stages
    new, spare = voting.still_to_pass(approval, stages)
    return voting.would_pass(run, new, [set(spare).intersection(run.named_in(stage)) for stage in new])


def _stage(policy: Approval, position: int, arguments: Mapping[str, Any], ctx: Context, passed: list[Stage]) -> Stage:
    stage, finder = policy.stage(position, {}), policy.finder
    if finder is None:
        return stage
    stage.reviewers = tidy(finder.on_the_spot(arguments, ctx) or (), "its result")
    # The same function may name other people for other arguments.
    same_people = any((other.bar, other.reviewers) == (stage.bar, stage.reviewers) for other in passed)
    if not same_people and (finder.takes_all or finder.takes - {"ctx"}):
        stage.callback = None
    return stage
