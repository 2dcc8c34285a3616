"""Agents that stop before they do anything risky. Needs no Slack and no Redis."""

from .core.errors import OutcomeUnknown, Refused, Rejected, ToolError
from .core.people import Person
from .define.context import Context
from .define.permits import permit
from .define.policy import Approval, Budget, Standing, Window
from .define.questions import ask_human
from .define.tools import Pending, tool
from .define.triggers import OnMessage, Schedule, Webhook
from .library.continuation import Continuation
from .library.served import Agent, workflow

__all__ = [
    "Agent",
    "Approval",
    "Budget",
    "Context",
    "Continuation",
    "OnMessage",
    "OutcomeUnknown",
    "Pending",
    "Person",
    "Refused",
    "Rejected",
    "Schedule",
    "Standing",
    "ToolError",
    "Webhook",
    "Window",
    "ask_human",
    "permit",
    "tool",
    "workflow",
]
