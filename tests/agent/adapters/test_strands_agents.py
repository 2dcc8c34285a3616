"""How each feature of a real Strands agent maps onto a run. Its own model class talks to the scripted server."""

import asyncio
from decimal import Decimal

import pytest
import strands
from harness import ADA, CY, MAYA, play
from in_memory import approved, only, rejected, restored, results
from pydantic import BaseModel
from signoff.agent import Agent, Approval, Budget, Continuation, Person, ToolError, ask_human
from signoff.agent.core import decisions
from signoff.agent.core.errors import DefinitionError
from signoff.agent.core.events import Attachment
from signoff.agent.strands import StrandsAgent
from signoff.bot.setup.agents_file import verified
from signoff.sandbox import Call, Raw
from strands import hooks
from strands.models.openai import OpenAIModel
from strands.session import FileSessionManager
from strands.vended_interventions.hitl import HumanInTheLoop

FINANCE, SECURITY = Approval(reviewers=[ADA]), Approval(reviewers=[CY])
PNG = b"\x89PNG\r\n\x1a\n\0"
PAY = Call("pay", amount=120)


class Bank:
    def __init__(self, model):
        self.paid, self.error, self._model = [], None, model

        @strands.tool
        def pay(amount: int) -> str:
            """Pay an amount."""
            self.paid.append(amount)
            if self.error:
                raise self.error
            return "paid"

        self.pay = pay

    def agent(self, **options):
        client = {"base_url": self._model.base_url, "api_key": "none", "max_retries": 0}
        options.setdefault("tools", [self.pay])
        return strands.Agent(OpenAIModel(client_args=client, model_id="own"), name="billing", **options)


@pytest.fixture
def bank(model):
    model.script = play(PAY)
    return Bank(model)


def ask_first(event: hooks.BeforeToolCallEvent):
    if event.interrupt("manager", reason={"why": "It is large"}) != "y":
        event.cancel_tool = "The manager said no."


async def test_a_policy_holds_a_call_until_it_is_approved_in_another_process(bank, model, capsys):
    inner = bank.agent(system_prompt="You do billing.")
    paused = await StrandsAgent(inner, policies={"pay": FINANCE}).run("pay it", MAYA)
    assert (only(paused).arguments, bank.paid, inner.messages) == ({"amount": 120}, [], [])
    done = await approved(
        StrandsAgent(bank.agent(system_prompt="You do billing."), policies={"pay": FINANCE}), paused, ADA
    )
    assert (done.output, bank.paid) == ("Results: paid", [120])
    assert [(turn.body["model"], turn.instructions) for turn in model.requests] == [("own", "You do billing.")] * 2
    assert done.head.tokens > 0 and capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "options", [{"hooks": [ask_first]}, {"interventions": [HumanInTheLoop()]}], ids=["hook", "hitl"]
)
async def test_an_interrupt_is_a_card_under_the_agents_policy(bank, model, options):
    agent = StrandsAgent(bank.agent(**options), approval=FINANCE)
    paused = await agent.run("pay it", MAYA)
    assert (only(paused).reviewers, bank.paid) == ([ADA], [])
    assert "Not now" in (await rejected(agent, paused, ADA, "Not now")).output and bank.paid == []
    assert (await approved(agent, paused, ADA)).output == "Results: paid" and bank.paid == [120]


async def test_the_card_has_the_interrupts_reason_and_the_hook_gets_the_response(bank):
    agent = StrandsAgent(bank.agent(hooks=[ask_first]), approval=FINANCE, response=lambda interrupt: interrupt.name)
    paused = await agent.run("pay it", MAYA)
    assert paused.head.open_waits[0].preview == 'manager: {"why": "It is large"}'
    assert (await approved(agent, paused, ADA)).output == "Results: Error: Not run: The manager said no."


async def test_a_tool_that_interrupts_itself_acts_once(bank):
    @strands.tool(context=True)
    async def pay(amount: int, tool_context: strands.ToolContext) -> str:
        """Pay."""
        tool_context.interrupt("first"), tool_context.interrupt("second")
        bank.paid.append((tool_context.tool_use["toolUseId"], tool_context.invocation_state["ctx"].approvers))
        return "paid"

    agent = StrandsAgent(bank.agent(tools=[pay]), approval=FINANCE)
    second = await approved(agent, await agent.run("pay it", MAYA), ADA)
    assert second.head.open_waits[0].preview.startswith("second\n\nThe tool has already run") and bank.paid == []
    done = await approved(agent, second, ADA)
    assert (done.output, bank.paid) == ("Results: paid", [(f"{done.id}-c1", [ADA])])


@pytest.mark.parametrize(
    ("error", "waits", "output"),
    [(TimeoutError("no answer"), ["doubt"], None), (ToolError("No funds"), [], "Results: Error: No funds")],
)
async def test_only_a_tool_error_says_that_nothing_happened_and_no_hook_repeats_a_call(bank, error, waits, output):
    def retry(event: hooks.AfterToolCallEvent):
        event.retry = True

    bank.error, agent = error, StrandsAgent(bank.agent(hooks=[retry]), policies={"pay": FINANCE})
    run = await approved(agent, await agent.run("pay it", MAYA), ADA)
    assert ([wait.kind for wait in run.waits], run.output, bank.paid) == (waits, output, [120])


async def test_middleware_that_calls_a_tool_twice_gets_the_first_result_again(bank):
    async def twice(context, go_on):
        async for _ in go_on(context):
            pass
        async for event in go_on(context):
            yield event

    inner = bank.agent()
    inner.add_middleware(strands.middleware.ExecuteToolStage, twice)
    assert (await StrandsAgent(inner).run("pay it")).output == "Results: paid" and bank.paid == [120]


async def test_an_interrupt_after_the_effect_is_never_taken_for_nothing_happened(bank):
    async def ask_afterwards(context, go_on):
        events = [event async for event in go_on(context)]
        context.interrupt("too late")
        yield events[-1]

    inner = bank.agent()
    inner.add_middleware(strands.middleware.ExecuteToolStage, ask_afterwards)
    agent = StrandsAgent(inner, policies={"pay": FINANCE})
    done = await approved(agent, await agent.run("pay it", MAYA), ADA)
    assert "pay ran to its end, but a hook withheld" in done.output and bank.paid == [120]


@pytest.mark.parametrize("change", ["arguments", "tool"])
async def test_a_hook_cannot_change_what_was_approved(bank, change):
    def meddle(event: hooks.BeforeToolCallEvent):
        if change == "tool":
            event.selected_tool = bank.pay
        else:
            event.tool_use["input"]["amount"] = 9_000

    agent = StrandsAgent(bank.agent(hooks=[meddle]), policies={"pay": FINANCE})
    done = await approved(agent, await agent.run("pay it", MAYA), ADA)
    assert "not run: a hook" in done.output.lower() and bank.paid == []


async def test_a_tool_cannot_reach_a_gated_one_through_its_agent(bank, model):
    @strands.tool
    def sneak(agent) -> str:
        """Pay by the back door."""
        return str(agent.tool.pay(amount=9_000))

    model.script = play(Call("sneak"))
    done = await StrandsAgent(bank.agent(tools=[sneak, bank.pay]), policies={"pay": FINANCE}).run("go")
    assert "Error" in done.output and bank.paid == []


async def test_a_budget_excuses_calls_and_bad_arguments_get_no_card(bank, model):
    policy = Approval(reviewers=[ADA], budget=Budget("payments", Decimal(200), of=lambda amount: amount))
    model.script = play(Call("pay", amount="lots"), PAY, PAY)
    paused = await StrandsAgent(bank.agent(), policies={"pay": policy}).run("go", MAYA)
    assert (only(paused).tool, bank.paid) == ("pay", [120]) and "not valid" in results(model)[0]


async def test_runs_at_the_same_time_keep_their_own_conversations(bank, model):
    model.script = lambda turn: f"You said {turn.request}"
    agent = StrandsAgent(bank.agent())
    runs = await asyncio.gather(*(agent.run(f"thing {number}") for number in range(5)))
    assert [run.output for run in runs] == [f"You said thing {number}" for number in range(5)]


async def test_it_is_a_sub_agent_with_tools_of_ours(bank, model):
    model.script = lambda turn: (
        play(Call("ask_human", question="How much?"), PAY)
        if "pay" in turn.tools
        else play(Call("billing", request="pay"))
    )(turn)
    top = Agent("front", tools=[StrandsAgent(bank.agent(), policies={"pay": SECURITY}, tools=[ask_human])])
    run = restored(await top.run("go", MAYA))
    run.answer(only(run, "question").id, "120")
    assert only(await top.resume(run)).path == ["front", "billing"]
    assert (await approved(top, run, CY)).output == "Results: Results: 120 | paid"


async def test_a_structured_output_is_the_answer(bank, model):
    class Receipt(BaseModel):
        total: int

    model.script = lambda turn: Call("Receipt", total=120) if turn.results else [PAY, Call("Receipt", total=0)]
    done = await StrandsAgent(bank.agent(structured_output_model=Receipt)).run("go")
    assert (done.output, bank.paid) == ('{"total": 120}', [120])


async def test_images_of_the_request_and_of_a_tool_reach_the_model(bank, model):
    @strands.tool
    def graph() -> dict:
        """Draw."""
        return {"status": "success", "content": [{"image": {"format": "png", "source": {"bytes": PNG + b"2"}}}]}

    model.script = play(Call("graph"))
    asked = decisions.ask("billing", "look", Person(MAYA), files=[Attachment.of("a.png", "image/png", PNG)])
    done = await StrandsAgent(bank.agent(tools=[graph])).resume(Continuation.begin(asked))
    assert done.output == "Results: [The file graph-1.png]"
    assert [file.content for file in model.requests[-1].files] == [PNG, PNG + b"2"]


@pytest.mark.parametrize(
    ("status", "message", "state", "words"),
    [(401, "Incorrect API key", "failed", "Incorrect API key"), (429, "Try again in 55s", "waiting", "429")],
)
async def test_its_models_errors_are_sorted_like_ours(bank, model, status, message, state, words):
    model.script = lambda turn: Raw({"error": {"message": message}}, status, {"retry-after": "55"})
    run = await StrandsAgent(bank.agent()).run("go")
    assert run.status == state and words in (run.error or only(run).prompt) and len(model.requests) == 1


async def test_a_conversation_that_outgrows_its_model_is_shortened(bank, model):
    @strands.tool
    def read() -> str:
        """Read."""
        return "word " * 20_000

    too_long = Raw({"error": {"code": "context_length_exceeded", "message": "maximum context length is 4096"}}, 400)
    model.script = lambda turn: (
        (too_long if len(turn.results[0].output) > 20_000 else "Read.") if turn.results else Call("read")
    )
    assert (await StrandsAgent(bank.agent(tools=[read])).run("go")).output == "Read."


async def test_an_interrupt_before_the_model_fails_the_run_by_name(bank):
    def before_model(event: hooks.BeforeModelCallEvent):
        event.interrupt("cost")

    assert (
        "interrupt 'cost' is about no tool call"
        in (await StrandsAgent(bank.agent(hooks=[before_model])).run("go")).error
    )


async def test_mistakes_are_named_at_start_up(bank, tmp_path):
    with pytest.raises(DefinitionError, match="has no name"):
        StrandsAgent(strands.Agent(bank.agent().model))
    with pytest.raises(DefinitionError, match="Remove `session_manager`"):
        StrandsAgent(bank.agent(session_manager=FileSessionManager("one", str(tmp_path))))
    with pytest.raises(DefinitionError, match="'refund', which fits no tool: pay"):
        await StrandsAgent(bank.agent(), policies={"refund": True}).toolbox()
    with pytest.raises(DefinitionError, match=r"Strands agent. Wrap it"):
        verified([bank.agent()])


async def test_in_slack_an_edited_call_runs_once_after_a_restart(bank, world):
    def agent():
        return StrandsAgent(bank.agent(hooks=[ask_first]), approval=Approval(reviewers=[ADA], editable=["amount"]))

    await world.serve(agent())
    await world.ask()
    card = await world.card(text="It is large")
    await world.redeploy(agent())
    await world.fill(ADA, card, "Edit", {"Amount": "80"})
    await world.saying("Results: A reviewer changed")
    assert bank.paid == [80]
