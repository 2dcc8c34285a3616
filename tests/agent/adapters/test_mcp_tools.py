"""What a server's tools become: their names, policies and results."""

import pytest
from harness import ADA, play
from signoff.agent import Agent, Approval, tool
from signoff.agent.core.errors import DefinitionError
from signoff.agent.mcp import MCPServer
from signoff.bot.setup.agents_file import verified
from signoff.bot.setup.errors import SetupError
from signoff.sandbox import Call


async def run(model, server, *turns):
    model.script = play(*turns)
    agent = Agent("shop", tools=[server])
    return agent, await agent.run("go")


def results(model):
    return [result.output for result in model.requests[-1].results]


async def test_only_what_is_marked_read_only_runs_unasked(model, http_shop):
    calls = [Call("totals"), Call("pay", amount=1), Call("pay_and_fail", amount=2)]
    _, paused = await run(model, MCPServer(http_shop.url), calls)
    assert [wait.tool for wait in paused.waits] == ["pay", "pay_and_fail"]
    assert http_shop.calls == [("totals", {})]


async def test_a_name_beats_a_pattern_and_either_beats_the_default(model, http_shop):
    policies = {"pay_*": Approval(reviewers=["UBEN"]), "pay_declined": False, "orders.*": Approval(reviewers=["UCY"])}
    server = MCPServer(http_shop.url, approval=Approval(reviewers=[ADA]), policies=policies)
    calls = [Call("pay_declined", amount=1), Call("pay", amount=1), Call("pay_refused", amount=1), Call("orders_list")]
    _, paused = await run(model, server, calls)
    asked = {wait.tool: wait.reviewers for wait in paused.waits}
    assert asked == {"pay": [ADA], "pay_refused": ["UBEN"], "orders_list": ["UCY"]}
    assert [name for name, _ in http_shop.calls] == ["pay_declined"]


async def test_what_is_shown_is_what_is_sent_and_callbacks_get_none_for_what_was_left_out(model, http_shop):
    server = MCPServer(http_shop.url, policies={"pay": Approval(when=lambda amount, note: amount > 50 or bool(note))})
    agent, paused = await run(model, server, Call("pay", amount=5), Call("pay", amount=60))
    [wait] = paused.waits
    assert wait.arguments == {"amount": 60}
    paused.approve(wait.id, by="")
    assert (await agent.resume(paused)).status == "done"
    assert http_shop.calls == [("pay", {"amount": 5}), ("pay", wait.arguments)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policies": {"Pay": True}}, "`policies` has 'Pay', which fits no tool: .* pay, "),
        ({"policies": {"delete_*": True}}, r"`policies` has 'delete_\*'"),
        ({"policies": {"pay": True}, "only": ["totals"]}, "`policies` has 'pay'"),
        ({"only": ["total"]}, "`only` has 'total'"),
        ({"idempotent": "total"}, "`idempotent` has 'total'"),
        ({"policies": {"pay": Approval(when=lambda sum: True)}}, "pay: `when` takes 'sum'"),
        ({"policies": {"pay": Approval(editable=["sum"])}}, "pay: `editable` names 'sum'"),
    ],
)
async def test_a_policy_that_fits_nothing_stops_start_up(world, http_shop, options, message):
    with pytest.raises(SetupError, match=message):
        await world.serve(Agent("shop", tools=[MCPServer(http_shop.url, **options)]))


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        ("", {}, "needs a command or a URL"),
        ("shop 'open", {}, "No closing quotation"),
        ("ws://127.0.0.1/mcp", {}, "needs http:// or https://"),
        ("shop", {"headers": {"a": "b"}}, "A command takes `env`"),
        ("http://127.0.0.1/mcp", {"env": {"a": "b"}}, "A URL takes `headers`"),
        ("http://127.0.0.1/mcp", {"headers": {"X-Team": "a\nb"}}, "X-Team holds a line break"),
        ("shop", {"env": {"SHOP_TOKEN": None}}, "SHOP_TOKEN must be text"),
        ("shop", {"approval": None}, "needs True, False, an Approval"),
        ("shop", {"policies": {"pay": "@finance"}}, "'pay' needs True, False, an Approval"),
        ("shop", {"policies": ["pay"]}, "`policies` must map"),
    ],
)
def test_a_mistake_in_the_line_is_named(server, options, message):
    with pytest.raises(DefinitionError, match=message):
        MCPServer(server, **options)


def test_the_reviewers_of_a_server_are_checked_with_the_rest_of_the_file():
    with pytest.raises(DefinitionError, match="'ada' is no user id"):
        verified([Agent("shop", tools=[MCPServer("shop", policies={"pay": Approval(reviewers=["ada"])})])])


async def test_every_tool_gets_a_name_of_its_own_that_openai_accepts(model, http_shop):
    def script(turn):
        return "Done." if turn.results else [Call(name) for name in turn.tools if name.startswith(("a_", "o", "r"))]

    model.script = script
    await Agent("shop", tools=[MCPServer(http_shop.url)]).run("go")
    assert len(model.requests[0].tools) == 13
    assert results(model) == ["did orders.list", "did a.b", "did a/b", "did report/" + "quarterly_" * 8]


async def test_a_clash_with_another_tool_is_an_error_that_a_prefix_mends(model, http_shop):
    @tool
    def totals() -> str:
        return "mine"

    model.script = play([Call("totals"), Call("shop_totals")])
    clash = await Agent("shop", tools=[totals, MCPServer(http_shop.url)]).run("go")
    assert "two of its tools are named 'totals'" in clash.error
    await Agent("shop", tools=[totals, MCPServer(http_shop.url, prefix="shop", only=["totals"])]).run("go")
    assert model.requests[-1].tools == ["totals", "shop_totals"]
    assert results(model) == ["mine", '{"orders": 3}']


async def test_parts_of_a_result_that_a_model_cannot_take_are_named_and_left_out(model, http_shop):
    await run(model, MCPServer(http_shop.url), Call("picture"))
    assert results(model)[0].splitlines() == [
        "[Left out, since it is no PNG, JPEG, GIF, WebP or PDF: image/png, 5 bytes]",
        "[file:///notes.txt]",
        "Blue.",
        "[Left out, since it is no PNG, JPEG, GIF, WebP or PDF: file:///a.zip, 5 bytes]",
        "[A link to manual: file:///manual.pdf]",
    ]


async def test_an_error_result_or_a_refusal_goes_to_the_model_and_any_other_failure_is_a_doubt(model, http_shop):
    calls = [Call(name, amount=1) for name in ("pay_declined", "pay_refused", "pay_and_fail")]
    agent, paused = await run(model, MCPServer(http_shop.url), calls)
    for wait in list(paused.waits):
        paused.approve(wait.id, by="")
    [doubt] = (await agent.resume(paused)).waits
    assert (doubt.kind, doubt.tool) == ("doubt", "pay_and_fail")
    paused.reject(doubt.id, by="")
    await agent.resume(paused)
    assert results(model)[:2] == [
        "Error: The card was declined.\nIt may have taken effect before it failed.",
        "Error: The server refused the call: No such account.",
    ]
    assert len(http_shop.calls) == 3
