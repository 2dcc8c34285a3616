"""Files that come with a message."""

import re

import pytest
from aiohttp import web
from harness import EVE, MAYA, play
from signoff.agent import Agent, Context, tool
from signoff.agent.core.limits import FILE_BYTES
from signoff.handlers.message.attachments import MOST_FILES, MOST_TEXT_BYTES
from signoff.sandbox import Call
from signoff.sandbox.loopback import listen

PNG, JPEG, PDF = b"\x89PNG\r\n\x1a\n\0", b"\xff\xd8\xff\xe0\0", b"%PDF-1.7\n"


async def asked(world):
    """The first event of the newest run."""
    return (await (await world.store.open((await world.runs())[0].id)).events())[0]


async def test_text_files_reach_the_agent_with_a_request_alone_or_in_a_reply(world, shop):
    await world.serve(shop.agent)
    files = [
        ("orders.csv", "\ufeffid,note\r\n1,größe &amp; <b>"),
        ("excel.txt", "größe".encode("utf-16")),
        ("empty.txt", ""),
    ]
    sent = await world.mention("check these", files=files)
    await world.saying("Hello.")
    assert world.model.requests[-1].request == (
        "check these\n\nAttached file orders.csv:\nid,note\r\n1,größe &amp; <b>"
        "\n\nAttached file excel.txt:\ngröße\n\nAttached file empty.txt:\n"
    )
    await world.mention("status", thread=sent.message.ts, files=[("app.log", "boom")])
    await world.until(lambda: world.model.requests[-1].request == "status\n\nAttached file app.log:\nboom")
    await world.dm("", files=[("full.md", "x" * MOST_TEXT_BYTES)])
    await world.until(lambda: world.model.requests[-1].request == "Attached file full.md:\n" + "x" * MOST_TEXT_BYTES)
    assert len(await world.runs()) == 2


async def test_a_tool_reads_every_file_under_the_type_of_its_content(world):
    seen = []

    @tool
    async def look(ctx: Context) -> str:
        seen.extend([(file.name, file.media_type, await file.read()) for file in ctx.files])
        return "seen"

    world.model.script = play(Call("look"))
    await world.serve(Agent("eyes", tools=[look], users=[EVE]))
    # From another organisation, so Slack gives only the files' ids.
    await world.mention("", EVE, files=[("a.png", PNG), ("b.png", JPEG), ("scan", PDF), ("logo.svg", "<svg/>")])
    await world.saying("Results: seen")
    assert seen == [
        ("a.png", "image/png", PNG),
        ("b.png", "image/jpeg", JPEG),
        ("scan", "application/pdf", PDF),
        ("logo.svg", "text/plain", b"<svg/>"),
    ]


async def test_a_file_that_cannot_be_read_is_named_to_both_and_the_rest_is_taken(world, shop):
    await world.serve(shop.agent)
    large = PNG + bytes(4_000_000)
    for files, cause in [
        ([("bad.xlsx", b"PK\3\4\0\0")], "only PNG"),
        ([("bad.csv", "größe".encode("cp1252"))], "UTF-8"),
        ([("bad.txt", "x" * MOST_TEXT_BYTES)], f"{MOST_TEXT_BYTES:,} bytes of text"),
        ([("bad.png", PNG + bytes(FILE_BYTES))], f"over {FILE_BYTES:,} bytes"),
        ([("a.png", large), ("b.png", large), ("bad.png", large)], "bytes of files"),
        ([*[("a.txt", "x")] * (MOST_FILES - 1), ("bad.txt", "x")], f"{MOST_FILES} files"),
    ]:
        sent = await world.mention("read this", files=[("notes.txt", "fine"), *files])
        await world.slack.redeliver(sent)
        await world.settled()
        [told] = [told.shown for told in world.slack.ephemerals(MAYA) if told.ts > sent.message.ts]
        assert f"I could not read {files[-1][0]}" in told and cause in told and "I took the rest" in told
        event = await asked(world)
        assert "fine" in event.request and re.search(rf"{files[-1][0]} \(F\w+\) was not read", event.request)
        assert len(event.files) == len(files)


async def test_files_that_slack_does_not_hand_over_are_named_and_never_fetched(world, shop):
    await world.serve(shop.agent)
    url = f"{world.slack.url}files/F0"
    files = {
        "kept outside Slack": {"name": "Plan", "is_external": True, "url_private": url},
        "deleted": {"mode": "tombstone"},
        "only PNG": {"name": "audio_message.m4a", "subtype": "slack_audio", "mimetype": "", "url_private": url},
        "file_not_found": {"file_access": "check_file_info"},
    }
    shared = [{"id": f"F{number}", **file} for number, file in enumerate(files.values())]
    await world.mention("see these", attachments=[{"is_share": True, "files": shared}])
    told = await world.whisper(MAYA)
    assert all(cause in told.shown for cause in files)
    assert "download" not in {call.method for call in world.slack.calls}


async def test_slacks_smaller_copy_stands_in_for_a_phones_photo(world, shop):
    await world.serve(shop.agent)
    photo = world.slack.add_file("IMG_1.heic", b"\0\0\0\x18ftypheic").wire()
    photo |= {"mimetype": "image/heic", "thumb_1024": world.slack.add_file("small.jpg", JPEG).url}
    await world.mention("what is this?", blocks=[{"type": "file", "file": photo}])
    assert [(file.name, file.media_type) for file in (await asked(world)).files] == [("IMG_1.heic", "image/jpeg")]


async def test_an_email_is_read_as_its_headers_words_and_attachments(world, shop):
    await world.serve(shop.agent)
    email = world.slack.add_file("Broken kettle", b"<html>" + b" " * MOST_TEXT_BYTES).wire() | {
        "filetype": "email",
        "mimetype": "text/html",
        "subject": "Broken kettle",
        "from": [{"name": "Jo", "address": "jo@example.com"}],
        "to": [{"address": "help@example.com"}, {"address": "shop@example.com"}],
        "plain_text": "Please refund A-1.",
        "attachments": [
            {"filename": name, "url": world.slack.add_file(name, content).url}
            for name, content in (("receipt.pdf", PDF), ("clip.zip", b"PK\0"))
        ],
    }
    await world.mention("deal with this", attachments=[{"is_share": True, "files": [email]}])
    event = await asked(world)
    assert (
        "From: Jo <jo@example.com>\nTo: help@example.com, shop@example.com\nSubject: Broken kettle\n"
        "Attachments: receipt.pdf, clip.zip\n\nPlease refund A-1."
    ) in event.request
    assert [file.media_type for file in event.files] == ["text/plain", "application/pdf"]
    assert (await world.whisper(MAYA, "could not read clip.zip")).shown.count("could not read") == 1

    html_only = world.slack.add_file("Hi", b"<p>Hello</p>").wire() | {"filetype": "email", "subject": "Hi"}
    await world.mention("and this", blocks=[{"type": "file", "file": html_only}])
    assert (await asked(world)).request.endswith("Subject: Hi\n\n<p>Hello</p>")


async def test_a_redirect_is_followed_only_to_another_of_slacks_files(world, shop):
    await world.serve(shop.agent)
    stored, asked_for = world.slack.add_file("report.pdf", PDF), []

    async def redirect(request):
        asked_for.append(request.match_info["name"])
        raise web.HTTPFound(targets[request.match_info["name"]])

    runner, url = await listen([web.get("/{folder}/{name}", redirect)], 0)
    targets = {
        "moved": stored.url,
        "sign-in": "/signin/page",
        "elsewhere": url.replace("127.0.0.1", "localhost") + "files/moved",
        "round": "/files/round",
    }
    files = [{"id": name, "name": name, "url_private": f"{url}files/{name}"} for name in targets]
    files.append({"id": "api", "name": "api", "url_private": f"{url}files/../api/moved"})
    await world.mention("read these", attachments=[{"is_share": True, "files": files}])
    await runner.cleanup()
    assert [(file.name, file.media_type) for file in (await asked(world)).files] == [("moved", "application/pdf")]
    assert (set(asked_for), asked_for.count("moved")) == (set(targets), 1)
    assert (await world.whisper(MAYA)).shown.count("I could not read") == 4


@pytest.mark.parametrize(
    ("fault", "cause"), [("access_denied", "files:read"), (302, "files:read"), (500, "send it again")]
)
async def test_a_message_that_is_only_an_unreadable_file_starts_nothing(world, shop, fault, cause):
    await world.serve(shop.agent)
    world.slack.fail("download", fault)
    await world.dm("", files=[("notes.txt", "fine")])
    assert "did not take your message" in (await world.saying(cause)).shown
    assert await world.runs() == []


@pytest.mark.parametrize(("minutes", "outcome"), [(2, "Hello."), (20, "did not take it")])
async def test_a_slow_download_is_acknowledged_in_time_and_a_crash_does_not_lose_it(world, shop, minutes, outcome):
    await world.serve(shop.agent)
    world.slack.fail("download", "hang")
    assert (await world.dm("read this", files=[("notes.txt", "fine")])).acked
    await world.stop()
    world.clock.advance(minutes=minutes)
    await world.restart()
    await world.saying(outcome)
    await world.settled()
    assert len(await world.runs()) == (outcome == "Hello.")
    assert not await world.store.connection.command("EXISTS", world.store.connection.key("backlog"))


async def test_a_page_that_comes_in_place_of_an_image_is_not_given_to_the_model(world):
    await world.serve(Agent("support"))
    shared = world.slack.add_file("shot.png", b"<!DOCTYPE html><title>Slack</title>").wire() | {"mimetype": "image/png"}
    await world.mention("what is this?", blocks=[{"type": "file", "file": shared}])
    await world.whisper(MAYA, "what Slack sent for it is no PNG")
    await world.saying("Hello.")
    assert "DOCTYPE" not in world.model.requests[-1].request
