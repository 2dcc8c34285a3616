"""`signoff report`, on records as release 0.1 wrote them, and on what a bot writes."""

import itertools

import pytest
from harness import ADA, BEN, CY, MAYA, play
from signoff.agent import Agent, Approval, Standing, tool
from signoff.sandbox import Call

FINANCE = {"reviewers": ["@finance"], "quorum": 1}
SECURITY = {"position": 1, "reviewers": ["@security"], "quorum": 1}


@pytest.fixture
def approval(configured):
    runs = itertools.count()

    async def add(*steps, policy=(FINANCE,), tool="refund", ago=100_000):
        """Each step is the seconds since the opening, an event, and who did it."""
        run, opened = f"{next(runs):016x}", configured.clock.now() - ago
        about = {"run": run, "requester": MAYA, "call": f"{run}-c1", "tool": tool, "wait": f"{run}-w1"}
        for after, event, by in [(0, "approval_opened", None), *steps]:
            details = {"policy": list(policy), "arguments": {}} if event in ("approval_opened", "edited") else {}
            details |= {"name": by[1:].title()} if event == "voted" else {}
            await configured.store.audit.add({"at": opened + after, "event": event, "by": by, **about, **details})

    return add


def approved(after, by=ADA):
    return (after, "voted", by), (after, "approved", by)


def figures(rows, key):
    """For each row: cards, approved, edited, rejected, expired, unasked, median and 90th percentile."""
    return {row[key]: [value for name, value in row.items() if name not in (key, "name")] for row in rows}


async def test_cards_are_counted_with_the_median_and_90th_percentile_of_decisions(approval, signoff):
    for seconds in range(10, 100, 10):
        await approval(*approved(seconds))
    await approval((5, "edited", BEN), *approved(100, BEN))
    await approval((110, "rejected", BEN))
    await approval((9_000, "expired", None))
    await approval((1, "withdrawn", MAYA))
    await approval(tool="deploy", policy=[{"quorum": 1}])

    assert figures(await signoff.json("report"), "policy") == {
        "refund: @finance": [13, 10, 1, 1, 1, 0, 60, 100],
        "deploy: requester": [1, 0, 0, 0, 0, 0, None, None],
    }
    assert figures(await signoff.json("report", "--by", "Reviewer"), "reviewer") == {
        ADA: [9, 9, 0, 0, 0, 0, 50, 82],
        BEN: [2, 1, 1, 1, 0, 0, 105, 109],
        "(nobody)": [3, 0, 0, 0, 1, 0, None, None],
    }
    assert (await signoff("report", "--by", "tool")).splitlines() == [
        "TOOL    CARDS  APPROVED  EDITED  REJECTED  EXPIRED  UNASKED  MEDIAN   90TH",
        "refund     13        10       1         1        1        0  1.0 min  1.7 min",
        "deploy      1         0       0         0        0        0  -        -",
    ]
    assert f"Ada ({ADA})" in await signoff("report", "--by", "reviewer")


async def test_each_stage_counts_for_its_own_policy_from_when_it_was_reached(approval, signoff):
    policy = [FINANCE | {"quorum": 2, "name": "Four eyes"}, SECURITY]
    await approval((10, "voted", ADA), (30, "voted", BEN), (100, "rejected", CY), policy=policy)
    await approval((30, "rejected", ADA), policy=policy)

    assert figures(await signoff.json("report"), "policy") == {
        "Four eyes": [2, 1, 0, 1, 0, 0, 30, 30],
        "refund: @security": [1, 0, 0, 1, 0, 0, 70, 70],
    }
    assert figures(await signoff.json("report", "--by", "tool"), "tool") == {"refund": [2, 0, 0, 2, 0, 0, 65, 93]}
    assert figures(await signoff.json("report", "--by", "reviewer"), "reviewer")[CY][-1] == 70


async def test_since_takes_the_cards_that_were_opened_in_the_period(approval, signoff):
    await approval(*approved(7_000), ago=7_200)
    assert (await signoff.run("report", "--since", "1h")).stderr == "The audit trail has no approval since 1h.\n"
    await approval(*approved(5), ago=60)
    assert [row["cards"] for row in await signoff.json("report", "--since", "1h")] == [1]
    assert "is not a time" in await signoff.refusal("report", "--since", "lately")


async def test_a_withdrawn_standing_vote_is_not_counted_in_a_report(configured, signoff):
    world = configured

    @tool(approval=Approval(reviewers=[ADA, BEN, CY], quorum=2, standing=Standing([])))
    def restart(host: str): ...

    world.model.script = play(Call("restart", host="one"), Call("restart", host="two"))
    await world.serve(Agent("ops", tools=[restart]))
    await world.ask()
    first = await world.card()
    await world.slack.click(ADA, first, "Approve and allow more")
    await world.slack.click(BEN, first, "Approve")
    second = await world.card(text="two")
    await world.slack.click(ADA, await world.card("Stop allowing"), "Stop allowing")
    await world.slack.click(BEN, second, "Approve")
    await world.settled()
    [row] = await signoff.json("report", "--by", "policy")
    assert (row["cards"], row["approved"]) == (2, 1)
