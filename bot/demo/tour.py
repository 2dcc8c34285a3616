"""The examples that the demo serves, and the requests that its page offers for them."""

from typing import Any

from ...examples import (
    alerts,
    db_access,
    expense,
    hr,
    incident,
    laptops,
    maintenance,
    payments,
    rooms,
    servers,
    shell,
    stock,
    support,
    writer,
)
from ...sandbox import Suggestion
from ..setup.agents_file import AgentsFile
from . import outage
from .workspace import ADMIN

_FILES = (support, incident, servers, payments, hr, rooms, laptops, stock, writer, expense, db_access, maintenance)
# The examples import Signoff by its installed name, so the type checker takes their classes for others than ours.
_EXPOSED: list[Any] = [*servers.exposed, *shell.exposed]
_TRIGGERS: list[Any] = alerts.triggers
EXAMPLES = AgentsFile([agent for file in _FILES for agent in file.agents], _EXPOSED, servers.lifespan, (), _TRIGGERS)
ALERTS = "CALERTS"
ALERT = {"groupKey": "sign-ins", "status": "firing", "summary": "Too many failed sign-ins"}
OUTSIDE_CALL = "deploy version=1.1 --reason 'All tests pass'"
REQUESTS = [
    Suggestion("Refund an order", "/signoff refund order A-1001", "Start here. Finance approves, edits or rejects it."),
    Suggestion(
        "Roll back a release",
        "@signoff incident roll back what caused this",
        "The agent reads a thread and a screenshot.",
        thread_in=outage.CHANNEL,
    ),
    Suggestion(
        "Fire an alert",
        "FIRING: too many failed sign-ins",
        "Nobody asks. The agent reads logs, then asks its owners.",
        channel=ALERTS,
    ),
    Suggestion("Restart 12 servers", "/signoff servers restart web-01 to web-12", "Twelve calls, one card."),
    Suggestion(
        "Restart one by one",
        "/signoff servers restart web-01 to web-04, one at a time",
        "One vote can allow the next ones too.",
    ),
    Suggestion("Refund many orders", "/signoff refund $15 on every order", "A daily budget covers the first few."),
    Suggestion("Pay a vendor", "/signoff payments pay $4,800 to Sample Supplies", "A manager, then two from finance."),
    Suggestion("Onboard someone", "/signoff hr onboard Sam Sample as a developer", "A sub-agent waits for security."),
    Suggestion("Book a room", "/signoff rooms book a room for Friday", "The agent asks you a question."),
    Suggestion("Order a laptop", "/signoff laptops order a laptop for Sam Sample", "The result comes from outside."),
    Suggestion("Ship the laptop", "/signoff ship", "Play the supplier, and deliver that result."),
    Suggestion("Check the stock", "/signoff stock check shelves 1 to 12", "Slow work to pause, steer or cancel."),
    Suggestion(
        "Draft a notice",
        "/signoff writer announce that the office is closed on Friday",
        "A manager reviews the result.",
    ),
    Suggestion("Claim an expense", "/signoff expense", "A workflow with forms and no model."),
    Suggestion("Get database access", "/signoff db_access", "Granted on approval, revoked after two hours."),
    Suggestion("Run in a window", "/signoff maintenance", "Approved now, and started when its window opens."),
]
# What the admin does around the first request.
FREEZE_AND_THAW = [
    Suggestion(
        "Freeze refunds",
        "/signoff admin freeze refund the bank is down",
        "As Zoe, the admin. Then approve a refund: it waits.",
        sender=ADMIN,
    ),
    Suggestion("Thaw refunds", "/signoff admin thaw refund", "As Zoe. The approved refund runs, once.", sender=ADMIN),
]
AWAY = Suggestion(
    "Name a delegate",
    "/signoff away until Monday @dan",
    "As Eve. Dan can then approve restarts for her.",
    sender="UEVE",
)
