"""A real Bolt app, over Socket Mode and over signed HTTP."""

import pytest
from aiohttp.test_utils import TestServer
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp


def plain(text):
    return {"type": "plain_text", "text": text}


def field(label, kind, optional=False, **element):
    element = {"type": kind, "action_id": "it", **element}
    return {
        "type": "input",
        "block_id": label,
        "label": plain(label),
        "optional": optional,
        "element": element,
    }


CARD = [{"type": "actions", "elements": [{"type": "button", "action_id": "go", "text": plain("Go")}]}]
SIZES = [{"text": plain("Small"), "value": "s"}, {"text": plain("Large"), "value": "l"}]
FORM = {
    "type": "modal",
    "callback_id": "form",
    "title": plain("Order"),
    "submit": plain("Send"),
    "blocks": [
        field("Count", "number_input", is_decimal_allowed=False, max_value="9"),
        field("Size", "static_select", options=SIZES, initial_option=SIZES[0]),
        field("Extras", "checkboxes", optional=True, options=SIZES),
    ],
}


@pytest.fixture(params=["socket", "http"])
async def online(request, slack, app, connect):
    if request.param == "socket":
        await connect()
        yield
    else:
        async with TestServer(app.web_app(), host="127.0.0.1") as server:
            slack.request_urls = [str(server.make_url("/slack/events"))]
            yield


async def test_a_commands_acknowledgement_is_shown_only_to_its_sender(slack, app, online):
    @app.command("/ask")
    async def _(ack, command):
        await ack(f"Heard {command['text']}")

    delivery = await slack.command("UANA", "CALL", "/ask a &amp; b")
    assert delivery.acked and delivery.payload == {"text": "Heard a &amp; b"}
    assert [message.shown for message in slack.ephemerals("UANA")] == ["Heard a & b"]
    assert slack.messages() == slack.ephemerals("UBEN") == slack.violations == []


async def test_only_mentions_in_the_bots_channels_and_its_dms_raise_events(slack, app, online):
    heard = []

    @app.event("app_mention")
    @app.event("message")
    async def _(event):
        heard.append((event["type"], event["channel"]))

    slack.add_channel("COUT", "outside", bot_is_member=False)
    await slack.say("UANA", "CALL", "no mention")
    for channel in ("CALL", "COUT", slack.dm("UANA"), slack.dm_between("UANA", "UBEN")):
        await slack.say("UANA", channel, f"<@{slack.bot_user_id}> hello")
    assert heard == [("app_mention", "CALL"), ("message", slack.dm("UANA"))]
    assert slack.scopes_used == {"app_mentions:read", "im:history"}


async def test_the_bot_hears_its_own_dms(slack, client, connect):
    app, heard = AsyncApp(client=client, signing_secret="unused", ignoring_self_events_enabled=False), []

    @app.event("message")
    async def _(event):
        heard.append(event["bot_id"])

    await connect(app)
    await client.chat_postMessage(channel="UANA", text="hello")
    assert await slack.until(lambda: heard) == [slack.bot_id]


async def test_a_refused_event_is_retried_three_times_under_one_id(slack, app, online):
    seen = []

    @app.use
    async def _(request, body):
        seen.append((body["event_id"], request.headers.get("x-slack-retry-num", ["0"])[0]))
        return BoltResponse(status=500)

    slack.retry_delays = (0, 0, 0)
    if not slack.request_urls:
        slack.ack_seconds = 0.05  # Over a socket, a refusal is silence.
    delivery = await slack.say("UANA", slack.dm("UANA"), "hello")
    await slack.until(lambda: len(delivery.retries) == 3 and len(seen) == 4)
    assert sorted(seen) == [(delivery.body["event_id"], number) for number in "0123"]
    assert not delivery.acked and len(slack.violations) == 4


async def test_an_app_that_is_down_gets_the_retry_and_no_blame(slack, app, connect):
    @app.event("message")
    async def _():
        pass

    slack.retry_delays = [0.02] * 500
    delivery = await slack.say("UANA", slack.dm("UANA"), "hello")
    await connect()
    await slack.until(lambda: delivery.retries and delivery.retries[-1].acked)
    assert delivery.failure == "connection_failed" and slack.violations == []


async def test_each_payload_goes_to_the_one_replica_named(slack, client, connect):
    for name in ("first", "second"):
        app = AsyncApp(client=client, signing_secret="unused")
        app.command("/ask")(answer_with(name))
        await connect(app)
    delivery = await slack.command("UANA", "CALL", "/ask", replica=1)
    await slack.redeliver(delivery, replica=0)
    assert [message.text for message in slack.ephemerals("UANA")] == ["second", "first"]


def answer_with(text):
    async def listener(ack):
        await ack(text)

    return listener


@pytest.mark.parametrize("fault", ["drop_sockets", "silence_sockets"])
async def test_the_sdk_notices_a_dead_socket_and_reconnects(slack, app, connect, fault):
    app.command("/ask")(answer_with("back"))
    handler = await connect(ping_interval=0.3)
    first = handler.client.current_session
    getattr(slack, fault)()
    assert slack.connections == 0
    await slack.until(lambda: slack.connections and handler.client.current_session is not first)
    assert (await slack.command("UANA", "CALL", "/ask", replica=-1)).acked


async def test_a_form_is_checked_by_the_client_then_by_the_app(slack, app, client, online):
    states = []

    @app.action("go")
    async def _(ack, body):
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)
        await ack()

    @app.view("form")
    async def _(ack, view):
        states.append({name: value["it"] for name, value in view["state"]["values"].items()})
        unlucky = states[-1]["Count"]["value"] == "4"
        await (ack(response_action="errors", errors={"Count": "Unlucky"}) if unlucky else ack())

    await client.chat_postMessage(channel="CALL", text="card", blocks=CARD)
    await slack.click("UBEN", slack.messages()[0], "Go")
    for count, error in [("", "required"), (1.5, "whole"), (10, "at most 9"), (4, "Unlucky")]:
        await slack.submit("UBEN", {"Count": count})
        assert error in slack.modal("UBEN").errors["Count"]
    await slack.submit("UBEN", {"Count": 0, "Extras": ["Large"]})
    assert slack.modal("UBEN") is None and len(states) == 2
    assert states[1] == {
        "Count": {"type": "number_input", "value": "0"},
        "Size": {"type": "static_select", "selected_option": SIZES[0]},
        "Extras": {"type": "checkboxes", "selected_options": [SIZES[1]]},
    }


async def test_a_submission_can_update_its_modal(slack, app, client, online):
    @app.view("form")
    async def _(ack):
        await ack(response_action="update", view={"type": "modal", "title": plain("Thanks"), "blocks": CARD})

    app.command("/ask")(answer_with(""))
    delivery = await slack.command("UANA", "CALL", "/ask")
    await client.views_open(trigger_id=delivery.body["trigger_id"], view=FORM)
    await slack.submit("UANA", {"Count": 1})
    assert (slack.modal("UANA").title, slack.modal("UANA").buttons) == ("Thanks", ["Go"])


async def test_a_trigger_works_once_and_not_for_long(slack, client, refusal):
    first, second = [(await slack.command("UANA", "CALL", "/ask")).body["trigger_id"] for _ in range(2)]
    await client.views_open(trigger_id=first, view=FORM)
    assert await refusal(client.views_open(trigger_id=first, view=FORM)) == "exchanged_trigger_id"
    slack.trigger_seconds = 0
    assert await refusal(client.views_open(trigger_id=second, view=FORM)) == "expired_trigger_id"


async def test_a_click_on_home_has_a_view_and_no_response_url(slack, app, client, online):
    app.action("go")(answer_with(""))

    @app.event("app_home_opened")
    async def _(event):
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": CARD})

    await slack.open_home("UANA")
    delivery = await slack.click("UANA", slack.home("UANA"), "Go")
    assert delivery.acked and delivery.body["view"]["type"] == "home" and "response_url" not in delivery.body


async def test_a_response_replaces_the_card_unless_told_not_to(slack, client, http):
    await client.chat_postMessage(channel="CALL", text="card", blocks=CARD)
    [card] = slack.messages()
    url = (await slack.click("UBEN", card, "Go")).body["response_url"]
    await http.post(url, json={"text": "Not yours", "replace_original": False})
    assert slack.latest(card).buttons == ["Go"] and slack.ephemerals("UBEN")[0].text == "Not yours"
    statuses = [(await http.post(url, json={"text": "Gone"})).status for _ in range(5)]
    assert statuses == [200, 200, 200, 200, 404] and slack.latest(card).buttons == []

    stale = await slack.click("UBEN", card, "Go")
    slack.response_url_seconds = 0
    assert (await (await http.post(stale.body["response_url"], json={})).json())["error"] == "expired_url"


async def test_nobody_clicks_what_they_cannot_see(slack, client):
    await client.chat_postMessage(channel="UANA", text="card", blocks=CARD)
    await client.chat_postEphemeral(channel="CALL", user="UANA", text="card", blocks=CARD)
    for card in (slack.messages()[0], slack.ephemerals("UANA")[0]):
        with pytest.raises(PermissionError):
            await slack.click("UBEN", card, "Go")
    assert "message" not in (await slack.click("UANA", card, "Go")).body


async def test_a_wait_that_times_out_shows_the_workspace(slack):
    await slack.say("UANA", "CALL", "anyone there?")
    with pytest.raises(AssertionError, match=r"#general: 'anyone there\?'"):
        await slack.until(lambda: None, timeout=0)
