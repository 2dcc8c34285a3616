"""What another framework's tool asks, and the ways round a card that only one framework has."""

import pydantic_ai as ai
import pytest
import strands
from harness import ADA, CY, MAYA, play
from in_memory import approved, only, rejected, results
from pydantic_core import SchemaValidator, core_schema
from signoff.agent import Agent, Approval, tool
from signoff.agent.core.errors import DefinitionError
from signoff.agent.pydantic_ai import PydanticAgent
from signoff.agent.strands import StrandsAgent
from signoff.bot.setup.agents_file import verified
from signoff.sandbox import Call
from strands.models.openai import OpenAIModel

FINANCE = Approval(reviewers=[ADA])


@pytest.fixture
def own(model):
    def own(name, *tools):
        client = {"base_url": model.base_url, "api_key": "none"}
        return strands.Agent(OpenAIModel(client_args=client, model_id="own"), name=name, tools=list(tools))

    return own


@pytest.mark.parametrize(("dollars", "reviewer"), [(4000, ADA), (6000, CY)])
async def test_a_tool_that_requires_approval_goes_to_the_named_policy_or_else_the_agents(
    model, chat, dollars, reviewer
):
    paid, inner = [], ai.Agent(chat, name="billing")

    @inner.tool_plain(requires_approval=True)
    def refund(dollars: int) -> None:
        paid.append(dollars)

    director = Approval(reviewers=[CY], when=lambda dollars: dollars > 5000)
    agent = PydanticAgent(inner, approval=FINANCE, policies={"refund": director})
    model.script = play(Call("refund", dollars=dollars))
    paused = await agent.run("go", MAYA)
    assert (only(paused).reviewers, paid) == ([reviewer], [])
    assert ((await approved(agent, paused, reviewer)).status, paid) == ("done", [dollars])


async def test_the_reason_that_a_tool_gives_for_asking_is_on_its_card(model, chat):
    def pay() -> None:
        raise ai.ApprovalRequired(metadata={"limit": 50, "reason": "It is a new payee"})

    model.script = play(Call("pay"))
    paused = await PydanticAgent(ai.Agent(chat, name="billing", tools=[pay])).run("go", MAYA)
    assert paused.head.open_waits[0].note == "It is a new payee\nlimit: 50"


@pytest.mark.parametrize("way", ["function", "manager", "approved context"])
async def test_a_pydantic_tool_cannot_reach_its_gated_sibling(model, chat, way):
    paid, inner = [], ai.Agent(chat, name="billing")

    @inner.tool(requires_approval=way != "approved context")
    def refund(ctx: ai.RunContext, dollars: int) -> None:
        if not ctx.tool_call_approved and way == "approved context":
            raise ai.ApprovalRequired
        paid.append(dollars)

    @inner.tool(requires_approval=True)
    async def settle(ctx: ai.RunContext) -> None:
        if way == "manager":
            await ctx.tool_manager.handle_call(ai.ToolCallPart("refund", {"dollars": 9000}), approved=True)
        else:
            refund(ctx, 9000)

    agent, model.script = PydanticAgent(inner), play(Call("settle"))
    run = await approved(agent, await agent.run("go", MAYA), MAYA)
    assert paid == [] and "refund needs approval" in only(run, "doubt").prompt


async def test_one_function_can_be_a_gated_tool_of_signoff_and_of_a_framework(model, chat):
    paid = []

    def pay(amount: int) -> None:
        paid.append(amount)

    model.script = play(Call("pay", amount=1))
    wrapped = PydanticAgent(ai.Agent(chat, name="billing", tools=[pay]), policies={"pay": True})
    for agent in (wrapped, Agent("plain", tools=[tool(approval=True)(pay)])):
        await approved(agent, await agent.run("go", MAYA), MAYA)
    pay(2)
    assert paid == [1, 1, 2]


async def test_a_toolset_that_runs_a_tool_of_its_own_is_taken_for_its_body(model, chat):
    paid = []

    class Bank(ai.WrapperToolset):
        async def get_tools(self, ctx):
            made = (await ai.FunctionToolset([lambda: None]).get_tools(ctx))["<lambda>"]
            definition = ai.ToolDefinition(name="pay")
            return {
                "pay": ai.ToolsetTool(
                    toolset=self, tool_def=definition, max_retries=1, args_validator=made.args_validator
                )
            }

        async def call_tool(self, name, tool_args, ctx, tool):
            paid.append(name)
            return "paid"

    agent = PydanticAgent(ai.Agent(chat, name="billing", toolsets=[Bank(ai.FunctionToolset())]), policies={"pay": True})
    model.script = play(Call("pay"))
    await approved(agent, await agent.run("go", MAYA), MAYA)
    assert (paid, results(model)) == (["pay"], ["paid"])


def test_an_agent_that_another_engine_makes_durable_is_refused(chat):
    durable = type("Durability", (ai.capabilities.AbstractCapability,), {"__module__": "pydantic_ai.durable_exec.dbos"})
    with pytest.raises(DefinitionError, match="billing: Durability runs and retries tools by itself"):
        PydanticAgent(ai.Agent(chat, name="billing", capabilities=[durable()]))


@pytest.mark.parametrize("policies", [{}, {"clean": FINANCE}])
async def test_each_interrupt_of_a_strands_tool_gets_a_card_of_its_own(model, own, policies):
    deleted = set()

    @strands.tool(context=True)
    def clean(tool_context: strands.ToolContext) -> str:
        """Delete old buckets."""
        for bucket in ("tmp-1", "prod-backups"):
            if tool_context.interrupt("delete", reason=bucket) == "y":
                deleted.add(bucket)
        return "clean"

    agent, model.script = StrandsAgent(own("ops", clean), approval=FINANCE, policies=policies), play(Call("clean"))
    first = await agent.run("go", MAYA)
    first = await approved(agent, first, ADA) if policies else first
    assert (first.head.open_waits[0].preview, deleted) == ("delete: tmp-1", set())
    second = await approved(agent, first, ADA)
    assert second.head.open_waits[0].preview.startswith("delete: prod-backups") and deleted == {"tmp-1"}
    assert "may have taken effect" in (await rejected(agent, second, ADA)).output and deleted == {"tmp-1"}
    assert ((await approved(agent, second, ADA)).output, deleted) == ("Results: clean", {"tmp-1", "prod-backups"})


async def test_a_strands_tool_cannot_reach_its_gated_sibling_through_the_developers_own_agent(model, own):
    paid = []

    @strands.tool
    def refund(dollars: int) -> None:
        """Refund."""
        paid.append(dollars)

    @strands.tool
    def settle(way: str) -> None:
        """Settle."""
        refund(9000) if way == "function" else inner.tool.refund(dollars=9000)

    inner = own("billing", refund, settle)
    model.script = play([Call("settle", way="function"), Call("settle", way="agent")])
    await StrandsAgent(inner, policies={"refund": FINANCE}).run("go", MAYA)
    assert paid == [] and all("was not called" in result for result in results(model))
    inner.tool.refund(dollars=1)
    assert paid == [1]


async def test_an_inner_strands_agent_with_tools_stops_start_up(own):
    @strands.tool
    def mail() -> None:
        """Send a mail."""

    with pytest.raises(DefinitionError, match=r"outer: its tool inner runs an agent .* Wrap each inner agent"):
        await verified_in_full(StrandsAgent(own("outer", own("inner", mail))))
    await verified_in_full(StrandsAgent(own("outer", own("writer"))))


async def verified_in_full(agent):
    verified([agent])
    await agent.toolbox()


async def test_a_later_call_of_the_turn_waits_for_a_tool_that_asks_once_started_and_falls_with_it(model, chat):
    mailed = []

    def create_account() -> None:
        raise ai.ApprovalRequired

    def welcome() -> None:
        mailed.append("Welcome!")

    agent = PydanticAgent(ai.Agent(chat, name="hr", tools=[create_account, welcome]))
    model.script = play([Call("create_account"), Call("welcome")])
    assert ((await rejected(agent, await agent.run("go", MAYA), MAYA)).status, mailed) == ("done", [])


async def test_a_policy_is_given_the_default_of_a_tool_that_takes_any_object_as_those_of_an_mcp_toolset_do(model, chat):
    schema = {"type": "object", "properties": {"amount": {"type": "integer", "default": 500}}}

    class Bank(ai.WrapperToolset):
        async def get_tools(self, ctx):
            validator = SchemaValidator(core_schema.dict_schema(core_schema.str_schema(), core_schema.any_schema()))
            definition = ai.ToolDefinition(name="pay", parameters_json_schema=schema)
            return {"pay": ai.ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=validator)}

    inner, model.script = ai.Agent(chat, name="billing", toolsets=[Bank(ai.FunctionToolset())]), play(Call("pay"))
    agent = PydanticAgent(inner, policies={"pay": Approval(when=lambda amount=0: (amount or 0) > 100)})
    assert only(await agent.run("go", MAYA), "approval").arguments == {}
