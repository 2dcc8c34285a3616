"""The connection to Slack's Web API, and the directory on top of it."""

import contextlib

import pytest
from aiohttp import web
from harness import ADA, BEN, EVE, GENERAL, GUS, MAYA
from signoff.agent.core.people import OPERATORS, service
from signoff.cards.kit.blocks import notice
from signoff.sandbox.loopback import listen
from signoff.slack_api.directory import SlackDirectory
from signoff.slack_api.web_client import Slack, SlackFailure
from signoff.store.absences import Absence, Absences


@pytest.fixture
async def api(world):
    async with contextlib.aclosing(Slack(world.slack.bot_token, world.slack.api_url)) as api:
        await api.sign_in()
        yield api


async def test_only_failures_that_are_known_to_pass_do_not_last(world, api):
    passing = [429, 503, "drop", "internal_error", "org_login_required", "token_revoked"]
    lasting = ["app_access_restricted", "access_denied", "is_archived", "missing_scope", "a_code_of_next_year"]
    for how in passing + lasting:
        world.slack.fail("chat.postMessage", how)
        with pytest.raises(SlackFailure) as caught:
            await api.post(GENERAL, notice("Hello"))
        assert caught.value.lasting == (how in lasting), how


async def test_every_request_goes_through_the_proxy(world, monkeypatch):
    seen = []

    async def answer(request):
        seen.append(request.path)
        return web.json_response({"ok": True})

    runner, proxy = await listen([web.route("*", "/{path:.*}", answer)], 0)
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    async with contextlib.aclosing(Slack("xoxb-1", world.slack.api_url)) as api:
        await api.sign_in()
        await api.respond(f"{world.slack.url}respond/1", notice("Hello"))
        await api.download(f"{world.slack.url}files/1", 10)
    await runner.cleanup()
    assert (seen, world.slack.calls) == (["/api/auth.test", "/respond/1", "/files/1"], [])


async def test_a_channels_members_are_found_by_its_id_or_name(world, api):
    crowd = [world.slack.add_person(f"U{number}", f"P{number}").id for number in range(1200)]
    world.slack.add_channel("CMONEY", "money", [ADA, BEN, *crowd], private=True)
    world.slack.add_channel("CSHUT", "shut", [ADA], private=True, bot_is_member=False)
    members = SlackDirectory(api).members
    assert await members("CMONEY") == await members("#money") == {ADA, BEN, *crowd, world.slack.bot_user_id}
    assert not any([await members("CSHUT"), await members("#nowhere"), await members(world.slack.dm(MAYA))])


async def test_the_operators_are_the_full_members_of_their_channel(world, api):
    world.slack.add_channel("CONCALL", "oncall", [ADA, GUS, EVE])
    directory = SlackDirectory(api, operators="#oncall")
    assert await directory.expand([OPERATORS]) == {ADA}
    assert [person for person in (ADA, BEN, GUS, EVE) if await directory.includes([OPERATORS], person)] == [ADA]
    assert OPERATORS in await directory.entries(ADA)
    assert await SlackDirectory(api).expand([OPERATORS]) == set()


async def test_slack_is_never_asked_about_a_service(world, api):
    directory, bot = SlackDirectory(api), service("B123")
    world.slack.calls.clear()
    lists = (None, ["B123"], [bot], ["@finance", "ada@example.com"])
    assert [await directory.includes(people, bot) for people in lists] == [True, True, True, False]
    assert (await directory.expand([bot]), await directory.entries(bot)) == (set(), [bot])
    assert (await directory.mentions([bot, OPERATORS]), await directory.person(bot)) == ({}, bot)
    assert world.slack.calls == []


async def test_an_absence_ends_by_itself_and_only_full_members_stand_in(world, api):
    absences = Absences(world.store)
    directory = SlackDirectory(api, absences)
    for person, delegate in ((ADA, BEN), (MAYA, GUS), (GUS, BEN)):
        await absences.set(person, Absence(until=world.clock.now() + 60, delegate=delegate))
    assert await directory.absences([ADA, BEN, MAYA, GUS]) == {ADA: BEN, MAYA: None, GUS: None}
    assert (await directory.stands_in_for(BEN), await directory.stands_in_for(GUS)) == ([ADA], [])
    world.clock.advance(minutes=2)
    assert (await directory.absences([ADA]), await directory.stands_in_for(BEN)) == ({}, [])
