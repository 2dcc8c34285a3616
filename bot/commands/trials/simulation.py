"""What an agents file's policies would have made of past calls. It asks their callbacks, and runs no tool."""

import inspect
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from types import SimpleNamespace
from typing import Any, NamedTuple, Self, cast

from ....agent.core.errors import DefinitionError, Invalid, Transient
from ....agent.core.people import Person
from ....agent.core.redaction import MASK
from ....agent.core.values import as_text
from ....agent.define.agents import BaseAgent, Toolset
from ....agent.define.callbacks import Callback
from ....agent.define.policy import Approval, Budget, budget_owner, quantity, readings
from ....agent.define.tools import Callee
from ....agent.define.workflows import BaseWorkflow
from ....agent.runtime import gate
from ....agent.runtime.host import Host
from ....store.audit.records import Record
from ...setup.terminal import remark
from ..trail.trail_by_call import Story, had_card

# What the simulation needs of a record, besides what every story has.
FIELDS = ("run", "requester", "arguments", "preview", "reason", "outcome", "cleanup")


class CannotJudge(Exception):
    """Its message says why, and quotes nothing of the call."""


class Code:
    """The file's tools, by the name of the agent or workflow whose runs could call them."""

    def __init__(self) -> None:
        self._by_top = defaultdict[str | None, defaultdict[str, set[Callee | None]]](lambda: defaultdict(set))

    @classmethod
    async def of(cls, host: Host) -> Self:
        code = cls()
        for top in [*host.served.values(), *host.triggered.values(), *host.exposed]:
            for callee in await _tools_of(top):
                # An exposed MCP server's tools are each the top of their own runs.
                await code._add(host, top.name if isinstance(top, Callee) else callee.name, callee)
        return code

    async def _add(self, host: Host, top: str, callee: Callee) -> None:
        if callee in self._by_top[top][callee.name]:
            return
        self._note(top, callee.name, callee)
        if isinstance(callee, BaseAgent):
            host.hold(callee)
            for entry in (*await callee.own_tools(), *callee.tools):
                for tool in await _tools_of(entry):
                    await self._add(host, top, tool)
        elif isinstance(callee, BaseWorkflow):
            # A workflow's body is not run here, so every tool and function in its module counts as a possible step.
            for value in cast(dict[str, object], getattr(inspect.unwrap(callee.function), "__globals__", {})).values():
                if isinstance(value, Callee):
                    await self._add(host, top, value)
                elif inspect.isfunction(value):
                    self._note(top, value.__name__, None)

    def _note(self, top: str, name: str, callee: Callee | None) -> None:
        self._by_top[top][name].add(callee)
        self._by_top[None][name].add(callee)

    def find(self, top: str | None, name: str) -> Callee | None:
        """None for a plain function, which has no policy. If `top` is unknown or gone, the whole file is searched."""
        found = self._by_top[top if top in self._by_top else None].get(name)
        if not found:
            raise CannotJudge("the file has no such tool")
        if len(callees := found - {None}) > 1:
            raise CannotJudge("several tools have that name")
        return next(iter(callees), None)


async def _tools_of(entry: Callee | Toolset) -> Sequence[Callee]:
    try:
        return [entry] if isinstance(entry, Callee) else await entry.tools()
    except (Transient, DefinitionError) as error:
        remark(f"Some tools could not be listed, so their calls cannot be judged: {error}")
        return []


class Charge(NamedTuple):
    budget: Budget
    per: str
    amount: Decimal


class Spending:
    """What the simulated calls have used of each budget. Calls come oldest first."""

    def __init__(self) -> None:
        self._charges = defaultdict[str, deque[tuple[float, str, Decimal]]](deque)
        self._used: dict[tuple[str, str], Decimal] = {}

    def fits(self, charge: Charge, at: float) -> bool:
        name, charges = charge.budget.name, self._charges[charge.budget.name]
        while charges and charges[0][0] <= at - charge.budget.window:
            _, per, amount = charges.popleft()
            if left := self._used.pop((name, per)) - amount:
                self._used[name, per] = left
        return self._used.get((name, charge.per), 0) + charge.amount <= charge.budget.limit

    def take(self, charges: Iterable[Charge], at: float) -> None:
        for budget, per, amount in charges:
            if amount:
                self._charges[budget.name].append((at, per, amount))
                self._used[budget.name, per] = self._used.get((budget.name, per), Decimal(0)) + amount


class Past:
    """A past call, as callbacks are given it. What the trail does not hold is missing, so reading it raises."""

    def __init__(self, story: Story, callee: Callee, deps: object) -> None:
        first = story.records[0]
        self.requester = Person(first.get("requester", ""), story.run.get("name", ""))
        del self.requester.email
        known = {"run_id": first.get("run"), "call_id": first["call"], "requester": self.requester, "deps": deps}
        self._ctx = SimpleNamespace(**known)
        is_answer = isinstance(callee, BaseAgent)
        shown: dict[str, Any] = {"output": first.get("preview")} if is_answer else first.get("arguments", {})
        names = {"output": "output"} if is_answer else callee.parameters.names
        self._masked = {name for name, stored in names.items() if MASK in as_text(shown.get(stored))}
        try:
            checked = None if is_answer else callee.parameters.check(as_text(shown))
        except Invalid:
            raise CannotJudge("the tool does not take the recorded arguments") from None
        self._readings = readings(checked.native, checked.values.not_sent) if checked else [shown]

    async def matches(self, stage: Approval) -> bool:
        """Whether the stage would apply to the call."""
        return await gate.applies(stage, self._readings, self.ask)

    async def ask(self, callback: Callback, values: Mapping[str, Any] | None = None) -> Any:
        if self._masked and (callback.takes_all or self._masked & callback.takes):
            raise CannotJudge(f"{callback.what} reads a secret, which the trail has masked")
        try:
            return await callback(values or self._readings[0], self._ctx)
        except Exception as error:
            raise CannotJudge(f"{callback.what} raised {type(error).__name__}") from None

    async def charge(self, budget: Budget) -> Charge | None:
        """None if the amount or its owner cannot be worked out, which gates the call."""
        amount = quantity(await self.ask(budget.of) if budget.of else 1)
        per = await self.ask(budget.per) if budget.per else self.requester.id
        return None if amount is None or (owner := budget_owner(per)) is None else Charge(budget, owner, amount)


class Simulation:
    def __init__(self, code: Code, deps: object) -> None:
        self._code, self._deps, self._spending = code, deps, Spending()
        # "RUN TOOL" for each rejection so far. Later calls of that tool in that run always need approval.
        self._barred = set[str]()

    async def would_ask(self, story: Story) -> bool:
        """Whether anyone would be asked about the call. Stories must come oldest first. Raises `CannotJudge`."""
        first, approvals = story.records[0], story.approvals()
        if first["tool"] == "approve":
            raise CannotJudge("the policy of a ctx.approve is in its workflow's body")
        if approvals and first["event"] == "started":
            raise CannotJudge("the tool asked for approval itself")
        callee = None if first.get("cleanup") else self._code.find(story.run.get("agent"), first["tool"])
        policy = callee.review if isinstance(callee, BaseAgent) else callee.policy if callee else []
        if not (callee and policy):
            return False
        asking, charges = await self._stages(policy, Past(story, callee, self._deps), first["at"])
        bar, events = f"{first.get('run')} {first['tool']}", {record["event"] for record in story.records}
        if approvals and not any(map(had_card, approvals)):
            # Standing votes passed it, and would again where they are still on offer.
            asking = [approval for approval in asking if not approval.standing]
        asks = bool(asking) or bar in self._barred
        if asks and "rejected" in events and callee.kind != "agent":
            self._barred.add(bar)
        if ("started" in events or not asks) and story.records[-1].get("outcome") != "error":
            self._spending.take(charges, first["at"])
        return asks

    async def _stages(self, policy: list[Approval], call: Past, at: float) -> tuple[list[Approval], list[Charge]]:
        """The stages that would ask, and the charges that would excuse the call from others."""
        asking: list[Approval] = []
        charges: list[Charge] = []
        for approval in policy:
            if not await call.matches(approval):
                continue
            charge = approval.budget and await call.charge(approval.budget)
            if charge and self._spending.fits(charge, at):
                charges.append(charge)
            else:
                asking.append(approval)
        return asking, charges


def objection(story: Story) -> Record | None:
    """The record of a person's rejecting the call or, failing that, of their editing it."""
    objections = [record for record in story.records if record["event"] in ("rejected", "sent_back", "edited")]
    return objections[-1] if objections else None
