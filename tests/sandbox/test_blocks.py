"""Block Kit's limits, and what a message shows and whom it pings."""

import pytest


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def button(label="Go", **options):
    return {"type": "button", "text": plain(label), **options}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def rich(*elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}


def choice(kind, count, **element):
    options = [{"text": plain(str(n)), "value": str(n)} for n in range(count)]
    return {"type": "input", "label": plain("Pick"), "element": {"type": kind, "options": options, **element}}


LIMITS = {
    "blocks": (50, lambda n: [{"type": "divider"}] * n),
    "section": (3000, lambda n: [section("x" * n)]),
    "fields": (10, lambda n: [{"type": "section", "fields": [plain("x")] * n}]),
    "field": (2000, lambda n: [{"type": "section", "fields": [plain("x" * n)]}]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "buttons": (25, lambda n: [actions(*[button()] * n)]),
    "label": (75, lambda n: [actions(button("x" * n))]),
    "value": (2000, lambda n: [actions(button(value="x" * n))]),
    "block_id": (255, lambda n: [{"type": "divider", "block_id": "x" * n}]),
    "select": (100, lambda n: [choice("static_select", n)]),
    "radio": (10, lambda n: [choice("radio_buttons", n)]),
}


@pytest.mark.parametrize(("most", "build"), LIMITS.values(), ids=LIMITS)
async def test_a_limit_is_exact(slack, client, refusal, most, build):
    await client.chat_postMessage(channel="CALL", text="x", blocks=build(most))
    assert await refusal(client.chat_postMessage(channel="CALL", text="x", blocks=build(most + 1))) == (
        "invalid_blocks"
    )
    assert len(slack.messages()) == len(slack.violations) == 1


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([section("")], "must not be empty"),
        ([{"type": "section"}], "needs text or fields"),
        ([rich({"type": "text", "text": ""})], "must not be empty"),
        ([{"type": "divider", "block_id": "a"}] * 2, "duplicate block_id"),
        ([actions(button(action_id="a"), button(action_id="a"))], "duplicate action_id"),
        ([actions(button(style="default"))], "/blocks/0/elements/0/style"),
        ([section("x", emoji=True)], "invalid additional property: emoji"),
        (
            [choice("static_select", 1, initial_option={"text": plain("z"), "value": "z"})],
            "one of the options",
        ),
        ([section("x" * 3000)] * 5, "msg_blocks_too_long"),
    ],
)
async def test_a_refusal_names_its_cause(slack, client, refusal, blocks, cause):
    await refusal(client.chat_postMessage(channel="CALL", text="x", blocks=blocks))
    assert cause in slack.violations[0]


@pytest.mark.parametrize(
    "change",
    [{"title": plain("x" * 25)}, {"private_metadata": "x" * 3001}, {"blocks": [choice("checkboxes", 1)]}],
)
async def test_an_invalid_modal_does_not_open(slack, client, refusal, change):
    trigger = (await slack.command("UANA", "CALL", "/ask")).body["trigger_id"]
    view = {"type": "modal", "title": plain("Title"), "blocks": []}
    assert await refusal(client.views_open(trigger_id=trigger, view=view | change)) == "invalid_arguments"
    assert (await client.views_open(trigger_id=trigger, view=view))["ok"]


@pytest.mark.parametrize(
    ("message", "pings"),
    [
        ({"text": "<@UANA> <!subteam^SFIN> <!here|here>"}, {"UANA", "SFIN", "here"}),
        ({"text": "@here &lt;!channel&gt;"}, set()),
        ({"text": "@here", "link_names": True}, {"here"}),
        ({"blocks": [section("@everyone, *@finance* ana@here")]}, {"everyone", "SFIN"}),
        ({"blocks": [section("@everyone `<@UANA>`", verbatim=True)]}, {"UANA"}),
        ({"blocks": [{"type": "section", "text": plain("<!here> @here")}]}, set()),
        (
            {"blocks": [rich({"type": "text", "text": "<!here>"}, {"type": "user", "user_id": "UBEN"})]},
            {"UBEN"},
        ),
        ({"text": "<!channel>", "blocks": [section("quiet")]}, {"channel"}),
    ],
)
async def test_pings_follow_slacks_rules(slack, client, message, pings):
    await client.chat_postMessage(channel="CALL", **{"text": "x", **message})
    assert slack.messages()[0].pings == pings


@pytest.mark.parametrize(
    ("message", "unfurls"),
    [
        ({"blocks": [section("https://example.com")]}, True),
        ({"blocks": [section("https://example.com", verbatim=True)]}, False),
        ({"text": "<https://example.com|a>", "unfurl_links": False}, True),
        ({"text": "<https://example.com|a>", "unfurl_links": False, "unfurl_media": False}, False),
    ],
)
async def test_a_link_unfurls_unless_both_switches_are_off(slack, client, message, unfurls):
    await client.chat_postMessage(channel="CALL", **{"text": "x", **message})
    assert slack.messages()[0].unfurls is unfurls


async def test_shown_is_what_a_person_reads(slack, client):
    blocks = [
        section("*<@UANA>* in <#CALL>: `a_b` &amp;lt; my_snake_case, 2 * 3 * 4\n&gt; <!date^0^{date}|then>"),
        rich({"type": "text", "text": "*kept* &amp; "}, {"type": "usergroup", "usergroup_id": "SFIN"}),
        actions(button("Q&amp;A")),
    ]
    await client.chat_postMessage(channel="CALL", text="fallback", blocks=blocks)
    [message] = slack.messages()
    assert message.shown.splitlines() == [
        "@Ana in #general: a_b &lt; my_snake_case, 2 * 3 * 4",
        "then",
        "*kept* &amp; @finance",
    ]
    assert message.buttons == ["Q&A"]
