"""`Remote.gated`, round functions of an app that runs elsewhere."""

import asyncio
import inspect
import types
from datetime import timedelta
from decimal import Decimal

import pytest
from harness import ADA, BEN
from signoff.agent import Approval, permit
from signoff.remote import NotAllowed, OutcomeUnknown, Remote, connection
from signoff.remote.attempt import Attempt, in_thread

FINANCE = Approval(reviewers=["@finance"], editable=["amount", "note"], valid_for=timedelta(hours=1))


@permit(approval=FINANCE)
def refund(order: str, amount: Decimal, note: str = "") -> None:
    """Refund an order."""


@permit
def tag(names: list[str]) -> None:
    """Needs nobody."""


@pytest.fixture
async def app(world, caller, deploy, monkeypatch):
    """`app.refund(**options)` calls a gated function in a thread, and `app.paid` is what it did."""
    monkeypatch.setattr(connection, "RETRY_SECONDS", 0.02)
    bot = await world.serve(exposed=[refund, tag, deploy])

    def pay(order: str, amount: Decimal) -> str:
        """Pay it back."""
        app.paid.append(amount)
        return f"paid {amount}"

    def start(amount=Decimal("12.50"), function=pay, timeout=20, **options):
        return asyncio.create_task(
            asyncio.to_thread(app.remote.gated("refund", timeout=timeout, **options)(function), "A-1", amount)
        )

    token = (await caller()).token
    app = types.SimpleNamespace(remote=Remote(bot.url, token), token=token, paid=[], pay=pay, refund=start)
    return app


async def latest(world, app):
    [run] = await world.runs()
    return await asyncio.to_thread(app.remote.read, run.id)


async def approved_while_suspended(world, app):
    with pytest.raises(NotAllowed) as early:
        await app.refund(key="k", timeout=0)
    assert early.value.status == "waiting"
    await world.slack.click(ADA, await world.card(), "Approve")
    await world.settled()


async def test_it_runs_once_approved_and_a_repeat_gives_the_reported_result(world, app):
    first = app.refund(key=lambda order: f"refund-{order}")
    card = await world.card()
    assert app.paid == []
    await world.slack.click(ADA, card, "Approve")
    assert [await first, await app.refund(key="refund-A-1")] == ["paid 12.50"] * 2
    assert app.paid == [Decimal("12.50")] and (await latest(world, app)).status == "ok"
    assert inspect.signature(app.remote.gated("refund")(app.pay)) == inspect.signature(app.pay)


async def test_an_edit_reaches_the_function_in_its_own_type(world, app):
    running = app.refund()
    await world.fill(ADA, await world.card(), "Edit", {"amount": "5.25"})
    await running
    assert app.paid == [Decimal("5.25")]


async def test_an_edit_that_the_function_cannot_take_runs_nothing(world, app):
    running = app.refund()
    await world.fill(ADA, await world.card(), "Edit", {"note": "As a voucher"})
    with pytest.raises(NotAllowed, match="A reviewer set note"):
        await running
    assert app.paid == [] and (await latest(world, app)).status == "failed"


async def test_a_rejection_and_its_words_outlast_a_restart_of_the_app(world, app):
    running = app.refund(key="k")
    await world.fill(ADA, await world.card(), "Reject", {"Reason": "Wrong order"})
    for attempt in (running, app.refund(key="k")):
        with pytest.raises(NotAllowed) as refusal:
            await attempt
        assert (refusal.value.status, refusal.value.reason, app.paid) == ("rejected", "Wrong order", [])


async def test_many_resumes_of_one_approval_pay_once(world, app):
    await approved_while_suspended(world, app)
    outcomes = await asyncio.gather(*(app.refund(key="k") for _ in range(5)), return_exceptions=True)
    assert len(app.paid) == 1 and all(each == "paid 12.50" or isinstance(each, OutcomeUnknown) for each in outcomes)


async def test_a_resume_with_other_arguments_cannot_use_the_approval(world, app):
    await approved_while_suspended(world, app)
    with pytest.raises(NotAllowed, match="another request"):
        await app.refund(Decimal(9000), key="k")
    assert app.paid == [] and (await latest(world, app)).status == "allowed"


async def test_a_resume_long_after_the_approval_runs_nothing(world, app):
    await approved_while_suspended(world, app)
    await world.later(hours=2)
    with pytest.raises(NotAllowed) as refusal:
        await app.refund(key="k")
    assert (refusal.value.status, app.paid) == ("expired", [])


async def test_a_freeze_after_the_approval_suspends_it_again_until_the_thaw(world, app, configured, signoff):
    await approved_while_suspended(world, app)
    await signoff("freeze", "refund")
    with pytest.raises(NotAllowed, match="on hold") as refusal:
        await app.refund(key="k", timeout=0)
    assert (refusal.value.status, app.paid) == ("waiting", [])
    await signoff("thaw", "refund")
    assert await app.refund(key="k") == "paid 12.50"


async def test_a_resume_under_a_stricter_policy_waits_for_it(world, app):
    await approved_while_suspended(world, app)

    @permit(approval=Approval(reviewers=["@finance"], quorum=2))
    def refund(order: str, amount: Decimal, note: str = "") -> None:
        """Refund an order."""

    await world.stop()
    app.remote = Remote((await world.serve(exposed=[refund])).url, app.token)
    with pytest.raises(NotAllowed) as refusal:
        await app.refund(key="k", timeout=0)
    assert (refusal.value.status, app.paid) == ("waiting", [])
    for reviewer in (ADA, BEN):
        await world.slack.click(reviewer, await world.card(), "Approve")
    assert await app.refund(key="k") == "paid 12.50"


@pytest.mark.parametrize("outcome", [OSError("No route"), object(), "x" * 1_000_001], ids=["error", "object", "huge"])
async def test_work_with_no_result_to_report_is_unknown_and_never_runs_again(world, app, outcome):
    def pay(order, amount):
        app.paid.append(amount)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    await approved_while_suspended(world, app)
    assert await asyncio.gather(app.refund(function=pay, key="k"), return_exceptions=True) == [outcome]
    with pytest.raises(OutcomeUnknown):
        await app.refund(function=pay, key="k")
    assert len(app.paid) == 1 and (await latest(world, app)).status == "unknown"


@pytest.mark.parametrize(("key", "status"), [(None, "cancelled"), ("k", "waiting")])
async def test_a_cancelled_task_withdraws_its_call_unless_a_key_can_take_it_up(world, app, key, status):
    @app.remote.gated("refund", key)
    async def pay(order, amount):
        app.paid.append(amount)

    task = asyncio.create_task(pay("A-1", 5))
    await world.card()
    task.cancel()
    await asyncio.wait([task])
    assert ((await latest(world, app)).status, app.paid) == (status, [])


async def test_an_attempt_that_was_given_up_stops_asking_once_its_call_is_allowed(world, app):
    attempt = Attempt(app.remote, "refund", "k", None)
    obtaining = asyncio.wrap_future(in_thread(lambda: attempt.obtain({"order": "A-1", "amount": "5"}, None, None)))
    card = await world.card()
    await asyncio.to_thread(attempt.give_up, "Stopped.", withdraw=False)
    await world.slack.click(ADA, card, "Approve")
    with pytest.raises(NotAllowed, match="gave up"):
        await asyncio.wait_for(obtaining, 20)
    assert (await latest(world, app)).status == "allowed"


async def test_an_async_function_behind_a_plain_one_is_reported_once_it_has_run(world, app):
    async def tag(names):
        return names

    hidden = app.remote.gated("tag")(lambda names: tag(names))
    work = await asyncio.to_thread(hidden, ["a"])
    assert (await latest(world, app)).status == "running"
    assert await work == ["a"] and (await latest(world, app)).result == ["a"]


async def test_a_call_with_no_key_says_that_it_is_cancelled_when_its_time_is_up(world, app):
    with pytest.raises(NotAllowed, match="now cancelled") as refusal:
        await app.refund(timeout=0)
    assert refusal.value.status == (await latest(world, app)).status == "cancelled"


async def test_an_async_method_gets_what_was_sent_and_its_local_parameters(app):
    class Tagger:
        @app.remote.gated("tag", local=["ctx"])
        async def tag(self, ctx, names):
            return [ctx is app, *names]

    names = ["a"]
    task = asyncio.create_task(Tagger().tag(app, names))
    await asyncio.sleep(0)
    names.append("slipped in")
    assert await task == [True, "a"]


async def test_a_tool_is_not_taken_for_a_permit_nor_a_missing_key_for_none(world, app):
    with pytest.raises(NotAllowed, match="not a permit"):
        await asyncio.to_thread(app.remote.gated("deploy")(lambda version: None), "1")
    with pytest.raises(NotAllowed, match="A key has"):
        await app.refund(key=lambda: None)
    assert await world.runs() == []
