"""A continuation as a file: passed between processes, decided by a person in an editor, or damaged."""

import asyncio
import json
import stat
import sys
from pathlib import Path

import pytest
from harness import ADA, BEN, MAYA, play
from in_memory import approved, only, results
from signoff.agent import Agent, Continuation, Refused, ask_human, tool
from signoff.sandbox import Call

PROGRAM = """
import asyncio, sys
from datetime import timedelta
from signoff.agent import Agent, Approval, Context, Continuation, tool

def note(line: str):
    with open("effects.txt", "a") as effects:
        print(line, file=effects)

@tool(approval=Approval(reviewers=["UADA"]))
async def grant(ctx: Context, role: str):
    await ctx.defer(note, after=timedelta(hours=1), line="revoked")
    return role

top = Agent("top", instructions="top", tools=[Agent("ops", tools=[grant, tool(note)])])

if sys.argv[1] == "start":
    run = asyncio.run(top.run("Go", "UMAYA"))
else:
    run = Continuation.load("run.json")
    if sys.argv[1] == "approve":
        run.approve(run.waits[0].id, by="UADA")
    else:
        run.answer(run.waits[0].id)
    asyncio.run(top.resume(run))
run.save("run.json")
"""


async def test_one_process_saves_a_run_and_another_approves_and_resumes_it(model):
    top, ops = play(Call("ops", request="Go")), play(Call("note", line="looked"), Call("grant", role="naïve 🙂"))
    model.script = lambda turn: (top if turn.instructions else ops)(turn)
    Path("program.py").write_text(PROGRAM)
    for action in ("start", "approve", "clean up"):
        process = await asyncio.create_subprocess_exec(sys.executable, "program.py", action)
        assert await process.wait() == 0
    assert Continuation.load("run.json").output == "Results: Results: null | naïve 🙂"
    assert (Path("effects.txt").read_text().split(), len(model.requests)) == (["looked", "revoked"], 5)


@pytest.fixture
async def saved(model, make):
    agent = Agent("shop", tools=[make("pay", reviewers=[ADA])])
    model.script = play(Call("pay", amount=120))
    (await agent.run("Pay", MAYA)).save("run.json")
    return agent


def edit(old, new):
    text = Path("run.json").read_text()
    assert old in text
    Path("run.json").write_text(text.replace(old, new, 1))


async def decided(agent, decision):
    edit('"decision": null', f'"decision": {json.dumps(decision)}')
    run = await agent.resume(Continuation.load("run.json"))
    run.save("run.json")
    return run


async def test_a_file_is_private_and_holds_its_version_id_waits_and_events(saved):
    assert list(json.loads(Path("run.json").read_text())) == ["version", "id", "waits", "events"]
    assert stat.S_IMODE(Path("run.json").stat().st_mode) == 0o600


@pytest.mark.parametrize("decision", ["approve", " Approved ", "YES.", True, {"Vote": "approve", "by": f"{ADA} "}])
async def test_a_person_approves_by_filling_in_the_decision(saved, ran, decision):
    assert ((await decided(saved, decision)).status, ran) == ("done", ["pay 120"])


@pytest.mark.parametrize("decision", ["Reject", False, {"vote": "no", "reason": "Too much"}])
async def test_a_person_rejects_by_filling_in_the_decision(model, saved, ran, decision):
    await decided(saved, decision)
    assert (ran, "rejected" in results(model)[0]) == ([], True)


@pytest.mark.parametrize(
    ("decision", "problem"),
    [
        ("not approved", 'must be "approve" or "reject"'),
        ("", 'must be "approve" or "reject"'),
        ({"vote": "approve", "by": BEN}, "not among"),
        ({"vote": "approve", "by": MAYA}, "You asked"),
    ],
)
async def test_a_decision_that_is_unclear_or_not_theirs_to_make_runs_nothing(saved, ran, decision, problem):
    with pytest.raises(Refused, match=problem):
        await decided(saved, decision)
    assert ran == []


async def test_a_decision_is_one_vote(model, make, ran):
    agent = Agent("shop", tools=[make("pay", reviewers=[ADA, BEN], quorum=2)])
    model.script = play(Call("pay"))
    (await agent.run("Pay", MAYA)).save("run.json")
    assert (only(await decided(agent, "approve")).decision, ran) == (None, [])
    assert (await decided(agent, {"vote": "approve", "by": BEN})).status == "done"


async def test_questions_pauses_and_doubts_are_decided_in_the_file_too(model, ran):
    @tool(approval=True)
    def pay():
        ran.append("paid")
        raise TimeoutError

    agent = Agent("shop", tools=[ask_human, pay], pause_when=lambda turns: turns == 2)
    model.script = play(Call("ask_human", question="Which?", choices=["Red", "Blue"]), Call("pay"))
    (await agent.run("Go")).save("run.json")
    for decision in ("blue", "approve", "Run again", {"vote": "it ran", "result": "receipt 7"}, True):
        run = await decided(agent, decision)
    assert (run.output, ran) == ("Results: Blue | receipt 7", ["paid"] * 2)


async def test_other_edits_to_the_waits_are_ignored(saved, ran):
    edit('"amount": 120', '"amount": 9000')
    edit('"kind": "approval"', '"kind": "whatever"')
    run = Continuation.load("run.json")
    assert only(run).arguments == {"amount": 120}
    await approved(saved, run, ADA)
    assert ran == ["pay 120"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_that_windows_saved_is_read(saved, encoding):
    edit('"decision": null', '"decision": "approve"')
    Path("run.json").write_text(Path("run.json").read_text(), encoding=encoding, newline="\r\n")
    assert (await saved.resume(Continuation.load("run.json"))).status == "done"


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"decision": null', '"decision": approve', "not valid JSON: Expecting value: line 7"),
        ('"decision": null', '"decision": “approve”', "not valid JSON: Expecting value: line 7"),
        ('"version": 3', '"version": 4', "format 4 is from a newer Signoff"),
        ('"type": "wait_opened"', '"type": "wait_opened", "only_on": "Mondays"', "only_on: Extra inputs"),
        ('"events"', '"other"', "events: Field required"),
        ('"type": "wait_opened"', '"type": "wat"', "events.5: .*'wat'"),
        ('"events": [', '"events": [{"type": "retried"},', "do not begin with a request"),
        ('"call": 1', '"call": 5', "events are damaged"),
    ],
)
async def test_a_damaged_or_newer_file_is_refused_by_cause(saved, old, new, problem):
    edit(old, new)
    with pytest.raises(Refused, match=f"^run.json .*{problem}"):
        Continuation.load("run.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\x00\xfe", b"[" * 100_000], ids=range(4))
def test_a_file_that_is_something_else_is_refused(content):
    Path("run.json").write_bytes(content)
    with pytest.raises(Refused, match=r"^run\.json is no"):
        Continuation.load("run.json")
