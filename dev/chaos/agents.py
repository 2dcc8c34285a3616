"""The part of the agents file that the last release can serve too. Every tool's effect is a line in the ledger."""

from pathlib import Path

from signoff.agent import Agent, Approval, Context, Rejected, tool, workflow

from dev.chaos.ledger import Entry, Ledger

ledger = Ledger(Path.cwd())
# Every other deploy has the other version of this file.
OTHER_VERSION = ledger.deploys % 2 == 1
FINANCE = Approval(reviewers=["@finance"])


def act(item: str, amount: int, ctx: Context, *, gated: bool = True) -> str:
    ledger.reach("before effect", ctx.run_id, ctx.call_id)
    ledger.add(Entry(kind="effect", item=item, amount=amount, run=ctx.run_id, call=ctx.call_id))
    ledger.reach("after effect", ctx.run_id, ctx.call_id)
    if gated and ledger.springs("raise"):
        raise TimeoutError("The read timed out.")
    return "done"


@tool
def note(item: str, amount: int, ctx: Context) -> str:
    """Needs no approval."""
    return act(item, amount, ctx, gated=False)


@tool(approval=FINANCE)
def pay(item: str, amount: int, ctx: Context) -> str:
    """Needs one of finance."""
    return act(item, amount, ctx)


@tool(approval=FINANCE, idempotent=True)
async def provision(item: str, amount: int, ctx: Context) -> str:
    """Needs one of finance, and may be repeated under the same call id."""
    return act(item, amount, ctx)


@tool(
    approval=[
        Approval(reviewers=["@finance"], quorum=2, channel="CAPPROVALS"),
        Approval(reviewers=["@security"], channel="CAPPROVALS"),
    ]
)
async def wire(item: str, amount: int, ctx: Context) -> str:
    """Needs two of finance, then one of security."""
    return act(item, amount, ctx)


def grant(item: str, amount: int, ctx: Context) -> str:
    return act(item, amount, ctx)


@workflow
async def onboard(item: str, amount: int, ctx: Context) -> str:
    """Asks one of finance in the middle."""
    if OTHER_VERSION:
        await ctx.tell("Asking finance.")
    try:
        await ctx.approve(f"Grant {item} for {amount}?", FINANCE)
    except Rejected:
        return "rejected"
    return await ctx.step(grant, item=item, amount=amount)


treasury = Agent("treasury", tools=[pay])
billing = Agent("billing", tools=[treasury, pay])
TOOLS = [billing, note, pay, provision, wire, onboard]
agents = [Agent("support", tools=TOOLS)]
