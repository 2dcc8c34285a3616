"""`/signoff token`."""

import re

from harness import ADA, DAN, GENERAL
from signoff.agent import Agent
from signoff.store.callers.tokens import Tokens


async def token_of(world, person, words="token"):
    before = len(world.slack.ephemerals(person))
    await world.ask(words, person)
    await world.until(lambda: len(world.slack.ephemerals(person)) > before)
    return re.search(r"SIGNOFF_TOKEN=([\w.-]+)", world.slack.ephemerals(person)[-1].shown)[1]


async def error_of(caller):
    return (await caller.send("GET", "/v1/tools"))[1].get("error")


async def test_it_is_shown_only_to_its_person_lasts_90_days_and_is_replaced_by_the_next(world, deploy, caller):
    await world.serve(exposed=[deploy], token_users="@finance")
    ada = await caller()
    ada.token = first = await token_of(world, ADA, " *Token*, please")
    await ada.start()
    await world.settled()
    assert (await world.runs())[0].requester == ADA
    assert first not in repr([[message.shown for message in world.slack.messages()], await world.audit()])

    second = await token_of(world, ADA)
    assert "earlier token has stopped" in world.slack.ephemerals(ADA)[-1].shown
    assert await error_of(ada) == "token_wrong"
    ada.token = second
    world.clock.advance(days=89)
    assert await error_of(ada) is None
    world.clock.advance(days=2)
    assert await error_of(ada) == "token_expired"


async def test_it_works_only_while_the_setting_includes_its_person(world, deploy, caller):
    await world.serve(exposed=[deploy], token_users="@finance")
    ada, given = await caller(), await caller("given", person=ADA)
    ada.token = await token_of(world, ADA)
    await world.serve(exposed=[deploy])
    assert await error_of(ada) == "token_suspended"
    await world.bots.pop().stop()
    assert await error_of(ada) is None
    world.slack.add_group("SFINANCE", "finance", [DAN])
    world.clock.advance(minutes=2)
    assert (await error_of(ada), await error_of(given)) == ("token_suspended", None)


async def test_none_is_made_for_others_or_over_an_operators_token(world, deploy, caller):
    await world.serve(exposed=[deploy], token_users=ADA)
    kept = await caller("own-uada")
    await world.ask("token", DAN)
    await world.whisper(DAN, "none was made")
    await world.ask("token", ADA)
    await world.whisper(ADA, "No token was made")
    assert len(await Tokens(world.store).all()) == 1 and await error_of(kept) is None


async def test_without_the_setting_or_among_other_words_it_is_a_request(world, deploy):
    for words, setting in (("token", {}), ("token for order 7", {"token_users": ADA})):
        await world.serve(Agent("support"), exposed=[deploy], **setting)
        await world.ask(words, ADA, GENERAL)
        await world.settled()
        await world.stop()
    assert len(await world.runs()) == 2 and await Tokens(world.store).all() == []
