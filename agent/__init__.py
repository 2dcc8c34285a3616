"""Agents that stop before they do anything risky. Needs no Slack and no Redis."""

from .agents import Agent
from .context import Context
from .continuation import Continuation
from .errors import Refused, Rejected, ToolError
from .people import Person
from .policy import Approval
from .questions import ask_human
from .tools import Pending, tool
from .workflows import workflow

__all__ = [
    "Agent",
    "Approval",
    "Context",
    "Continuation",
    "Pending",
    "Person",
    "Refused",
    "Rejected",
    "ToolError",
    "ask_human",
    "tool",
    "workflow",
]
