"""Calls that are alike share one card, one notification and one click."""

import asyncio
from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, GENERAL, MAYA, play
from signoff.agent import Agent, Approval, ToolError, tool
from signoff.sandbox import Call

FINANCE = Approval(reviewers=["@finance"])


class Fleet:
    def __init__(self, world):
        self.world, self.slack, self.restarted = world, world.slack, []

    def agent(self, policy=FINANCE, **options):
        @tool(approval=policy, **options)
        async def restart(host: str, grace: int = 30) -> str:
            if host == "web-broken":
                raise ToolError("no such host")
            self.restarted.append(host if grace == 30 else f"{host} in {grace}")
            return "restarted"

        return Agent("ops", tools=[restart])

    async def card(self, hosts, policy=FINANCE, **options):
        hosts = numbered(hosts) if isinstance(hosts, int) else hosts
        self.world.model.script = play([Call("restart", host=host) for host in hosts])
        await self.world.serve(self.agent(policy, **options))
        await self.world.ask("restart the web servers")
        card = await self.world.card("Choose")
        return await self.now(card)

    async def now(self, card):
        await self.world.settled()
        return self.slack.latest(card)

    async def click(self, user, card, button):
        await self.slack.click(user, await self.now(card), button)
        return await self.now(card)

    async def press(self, user, button, ticks=(), index=0):
        """Click a button in the open form, after ticking these numbers."""
        await self.slack.click(user, self.slack.modal(user), button, index=index, values=self.ticks(user, ticks))
        return self.slack.modal(user)

    def ticks(self, user, numbers):
        labels = [f"Approve no. {number}" for number in numbers]
        rows = [block for block in self.slack.modal(user).blocks if block["type"] == "actions"]
        boxes = {row["elements"][0].get("options", [{}])[0].get("text", {}).get("text"): row for row in rows}
        return {boxes[label]["block_id"]: label for label in labels}

    async def submit(self, user, ticks=()):
        await self.slack.submit(user, self.ticks(user, ticks))
        await self.world.settled()

    def pings(self, group="SFINANCE"):
        return [message for message in self.slack.messages() if group in message.notified]


def numbered(count, first=1):
    return [f"web-{number:02}" for number in range(first, first + count)]


@pytest.fixture
def fleet(world):
    return Fleet(world)


async def test_twelve_calls_are_one_card_one_ping_and_one_click(world, fleet):
    card = await fleet.card(12)
    assert fleet.pings() == [card] and len(world.slack.messages()) == 2
    assert "12 calls of" in card.text and all(host in card.shown for host in numbered(12))
    assert card.shown.count("grace") == 1
    await world.redeploy()
    card = await fleet.click(ADA, card, "Approve all")
    assert sorted(fleet.restarted) == numbered(12) and len(fleet.pings()) == 1
    assert card.shown.startswith("✅ Approved by @Ada: 12 calls of restart\nAll 12: Ran") and card.buttons == []
    assert len([record for record in await world.audit() if record["event"] == "approved"]) == 12


async def test_slow_previews_do_not_split_a_batch(world, fleet):
    async def preview(host):
        await asyncio.sleep(0.03)
        return f"{host} is up"

    card = await fleet.card(5, preview=preview)
    assert fleet.pings() == [card] and "web-05 is up" in card.shown


async def test_two_calls_and_calls_for_other_reviewers_keep_their_own_cards(world, fleet):
    policy = Approval(reviewers=lambda host: ["@security" if host.startswith("db") else "@finance"])
    card = await fleet.card(["web-1", "db-1", "web-2", "db-2", "web-3"], policy)
    assert "3 calls of" in card.shown and "db-" not in card.shown
    assert len(world.cards("Approve")) == 2


async def test_unticked_calls_go_on_waiting_and_the_card_says_which(world, fleet):
    card = await fleet.card(5)
    await fleet.click(ADA, card, "Choose")
    await fleet.submit(ADA)
    assert "Nothing is ticked" in world.slack.modal(ADA).shown
    await fleet.submit(ADA, [1, 2, 4])
    card = await fleet.now(card)
    assert sorted(fleet.restarted) == ["web-01", "web-02", "web-04"] and world.slack.modal(ADA) is None
    assert "the remaining 2 of 5" in card.shown and "No. 1\N{EN DASH}2, 4: ✅ Approved by @Ada. Ran" in card.shown
    await fleet.click(BEN, card, "Approve all")
    assert sorted(fleet.restarted) == numbered(5) and len(fleet.pings()) == 1


async def test_sixty_four_are_gone_through_with_some_left_out_edited_or_rejected(world, fleet):
    policy = Approval(reviewers=["@finance"], editable=["grace"])
    card = await fleet.card(64, policy, preview=lambda host: f"{host}\nup for 9 days\n40 connections")
    assert card.buttons[:2] == ["Choose", "Reject all"] and "and 54 more" in card.shown
    await fleet.click(ADA, card, "Choose")
    await fleet.press(ADA, "Next", ticks=[1, 3])
    await world.redeploy()
    assert "Page 2 of 4  ·  2 ticked on other pages" in world.slack.modal(ADA).shown
    assert "web-17" in (await fleet.press(ADA, "Edit", ticks=[18])).shown
    await world.slack.submit(ADA, {"Grace": "5"})
    await fleet.press(ADA, "Reject", index=1)
    await world.slack.submit(ADA, {"Reason": "It is the primary"})
    await fleet.press(ADA, "Next")
    await fleet.press(ADA, "Next")
    await fleet.press(ADA, "Tick this page")
    await fleet.submit(ADA)
    assert sorted(fleet.restarted) == ["web-01", "web-03", "web-17 in 5", "web-18", *numbered(16, 49)]
    card = await fleet.now(card)
    assert "the remaining 43 of 64" in card.shown and "No. 19: 🚫 Rejected by @Ada (It is the primary)" in card.shown

    # The run goes on, and its head forgets most of these waits.
    await world.fill(BEN, card, "Reject all", {"Reason": "Enough"})
    await world.saying("Results:")
    card = await fleet.now(card)
    assert "🚫 Rejected by @Ben (Enough)" in card.shown and card.buttons == ["Show all"]
    await fleet.click(MAYA, card, "Show all")
    assert "web-01" in world.slack.modal(MAYA).shown and "Approved by @Ada" in world.slack.modal(MAYA).shown


async def test_reject_all_names_the_calls_and_takes_one_reason(world, fleet):
    card = await fleet.card(4)
    await fleet.click(ADA, card, "Reject all")
    assert "web-04" in world.slack.modal(ADA).shown
    await world.slack.submit(ADA, {"Reason": "Not during the sale"})
    answer = await world.saying("Results:")
    assert answer.shown.count("Not during the sale") == 4 and fleet.restarted == []
    assert "All 4: Did not run (Not during the sale)" in (await fleet.now(card)).shown


async def test_rejecting_one_does_not_send_the_approved_ones_back(world, fleet):
    card = await fleet.card(4)
    await fleet.click(ADA, card, "Choose")
    await fleet.press(ADA, "Reject", ticks=[2, 3, 4])
    await world.slack.submit(ADA)
    await fleet.submit(ADA)
    assert sorted(fleet.restarted) == numbered(3, 2) and len(fleet.pings()) == 1


async def test_a_click_counts_only_for_the_revisions_that_it_showed(world, fleet):
    policy = Approval(reviewers=["@finance", CY], quorum=2, editable=["grace"])
    seen = await fleet.card(3, policy)
    await fleet.click(BEN, seen, "Choose")
    await fleet.press(BEN, "Edit")
    await world.slack.submit(BEN, {"Grace": "0"})
    await world.settled()
    await world.slack.click(ADA, seen, "Approve all")
    told = await world.whisper(ADA, "counts for 2 of 3")
    assert "web-01" in told.shown and "changed since you saw" in told.shown
    card = await fleet.click(CY, seen, "Approve all")
    assert sorted(fleet.restarted) == ["web-02", "web-03"]
    assert "No. 1: ➡️ Edited by @Ben. Now on another card" in card.shown
    await fleet.click(ADA, await world.card("Approve", "30 → 0"), "Approve")
    assert "web-01 in 0" in fleet.restarted


async def test_ticks_on_a_call_that_has_changed_since_do_not_count(world, fleet):
    card = await fleet.card(3, Approval(reviewers=["@finance"], editable=["grace"]), preview=lambda grace: str(grace))
    await fleet.click(ADA, card, "Choose")
    await fleet.click(BEN, card, "Choose")
    await fleet.press(BEN, "Edit")
    await world.slack.submit(BEN, {"Grace": "0"})
    assert "not approved yet" in world.slack.modal(BEN).shown
    await fleet.submit(ADA, [1, 2])
    assert fleet.restarted == ["web-02"] and "counts for 1 of 2" in world.slack.modal(ADA).shown


async def test_each_stage_gets_one_card_and_one_ping(world, fleet):
    first = await fleet.card(6, [FINANCE, Approval(reviewers=["@security"])])
    assert "Then @security" in first.shown and fleet.pings("SSECURITY") == []
    first = await fleet.click(ADA, first, "Approve all")
    [second] = fleet.pings("SSECURITY")
    assert "Now at stage 2, on another card" in first.shown and first.buttons == []
    await fleet.click(CY, second, "Approve all")
    assert sorted(fleet.restarted) == numbered(6)
    assert "Approved by @Ada, @Cy" in (await fleet.now(first)).shown


async def test_a_batch_is_escalated_as_one(world, fleet):
    await fleet.card(4, Approval(reviewers=[ADA], escalate_after=timedelta(hours=1), escalate_to=[CY]))
    await world.later(hours=2)
    await world.settled()
    assert len(world.slack.messages(world.slack.dm(CY))) == 1
    await fleet.click(CY, await world.card("Approve all", "Escalated", world.slack.dm(CY)), "Approve all")
    assert sorted(fleet.restarted) == numbered(4)


async def test_a_large_group_is_reminded_of_a_batch_once(world, fleet):
    for number in range(30):
        world.slack.add_person(f"U{number}", f"Person {number}")
        world.slack.groups["SFINANCE"].members.add(f"U{number}")
    await fleet.card(4, Approval(reviewers=["@finance"], remind_every=timedelta(hours=1)))
    await world.later(hours=1.5)
    await world.settled()
    [reminder] = world.said("is still waiting")
    assert "4 calls of restart" in reminder.shown and len(fleet.pings()) == 2


async def test_previews_that_change_after_the_click_come_back_as_one_card(world, fleet):
    load = ["idle"]
    card = await fleet.card(4, preview=lambda host: f"{host} is {load[0]}")
    load[0] = "busy"
    await fleet.click(ADA, card, "Approve all")
    assert fleet.restarted == [] and len(fleet.pings()) == 2
    await fleet.click(ADA, await world.card("Approve all", "web-04 is busy"), "Approve all")
    assert sorted(fleet.restarted) == numbered(4)


async def test_a_settled_batch_says_which_call_failed(world, fleet):
    card = await fleet.click(ADA, await fleet.card(["web-1", "web-2", "web-broken"]), "Approve all")
    assert "No. 1\N{EN DASH}2: Ran\nNo. 3: ⚠️ Failed: no such host" in card.shown and "3. ⚠️" in card.shown


@pytest.mark.parametrize("button", ["Approve all", "Choose", "Reject all"])
async def test_someone_who_is_no_reviewer_is_refused_once(world, fleet, button):
    await fleet.click(DAN, await fleet.card(3), button)
    assert len(world.slack.ephemerals(DAN)) == 1 and world.slack.modal(DAN) is None and fleet.restarted == []


async def test_each_sub_agent_has_its_own_batch(world, fleet):
    def script(turn):
        if turn.results:
            return "Done."
        if "restart" in turn.tools:
            return [Call("restart", host=f"{turn.request}-{number}") for number in range(3)]
        return [Call("ops", request="web"), Call("ops", request="db")]

    world.model.script = script
    await world.serve(Agent("oncall", tools=[fleet.agent()]))
    await world.ask()
    await world.until(lambda: len(world.cards("Approve all")) == 2)
    card = await world.card("Approve all", "db-2")
    assert "oncall › ops" in card.shown and "web-" not in card.shown
    await fleet.click(ADA, card, "Approve all")
    assert sorted(fleet.restarted) == ["db-0", "db-1", "db-2"]


async def test_a_reviewer_outside_the_channel_gets_one_copy(world, fleet):
    world.slack.channels[GENERAL].members.discard(BEN)
    card = await fleet.card(5)
    [copy] = world.slack.messages(world.slack.dm(BEN))
    await fleet.click(BEN, copy, "Approve all")
    assert "All 5: Ran" in (await fleet.now(card)).shown


async def test_a_card_that_a_crash_left_unrecorded_is_settled_once_it_is_clicked(world, fleet):
    card = await fleet.card(3)
    [run] = await world.runs()
    mail = await world.bots[0].service.backend.outbox.read(run.id)
    [name] = mail.copies("batch")
    await mail.record(name, None)
    assert "All 3: Ran" in (await fleet.click(ADA, card, "Approve all")).shown
