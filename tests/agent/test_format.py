"""format_N.json is one run, saved in each format. Every later release must open and finish them: never rewrite one."""

import json
from datetime import date, timedelta
from pathlib import Path

import pytest
from harness import BEN, CY
from pydantic import SecretStr
from signoff.agent import Agent, Approval, Context, Continuation, Pending, ask_human, tool, workflow
from signoff.sandbox.turn import Result

SAVED = Path(__file__).with_name("format_1.json")


def onboarding(ran):
    """The code that the saved run goes on with."""

    @tool(approval=[Approval(reviewers=[BEN]), Approval(reviewers=[CY])], preview=lambda user: f"{user} in sales")
    def create_account(user: str, password: SecretStr):
        ran.append(f"create {user} {password.get_secret_value()}")
        return "created"

    @tool
    def order(item: str):
        ran.append(f"order {item}")
        return Pending("ordered", eta=timedelta(days=7))

    @tool(approval=True)
    def pay_bonus():
        ran.append("bonus")
        raise TimeoutError("read timed out")

    @tool
    def close_ticket(number: int):
        ran.append(f"close {number}")

    @workflow
    async def seat(ctx: Context):
        await ctx.tell("Finding a desk")
        await ctx.defer(close_ticket, after=timedelta(days=30), number=7)
        await ctx.approve("A new desk?")
        first_day = await ctx.ask("First day?", date)
        await ctx.sleep(timedelta(days=20))
        return first_day

    it = Agent("it", instructions="it", tools=[create_account, order])
    return Agent("hr", instructions="hr", tools=[it, seat, pay_bonus, order, ask_human])


def test_the_saved_run_is_saved_again_in_the_present_format_with_nothing_lost():
    run = Continuation.load(SAVED)
    run.save("again.json")
    saved, original = json.loads(Path("again.json").read_text()), json.loads(SAVED.read_text())
    assert (original["version"], saved["version"], len(saved["events"])) == (1, 3, len(original["events"]))
    assert Continuation.load("again.json").head == run.head
    assert saved["waits"] == original["waits"]


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize("name", ["format_1.json", "format_2.json"])
async def test_the_saved_run_resumes_whole(model, ran, clock, monkeypatch, api, name):
    monkeypatch.setenv("SIGNOFF_MODEL_API", api)
    run, hr = Continuation.load(SAVED.with_name(name)), onboarding(ran)
    clock.advance(seconds=run.events[-1].at - clock.now())
    waits = {(wait.kind, wait.tool): wait for wait in run.waits}
    assert set(waits) == {
        ("approval", "create_account"),
        ("question", "ask_human"),
        ("result", "order"),
        ("doubt", "pay_bonus"),
        ("timer", "sleep"),
        ("timer", "close_ticket"),
        ("pause", None),
    }
    assert (waits["result", "order"].prompt, waits["approval", "create_account"].path) == ("shipped", ["hr", "it"])

    run.answer(waits["question", "ask_human"].id, "Sales")
    run.answer(waits["result", "order"].id, "laptop 42")
    run.answer(waits["doubt", "pay_bonus"].id, "paid")
    run.answer(waits["pause", None].id)
    clock.advance(days=31)
    run.approve(waits["approval", "create_account"].id, CY)
    model.script = lambda turn: f"{turn.instructions} is done."
    await hr.resume(run)

    assert (run.status, run.output, run.waits, run.told) == ("done", "hr is done.", [], ["Finding a desk"])
    assert (sorted(ran), len(model.requests)) == (["close 7", "create sam hunter22"], 2)
    outputs = [entry.output for entry in model.requests[-1].timeline if isinstance(entry, Result)]
    assert outputs == ["badge 9", "it is done.", "2030-01-02", "Sales", "laptop 42", "paid"]
    *asked, cleaned_up = [text for role, text in model.requests[-1].messages if role == "user"]
    assert (asked, "close_ticket" in cleaned_up) == (["Hi", "Onboard Sam", "Go on"], True)
