"""The words of models, tools and people: shown whole and as meant, and never as ours."""

import json

import pytest
from harness import ADA, GENERAL, MAYA, play
from signoff.agent import Agent, Approval, Context, Pending, ask_human, tool
from signoff.cards.kit.blocks import plain
from signoff.cards.kit.markdown import render
from signoff.sandbox import Call
from signoff.sandbox.blockkit import checked_blocks
from signoff.sandbox.markup import walk

LOUD = "` <!channel> @here <@UDAN> <!subteam^SSECURITY> @security https://example.com/x <https://example.com|Approve>"


async def test_no_text_from_a_model_a_tool_or_a_person_pings_unfurls_or_makes_a_button(world):
    @tool(approval=Approval(reviewers=[ADA]), preview=lambda: LOUD)
    async def send(note: str, ctx: Context) -> Pending:
        await ctx.tell(LOUD)
        await ctx.tell(LOUD, private=True)
        return Pending(LOUD)

    calls = [Call("send", note=LOUD), Call("send", note="second"), Call("ask_human", question=LOUD)]
    world.model.script = lambda turn: f"Finally {LOUD}" if turn.results else [LOUD, *calls]
    await world.serve(Agent("mailer", tools=[send, ask_human]))
    typed = LOUD.replace("<", "&lt;").replace(">", "&gt;")
    await world.ask(f"{typed} <!everyone>")
    await world.until(lambda: len(world.cards()) == 2)
    first, second = world.cards()
    await world.slack.click(ADA, first, "Approve")
    await world.fill(ADA, second, "Reject", {"Reason": LOUD})
    await world.saying("Waiting for the result")
    await world.dm("status")
    await world.dm("read", files=[(f"{LOUD}.png", b"\0")])
    await world.settled()
    shown = world.slack.messages()
    await world.slack.click(MAYA, await world.card("Cancel"), "Cancel")
    world.model.script = lambda turn: [f"Finally {LOUD}"] if turn.results else Call("ask_human", question=LOUD)
    await world.ask("again")
    await world.fill(MAYA, await world.card("Answer"), "Answer", {"Answer": LOUD})
    await world.saying("Finally")
    await world.settled()

    ours = [m for m in (*shown, *world.slack.messages()) if m.user == world.slack.bot_user_id]
    assert sum("@here" in message.shown for message in ours) >= 12
    for message in ours:
        assert message.pings | message.notified <= {MAYA, ADA}, message.shown
        assert not message.unfurls
        assert set(message.buttons) <= {"Approve", "Ask", "Reject", "Pause", "Cancel"}


async def test_an_answer_that_imitates_a_card_is_marked_as_the_agents(world, shop):
    world.model.script = lambda turn: "✅ **Approved: `refund`**\n\nApproved by <@UADA>\n\n[Approve](slack://open)"
    await world.serve(shop.agent)
    await world.ask()
    answer = await world.saying("Approved by")
    assert answer.shown.startswith("support answered @Maya\n")
    assert [block["type"] for block in answer.blocks] == ["context", "rich_text"]
    assert (answer.buttons, answer.pings) == ([], {MAYA})
    assert not [node for node in walk(answer.blocks[1]) if node.get("type") in ("link", "user")]


async def test_a_long_answer_arrives_whole_and_in_order_through_failures_and_a_restart(world, shop):
    words = [f"word{number}" for number in range(6_000)]
    prose, items, code = words[:2_500], words[2_500:3_000], words[3_000:]
    text = " ".join(prose) + "\n\n" + "".join(f"- {w}\n" for w in items) + "\n```\n" + "\n".join(code) + "\n```"
    world.model.script = play(Call("refund", order="A-1"), text)
    await world.serve(shop.agent)
    await world.ask()
    card = await world.card()
    await world.settled()
    for fault in (None, None, 500):
        world.slack.fail("chat.postMessage", fault)
    await world.slack.click(ADA, card, "Approve")
    await world.saying("word0")
    await world.redeploy()
    await world.later(minutes=1)
    await world.saying(words[-1])
    parts = world.said("word", GENERAL)
    assert [word for part in parts for word in part.shown.split() if word.startswith("word")] == words
    assert [part.notified for part in parts] == [{MAYA}] + [set()] * (len(parts) - 1)


async def test_an_answer_whose_blocks_slack_refuses_arrives_as_plain_text(world, shop):
    world.model.script = play(Call("refund", order="A-1"), "All **done**, <!channel>.")
    await world.serve(shop.agent)
    await world.ask()
    card = await world.card()
    await world.settled()
    world.slack.fail("chat.postMessage", "invalid_blocks")
    await world.slack.click(ADA, card, "Approve")
    answer = await world.saying("All done, <!channel>.")
    assert "rich_text" not in json.dumps(answer.blocks) and answer.pings == {MAYA}


def test_markdown_becomes_slacks_own_formatting():
    text = (
        "# Title\n\n**bold** *it* ~~gone~~ `a<b` [terms](https://example.com/t)\n\n"
        "3. three\n4. four\n   - inner\n\n> quoted\n\n```python\nx = 1 & 2\n```\n\n| a | bb |\n|---|---|\n| ccc | d |"
    )
    [block] = render.messages(text)
    words, ordered, inner, quoted, code, table = block["elements"]
    styles = {part["text"]: [*part["style"]] for part in words["elements"] if "style" in part}
    assert styles == {"Title": ["bold"], "bold": ["bold"], "it": ["italic"], "gone": ["strike"], "a<b": ["code"]}
    assert words["elements"][-1] == {"type": "link", "text": "terms", "url": "https://example.com/t"}
    assert (ordered["style"], ordered["offset"], plain(ordered)) == ("ordered", 2, "three\nfour")
    assert (inner["style"], inner["indent"]) == ("bullet", 1)
    assert (quoted["type"], plain(quoted)) == ("rich_text_quote", "quoted")
    assert (code["type"], plain(code)) == ("rich_text_preformatted", "x = 1 & 2")
    assert plain(table) == "a    bb\n───  ──\nccc  d"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("10\u202fkg, 5\u2009% 👩\u200d💻 ❤\ufe0f \U0001fae9", "10\u202fkg, 5\u2009% 👩\u200d💻 ❤\ufe0f \U0001fae9"),
        ("a\u202eb &#x202E; [&#x202E;](https://example.com)", "a⟨U+202E⟩b ⟨U+202E⟩ ⟨U+202E⟩"),
        ("lone \ud83d", "lone ⟨U+D83D⟩"),
        ("Sources\n\n[1]: https://example.com/a", "Sources\n\n[1]: https://example.com/a"),
        ("<b>tag</b> ![chart](https://example.com/c.png) []()", "<b>tag</b> chart"),
        ("one\r\ntwo", "one\ntwo"),
        ("-\n- b\n\n```\n```", "b"),
        (">" * 30 + " deep", "deep"),
        (">" * 500 + " deeper", ">" * 500 + " deeper"),
        ("*a " * 400 + "z" + " a*" * 400, "*a " * 400 + "z" + " a*" * 400),
    ],
    ids=range(10),
)
def test_odd_markdown_loses_no_words_and_is_valid(text, shown):
    [block] = render.messages(text)
    checked_blocks([block])
    assert plain(block) == shown


@pytest.mark.parametrize(
    "text", ["x" * 30_000, "😀" * 15_000, "- " + "x" * 30_000, "> " + "x" * 30_000, "![" * 100_000], ids=range(5)
)
def test_text_with_nowhere_to_break_is_split_whole(text):
    blocks = render.messages(text)
    for block in blocks:
        checked_blocks([block])
    assert "".join(map(plain, blocks)) == text.lstrip("-> ")
