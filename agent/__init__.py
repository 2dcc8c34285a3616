"""Agents that stop before they do anything risky. Needs no Slack and no Redis."""

from .core.errors import OutcomeUnknown, Refused, Rejected, ToolError
from .core.people import Person
from .define.agents import Agent, Served
from .define.context import Context
from .define.continuation import Continuation
from .define.policy import Approval, Budget, Standing
from .define.questions import ask_human
from .define.tools import Pending, tool
from .define.workflows import workflow
from .runtime import in_process

Served.drive = in_process.resume

__all__ = [
    "Agent",
    "Approval",
    "Budget",
    "Context",
    "Continuation",
    "OutcomeUnknown",
    "Pending",
    "Person",
    "Refused",
    "Rejected",
    "Standing",
    "ToolError",
    "ask_human",
    "tool",
    "workflow",
]
