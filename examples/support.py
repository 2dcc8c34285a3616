"""A support agent over an order book. Each person may refund $50 a day, and @finance approves the rest.

Try: /signoff refund order A-1001
Or, to use the budget up: /signoff refund $15 on every order
"""

import sqlite3
from contextlib import closing
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field
from signoff.agent import Agent, Approval, Budget, Context, ToolError, tool

BOOK = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, cents INTEGER);
CREATE TABLE IF NOT EXISTS refunds (call_id TEXT PRIMARY KEY, order_id TEXT, cents INTEGER, approved_by TEXT);
CREATE VIEW IF NOT EXISTS balances AS
    SELECT *, (SELECT coalesce(sum(cents), 0) FROM refunds WHERE order_id = orders.id) AS refunded FROM orders;
INSERT OR IGNORE INTO orders VALUES
    ('A-1001', 'Jo Sample', 'Floor lamp', 12000), ('A-1002', 'Kit Sample', 'Coffee mug', 1850),
    ('A-1003', 'Lou Sample', 'Office chair', 34900), ('A-1004', 'Max Sample', 'Wool rug', 21000),
    ('A-1005', 'Noa Sample', 'Bookshelf', 8900), ('A-1006', 'Pat Sample', 'Standing desk', 64000);
"""


def query(sql: str, *values: object) -> list[Any]:
    with closing(sqlite3.connect("orders.db")) as db, db:
        db.executescript(BOOK)
        return db.execute(sql, values).fetchall()


@tool
def find_order(order: str) -> dict[str, str]:
    """Look an order up by its number, such as A-1001. Amounts are in dollars."""
    rows = query("SELECT customer, item, cents, refunded FROM balances WHERE id = ?", order)
    if not rows:
        raise ToolError(f"There is no order {order}.")
    customer, item, paid, refunded = rows[0]
    return {"customer": customer, "item": item, "paid": f"{paid / 100:.2f}", "refunded": f"{refunded / 100:.2f}"}


@tool
def refundable_orders() -> list[str]:
    """List the orders that have not been refunded in full."""
    return [order for (order,) in query("SELECT id FROM balances WHERE refunded < cents")]


def dollars(amount: Decimal) -> Decimal:
    return amount


def headline(order: str, amount: Decimal) -> str:
    return f"Refund ${amount:,.2f} on {order}"


def is_refundable(order: str, amount: Decimal) -> None:
    found = find_order(order)
    if amount > (left := Decimal(found["paid"]) - Decimal(found["refunded"])):
        raise ToolError(f"Order {order} has only ${left:,.2f} left to refund.")


def purchase(order: str) -> str:
    return "{item}, bought by {customer} for ${paid}".format(**find_order(order))


def earlier_refunds(order: str) -> str:
    refunded = find_order(order)["refunded"]
    return f"Refunded so far: ${refunded}" if Decimal(refunded) else ""


@tool(
    approval=Approval(
        name="Refunds", reviewers=["@finance"], budget=Budget("small refunds", 50, of=dollars), editable=["amount"]
    ),
    title=headline,
    check=is_refundable,
    preview=purchase,
    note=earlier_refunds,
    independent=True,
)
def refund(order: str, amount: Annotated[Decimal, Field(gt=0, decimal_places=2)], ctx: Context) -> str:
    """Refund all or part of an order, in dollars."""
    cents, approvers = int(amount * 100), ", ".join(person.name for person in ctx.approvers)
    # Another refund may have been paid since `check` was asked, so the write checks again.
    insert = "INSERT INTO refunds SELECT ?1, id, ?2, ?3 FROM balances WHERE id = ?4 AND refunded + ?2 <= cents"
    if not query(f"{insert} RETURNING 1", ctx.call_id, cents, approvers, order):
        raise ToolError(f"Order {order} does not have ${amount:.2f} left to refund.")
    return f"Refunded ${amount:.2f} on order {order}."


support = Agent(
    "support",
    description="Looks orders up and refunds them.",
    instructions="You help a shop's support team. Look an order up before you refund it, and say why you refund it.",
    tools=[find_order, refundable_orders, refund],
    thread_history=20,
)
agents = [support]
