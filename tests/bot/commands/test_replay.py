"""`signoff replay`, on what a bot has written."""

import json
import os
from pathlib import Path

import pytest
from harness import ADA, MAYA, ROOT, play
from model_replies import error
from pydantic import SecretStr
from recordings import restore
from signoff.agent import Agent, Approval, Person, tool
from signoff.agent.core import decisions
from signoff.agent.core import events as ev
from signoff.agent.models.openai_model import OpenAIModel
from signoff.bot.commands.trials import replay
from signoff.bot.commands.trials.past_turns import decided_turns
from signoff.bot.setup.find_store import open_store
from signoff.bot.setup.settings import Settings
from signoff.sandbox import Call
from signoff.store.runs import Store

FILE = """
from decimal import Decimal
from pathlib import Path
from pydantic import SecretStr
from signoff.agent import Agent, tool

@tool
def refund(amount: Decimal, order: str = "A-1", pin: SecretStr | None = None) -> str:
    Path("ran").touch()

@tool
def look() -> str:
    Path("ran").touch()

billing = Agent("billing", tools=[refund], instructions="Billing.")
agents = [Agent("support", tools=[refund, look, billing], {options})]
"""
PNG = b"\x89PNG\r\n\x1a\n\0"


def write(options=""):
    Path("new.py").write_text(FILE.format(options=options))
    return "new.py"


@pytest.fixture
async def bot(configured):
    @tool(approval=Approval(reviewers=[ADA], editable=True))
    def refund(amount: int, order: str = "A-1", pin: SecretStr | None = None) -> str:
        return "refunded"

    @tool
    def look() -> str:
        return "seen " * 4000

    await configured.serve(Agent("support", tools=[refund, look, Agent("billing", tools=[refund])]))
    return configured


@pytest.fixture
async def history(bot):
    """A refund of 30 was approved, one of 40 rejected, and one of 500 edited to 50. That of 60 still waits."""
    bot.model.script = lambda turn: play(Call("refund", amount=int(turn.request), pin="pin-7741"))(turn)
    for amount in (30, 40, 500, 60):
        await bot.ask(str(amount))
        await bot.settled()
    await bot.slack.click(ADA, await bot.card(text="amount  30"), "Approve")
    await bot.fill(ADA, await bot.card(text="amount  40"), "Reject", {"Reason": "Paid already, with pin-7741"})
    await bot.fill(ADA, await bot.card(text="amount  500"), "Edit", {"Amount": "50"})
    await bot.settled()
    await bot.stop()
    bot.model.requests.clear()
    return bot


async def replayed(signoff, file, *options):
    result = await signoff.run("replay", file, "--yes", "--json", *options)
    found = json.loads(result.stdout)
    return result.exit_code, {name: count for name, count in found["counts"].items() if count}, found


async def test_it_finds_a_rejected_call_that_a_changed_prompt_asks_for_again(history, signoff):
    async def stored():
        keys = await history.store.connection.command("KEYS", history.store.connection.key("[rlua]*"))
        return {key: await history.store.connection.command("DUMP", key) for key in keys}

    def script(turn):
        amount = {"500": "50"}.get(turn.request, turn.request)
        is_refused = amount == "40" and turn.instructions == "Be careful."
        return "No." if is_refused else Call("refund", pin="pin-7741", order="A-1", amount=f"{amount}.00")

    history.model.script, before = script, await stored()
    assert (await replayed(signoff, write("instructions='Be careful.'")))[:2] == (0, {"same": 1, "avoided": 2})
    result = await signoff.run("replay", write("instructions=lambda: 'Be generous.'"), stdin="y\n")
    assert result.exit_code == 3 and "This makes 3 requests to the model" in result.stderr
    assert "would be asked for again:" in result.stdout and '"amount":40' in result.stdout.replace(" ", "")
    assert "rejected by UADA: Paid already" in result.stdout and "pin-7741" not in result.output
    assert len(history.model.requests) == 6 and not Path("ran").exists() and await stored() == before


async def test_the_models_slow_import_is_over_before_any_turn_is_read(history, signoff, monkeypatch):
    order, connect, open_run = [], OpenAIModel.connect, Store.open
    monkeypatch.setattr(OpenAIModel, "connect", lambda self: order.append("connect") or connect(self))
    monkeypatch.setattr(Store, "open", lambda self, run_id: order.append("read") or open_run(self, run_id))
    monkeypatch.setattr(replay, "_confirm", lambda *_: order.clear())
    await replayed(signoff, write())
    assert order[:2] == ["connect", "read"]


async def test_what_it_cannot_judge_is_never_fine(history, signoff):
    history.model.script = lambda turn: Call("refund", amount=7, pin="pin-9902", order="for pin-9902")
    status, counts, found = await replayed(signoff, write())
    assert (status, counts) == (4, {"unclear": 2, "differs": 1}) and "pin-" not in json.dumps(found)
    assert "now: refund" in (await signoff.run("replay", write(), "--yes")).stdout
    assert (await replayed(signoff, write(), "--limit", 1))[2]["unclear"][0]["edited_to"]["amount"] == 50

    history.model.script = lambda turn: error(401)
    assert (await replayed(signoff, write()))[:2] == (4, {"unjudged": 3})
    history.model.requests.clear()
    for agent, why in [
        ("Agent('support', model_settings={'web_search_options': {}})", "its provider can act"),
        ("Agent('sales')", "does not have the agent support"),
        ("PydanticAgent(pydantic_ai.Agent('test'), name='support')", "another framework's agent"),
    ]:
        imports = "import pydantic_ai\nfrom signoff.agent.pydantic_ai import PydanticAgent\n"
        Path("other.py").write_text(f"{imports}from signoff.agent import Agent\nagents = [{agent}]")
        status, counts, found = await replayed(signoff, "other.py")
        assert (status, counts) == (4, {"unjudged": 3}) and why in found["unjudged_because"][0]["reason"]
    history.clock.advance(hours=2)
    assert (await replayed(signoff, write(), "--since", "1h"))[:2] == (4, {})
    assert (await signoff.run("replay", write(), stdin="n\n")).exit_code == 1
    del os.environ["OPENAI_BASE_URL"]
    assert "OPENAI_API_KEY is not set" in await signoff.refusal("replay", write(), "--yes")
    assert history.model.requests == []


async def test_the_model_is_given_what_it_had_with_files_follow_ups_shortening_and_sub_agents(bot, signoff):
    replies = iter([Call("look"), "Seen.", Call("refund", amount=1), Call("billing", request="Pay 2")])
    bot.model.context_tokens = 3000
    bot.model.script = lambda turn: Call("refund", amount=2) if turn.tools == ["refund"] else next(replies)
    asked = decisions.ask("support", "Look", Person(MAYA), files=[ev.Attachment.of("a.png", "image/png", PNG)])
    run_id = await bot.store.start(asked)

    async def act(decide):
        await bot.settled()
        await (await bot.store.open(run_id)).commit(decide)

    await act(lambda run, now: decisions.steer(run, MAYA, "Now refund"))
    await act(lambda run, now: decisions.reject(run, run.open_waits[0], ADA, True, "No"))
    await bot.settled()
    first = [bot.model.requests[-3], bot.model.requests[-1]]
    bot.model.script = lambda turn: "Sorry."
    await act(lambda run, now: decisions.reject(run, run.open_waits[0], ADA, True, "No"))
    await bot.settled()
    bot.model.script, refusals = (
        lambda turn: Call("refund", amount=2 if turn.instructions else 1),
        len(bot.model.refusals),
    )
    assert (await replayed(signoff, write()))[:2] == (3, {"asked_again": 2})
    top, inner = bot.model.requests[-2:]
    assert top.body["messages"] == first[0].body["messages"] and top.images[0].content == PNG
    assert inner.body["messages"][1:] == first[1].body["messages"] and len(bot.model.refusals) == refusals > 0


def test_a_forks_inherited_decisions_are_left_to_its_source():
    events = [
        ev.ModelReplied(
            call=0, api="chat", items=[], requests=[ev.Request(call=1, tool="pay", arguments="{}", ref="")]
        ),
        ev.CallChecked(call=1, kind="tool"),
        ev.WaitOpened(wait=1, call=1, kind="approval"),
        ev.WaitClosed(wait=1, outcome="rejected", by=ADA),
    ]
    assert list(decided_turns(events)) == [0] and decided_turns([*events, ev.Forked(source="a", key="b")]) == {}


@pytest.mark.parametrize("number", [1, 2])
async def test_runs_of_older_formats_are_replayed(configured, signoff, monkeypatch, number):
    await restore(configured, json.loads((ROOT / f"tests/store/format-{number}.json").read_text()), monkeypatch)
    (nested,) = [run for run in await configured.runs() if run.request == "nested"]
    journal = await configured.store.open(nested.id)
    await journal.commit(lambda run, now: decisions.reject(run, run.open_waits[0], ADA, True, "No"))
    configured.model.script = lambda turn: Call("refund", order="A-3", amount=70) if turn.instructions else "No."
    status, counts, found = await replayed(signoff, write())
    assert (status, counts["asked_again"], found["unreadable_runs"]) == (3, 1, []) and "unjudged" not in counts


async def test_on_the_demos_store_its_script_answers_where_no_model_is_set_up(signoff):
    del os.environ["OPENAI_BASE_URL"]
    request = ev.Request(call=1, tool="refund", arguments='{"amount": 5}', ref="a")
    use = ev.Use(agent="support", input_tokens=7)
    turn = [
        ev.ModelReplied(call=0, api="chat", items=[], requests=[request], use=use),
        ev.CallChecked(call=1, kind="tool", gated=True),
        ev.WaitOpened(wait=1, call=1, kind="approval", stages=[ev.Stage(reviewers=[ADA])]),
    ]
    async with open_store(Settings(), Path("data", "demo").resolve()) as store:
        run_id = await store.start(decisions.ask("support", "refund amount=5", Person(MAYA)), admitted=True)
        journal = await store.open(run_id)
        await journal.commit(lambda run, now: turn)
        await journal.commit(lambda run, now: decisions.reject(run, run.open_waits[0], ADA, True))
    result = await signoff.run("replay", write(), "--demo", "--yes")
    assert result.exit_code == 3 and "to the demo's script" in result.stderr
    assert (await signoff.json("usage", "--demo"))["input_tokens"] == 7


async def test_an_agent_that_only_a_trigger_starts_is_replayed_and_simulated(bot, signoff):
    bot.model.script = play(Call("refund", amount=5))
    asked = decisions.ask("support", "Tidy up", Person("service:nightly"))
    asked.trigger = ev.Occasion(name="nightly", owners=[MAYA])
    run_id = await bot.store.start(asked)
    await bot.settled()
    journal = await bot.store.open(run_id)
    await journal.commit(lambda run, now: decisions.reject(run, run.open_waits[0], ADA, True))
    await bot.settled()
    options = f"cron='0 3 * * *', timezone='UTC', channel='#ops', owners=['{MAYA}']"
    trigger = f"from signoff.agent import Schedule\ntriggers = [Schedule('nightly', agents.pop(), 'Go', {options})]"
    Path("new.py").write_text(f"{FILE.format(options='')}{trigger}\ndel agents")
    assert (await replayed(signoff, "new.py"))[:2] == (3, {"asked_again": 1})
    assert (await signoff.json("simulate", "new.py"))["saved"] == 1
