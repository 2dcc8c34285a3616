"""How each feature of a Pydantic AI agent maps onto a run, in the library."""

import asyncio
import json
from dataclasses import dataclass
from typing import Annotated

import pydantic_ai as ai
import pytest
from harness import ADA, CY, MAYA, play
from pydantic import BaseModel, Field, SecretStr
from signoff.agent import Agent, Approval, Budget, Continuation, Person, ask_human, tool
from signoff.agent.core import decisions
from signoff.agent.core.errors import DefinitionError
from signoff.agent.core.events import Attachment
from signoff.agent.pydantic_ai import PydanticAgent
from signoff.bot.setup.agents_file import verified
from signoff.sandbox import Call, Raw

FINANCE, SECURITY = Approval(reviewers=[ADA]), Approval(reviewers=[CY])


def results(model):
    return [result.output for result in model.requests[-1].results]


async def approved(agent, paused, by=ADA):
    """The run, carried on from its saved form with every wait approved."""
    loaded = Continuation.model_validate_json(paused.model_dump_json())
    for wait in list(loaded.waits):
        loaded.approve(wait.id, by=by)
    return await agent.resume(loaded)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def billing(chat, paid):
    agent = ai.Agent(chat, name="billing")

    @agent.tool
    def pay(ctx: ai.RunContext, amount: int) -> str:
        if amount > 50 and not ctx.tool_call_approved:
            raise ai.ApprovalRequired
        paid.append(amount)
        return "paid"

    return agent


async def test_approval_asked_by_a_toolset_or_a_validator_is_heard_and_the_agents_own_handler_is_not(model, chat, paid):
    def pay(amount: int) -> None:
        paid.append(amount)

    def validate(ctx, amount):
        if not ctx.tool_call_approved:
            raise ai.ApprovalRequired

    wrapped = ai.FunctionToolset([pay]).approval_required(lambda ctx, tool, args: args["amount"] > 50).prefixed("bank")
    lenient = ai.capabilities.HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True))
    inner = ai.Agent(chat, tools=[ai.Tool(pay, args_validator=validate)], toolsets=[wrapped], capabilities=[lenient])
    agent = PydanticAgent(inner, name="billing", approval=FINANCE)
    model.script = play([Call("bank_pay", amount=1), Call("bank_pay", amount=60), Call("pay", amount=2)])
    paused = await agent.run("go")
    assert (paid, [wait.arguments["amount"] for wait in paused.waits]) == ([1], [60])
    paused = await approved(agent, paused)
    assert (paid, [wait.arguments["amount"] for wait in paused.waits]) == ([1, 60], [2])
    assert (await approved(agent, paused)).status == "done"
    assert sorted(paid) == [1, 2, 60]


@pytest.mark.parametrize(("amount", "reviewers"), [(5, None), (60, ADA), (600, CY)])
async def test_a_named_policy_takes_the_calls_that_it_matches_and_leaves_the_rest_to_the_tool(
    model, billing, paid, amount, reviewers
):
    large = Approval(reviewers=[CY], when=lambda amount: amount > 500)
    agent = PydanticAgent(billing, approval=FINANCE, policies={"p*": large})
    model.script = play(Call("pay", amount=amount))
    paused = await agent.run("go")
    assert [wait.reviewers for wait in paused.waits] == ([[reviewers]] if reviewers else [])
    assert (await approved(agent, paused, reviewers)).status == "done"
    assert paid == [amount]


async def test_a_rejected_call_cannot_be_split_and_its_parts_pass_every_stage(model, billing, paid):
    agent = PydanticAgent(billing, approval=[FINANCE, SECURITY])
    model.script = play(Call("pay", amount=90), Call("pay", amount=45))
    paused = await agent.run("go")
    paused.reject(paused.waits[0].id, by=ADA, reason="Too much.")
    paused = await approved(agent, await agent.resume(paused))
    assert (paid, paused.waits[0].reviewers) == ([], [CY])
    await approved(agent, paused, CY)
    assert paid == [45]
    assert results(model) == ["Not run. A reviewer rejected this. Reason: Too much.", "paid"]


async def test_in_a_fork_the_requesters_confirmation_is_not_the_approval_that_a_tool_asks_for(model, billing, paid):
    agent = PydanticAgent(billing, approval=FINANCE)
    model.script = play(Call("pay", amount=90))
    done = await approved(agent, await agent.run("go", MAYA))
    fork = await agent.resume(done.fork(1))
    assert fork.waits[0].reviewers == [MAYA]
    fork = await approved(agent, fork, MAYA)
    assert (paid, fork.waits[0].reviewers) == ([90], [ADA])


async def test_a_tool_that_asks_even_when_approved_fails_instead_of_asking_for_ever(model, chat):
    def pay() -> None:
        raise ai.ApprovalRequired

    agent = PydanticAgent(ai.Agent(chat, name="billing", tools=[pay]), approval=FINANCE)
    model.script = play(Call("pay"))
    assert "must check `ctx.tool_call_approved`" in (await approved(agent, await agent.run("go"))).output


class Transfer(BaseModel):
    amount: int = Field(gt=0)
    pin: SecretStr
    memo: str = "none"


@dataclass
class Parcel:
    parcel: str
    kilos: float = 1


async def test_arguments_are_validated_first_and_shown_as_the_schema_names_them(model, chat, paid):
    def transfer(order: Transfer) -> None:
        paid.append((order.amount, order.pin.get_secret_value()))

    def ship(parcel: Parcel) -> None:
        paid.append(parcel)

    def mail(sender: Annotated[str, Field(alias="from")]) -> None:
        paid.append(sender)

    tools = [ai.Tool(function, requires_approval=True) for function in (transfer, ship, mail)]
    agent = PydanticAgent(ai.Agent(chat, name="bank", tools=tools), approval=FINANCE)
    model.script = play(
        Call("transfer", amount=0, pin="4242"),
        [Call("transfer", amount="5", pin="4242"), Call("ship", parcel="books"), Call("mail", **{"from": "me"})],
    )
    paused = await agent.run("go")
    assert "amount: Input should be greater than 0" in results(model)[0]
    assert [call.values.shown for call in paused.head.calls.values() if call.gated] == [
        {"amount": 5, "pin": "••••••••", "memo": "none"},
        {"parcel": "books", "kilos": 1},
        {"from": "me"},
    ]
    await approved(agent, paused)
    assert sorted(paid, key=str) == [(5, "4242"), Parcel("books"), "me"]


async def test_only_a_tools_own_word_that_it_failed_spares_a_doubt(model, chat):
    async def pay(how: str) -> None:
        if how == "slow":
            await asyncio.Event().wait()
        raise {"retry": ai.ModelRetry, "failed": ai.exceptions.ToolFailed, "broken": OSError}[how]("No.")

    tools = [ai.Tool(pay, requires_approval=True, timeout=0.01), ai.Tool(pay, name="look")]
    agent = PydanticAgent(ai.Agent(chat, name="bank", tools=tools), approval=FINANCE)
    model.script = play(
        [Call("look", how="broken"), *(Call("pay", how=h) for h in ("retry", "failed", "broken", "slow"))]
    )
    paused = await approved(agent, await agent.run("go"))
    doubts = {wait.arguments["how"]: wait.kind for wait in paused.waits}
    assert doubts == {"broken": "doubt", "slow": "doubt"}
    for wait in list(paused.waits):
        paused.reject(wait.id, by=ADA)
    await agent.resume(paused)
    assert results(model)[:3] == ["Error: OSError: No.", "Error: No.", "Error: No."]


async def test_deps_reach_instructions_tools_and_the_choice_of_tools(model, chat):
    inner = ai.Agent(chat, name="desk", deps_type=str, instructions=lambda ctx: f"You help {ctx.deps}.")

    @inner.tool(prepare=lambda ctx, tool: tool if ctx.deps == MAYA else None)
    def whoami(ctx: ai.RunContext[str]) -> str:
        return f"{ctx.deps} asked {ctx.messages[0].parts[0].content}"

    agent = PydanticAgent(inner, deps=lambda ctx: ctx.requester.id, policies={"whoami": False})
    model.script = play(Call("whoami"))
    assert (await agent.run("who?", MAYA)).output == "Results: UMAYA asked who?"
    assert model.requests[-1].instructions == "You help UMAYA."
    assert (await agent.run("who?", ADA)).output == "Results: Error: There is no tool named 'whoami'."
    assert model.requests[-1].tools == []


async def test_a_typed_output_is_validated_and_never_lets_a_call_beside_it_slip_through(model, chat, paid):
    def pay() -> None:
        paid.append(1)

    inner = ai.Agent(chat, name="post", output_type=Parcel, tools=[ai.Tool(pay, requires_approval=True)])
    agent = PydanticAgent(inner, approval=FINANCE)
    answer = Call("final_result", parcel="books", kilos=2)
    model.script = play([answer, Call("pay")], Call("final_result", kilos="heavy"), answer, answer)
    paused = await agent.run("go")
    assert (paid, paused.status) == ([], "waiting")
    done = await approved(agent, paused)
    assert (paid, done.output) == ([1], '{"parcel": "books", "kilos": 2.0}')
    assert len(model.requests) == 3


async def test_an_external_tool_is_checked_by_its_schema_and_waits_for_its_result(model, chat):
    schema = {"type": "object", "properties": {"floor": {"type": "integer"}}}
    outside = ai.ExternalToolset([ai.ToolDefinition(name="book_desk", parameters_json_schema=schema)])
    agent = PydanticAgent(ai.Agent(chat, name="office", toolsets=[outside]))
    model.script = play(Call("book_desk", floor="top"), Call("book_desk", floor=3))
    paused = await agent.run("go")
    [wait] = paused.waits
    assert (wait.kind, wait.arguments) == ("result", {"floor": 3})
    paused.answer(wait.id, "Desk 12")
    await agent.resume(paused)
    assert "'top' is not of type 'integer'" in results(model)[0]
    assert results(model)[1] == "Desk 12"


async def test_it_can_be_a_sub_agent_and_use_signoffs_tools(model, billing, paid):
    top = Agent("support", tools=[PydanticAgent(billing, approval=FINANCE, tools=[ask_human])])
    outer, inner = (
        play(Call("billing", request="pay")),
        play(Call("ask_human", question="Sure?"), Call("pay", amount=70)),
    )
    model.script = lambda turn: (inner if turn.request == "pay" else outer)(turn)
    paused = await top.run("go", MAYA)
    paused.answer(paused.waits[0].id, "Yes")
    await top.resume(paused)
    assert paused.waits[0].path == ["support", "billing"]
    assert (await approved(top, paused)).output == "Results: Results: Yes | paid"
    assert paid == [70]


async def test_a_waiting_run_survives_its_agent_being_rewritten_for_pydantic_ai(model, billing, paid):
    @tool(approval=FINANCE)
    def pay(amount: int) -> None: ...

    model.script = play(["Paying.", Call("pay", amount=70)])
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    paused = await Agent("billing", tools=[pay]).run("go", history=history)
    await approved(PydanticAgent(billing, policies={"pay": FINANCE}), paused)
    assert paid == [70]
    assert [said.text for said in model.requests[-1].messages] == ["Hi", "Hello", "go", "Paying."]


async def test_a_file_in_a_result_that_no_model_takes_is_named(model, chat):
    def photo() -> ai.ToolReturn:
        return ai.ToolReturn("Taken.", content=["See:", ai.BinaryContent(b"png", media_type="image/png")])

    model.script = play(Call("photo"))
    await PydanticAgent(ai.Agent(chat, name="camera", tools=[photo])).run("go")
    assert results(model) == [
        '["Taken.", ["See:", "[Left out, since it is no PNG, JPEG, GIF, WebP or PDF: image/png, 3 bytes]"]]'
    ]


async def test_a_call_from_a_reply_that_was_cut_off_is_not_run(model, billing, paid):
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 1}'}}
    choice = {"index": 0, "finish_reason": "length", "message": {"role": "assistant", "tool_calls": [call]}}
    model.script = play(Raw({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}))
    assert "your reply was cut off" in (await PydanticAgent(billing).run("go")).output
    assert paid == []


async def test_a_rate_limit_becomes_a_timer_and_a_wrong_key_a_failure_that_can_be_retried(model, billing):
    agent = PydanticAgent(billing)
    model.script = lambda turn: Raw({"error": {"message": "Slow down."}}, 429, {"retry-after": "600"})
    assert [wait.kind for wait in (await agent.run("go")).waits] == ["timer"]
    model.script = lambda turn: Raw({"error": {"message": "Wrong key."}}, 401)
    failed = await agent.run("go")
    assert (failed.status, failed.error) == ("failed", "The model's server answered 401: Wrong key.")
    model.script = lambda turn: "Hello."
    assert (await agent.resume(failed)).output == "Hello."


async def test_outside_a_run_as_for_doctor_only_its_model_is_tried(model, chat, paid):
    def settle(answer: str) -> None:
        paid.append(answer)

    inner = ai.Agent(chat, name="desk", output_type=ai.TextOutput(settle), model_settings={"seed": 7})
    agent = PydanticAgent(inner, deps=lambda ctx: ctx.requester)
    reply = await agent.think(None, [{"role": "user", "content": "Test."}], [])
    assert (reply.text, paid, model.requests[0].body["seed"]) == ("Hello.", [], 7)


def test_a_mistake_in_the_line_is_named(chat, billing):
    for build, message in [
        (lambda: PydanticAgent(ai.Agent(chat)), "has no name"),
        (lambda: PydanticAgent(Agent("ours")), "takes a pydantic_ai.Agent"),
        (lambda: PydanticAgent(billing, model="other"), "`model` belongs on the agent that is wrapped"),
        (lambda: PydanticAgent(billing, deps=lambda user: user), "`deps` takes 'user'"),
        (lambda: Agent("top", tools=[PydanticAgent(billing, approval=Approval(reviewers=["ada"]))]), "no user id"),
    ]:
        with pytest.raises(DefinitionError, match=message):
            verified([build()])


async def test_the_model_gets_who_asks_and_the_files_of_the_request_and_of_a_tool(model, chat):
    inner, png, pdf = ai.Agent(chat, name="desk"), b"\x89PNG\r\n\x1a\n\0", b"%PDF-1.7\n"

    @inner.tool_plain
    def graph() -> ai.BinaryContent:
        return ai.BinaryContent(png + b"2", media_type="image/png")

    model.script = play(Call("graph"))
    files = [Attachment.of("a.png", "image/png", png), Attachment.of("b.pdf", "application/pdf", pdf)]
    asked = decisions.ask("desk", "look", Person(MAYA, "Maya"), files=files)
    assert (await PydanticAgent(inner).resume(Continuation.begin(asked))).output == "Results: [The file graph-1.png]"
    assert [file.content for file in model.requests[-1].files] == [png, pdf, png + b"2"]
    assert 'Requester: \\"Maya' in json.dumps(model.requests[-1].body)


async def test_a_budget_excuses_the_calls_of_its_tools_that_fit(model, billing, paid):
    policy = Approval(reviewers=[ADA], budget=Budget("payments", 50, of=lambda amount: amount))
    model.script = play([Call("pay", amount=20)] * 3)
    paused = await PydanticAgent(billing, policies={"pay": policy}).run("go", MAYA)
    assert (paid, len(paused.waits)) == ([20, 20], 1)
