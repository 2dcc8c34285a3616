"""A window: the work is approved whenever the reviewer likes, and starts only at a quiet time.

Try: /signoff maintenance
"""

import sqlite3
from contextlib import closing
from datetime import timedelta

from signoff.agent import Approval, Context, Window, tool, workflow

# Open for 30 seconds in every second minute, so that you can watch it open. A real one might be
# Window("0 2 * * sun", timedelta(hours=3), timezone="Europe/Berlin").
QUIET = Window("*/2 * * * *", timedelta(seconds=30), timezone="UTC")


@tool(approval=Approval(name="Maintenance", reviewers=["@oncall"], window=QUIET))
def compact_database() -> str:
    """Give unused space back. The database is locked meanwhile."""
    with closing(sqlite3.connect("maintenance.db", isolation_level=None)) as db:
        db.execute("VACUUM")
        db.execute("CREATE TABLE IF NOT EXISTS compactions (at TEXT)")
        db.execute("INSERT INTO compactions VALUES (datetime('now'))")
    return "The database is compacted."


@workflow
async def maintenance(ctx: Context) -> str:
    """Compact the database in its next window."""
    return await ctx.step(compact_database)


agents = [maintenance]
