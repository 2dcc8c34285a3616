"""A policy's stages as sentences. A callback is named, since only running it could say what it does."""

from pathlib import Path

from ...agent.core.oversight import windows
from ...agent.core.values import as_duration
from ...agent.define.callbacks import Callback
from ...agent.define.policy import Approval, Budget


def named(callback: Callback) -> str:
    """Its name or, for a lambda, where it is written."""
    name = callback.name.rpartition("<locals>.")[2]
    if name.endswith("<lambda>") and (code := getattr(callback.function, "__code__", None)):
        return f"the lambda at {Path(code.co_filename).name}:{code.co_firstlineno}"
    return name if name.endswith(")") else f"{name}()"


def stage_words(approval: Approval) -> str:
    """Such as "If is_large() says so: 2 of @finance approve; the approval lasts 1 day"."""
    stage = approval.stage(0, {})
    conditions = [f"{named(approval.when)} says so"] if approval.when else []
    if approval.unless:
        conditions.append("no earlier stage applies")
    if approval.budget:
        conditions.append(f"it is over {budget_words(approval.budget, 'calls', 'requester')}")
    if stage.reviewers is None:
        who = "the requester confirms"
    else:
        people = f"those whom {named(approval.finder)} gives" if approval.finder else ", ".join(stage.reviewers)
        who = f"{stage.quorum} of {people} must approve" + (", and the requester counts" if stage.allow_self else "")
    terms = [f"{'If ' + ' and '.join(conditions) if conditions else 'Always'}: {who}"]
    if stage.window:
        terms.append(f"it starts only in a window that opens {windows.words(stage.window)}")
    if stage.escalate_after:
        terms.append(f"after {as_duration(stage.escalate_after)} {', '.join(stage.escalate_to)} may decide too")
    if stage.delegable:
        terms.append("a delegate may decide")
    if editable := approval.editable:
        terms.append(f"reviewers may edit {'every argument' if editable is True else ', '.join(editable)}")
    if standing := approval.standing:
        same = f" with the same {', '.join(standing.same)}" if standing.same else ""
        terms.append(f"one vote may cover {standing.times} more calls{same} within {as_duration(standing.within)}")
    if stage.expire_after:
        terms.append(f"it expires after {as_duration(stage.expire_after)}")
    terms.append(f"an approval lasts {as_duration(stage.valid_for) if stage.valid_for else 'for ever'}")
    return "; ".join(terms) + (f" ({stage.name})." if stage.name else ".")


def budget_words(budget: Budget, unit: str, owner: str) -> str:
    """`unit` and `owner` say what the budget counts, and for whom, where it has no callback for that."""
    amount = f"{budget.limit:,f} {f'by {named(budget.of)}' if budget.of else unit}"
    whose = f"value of {named(budget.per)}" if budget.per else owner
    return f"the budget {budget.name} ({amount} in {as_duration(budget.window)} for each {whose})"
