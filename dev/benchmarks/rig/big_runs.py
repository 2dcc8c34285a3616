"""Workflows and agents that do much in one run. As an agents file, it serves them beside the usual agent."""

import json
import runpy
from pathlib import Path

from signoff.agent import Agent, Approval, Budget, Context, tool, workflow
from signoff.agent.core import decisions
from signoff.agent.core.events import Asked, Origin
from signoff.agent.core.people import Person

REQUESTER = Person("UASKS00", "Requester")
# What each step and call was given, so that a measure can check that the work was done.
done: list[int] = []


async def count(number: int) -> int:
    done.append(number)
    return number


@workflow
async def steps(ctx: Context, total: int) -> None:
    for number in range(total):
        await ctx.step(count, number=number)


@workflow
async def inner_steps(ctx: Context, total: int) -> None:
    async def count_here(number: int) -> int:
        return await count(number)

    for number in range(total):
        await ctx.step(count_here, number=number)


@tool
async def keep(text: str) -> str:
    """Keep a text."""
    done.append(len(text))
    return "Kept."


def _owner(owner: str) -> str:
    return owner


SPENDING = Budget("bench", 10**9, per=_owner)


@tool(approval=Approval(budget=SPENDING))
async def pay(owner: str, number: int) -> int:
    return await count(number)


@workflow
async def payments(ctx: Context, owner: str, total: int) -> None:
    for number in range(total):
        await ctx.step(pay, owner=owner, number=number)


clerk = Agent("clerk", tools=[keep])
office = Agent("office", tools=[clerk])
agents = [*runpy.run_path(str(Path(__file__).with_name("agents.py")))["agents"], office, clerk, steps, inner_steps]
agents.append(payments)


def _order(times: int, name: str, **given: str | int) -> str:
    """What has dev/benchmarks/rig/model.py call a tool so many times in one turn."""
    return f"Call {name} {times} {json.dumps(given)}"


def one_turn(calls: int, chars: int) -> Asked:
    return decisions.ask(clerk.name, _order(calls, keep.name, text=chars), REQUESTER)


def spending(owner: str, calls: int) -> Asked:
    """A run that makes so many calls under one owner's budget."""
    return payments.asked({"owner": owner, "total": calls}, REQUESTER)


def square(side: int, origin: Origin | None = None) -> Asked:
    """A run with `side` sub-agents, each of which makes `side` calls."""
    request = _order(side, clerk.name, request=_order(side, keep.name, text=40))
    return decisions.ask(office.name, request, REQUESTER, origin=origin)
