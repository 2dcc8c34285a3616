"""A Pydantic AI agent, served as it is. Only the last line, and its imports, are Signoff's.

pip install '/path/to/checkout[pydantic-ai]'
signoff serve pydantic_agent.py
"""

import os

from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, RunContext
from pydantic_ai.models.openai import OpenAIResponsesModelSettings
from signoff.agent import Approval
from signoff.agent.pydantic_ai import PydanticAgent

# Stands for your billing system.
credit = {"acme": 0, "globex": 0}

accounts = Agent(
    f"openai:{os.environ.get('SIGNOFF_MODEL', 'gpt-6.1-sol')}",
    name="accounts",
    instructions="You look after customers' accounts.",
    model_settings=OpenAIResponsesModelSettings(openai_store=False),
    output_type=[str, DeferredToolRequests],
)


@accounts.tool
def grant_credit(ctx: RunContext[object], customer: str, dollars: int) -> str:
    """Add credit to a customer's account."""
    if dollars > 50 and not ctx.tool_call_approved:
        raise ApprovalRequired
    credit[customer] = credit.get(customer, 0) + dollars
    return f"{customer} now has ${credit[customer]}."


@accounts.tool_plain(requires_approval=True)
def close_account(customer: str) -> str:
    """Close a customer's account."""
    return f"Closed. ${credit.pop(customer, 0)} of credit has lapsed."


agents = [PydanticAgent(accounts, approval=Approval(reviewers=["@finance"], editable=True))]
