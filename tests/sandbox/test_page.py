"""The page's side of the server, without a browser."""

import pytest


@pytest.fixture
async def act(slack, http):
    """Does something as Ana, the way the page does, and gives the answer."""
    async with http.ws_connect(f"{slack.url}page/live") as socket:

        async def act(do, **details):
            await socket.send_json({"id": 1, "do": do, "user": "UANA", **details})
            while "result" not in (frame := await socket.receive_json()):
                pass
            return frame

        yield act


async def test_a_permalink_serves_the_page_under_a_strict_policy(slack, http):
    response = await http.get(f"{slack.url}archives/CALL/p1700000000000100?thread_ts=1.2&cid=CALL")
    assert "made-up people" in await response.text()
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert (await http.get(f"{slack.url}static/..%2Fpage.py")).status == 404


async def test_typing_becomes_wire_text(slack, act):
    frame = await act("send", channel="CALL", text="@finance: a<b & ana@example.com in #general", files=[])
    assert slack.messages()[0].text == (
        "<!subteam^SFIN|@finance>: a&lt;b &amp; <mailto:ana@example.com|ana@example.com> in <#CALL|general>"
    )
    assert "UBEN" in frame["state"]["messages"][0]["pinged"]


async def test_a_command_in_a_thread_is_explained(act):
    frame = await act("send", channel="CALL", thread="1.2", text="/ask", files=[])
    assert "do not work in threads" in frame["result"]["error"]


async def test_a_click_never_lands_on_a_button_that_was_not_drawn(client, act):
    drawn = {"type": "button", "action_id": "go", "value": "1", "text": {"type": "plain_text", "text": "Go"}}
    blocks = [{"type": "actions", "block_id": "b", "elements": [drawn | {"value": "2"}]}]
    posted = await client.chat_postMessage(channel="CALL", text="card", blocks=blocks)
    on = {"channel": "CALL", "ts": posted["ts"], "only_for": None}
    assert "changed" in (await act("click", on=on, block_id="b", button=drawn))["result"]["error"]
