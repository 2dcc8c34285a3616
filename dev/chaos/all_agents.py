"""The agents and tools that the replicas serve: those of agents.py, with all that later releases added."""

from datetime import timedelta

from signoff.agent import Agent, Approval, Budget, Context, Standing, permit, tool

from dev.chaos.agents import FINANCE, OTHER_VERSION, TOOLS, act, ledger, pay
from dev.chaos.jobs import BUDGET, LEAVER, STANDING_TIMES, pool_of
from dev.chaos.ledger import Entry


def _amount(amount: int) -> int:
    return amount


@tool(approval=Approval(reviewers=["@finance"], budget=Budget("tips", BUDGET, of=_amount, per=pool_of)))
async def tip(item: str, amount: int, ctx: Context) -> str:
    """Needs one of finance, once a budget that many runs share is spent."""
    return act(item, amount, ctx)


# It outlasts any trial. A card is edited when a standing vote's time is up, and the trial would never come to rest.
_STANDING = Standing(["amount"], times=STANDING_TIMES, within=timedelta(days=1))


@tool(approval=Approval(reviewers=["@finance"], standing=_STANDING))
async def restart(item: str, amount: int, ctx: Context) -> str:
    """Needs one of finance, who may allow more of the same amount."""
    return act(item, amount, ctx)


@tool(idempotent=True)
def revoke(item: str, ctx: Context) -> None:
    """The clean-up of `lend`."""
    ledger.add(Entry(kind="revoked", item=item, run=ctx.run_id, call=ctx.call_id))


@tool(approval=FINANCE)
async def lend(item: str, amount: int, ctx: Context) -> str:
    """Needs one of finance, and is undone two seconds later. A leaver's is left for their offboarding to undo."""
    if OTHER_VERSION:
        await ctx.tell("Lending.")
    after = timedelta(days=1) if ctx.requester.id.startswith(LEAVER) else timedelta(seconds=2)
    await ctx.defer(revoke, after=after, item=item)
    return act(item, amount, ctx)


@permit(approval=FINANCE, timeout=timedelta(seconds=3))
def ship(item: str, amount: int) -> None:
    """Needs one of finance, and its caller runs it."""


_tools = [*TOOLS, tip, restart, lend]
agents = [Agent("support", tools=_tools[::-1] if OTHER_VERSION else _tools)]
exposed = [pay, ship]
