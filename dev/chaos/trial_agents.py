"""The agents file of a trial: that of all_agents.py, with triggers, and with the product's longer waits cut short."""

from math import inf

from signoff.agent import OnMessage, Schedule, Webhook, workflow
from signoff.agent.core.oversight.cron import Cron
from signoff.bot.leases import crash_loops
from signoff.store.slack import backlog
from signoff.store.triggers import news

from dev.chaos import all_agents
from dev.chaos.agents import ledger
from dev.chaos.jobs import ALERTER, ALERTS, OWNER, SCHEDULE_SECONDS
from dev.chaos.replica import PATIENCE_SECONDS

# Enough faults in a row set a run's messages aside, for longer each time.
crash_loops.FIRST_REST_SECONDS, crash_loops.LONGEST_REST_SECONDS = 2, 5
backlog.TURN_SECONDS = news.TURN_SECONDS = PATIENCE_SECONDS + 1
news.QUIET_SECONDS.update(dict.fromkeys(news.QUIET_SECONDS, 0.5))


class _Often(Cron):
    """Every few seconds, which no cron text can say, until the trial is to come to rest."""

    def after(self, at: float) -> float:
        time = (at // SCHEDULE_SECONDS + 1) * SCHEDULE_SECONDS
        return time if time <= ledger.last_time else inf


@workflow
async def sweep() -> str:
    """Needs nobody."""
    return "swept"


agents, exposed = all_agents.agents, all_agents.exposed
_schedule = Schedule("schedule", sweep, cron="* * * * *", timezone="UTC", channel=ALERTS, owners=[OWNER])
_schedule.cron = _Often(*_schedule.cron)
# With so little room, some occasions find none.
triggers = [
    _schedule,
    Webhook("webhook", agents[0], "Deal with this.", channel=ALERTS, owners=[OWNER], at_once=2),
    OnMessage("message", agents[0], "Deal with this.", channel=ALERTS, owners=[OWNER], senders=[ALERTER], at_once=2),
]
