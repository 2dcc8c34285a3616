"""A support agent over an order book. Refunds above a limit wait for someone in @finance.

Try: /signoff refund order A-1001
"""

import sqlite3
from contextlib import closing
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field
from signoff.agent import Agent, Approval, Context, ToolError, tool

LIMIT = 50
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


def over_limit(order: str, amount: Decimal) -> bool:
    # Earlier refunds count too, so that a large one cannot be paid out bit by bit.
    return Decimal(find_order(order)["refunded"]) + amount > LIMIT


def order_details(order: str) -> str:
    return "{item}, bought by {customer}\nPaid ${paid}, refunded so far ${refunded}".format(**find_order(order))


@tool(approval=Approval(reviewers=["@finance"], when=over_limit, editable=["amount"]), preview=order_details)
def refund(order: str, amount: Annotated[Decimal, Field(gt=0, decimal_places=2)], ctx: Context) -> str:
    """Refund all or part of an order, in dollars."""
    cents, approvers = int(amount * 100), ", ".join(person.name for person in ctx.approvers)
    insert = "INSERT INTO refunds SELECT ?1, id, ?2, ?3 FROM balances WHERE id = ?4 AND refunded + ?2 <= cents"
    if not query(f"{insert} RETURNING 1", ctx.call_id, cents, approvers, order):
        raise ToolError(f"Order {order} does not have ${amount:.2f} left to refund.")
    return f"Refunded ${amount:.2f} on order {order}."


support = Agent(
    "support",
    description="Looks orders up and refunds them.",
    instructions="You help a shop's support team. Look an order up before you refund it, and say why you refund it.",
    tools=[find_order, refundable_orders, refund],
)
agents = [support]
