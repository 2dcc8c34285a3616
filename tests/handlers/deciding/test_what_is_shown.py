import contextlib
import json
import logging
import secrets
from decimal import Decimal

import pytest
from harness import ADA, DAN, MAYA, OPS, play
from pydantic import BaseModel, SecretStr, field_validator
from signoff.agent import Agent, Approval, ToolError, ask_human, tool
from signoff.bot.replica import logs
from signoff.bot.setup.settings import load_settings
from signoff.sandbox import Call

PASSWORD = "correct-horse-9"
EDITABLE = Approval(reviewers=[ADA], editable=True)


async def card_for(world, gated, *turns, request="do it", **settings):
    world.model.script = play(*turns)
    await world.serve(Agent("it", tools=gated), **settings)
    await world.ask(request)
    return await world.card()


@tool(approval=EDITABLE)
def publish(body: str, to: str = "everyone") -> str:
    return "published"


async def test_a_card_gives_the_decision_then_the_request_and_the_agents_words(world):
    card = await card_for(world, [publish], ["It is overdue.", Call("publish", body="Hello")], request="post the news")
    assert card.shown.splitlines() == [
        "✋ Approve publish?",
        "body  Hello  ·  to  everyone",
        "@Maya asked it:",
        "“post the news”",
        "The agent, unchecked: “It is overdue.”",
        "For @Ada",
    ]


async def test_a_preview_that_returns_a_record_reads_as_lines(shop):
    card = await shop.card(EDITABLE, preview=lambda order: {"Order": order, "Items": 2})
    assert "Order: A-1\nItems: 2" in card.shown


async def test_an_argument_that_is_cut_can_be_read_whole_by_those_it_concerns(world):
    body = " ".join(f"word{number}" for number in range(5000))
    card = await card_for(world, [publish], Call("publish", body=body, to="board"))
    assert "Cut" in card.shown and "word4999" not in card.shown and "board" in card.shown
    await world.slack.click(DAN, card, "Show all")
    await world.whisper(DAN, "Only the requester and the reviewers")
    assert world.slack.modal(DAN) is None
    for reader in (ADA, MAYA):
        await world.slack.click(reader, card, "Show all")
        first = await world.until(lambda reader=reader: world.slack.modal(reader))
        await world.slack.click(reader, first, "Next")
        last = world.slack.modal(reader)
        assert [word for word in f"{first.shown} {last.shown}".split() if word.startswith("word")] == body.split()
        assert last.buttons == ["Previous"]


async def test_an_argument_too_long_for_a_form_survives_an_edit_of_another(world):
    sent = []

    @tool(approval=EDITABLE)
    def mail(body: str, to: str) -> None:
        sent.append((body, to))

    await world.fill(ADA, await card_for(world, [mail], Call("mail", body="x" * 5000, to="a")), "Edit", {"To": "b"})
    await world.saying("Results:")
    assert sent == [("x" * 5000, "b")]


async def test_unseen_characters_are_spelled_out_and_still_reach_the_tool(world):
    sent, name = [], "invoice\u202efdp.exe\u200b "

    @tool(approval=EDITABLE, preview=lambda file: f"Opens {file}")
    def attach(file: str) -> None:
        sent.append(file)

    card = await card_for(world, [attach], Call("attach", file=name))
    assert "file  invoice⟨U+202E⟩fdp.exe⟨U+200B⟩␣" in card.shown and "Opens invoice⟨U+202E⟩" in card.shown
    await world.slack.click(ADA, card, "Edit")
    assert "invisible" in json.dumps((await world.until(lambda: world.slack.modal(ADA))).blocks)
    await world.slack.submit(ADA)
    await world.saying("Results:")
    assert sent == [name]


async def test_text_that_only_looks_like_a_credential_is_not_hidden_from_a_reviewer(world):
    @tool(approval=EDITABLE, preview=lambda command: command)
    def shell(command: str) -> None: ...

    command = "curl http://a:$(reboot)@example.com"
    assert (await card_for(world, [shell], Call("shell", command=command))).shown.count(command) == 2


class Login(BaseModel):
    user: str
    password: SecretStr

    @field_validator("user")
    @classmethod
    def known(cls, user):
        if user == "root":
            raise ValueError(f"{PASSWORD} is too weak for root")
        return user


def seen_by_people(world, after=0):
    sent = [call for call in world.slack.calls[after:] if call.method.startswith(("chat.", "views."))]
    return json.dumps([call.arguments for call in sent])


async def test_a_secret_is_masked_everywhere_that_people_look(world, caplog):
    caplog.set_level(logging.DEBUG, "signoff")
    got = []

    def preview(password):
        return f"Sets {password.get_secret_value()}\n" + "line\n" * 100

    @tool(approval=EDITABLE, preview=preview)
    def reset(password: SecretStr, backup: Login, note: str, owner: str) -> str:
        got.append((password.get_secret_value(), backup.password.get_secret_value(), note, owner))
        raise ConnectionError(f"could not set {password.get_secret_value()}")

    given = {"password": PASSWORD, "backup": {"user": "b", "password": PASSWORD[::-1]}, "note": f"Yours is {PASSWORD}"}
    turn = [f"I chose {PASSWORD}.", Call("reset", owner="sam", **given)]
    card = await card_for(world, [reset], turn, ops_channel=OPS)
    assert "repeats a secret" in card.shown
    await world.slack.open_home(ADA)
    await world.slack.click(ADA, card, "Show all")
    await world.until(lambda: world.slack.modal(ADA) and world.slack.home(ADA))
    await world.fill(ADA, card, "Edit", {"Owner": "kim"})
    await world.slack.click(ADA, await world.card("Give up"), "Give up")
    await world.saying("could not set", OPS)
    await world.saying("Results:")
    await world.ask("status")
    await world.settled()
    assert got == [(PASSWORD, PASSWORD[::-1], f"Yours is {PASSWORD}", "kim")]
    for place in (seen_by_people(world), json.dumps(await world.audit()), caplog.text):
        assert PASSWORD not in place and PASSWORD[::-1] not in place


async def test_a_secret_can_be_replaced_in_the_form_and_stays_masked(world, shop):
    got = []

    @tool(approval=[EDITABLE, Approval(reviewers=[DAN])])
    def reset(password: SecretStr) -> None:
        got.append(password.get_secret_value())

    card = await card_for(world, [reset], Call("reset", password=PASSWORD))
    await shop.edit(ADA, card, Password="battery-staple")
    await world.showing(card, "Edited by @Ada (a secret value changed: password)")
    await shop.click(DAN, card)
    await world.saying("Results:")
    assert got == ["battery-staple"]
    assert "battery-staple" not in seen_by_people(world) + json.dumps(await world.audit())


@pytest.mark.parametrize("failing", ["validator", "preview"])
async def test_an_error_in_an_edit_does_not_quote_a_secret(world, shop, failing):
    def preview(role, password):
        return {"user": "fine"}.get(role) or int(password.get_secret_value())

    @tool(approval=EDITABLE, preview=preview)
    def grant(role: str, password: SecretStr, login: Login | None = None) -> None: ...

    card = await card_for(world, [grant], Call("grant", role="user", password=PASSWORD))
    typed = {"login": '{"user": "root", "password": "other"}'} if failing == "validator" else {"role": "admin"}
    await shop.edit(ADA, card, **typed)
    modal = world.slack.modal(ADA)
    told = f"{modal.shown} {modal.errors}"
    assert ("too weak" if failing == "validator" else "ValueError") in told and PASSWORD not in told


@pytest.mark.parametrize("lines", [3, 60])
@pytest.mark.parametrize("error", [ConnectionError, ToolError])
async def test_a_secret_of_many_lines_that_an_error_quotes_is_nowhere(world, capsys, error, lines):
    key = "\n".join(f"Zq9{secrets.token_hex(16)}" for _ in range(lines))

    @tool(approval=EDITABLE)
    def deploy(key: SecretStr) -> None:
        raise error(f"could not use {key.get_secret_value()}")

    with logging_all():
        card = await card_for(world, [deploy], Call("deploy", key=key), ops_channel=OPS)
        await world.slack.click(ADA, card, "Approve")
        if error is ConnectionError:
            await world.slack.click(ADA, await world.card("Give up"), "Give up")
        await world.saying("could not use", OPS)
        await world.saying("Results:")
        await world.settled()
    for place in (seen_by_people(world), json.dumps(await world.audit()), capsys.readouterr().err):
        assert "deploy" in place and "Zq9" not in place


@contextlib.contextmanager
def logging_all():
    root = logging.getLogger()
    handlers, level = list(root.handlers), logs.log.level
    logs.configure(load_settings(signoff_log_level="DEBUG"))
    try:
        yield
    finally:
        root.handlers[:] = handlers
        logs.log.setLevel(level)


async def test_an_edit_of_a_secret_and_another_field_tells_the_next_reviewer_of_both(world, shop):
    @tool(approval=[EDITABLE, Approval(reviewers=[DAN])])
    def reset(owner: str, password: SecretStr) -> None: ...

    card = await card_for(world, [reset], Call("reset", owner="sam", password=PASSWORD))
    await shop.edit(ADA, card, Owner="kim", Password="battery-staple")
    assert "sam → kim" in (await world.showing(card, "(a secret value changed: password)")).shown
    assert [record["changed_secrets"] for record in await shop.records("edited")] == [["password"]]


async def test_what_a_form_merely_respells_is_no_edit(world, shop):
    got = []

    @tool(approval=EDITABLE)
    def pay(to: str, amount: Decimal, memo: str) -> None:
        got.append((to, str(amount), memo))

    card = await card_for(world, [pay], Call("pay", to="sam", amount="120.00", memo="one\r\ntwo"))
    await shop.edit(ADA, card, To="kim", Amount="120", Memo="one\ntwo")
    await world.saying("Results:")
    assert got == [("kim", "120.00", "one\r\ntwo")]
    assert (await world.showing(card, "It ran.")).shown.count("→") == 1


async def test_an_answer_that_a_message_overtook_is_delivered_and_its_card_says_so(world):
    world.model.script = lambda turn: "You are welcome." if len(world.model.requests) > 1 else "It ships on Monday."
    await world.serve(Agent("writer", review=Approval(reviewers=[ADA])))
    await world.dm("when does it ship?")
    card = await world.card(text="Monday")
    [status] = world.cards("Pause")
    await world.dm("thanks", thread=status.thread_ts or status.ts)
    await world.saying("Noted.")
    await world.slack.click(ADA, card, "Approve")
    await world.saying("It ships on Monday.", status.channel)
    await world.showing(card, "new message during the review")
    await world.card(text="You are welcome.")


async def test_a_choice_named_password_is_no_secret(world):
    asked = Call("ask_human", question="Reset what?", choices=["password", "mailbox"])
    world.model.script = play(asked, Call("publish", body="mailbox"))
    await world.serve(Agent("it", tools=[ask_human, publish]))
    await world.ask()
    question = await world.card("mailbox")
    assert "You can also answer" in question.shown
    await world.slack.click(MAYA, question, "mailbox")
    assert "body  mailbox" in (await world.card()).shown
