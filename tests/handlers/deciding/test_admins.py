"""What an admin sees and does in Slack, and what the operators' channel hears of it."""

import asyncio

import pytest
from harness import ADA, BEN, CY, DAN, GENERAL, MAYA, OPS, play
from pydantic import SecretStr
from signoff.agent import Agent, Approval, tool
from signoff.agent.core import decisions
from signoff.agent.core.events import Origin
from signoff.agent.core.oversight.freezes import Freeze
from signoff.agent.core.people import Person
from signoff.bot.replica import freeze_news
from signoff.sandbox import Call
from signoff.store.oversight import emergency, inventory
from signoff.store.redis.connection import Unavailable
from signoff.store.redis.replication import Replication

FINANCE = Approval(reviewers=["@finance"])


async def admin(world, words="", user=DAN):
    """The command's answer."""
    told = len(world.slack.ephemerals(user))
    await world.ask(f"admin {words}", user)
    return (await world.until(lambda: world.slack.ephemerals(user)[told:]))[0]


async def form(world, text="", user=DAN):
    return await world.until(lambda: (view := world.slack.modal(user)) and text in view.shown and view)


async def frozen(world):
    return {freeze.name: freeze.reason for freeze in (await world.store.freezes.read()).freezes}


async def waiting(shop, policy=FINANCE, admins=DAN, **settings):
    """A refund's card, on a replica that has published its tools."""
    card = await shop.card(policy, settings={"admins": admins, **settings})
    await shop.world.until(lambda: inventory.read(shop.world.store.connection))
    return card


async def wait_id(world):
    [run] = await world.runs()
    return run.wait_id(run.open_waits[0].id)


async def home(world, user=DAN):
    await world.slack.open_home(user)
    await world.settled()
    return world.slack.home(user)


async def test_a_freeze_holds_an_approved_call_until_its_thaw_is_confirmed(shop, world):
    card = await waiting(shop)
    assert "refund is frozen" in (await admin(world, "freeze refund the bank is down")).shown.replace("`", "")
    await shop.click(ADA, card)
    await world.saying("Dan froze refund: the bank is down")
    await world.ask("admin thaw refund", DAN)
    await form(world, "1 held call would start")
    assert await shop.made() == [] and await frozen(world) == {"refund": "the bank is down"}
    await world.slack.submit(DAN)
    await world.until(lambda: shop.refunds)
    assert await shop.made() == [120]
    assert [(r["event"], r["by"], r["role"]) for r in await world.audit() if "frozen" in r] == [
        ("frozen", DAN, "admin"),
        ("thawed", DAN, "admin"),
    ]


async def test_a_freeze_is_read_as_people_type_it(shop, world):
    await waiting(shop)
    for typed, meant in {
        "freeze": {"*": ""},
        "Freeze  Everything!": {"*": ""},
        "freeze —reason bank down": {"*": "bank down"},
        "freeze `Refund`: see <https://x.example|x.example> &amp; call": {"refund": "see x.example & call"},
        "FREEZE “ref*” --reason bank": {"ref*": "bank"},
    }.items():
        assert (await admin(world, typed)).shown.startswith("🧊")
        assert await frozen(world) == meant
        await world.store.freezes.thaw(*meant, "operator:sam", "sam")
    assert "nothing was changed" in (await admin(world, "freez refund")).shown
    assert "nothing was changed" in (await admin(world, "freeze " + "x" * 101)).shown
    assert "nothing was thawed" in (await admin(world, "thaw refund")).shown
    assert await frozen(world) == {}


async def test_a_sentence_in_the_place_of_a_name_is_no_success_and_one_click_mends_it(shop, world):
    await waiting(shop)
    answer = await admin(world, "freeze the bot is refunding everyone")
    assert answer.shown.startswith("⚠️ This has stopped nothing") and "🧊" not in answer.shown
    assert "No tool, workflow or agent" in (await admin(world)).shown
    await world.slack.click(DAN, answer, "Freeze everything")
    await world.whisper(DAN, "Everything is frozen")
    assert await frozen(world) == {"the": "bot is refunding everyone", "*": "the bot is refunding everyone"}


async def test_a_misspelt_name_and_a_second_name_are_offered(shop, world):
    await waiting(shop)
    assert "Freeze refund" in (await admin(world, "freeze refnud")).buttons
    answer = await admin(world, "freeze refund, support")
    assert "did not freeze that" in answer.shown and "Freeze support" in answer.buttons


@pytest.mark.parametrize("how", ["hang", 500])
async def test_a_freeze_needs_no_look_up_and_no_facts(world, shop, monkeypatch, how):
    async def away(*_):
        raise Unavailable("Redis has gone")

    await waiting(shop, admins=f"@security,{DAN}")
    await world.settled()
    monkeypatch.setattr(emergency, "running", away)
    for method in ("users.info", "usergroups.list"):
        world.slack.fail(method, how, 20)
    answer = await admin(world, f"freeze refund ask <@{CY}>")
    assert "is frozen" in answer.shown and "could not find out" in answer.shown
    assert list(await frozen(world)) == ["refund"]


async def test_a_freeze_says_if_the_replicas_of_redis_have_not_confirmed_it(shop, world, monkeypatch):
    async def never(*_):
        await asyncio.Event().wait()

    await waiting(shop)
    assert "failover" not in (await admin(world, "freeze refund")).shown
    monkeypatch.setattr(Replication, "confirm", never)
    answer = await admin(world, "freeze")
    assert "Everything is frozen" in answer.shown and "a failover could undo it" in answer.shown
    assert "No such call was running" in answer.shown


async def test_a_thaw_takes_either_spelling_of_a_name(shop, world):
    await waiting(shop)
    await admin(world, "freeze git-push")
    await world.ask("admin thaw git_push", DAN)
    await form(world, "git-push")
    await world.slack.submit(DAN)
    assert await frozen(world) == {}


async def test_a_confirmation_lifts_no_freeze_that_was_made_after_it(shop, world):
    await waiting(shop)
    await admin(world, "freeze")
    await world.ask("admin thaw", DAN)
    await form(world, "No held call")
    await world.store.freezes.freeze(Freeze.made("*", "operator:sam", "sam", "it is worse"))
    await world.slack.submit(DAN)
    await form(world, "frozen again since you looked")
    assert await frozen(world) == {"*": "it is worse"}


async def test_someone_who_is_no_admin_is_refused_at_each_command_click_and_form(shop, world):
    await waiting(shop, admins="@security")
    assert "you are not one" in (await admin(world, "freeze", MAYA)).shown
    listed = await admin(world, user=CY)
    await world.slack.click(CY, listed, "Freeze")
    await form(world, "No frozen call", CY)
    world.slack.groups["SSECURITY"].members.clear()
    await shop.later(seconds=11)
    await world.slack.submit(CY)
    await form(world, "you are not one", CY)
    await world.slack.close_modal(CY)
    await world.slack.click(CY, listed, "Manage")
    await form(world, "you are not one", CY)
    tried = [(r["by"], r["action"]) for r in await shop.records("refused")]
    assert tried == [(MAYA, "admin freeze"), (CY, "admin_freeze"), (CY, "admin_manage")]
    assert await frozen(world) == {} and "Freeze" not in (await home(world, CY)).buttons


async def test_without_admins_the_word_begins_a_request(shop, world):
    await world.serve(shop.agent(FINANCE))
    await world.ask("admin freeze my card")
    assert [run.request for run in await world.runs()] == ["admin freeze my card"]


async def test_an_admin_sees_the_tools_but_no_secret_and_no_answer_under_review(world):
    @tool(approval=FINANCE)
    def rotate(key: SecretStr): ...

    @tool
    def wipe(): ...

    world.model.script = lambda turn: Call("rotate", key="hunter2-hunter2") if "rotate" in turn.tools else "Layoffs"
    await world.serve(Agent("keys", tools=[rotate, wipe]), Agent("writer", review=FINANCE), admins=DAN)
    await world.ask("keys go")
    await world.ask("writer go", DAN)
    await world.until(lambda: world.cards(text="rotate") and world.cards(text="Layoffs"))
    await world.until(lambda: inventory.read(world.store.connection))
    screens = [listed := await admin(world), await home(world)]
    for index in range(2):
        await world.slack.click(DAN, listed, "Manage", index=index)
        screens.append(await form(world, "Reassign"))
        await world.slack.close_modal(DAN)
    assert "no policy of their own: wipe" in listed.shown.replace("`", "") and "The answer of" in listed.shown
    assert not any(word in str(screen.blocks) for screen in screens for word in ("hunter2", "Layoffs"))


async def test_an_admin_pauses_resumes_and_cancels_by_a_runs_id(shop, world):
    await waiting(shop)
    target = await wait_id(world)
    assert "Nothing was changed" in (await admin(world, "cancel everything")).shown
    assert "no run" in (await admin(world, f"cancel {'0' * 16}")).shown
    for verb, said in (
        ("pause", "You paused"),
        ("pause", "already"),
        ("resume", "You resumed"),
        ("cancel", "You canc"),
    ):
        assert said in (await admin(world, f"{verb} `{target.upper()}`")).shown
    assert [r["event"] for r in await world.audit() if r.get("role")] == ["paused", "resumed", "cancelled", "withdrawn"]


async def test_home_freezes_pauses_and_cancels_and_its_cards_say_what_is_frozen(shop, world):
    await waiting(shop, admins=ADA)
    await world.fill(ADA, await home(world, ADA), "Freeze", {"Tool, workflow or agent": "refund", "Reason": "audit"})
    await world.settled()
    assert "starts only after the thaw" in world.slack.home(ADA).shown and "Thaw" in world.slack.home(ADA).buttons
    for button, said in (("Pause run", "You paused"), ("Resume run", "You resumed"), ("Cancel run", "be undone")):
        await world.slack.close_modal(ADA)
        await world.slack.click(ADA, world.slack.home(ADA), "Manage")
        await world.slack.click(ADA, await form(world, "Reassign", ADA), button)
        await form(world, said, ADA)
    assert (await world.runs())[0].ending is None
    await world.slack.submit(ADA)
    assert (await world.runs())[0].ending == "cancelled"


async def test_a_vote_on_an_admins_home_leaves_their_part_as_it_was(shop, world):
    await waiting(shop, admins=ADA)
    before = await home(world, ADA)
    await world.slack.click(ADA, before, "Approve")
    assert await shop.made() == [120]
    assert world.slack.home(ADA).buttons == ["Freeze", "Refresh", "Manage"]


async def test_the_form_reassigns_every_call_of_a_batch(shop, world):
    world.model.script = play([Call("refund", order=f"A-{n}", amount=n) for n in range(1, 6)])
    await world.serve(shop.agent(FINANCE, independent=True), admins=DAN)
    await world.ask()
    await world.card("Approve all")
    await world.fill(DAN, await admin(world), "Manage", {"Or to groups": "@nobody"})
    assert "knows no user group" in str(world.slack.modal(DAN).errors)
    await world.slack.submit(DAN, {"Reassign to": [CY]})
    await form(world, "You handed 5 calls")
    [run] = await world.runs()
    assert [run.reviewers(wait) for wait in run.open_waits] == [[CY]] * 5


async def test_an_admin_who_reassigned_a_wait_never_counts_through_a_group(shop, world):
    card = await waiting(shop, Approval(reviewers=[CY]), admins=ADA)
    target = await wait_id(world)
    assert "not you or the requester" in (await admin(world, f"reassign {target} <@{ADA}|ada>", ADA)).shown
    assert "no mention" in (await admin(world, f"reassign {target} ben", ADA)).shown
    assert "You handed" in (await admin(world, f"reassign {target} to <!subteam^SFINANCE>", ADA)).shown
    await shop.refused(ADA, card, "You chose who reviews this")
    assert await shop.made() == []
    await shop.click(BEN, card)
    assert await shop.made() == [120]


async def test_an_admin_who_reassigned_a_wait_never_counts_as_a_delegate(shop, world):
    card = await waiting(shop, Approval(reviewers=["@finance"], delegable=True))
    await admin(world, f"reassign {await wait_id(world)} <mailto:cy@example.com|cy@example.com>")
    await world.ask(f"away until Monday <@{DAN}>", CY)
    await shop.refused(DAN, card, "You chose who reviews this")
    assert await shop.made() == [] and len(await shop.records("reassigned")) == 1


async def test_an_admin_cannot_reassign_in_their_own_run(shop, world):
    await waiting(shop, admins=MAYA)
    assert "another admin" in (await admin(world, f"reassign {await wait_id(world)} <@{CY}>", MAYA)).shown
    assert [r["action"] for r in await shop.records("refused")] == ["reassign"]


async def test_an_admin_cannot_reassign_in_a_run_that_they_started_for_someone_else(shop, world):
    world.model.script = play(Call("refund", order="A-1", amount=120))
    await world.serve(shop.agent(FINANCE), admins=DAN)
    asked = decisions.ask("support", "refund", Person(MAYA), origin=Origin(channel=GENERAL))
    await world.store.start(asked.model_copy(update={"started_by": Person(DAN)}))
    await world.card()
    assert "another admin" in (await admin(world, f"reassign {await wait_id(world)} <@{CY}>")).shown


async def test_the_operators_hear_once_of_what_was_done_while_no_replica_or_slack_was_up(shop, world, monkeypatch):
    monkeypatch.setattr(freeze_news, "RETRY_SECONDS", 0.01)
    await world.store.freezes.freeze(Freeze.made("refund", "operator:sam", "sam", "<!channel> look"))
    await world.store.freezes.thaw("refund", "operator:sam", "sam")
    world.slack.fail("chat.postMessage", 503)
    for _ in range(2):
        await world.serve(shop.agent(FINANCE), ops_channel=OPS)

    async def all_told():
        return not await world.store.connection.command("LLEN", world.store.freezes.news_key)

    await world.until(all_told)
    froze, thawed = world.slack.messages(OPS)
    assert "sam, at the terminal, froze" in froze.shown and "thawed" in thawed.shown and not froze.pings


async def test_a_posted_card_gains_and_loses_its_frozen_line(shop, world, monkeypatch):
    monkeypatch.setattr(freeze_news, "KNOWN_TO_ALL_SECONDS", 0)
    card = await waiting(shop)
    await world.settled()
    await world.store.freezes.freeze(Freeze.made("support", "operator:sam", "sam"))
    await world.showing(card, "🧊 sam froze")
    await world.store.freezes.thaw("support", "operator:sam", "sam")
    await world.until(lambda: "🧊" not in world.slack.latest(card).shown)
