"""manifest.yml, held together with the code."""

import yaml
from harness import ADA, GENERAL, MAYA, ROOT, World, play, workspace
from signoff.agent import Agent, Approval, Context, tool
from signoff.bot.setup.manifest import manifest, manifest_file
from signoff.sandbox import Call

FILE = ROOT / "manifest.yml"


def test_the_file_is_what_the_code_writes():
    assert FILE.read_text() == manifest_file()
    assert yaml.safe_load(FILE.read_text()) == manifest()


async def test_the_app_asks_for_exactly_the_scopes_and_events_that_it_uses(world):
    @tool(approval=Approval(reviewers=["@security", "ada@example.com"]))
    async def export(ctx: Context) -> str:
        await ctx.tell("Here it is.", file=("report.csv", b"a,b"))
        return "exported"

    slack = world.slack
    slack.add_channel("CSECRET", "secret", [MAYA], private=True)
    world.model.script = play(Call("export"))
    await world.serve(Agent("reports", tools=[export], thread_history=5))

    await world.ask()
    await slack.click(ADA, await world.card(channel=GENERAL), "Approve")
    await world.saying("Results: exported")
    for channel in (GENERAL, "CSECRET"):
        first = (await slack.say(MAYA, channel, "We need the report.")).message
        await slack.say(MAYA, channel, f"<@{slack.bot_user_id}> what do we need?", first.ts)
    deliveries = [
        await slack.say(MAYA, "CSECRET", f"<@{slack.bot_user_id}> export it"),
        await slack.say(MAYA, slack.dm(MAYA), "export this", files=[("notes.txt", "some notes")]),
        await slack.open_home(ADA),
    ]
    await world.until(lambda: len(world.cards(channel=slack.dm(ADA))) == 3 and slack.home(ADA))
    await world.settled()

    written = yaml.safe_load(FILE.read_text())
    assert slack.scopes_used == set(written["oauth_config"]["scopes"]["bot"])
    assert slack.events_used == set(written["settings"]["event_subscriptions"]["bot_events"])
    assert all(delivery.acked for delivery in deliveries)


async def test_a_renamed_command_starts_runs_and_is_the_one_that_help_names(redis_url, model, clock):
    async with workspace("/ops") as slack:
        world = World(slack, model, clock, redis_url)
        try:
            await world.serve(Agent("support"), command="Ops")
            await slack.command(MAYA, GENERAL, "/ops say hello")
            await world.saying("Hello.")
            await slack.command(MAYA, GENERAL, "/ops help")
            assert "/signoff" not in (await world.whisper(MAYA, "/ops")).shown
        finally:
            await world.close()
