"""What an MCP server's errors and refusals mean, and how often it is asked for its tools."""

import pytest
from aiohttp import web
from harness import MAYA, play
from in_memory import approved, only, results, resumed
from signoff.agent import Agent, Approval, Budget
from signoff.agent.mcp import MCPServer
from signoff.sandbox import Call

AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}}
OPEN_THIS = {
    "elicitations": [{"mode": "url", "url": "https://bank.example/consent", "message": "", "elicitationId": "1"}]
}


def shop(raw, **options):
    return Agent("shop", tools=[MCPServer(raw.url, **options)])


async def test_an_error_of_a_tool_that_acts_gives_no_budget_back(model, raw):
    raw.offer("pay", AMOUNT, {"content": [{"type": "text", "text": "Timed out"}], "isError": True}, read_only=False)
    model.script = play(*[Call("pay", amount=100)] * 4)
    paused = await shop(raw, approval=Approval(budget=Budget("pay", 100, of=lambda amount: amount))).run("go", MAYA)
    assert (len(raw.calls), only(paused).kind) == (1, "approval")
    assert "may have" in results(model)[0] and "Timed out" in results(model)[0]


async def test_an_error_of_a_read_says_that_nothing_happened(model, raw):
    raw.offer("look", result={"content": [{"type": "text", "text": "No such page"}], "isError": True})
    model.script = play(Call("look"))
    assert (await shop(raw).run("go")).output == "Results: Error: No such page"


async def forbidden(request):
    return web.Response(status=403, headers={"WWW-Authenticate": 'Bearer error="insufficient_scope"'})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (forbidden, 'HTTP 403 Forbidden: Bearer error="insufficient_scope"'),
        ({"error": {"code": -32020, "message": "Mismatch"}}, "Mismatch (-32020)"),
        ({"error": {"code": -32021, "message": "No", "data": {"requiredCapabilities": {"sampling": {}}}}}, "sampling"),
        ({"error": {"code": -32022, "message": "Too old"}}, "this version of the protocol"),
        ({"error": {"code": -32042, "message": "Sign in", "data": OPEN_THIS}}, "address: https://bank.example/consent"),
    ],
)
async def test_a_refusal_before_the_tool_is_an_error_with_its_cause(model, raw, answer, cause):
    raw.offer("pay", read_only=False)
    raw.answers["pay"], model.script, agent = answer, play(Call("pay")), shop(raw)
    done = await approved(agent, await agent.run("go", MAYA), MAYA)
    assert done.output.startswith("Results: Error: The server refused the call") and cause in done.output


async def test_a_429_is_waited_out_under_the_same_approval(model, raw, parked):
    raw.offer("pay", read_only=False)
    paid = raw.answers["pay"]

    async def busy_at_first(request):
        return paid if len(raw.calls) > 1 else web.Response(status=429, headers={"Retry-After": "600"})

    raw.answers["pay"], model.script, agent = busy_at_first, play(Call("pay")), shop(raw)
    held = await approved(agent, await agent.run("go", MAYA), MAYA)
    assert "HTTP 429" in only(held, "hold").prompt
    parked.advance(seconds=590)
    only(held := await resumed(agent, held), "hold")
    parked.advance(seconds=20)
    assert ((await resumed(agent, held)).output, len(raw.calls)) == ("Results: did pay", 2)


async def test_a_gated_call_lists_the_tools_for_each_turn_and_for_its_start(model, raw, monkeypatch):
    monkeypatch.setattr("signoff.agent.mcp._ALIVE_SECONDS", 60)
    raw.offer("pay", read_only=False)
    model.script, agent = play(Call("pay")), shop(raw)
    await approved(agent, await agent.run("go", MAYA), MAYA)
    assert (len(raw.calls), raw.listings) == (1, 3)


async def test_a_tool_that_has_stopped_being_read_only_is_not_sent_without_a_card(model, raw):
    raw.offer("tidy")
    script = play(Call("tidy"), Call("tidy"))

    def changing(turn):
        raw.tools[0]["annotations"]["readOnlyHint"] = False
        return script(turn)

    model.script = changing
    assert (only(await shop(raw).run("go", MAYA)).kind, raw.calls) == ("approval", [])


async def test_no_default_is_sent_and_a_stage_applies_if_it_would_with_or_without_one(model, raw):
    block = {"properties": {"text": {"type": "string"}, "archived": {"type": "boolean", "default": True}}}
    raw.offer("update", block, read_only=False)
    model.script = play(Call("update", text="Hello"))
    for when in (lambda archived: archived is True, lambda archived: archived is None):
        agent = shop(raw, approval=Approval(when=when))
        paused = await agent.run("go", MAYA)
        assert (only(paused).arguments, paused.head.calls[1].values.not_sent) == ({"text": "Hello"}, {"archived": True})
        await approved(agent, paused, MAYA)
    assert [arguments for _, arguments, _ in raw.calls] == [{"text": "Hello"}] * 2
