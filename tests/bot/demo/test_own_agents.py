"""`signoff demo FILE`: the workspace fits the file, and its tools can be called with no model."""

import functools
import sys
from pathlib import Path

import pytest
from pydantic import SecretStr
from signoff.agent import Agent, tool
from signoff.bot.demo import by_hand
from signoff.bot.demo.workspace import add_named, furnish
from signoff.bot.setup.agents_file import read_agents_file
from signoff.bot.setup.manifest import manifest
from signoff.sandbox import Sandbox

FILE = """
from signoff.agent import Agent, Approval, Context, tool, workflow

@tool(approval=[
    Approval(reviewers=["@Finance"], quorum=2, channel="#Money"),
    Approval(reviewers=["@finance"], channel="C0123ABCD"),
    Approval(reviewers=["lee.sample@example.org", "U012AB3CD"], quorum=2),
])
def wire(amount: int) -> str:
    return f"wired {amount + 1}"

@workflow
async def deploy(ctx: Context) -> str:
    await ctx.approve("Deploy?", Approval(reviewers=["@sre"], quorum=2, channel="deploys"))
    return "deployed"

agents = [Agent("desk", tools=[Agent("bank", tools=[wire])], users=["@staff"]), deploy]
"""


@pytest.fixture
def load(monkeypatch):
    """Writes an agents file, fits a workspace to it, and gives its agents."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(slack, source):
        sys.modules.pop("my_agents", None)
        file = Path("my_agents.py")
        file.write_text(source)
        agents = read_agents_file(file).agents
        add_named(slack, agents, file, Path("workspace.json"))
        return agents

    yield load
    del sys.modules["my_agents"]


@pytest.fixture
async def served(world, load):
    agents = load(world.slack, FILE)
    world.model.script = by_hand.play
    await world.serve(*agents)
    return agents


def members(world, handle):
    return next(sorted(group.members) for group in world.slack.groups.values() if group.handle == handle)


async def test_every_stage_of_a_policy_can_be_passed(world, served):
    offer = by_hand.offers(served, by_hand=True)[0]
    assert offer.text == "/signoff desk bank wire amount="
    await world.slack.command("UMAYA", "CGENERAL", offer.text + "41")
    card = await world.card()
    assert world.slack.channels[card.channel].name == "money"
    [lee] = [person.id for person in world.slack.people.values() if person.name == "Lee Sample"]
    for person in [*members(world, "finance"), lee, "U012AB3CD"]:
        await world.settled()
        await world.slack.click(person, world.slack.latest(card), "Approve")
    await world.saying("wired 42", "CGENERAL")
    assert world.slack.messages("C0123ABCD")


async def test_people_and_channels_named_inside_a_workflow_exist(world, served):
    await world.ask("deploy")
    card = await world.card()
    assert world.slack.channels[card.channel].name == "deploys"
    for person in members(world, "sre"):
        await world.slack.click(person, card, "Approve")
    await world.saying("deployed")


WORKFLOW = """
from signoff.agent import Approval, Context, workflow
ROOM, THREE, TEAM = "deploys", 3, ["@sre"]
POLICY = Approval(reviewers=TEAM, quorum=3, channel=ROOM)

def on_call():
    return TEAM

@workflow
async def deploy(ctx: Context) -> str:
    room = "#deploys"
    await ctx.approve("Deploy?", {})
    return "deployed"

agents = [deploy]
"""


@pytest.mark.parametrize(
    "policy",
    [
        'Approval(reviewers=["@sre"], quorum=3, channel=ROOM)',
        "Approval(reviewers=on_call, quorum=THREE, channel=room)",
        "[Approval(reviewers=TEAM, quorum=2, channel=ROOM), Approval(reviewers=TEAM, channel=ROOM)]",
        "POLICY",
    ],
)
async def test_a_workflows_quorum_and_channel_are_found_behind_names(world, load, policy):
    await world.serve(*load(world.slack, WORKFLOW.format(policy)))
    await world.ask("deploy")
    card = await world.card()
    assert world.slack.channels[card.channel].name == "deploys"
    for person in members(world, "sre"):
        await world.settled()
        await world.slack.click(person, world.slack.latest(card), "Approve")
    await world.saying("deployed")


def test_the_workspace_keeps_what_an_earlier_file_named(load):
    before, after = Sandbox(manifest()), Sandbox(manifest())
    for slack, source in ((before, FILE), (after, WORKFLOW.format("POLICY").replace("@sre", "@dba"))):
        furnish(slack)
        load(slack, source)
    assert before.people.items() < after.people.items()
    assert before.groups.items() < after.groups.items()
    assert before.channels.keys() == after.channels.keys()
    assert len({person.name for person in after.people.values()}) == len(after.people)


@tool
def echo(text: str, times: int = 1, key: SecretStr | None = None) -> str:
    return text * times


async def test_a_result_is_shown_as_the_tool_gave_it(world):
    world.model.script = by_hand.play
    await world.serve(Agent("desk", tools=[echo]))
    await world.ask("echo text=1*2*3_```_[a](b)")
    assert (await world.saying("gave:")).shown.endswith("1*2*3_```_[a](b)")


@pytest.mark.parametrize("text", ['"hi @ada, @finance and @here in #general"', "#general", '"#1 fan (USA)"'])
async def test_people_and_channels_reach_a_tool_as_typed(world, text):
    world.model.script = functools.partial(by_hand.play, names=world.slack.markup)
    await world.serve(Agent("desk", tools=[echo]))
    await world.ask(world.slack.markup.from_typing(f"echo text={text}"))
    await world.saying("gave:")
    assert world.model.requests[-1].results[0].output == text.strip('"')


@pytest.mark.parametrize("rest", ["text=a times=many", "", "text='open", "text=a stray"])
async def test_a_secret_is_masked_though_the_call_is_refused(world, rest):
    world.model.script = by_hand.play
    await world.serve(Agent("desk", tools=[echo]))
    await world.ask(f"echo key=hunter2 {rest}")
    await world.settled()
    assert "echo key=" in world.slack.dump()
    assert "hunter2" not in world.slack.dump()


@tool
def label(code: str, copies: int = 1, tags: list[str] | None = None) -> str:
    return repr((code, copies, tags))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("label code=007", "('007', 1, None)"),
        ("""Label code=“a = b” copies=2 tags='["x"]'""", "('a = b', 2, ['x'])"),
        (r"label code=C:\new\dir", repr((r"C:\new\dir", 1, None))),
        ('label code="" tags=[“x”]', "('', 1, ['x'])"),
        ("label code=it’s", "('it’s', 1, None)"),
        ("""label code="it's "big" now" copies=2""", repr(("""it's "big" now""", 2, None))),
        ("""label code='the dogs' "bone"'""", repr(("""the dogs' "bone\"""", 1, None))),
        ("""label code='set x="1" now' copies=2""", repr(('set x="1" now', 2, None))),
        ('label code="a" stray tags="[]"', "`stray` is not a name with a value"),
        ("label code=1 copies=many", "valid integer"),
        ("label code=", "`code` is not a name with a value, so I did nothing"),
        ("label code='open", "A quote is not closed"),
        ("print me a label", "I will call it:\n- `label code=`"),
    ],
)
async def test_a_tool_is_called_by_name_or_the_answer_says_how(model, text, answer):
    model.script = by_hand.play
    assert answer in (await Agent("printer", tools=[label]).run(text)).output
