"""The agents file of the replicas that are measured."""

import time

from signoff.agent import Agent, Approval, tool


@tool(approval=Approval(reviewers=["@finance"]))
def refund(order: str) -> str:
    """Refund an order."""
    return f"Refund of {order} began at {time.time()}"


agents = [Agent("support", instructions="Help customers.", tools=[refund])]
