"""Everything that a message shows reaches the agent, or its sender is told."""

import pytest
from harness import DAN, MAYA, OPS
from signoff.agent import Context, workflow
from signoff.handlers.message.rich_text import content_of
from signoff.handlers.shared.typed_text import as_typed


def words(text, **style):
    return {"type": "text", "text": text, "style": style}


def section(*elements, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": list(elements)}


def rich(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


def shown(**message):
    content = content_of(message)
    return as_typed(f"{content.typed}\n\n{content.more}", {})


TABLE = {
    "type": "table",
    "rows": [
        [{"type": "raw_text", "text": "Order"}, rich(section(words("a | b", bold=True))), None],
        [
            {"type": "raw_text", "text": "<A-1>"},
            {"type": "raw_number", "value": 0},
            rich(section({"type": "user", "user_id": "U1"})),
        ],
    ],
}
CELLS = "| Order | a \\| b |  |\n| <A-1> | 0 | @U1 |"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"blocks": [rich(section(words("hi"))), TABLE]}, CELLS),
        ({"attachments": [{"blocks": [TABLE], "fallback": "[no preview available]"}]}, CELLS),
        ({"blocks": [rich(section(words("hi")), section(words("one\ntwo"), kind="quote"))]}, "> one\n> two"),
        ({"blocks": [rich(section(words("a < b"), kind="preformatted"))]}, "```\na < b\n```"),
        ({"blocks": [rich(section(words("pay "), words("90", strike=True), words(" 9")))]}, "pay ~90~ 9"),
        (
            {
                "blocks": [
                    rich(
                        {"type": "rich_text_list", "style": "ordered", "offset": 2, "elements": [section(words("go"))]}
                    )
                ]
            },
            "3. go",
        ),
        (
            {"blocks": [{"type": "section", "text": mrkdwn("CPU"), "fields": [mrkdwn("*Host*\nweb-1")]}]},
            "CPU\n*Host*\nweb-1",
        ),
        (
            {
                "blocks": [
                    {
                        "type": "actions",
                        "elements": [{"type": "button", "text": mrkdwn("Logs"), "url": "https://x.test/l"}],
                    }
                ]
            },
            "Logs (https://x.test/l)",
        ),
        ({"blocks": [{"type": "of_next_year", "title": "News", "elements": [mrkdwn("today")]}]}, "News\ntoday"),
        (
            {
                "attachments": [
                    {"title": "FIRING", "title_link": "https://x.test/a", "fields": [{"title": "Job", "value": "db"}]}
                ]
            },
            "FIRING (https://x.test/a)\nJob: db",
        ),
        (
            {"blocks": [rich(section({"type": "message_mention", "channel_id": "C1", "message_ts": "17.2"}))]},
            "C1 17.2",
        ),
        ({"attachments": [{"fallback": "Build 7 failed"}]}, "Build 7 failed"),
        (
            {"attachments": [{"from_url": "https://x.test/", "title": "Terms", "image_url": "https://x.test/i"}]},
            "Preview of https://x.test/:\n> Terms",
        ),
    ],
)
def test_what_is_shown_beside_the_text_follows_it(message, expected):
    assert shown(text="hi", **message) == f"hi\n\n{expected}"
    assert content_of(message).unread == []


def test_rich_text_that_repeats_the_text_is_read_once():
    link, channel = (
        {"type": "link", "url": "https://x.test/?a&b", "text": "it"},
        {"type": "channel", "channel_id": "C1"},
    )
    steps = {"type": "rich_text_list", "style": "ordered", "indent": 1, "elements": [section(words("R&D"))]}
    blocks = [rich(section(words("see ", bold=True), link, channel, {"type": "emoji", "name": "tada"}), steps)]
    text = "*see* <https://x.test/?a&amp;b|it><#C1|ops>:tada::skin-tone-2:\n    a. R&amp;D"
    assert content_of({"text": text, "blocks": blocks}).more == ""
    assert content_of({"text": "", "blocks": [rich(section(words("?")))]}).typed == "?"


@pytest.mark.parametrize("text", ["yes", "yes *Sent using* <@U1>", "yes\n*Sent using* <@U1|Relay>"])
def test_the_footer_of_an_app_that_sends_for_a_person_is_left_out(text):
    blocks = [rich(section(words("yes"))), {"type": "context", "elements": [mrkdwn("*Sent using* <@U1>")]}]
    assert shown(text=text, blocks=blocks) == "yes"


async def test_a_forwarded_message_reaches_the_agent_with_its_author_place_and_files(world, shop):
    await world.serve(shop.agent)
    forward = {
        "is_share": True,
        "author_id": DAN,
        "channel_id": OPS,
        "from_url": "https://x.test/p1",
        "text": "A-1001 came broken",
        "message_blocks": [{"message": {"blocks": [rich(section(words("A-1001 came broken"))), TABLE]}}],
        "files": [world.slack.add_file("note.txt", b"cracked").wire()],
    }
    await world.mention("refund this one", attachments=[forward])
    await world.saying("Hello.")
    assert world.model.requests[-1].request == (
        "refund this one\n\nForwarded message from @Dan (UDAN) in #ops (COPS) (https://x.test/p1):\n"
        + "> A-1001 came broken\n"
        + "".join(f"> {row}\n" for row in CELLS.splitlines())
        + "\nAttached file note.txt:\ncracked"
    )
    await world.dm("", attachments=[forward])
    await world.until(lambda: world.model.requests[-1].request.startswith("Forwarded message"))
    assert world.slack.ephemerals(MAYA) == []


async def test_what_cannot_be_put_in_words_is_named_and_no_outside_address_is_fetched(world, shop):
    await world.serve(shop.agent)
    image = {"type": "image", "image_url": f"{world.slack.url}files/F0", "alt_text": "<!here> graph"}
    await world.mention("look", blocks=[image, {"type": "call", "call_id": "R1"}], attachments=[{"is_share": True}])
    told = await world.whisper(MAYA, "I took the rest")
    assert all(what in told.shown for what in ("the image <!here> graph", "kind call", "a forwarded message"))
    await world.saying("Hello.")
    assert not told.pings and "download" not in {call.method for call in world.slack.calls}


async def test_a_list_reaches_the_agent_by_its_id_and_address_and_the_sender_is_told_that_it_was_not_read(world, shop):
    await world.serve(shop.agent)
    url = f"{world.slack.url}lists/T1/F0LIST"
    file = {"id": "F0LIST", "name": "list", "title": "Deploy train", "permalink": url, "url_private": url}
    file |= {"filetype": "list", "mimetype": "application/vnd.slack-list"}
    mention = rich(section(words("can you see "), {"type": "list_record", "file_id": "F0LIST", "url": url}))
    await world.dm("can you see F0LIST", blocks=[mention, {"type": "file", "file": file}])
    await world.saying("Hello.")
    assert world.model.requests[-1].request.endswith(
        f"[The attached file Deploy train (F0LIST, {url}) was not read: I cannot open a Slack list.]"
    )
    assert "could not read Deploy train" in (await world.saying("I took the rest")).shown


async def test_a_person_is_told_that_a_workflow_does_not_read_what_they_forward(world):
    @workflow
    async def sweep(ctx: Context):
        return "Swept."

    await world.serve(sweep)
    await world.mention("sweep", attachments=[{"is_share": True, "text": "the attic"}])
    await world.whisper(MAYA, "sweep takes no text")
    await world.saying("Swept.")


async def test_a_long_paste_of_blank_lines_is_taken_whole(world, shop):
    await world.serve(shop.agent)
    text = "top" + "\n" * 39_000 + "bottom"
    assert (await world.dm(text, blocks=[rich(section(words(text)))])).acked
    await world.saying("Hello.")
    assert world.model.requests[-1].request == text
