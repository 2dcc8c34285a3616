"""The page in a browser: the main job, then under a finger, and through Back, a reload and a restart."""

import json
import os
import shutil
import signal

import pytest
from playwright.async_api import async_playwright, expect
from pydantic import SecretStr
from signoff.agent import Agent, Approval, tool
from signoff.bot.demo import by_hand

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
ROLLING = "servers restart web-01 to web-04, one at a time"


@pytest.fixture
async def page():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH to drive the page with.")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        page = await browser.new_page()
        expect.set_options(timeout=30_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        await browser.close()
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def middle(control):
    box = await control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture
async def phone(page):
    """The page at phone width, with what it has `sent`. Its clock stands still, so no load can pull two taps apart."""
    await page.set_viewport_size({"width": 390, "height": 664})
    await page.clock.install(time=0)
    await page.clock.pause_at(3600)
    page.sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: page.sent.append(json.loads(frame))))
    return page


async def test_a_refund_is_asked_for_and_approved_after_a_restart(page, launch, rows):
    demo = await (await launch()).ready()
    await page.goto(demo.url)
    await expect(page.get_by_role("note")).to_contain_text("The model is scripted")
    await page.get_by_role("button", name="Refund an order").click()
    thread = page.get_by_role("log", name="Replies")
    await expect(thread).to_contain_text("Floor lamp, bought by Jo Sample")
    await button(page, "Approve").click()
    await expect(thread).to_contain_text("Only visible to you")

    await demo.ended(signal.SIGINT)
    await expect(page.get_by_role("status")).to_contain_text("has stopped")
    await (await launch()).ready()
    await expect(page.get_by_role("status")).to_be_hidden()

    await expect(page.get_by_text("This card is waiting for Ada or Ben.")).to_be_visible()
    await button(page, "Switch to Ada").click()
    await button(page, "Approve").click()
    await expect(thread).to_contain_text("I refunded $120.00 on order A-1001")
    await expect(button(page, "Approve")).to_have_count(0)
    assert rows(demo.folder / "examples/orders.db", "SELECT cents, approved_by FROM refunds") == [
        (12000, "Ada Example")
    ]


async def test_back_at_phone_width_and_the_keyboard_alone(page, examples):
    await page.set_viewport_size({"width": 390, "height": 800})
    for number in range(30):
        await examples.slack.say("UBEN", "CGENERAL", f"Message {number}")
    await page.goto(examples.slack.url)
    box, thread = page.get_by_label("Message", exact=True), page.get_by_role("log", name="Replies")
    await expect(page.get_by_text("Message 29")).to_be_visible()
    for _ in range(10):
        await page.keyboard.press("Tab")
        if await box.evaluate("box => box === document.activeElement"):
            break
    await page.keyboard.type("/signoff refund order A-1001\n")
    await expect(thread).to_contain_text("Floor lamp")

    await page.get_by_role("button", name="Switch to Ada").press("Enter")
    await expect(page.locator(":focus")).to_contain_text("Floor lamp")
    await page.keyboard.press("Tab")
    await expect(page.locator(":focus")).to_have_text("Approve")
    await page.keyboard.press("Enter")
    await expect(thread).to_contain_text("I refunded")
    await expect(page.locator("article:focus")).to_contain_text("Approved")

    await page.go_back()
    await expect(thread).to_be_hidden()
    await expect(box).to_be_visible()
    await page.go_forward()
    await expect(thread).to_be_visible()


async def test_a_form_belongs_to_the_tab_that_opened_it_and_keeps_its_text(page, examples):
    async def open_form(tab):
        await tab.get_by_label("Message", exact=True).fill("/signoff expense")
        await tab.keyboard.press("Enter")
        await expect(tab.get_by_role("dialog")).to_be_visible()

    other = await page.context.browser.new_page()
    for tab in (page, other):
        await tab.goto(examples.slack.url)
    await open_form(page)
    await page.get_by_label("What").fill("Train")
    await other.keyboard.press("Escape")
    await open_form(other)
    await other.keyboard.press("Escape")
    await expect(page.get_by_role("alert")).to_contain_text("Open it again")
    await open_form(page)
    await expect(page.get_by_label("What")).to_have_value("Train")


async def test_pictures_and_forwarded_messages_are_drawn(page, world):
    forwarded = {"is_share": True, "author_name": "Cy Example", "text": "It is *down* &lt;again&gt;"}
    await world.slack.say("UBEN", "CGENERAL", "", attachments=[forwarded])
    await page.goto(world.slack.url)
    await expect(page.get_by_role("log", name="Messages")).to_contain_text("Cy ExampleIt is down <again>")
    picture = {"name": "page.png", "mimeType": "image/png", "buffer": await page.screenshot()}
    await page.locator("#compose [type=file]").set_input_files(picture)
    await page.keyboard.press("Enter")
    await expect(page.get_by_alt_text("page.png")).to_have_js_property("naturalWidth", 1280)


async def test_the_second_tap_on_a_switch_does_not_press_what_has_come_under_it(phone, examples):
    await examples.ask(ROLLING)
    await examples.card()
    await phone.goto(examples.slack.url)
    await expect(switch := button(phone, "Switch to Eve")).to_be_visible()
    x, y = await middle(switch)
    await phone.mouse.click(x, y)
    # Where the card lands depends on the fonts and the screen, so its button is put in the worst place.
    put = "(one, [x, y]) => one.style.cssText = `position: fixed; left: ${x}px; top: ${y}px; z-index: 9`"
    await button(phone, "Approve").evaluate(put, [x - 10, y - 10])
    await phone.mouse.click(x, y)
    await phone.get_by_label("Reply", exact=True).fill("Let me read it first")
    await phone.keyboard.press("Enter")
    await phone.clock.run_for(10_000)
    await phone.mouse.click(x, y)
    await examples.until(lambda: len(phone.sent) > 1)
    assert [action["do"] for action in phone.sent] == ["send", "click"]


async def test_the_next_card_does_not_move_under_a_finger_that_has_just_approved(phone, examples, rows):
    await examples.ask(ROLLING)
    await examples.card()
    await phone.goto(examples.slack.url)
    await button(phone, "Switch to Eve").press("Enter")
    await (approve := button(phone, "Approve")).scroll_into_view_if_needed()
    place = await middle(approve)
    await phone.mouse.click(*place)
    await examples.card(text="Restart web-02")
    await examples.slack.say("UBEN", examples.slack.dm_between("UBEN", "UDAN"), "The page has had all of that.")
    await expect(button(phone, "Act as Dan Example").locator(".badge")).to_be_attached()
    assert await middle(approve) == place
    await phone.mouse.click(*place)
    await phone.clock.run_for(1000)
    await expect(phone.get_by_role("log", name="Replies")).to_contain_text("Restart web-02")
    assert len(phone.sent) == 1
    assert rows("fleet.db", "SELECT name FROM servers WHERE restarts") == [("web-01",)]


async def test_an_edit_outlasts_back_and_a_reload_for_its_author_alone(page, world):
    @tool(approval=Approval(reviewers=["@finance"], editable=True))
    def rotate(key: SecretStr) -> str:
        return "Rotated."

    async def edit_as(name):
        await button(page, f"Act as {name} Example").press("Enter")
        await button(page, "Edit").press("Enter")
        await expect(field).to_be_visible()

    async def back():
        await page.go_back()
        await expect(field).to_be_hidden()
        await page.go_forward()

    field = page.get_by_role("dialog").get_by_label("key")
    world.model.script = by_hand.play
    await world.serve(Agent("keys", tools=[rotate]))
    await world.ask("rotate key=old-key-1")
    await world.card()
    await page.goto(world.slack.url)
    await button(page, "Switch to Ada").press("Enter")
    await edit_as("Ada")
    await field.fill("new-key-2")
    await page.reload()
    await expect(field).to_have_value("new-key-2")
    assert "new-key-2" not in await page.evaluate("JSON.stringify(sessionStorage)")

    await back()
    await edit_as("Ben")
    await expect(field).to_have_value("")
    await back()
    await edit_as("Ada")
    await expect(field).to_have_value("new-key-2")


async def test_an_open_home_tab_is_filled_again_after_a_restart(page, examples):
    await examples.ask("refund order A-1001")
    await examples.card()
    await page.goto(examples.slack.url)
    await button(page, "Act as Ada Example").press("Enter")
    await page.get_by_role("navigation").get_by_role("button", name="Signoff").press("Enter")
    await page.get_by_role("tab", name="Home").press("Enter")
    await expect(home := page.get_by_role("tabpanel")).to_contain_text("A-1001")
    await examples.settled()
    await examples.stop()
    # The demo keeps its messages through a restart, and no views.
    examples.slack.views.clear()
    await expect(page.get_by_role("status")).to_contain_text("not connected")
    await expect(home).to_be_empty()
    await examples.restart()
    await expect(home).to_contain_text("A-1001")
