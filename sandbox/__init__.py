"""Loopback stand-ins for Slack and for a model provider, for tests and for trying agents by hand."""

from .gateway import Delivery
from .history import keeping_history
from .model import Call, Hang, Raw, ScriptedModel
from .records import Message, Suggestion, View
from .server import Sandbox
from .turn import Turn

__all__ = [
    "Call",
    "Delivery",
    "Hang",
    "Message",
    "Raw",
    "Sandbox",
    "ScriptedModel",
    "Suggestion",
    "Turn",
    "View",
    "keeping_history",
]
