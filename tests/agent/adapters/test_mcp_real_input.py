"""The schemas, lists, results and errors that MCP servers are reported to send."""

import asyncio
import base64
import json
from datetime import timedelta

import pytest
from aiohttp import web
from harness import play
from signoff.agent import Agent, Approval
from signoff.agent.core import events as ev
from signoff.agent.mcp import MCPServer
from signoff.sandbox import Call

TEXT = {"type": "string"}
PNG, JPEG, PDF = b"\x89PNG\r\n\x1a\n" + bytes(300_000), b"\xff\xd8\xff\xe0 photo", b"%PDF-1.7 report"


async def run(model, raw, *turns, **options):
    model.script = play(*turns)
    return await Agent("tracker", tools=[MCPServer(raw.url, **options)]).run("go")


def results(model):
    return [result.output for result in model.requests[-1].results]


def offered(model):
    return {tool["function"]["name"]: tool["function"]["parameters"] for tool in model.requests[-1].body["tools"]}


def text(words):
    return {"type": "text", "text": words}


def image(content, media_type="image/png", kind="image"):
    return {"type": kind, "data": base64.b64encode(content).decode(), "mimeType": media_type}


def files(run):
    finished = [event for event in run.events if isinstance(event, ev.CallFinished)]
    return [(file.name, file.media_type, file.size) for event in finished for file in event.files]


async def test_a_schema_with_several_forms_is_offered_as_one_object_and_checked_as_it_is(model, raw):
    by_id = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
    raw.offer("find", {"anyOf": [by_id, {"properties": {"title": TEXT}, "required": ["title"]}]})
    policies = {"find": Approval(when=lambda id: id == 7)}
    paused = await run(model, raw, Call("find"), Call("find", title="Bug"), Call("find", id=7), policies=policies)
    assert offered(model)["find"]["properties"] == {"id": {"type": "integer"}, "title": TEXT}
    assert "'id' is a required property, or 'title' is a required property" in model.requests[1].results[0].output
    assert [arguments for _, arguments, _ in raw.calls] == [{"title": "Bug"}]
    assert [wait.arguments for wait in paused.waits] == [{"id": 7}]


async def test_no_odd_tool_takes_the_others_down(model, raw, caplog):
    raw.offer("typeless", {"$schema": "http://json-schema.org/draft-07/schema#"})
    raw.offer("nulls", {"type": "object", "properties": None, "required": None}, description=None)
    raw.offer("misplaced", {"type": "object", "properties": {"coin": TEXT, "required": ["coin"]}})
    raw.offer("itemless", {"properties": {"tags": {"type": "array"}, "by": {"type": "object", "required": True}}})
    raw.offer("decorated", outputSchema={"type": "array"}, icons="none", title=7)
    raw.offer("promising", outputSchema={"type": "object", "required": ["total"]})
    raw.offer("scalar", {"type": "string"})
    raw.tools += [{"description": "It has no name."}, None]
    calls = [Call("misplaced", coin="BTC"), Call("itemless", tags=["a"], by={})]
    calls += [Call(name) for name in ("typeless", "nulls", "decorated", "promising")]
    await run(model, raw, calls, policies={"scalar": True})
    assert results(model) == [f"did {call.name}" for call in calls]
    assert offered(model)["itemless"]["properties"]["tags"] == {"type": "array", "items": {}}
    assert "scalar" not in offered(model)
    assert caplog.text.count("'scalar' of the MCP server") == 1


async def test_a_read_only_mark_that_is_not_plainly_true_counts_for_nothing(model, raw):
    raw.offer("wipe", read_only="yes")
    assert [wait.tool for wait in (await run(model, raw, Call("wipe"))).waits] == ["wipe"]


async def test_a_field_whose_name_a_provider_refuses_is_offered_under_another_and_sent_under_its_own(model, raw):
    raw.offer("mail", {"properties": {"$filter": TEXT, "ids[]": TEXT, "ids__": TEXT}, "required": ["$filter"]})
    await run(model, raw, Call("mail", _filter="new", ids___1="7", ids__="8"))
    assert list(offered(model)["mail"]["properties"]) == ["_filter", "ids___1", "ids__"]
    assert raw.calls[0][1] == {"$filter": "new", "ids[]": "7", "ids__": "8"}


async def test_null_for_an_optional_field_that_takes_none_means_that_it_is_left_out(model, raw):
    fields = {"query": TEXT, "country": TEXT, "count": {"type": "integer", "default": 10}}
    raw.offer("search", {"properties": fields | {"owner": {"type": ["string", "null"]}}, "required": ["query"]})
    await run(model, raw, [Call("search", query="a", country=None, count=None, owner=None), Call("search", query=None)])
    assert [arguments for _, arguments, _ in raw.calls] == [{"query": "a", "owner": None}]
    assert "query: None is not of type 'string'" in results(model)[1]


async def test_choices_that_stand_on_a_list_or_a_null_do_not_change_its_type(model, raw):
    tags = {"type": "array", "items": TEXT, "enum": ["a", "b"]}
    sort = {"anyOf": [{"type": "string", "enum": ["up"]}, {"type": "null", "enum": ["up"]}]}
    raw.offer("find", {"properties": {"tags": tags, "sort": sort}})
    await run(model, raw, [Call("find", tags=["b"], sort="up"), Call("find", tags=["c"])])
    fields = offered(model)["find"]["properties"]
    assert fields["tags"] == {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}}
    assert fields["sort"]["anyOf"][1] == {"type": "null"}
    assert [arguments for _, arguments, _ in raw.calls] == [{"tags": ["b"], "sort": "up"}]


@pytest.mark.parametrize("cursor", ["", "8"])
async def test_a_list_ends_at_a_cursor_that_is_empty_or_comes_again(model, raw, cursor):
    raw.offer("find")
    raw.cursor = cursor
    assert (await run(model, raw, Call("find"))).output == "Results: did find"


@pytest.mark.parametrize(
    ("content", "structured", "read"),
    [
        ([text("Found 2.")], {"projects": ["a", "b"]}, 'Found 2.\n{"projects": ["a", "b"]}'),
        ([text("Searched.")], {"projects": []}, 'Searched.\n{"projects": []}'),
        ([text(json.dumps({"n": 2, "by": None}, indent=1))], {"n": 2, "by": None}, '{\n "n": 2,\n "by": null\n}'),
        ([text("a"), text("b")], {"result": ["a", "b"]}, "a\nb"),
        ([text("Found 2.")], ["a", "b"], 'Found 2.\n["a", "b"]'),
        (None, {"n": 2}, '{"n": 2}'),
        ("Plain words.", None, "Plain words."),
        ([{"type": "json", "json": [1]}, text("ok") | {"annotations": 7}], None, '{"type": "json", "json": [1]}\nok'),
    ],
)
async def test_all_of_a_result_is_read_and_nothing_twice(model, raw, content, structured, read):
    raw.offer("find", result={"content": content, "structuredContent": structured})
    await run(model, raw, Call("find"))
    assert results(model) == [read]


async def test_an_image_is_a_file_and_its_base64_is_never_text(model, raw):
    raw.offer("read_media_file", result={"content": [image(PNG)], "structuredContent": {"content": [image(PNG)]}})
    done = await run(model, raw, Call("read_media_file"))
    assert results(model)[0].startswith("[The file read_media_file-1.png]")
    assert len(results(model)[0]) < 200
    assert files(done) == [("read_media_file-1.png", "image/png", len(PNG))]


async def test_a_file_is_told_by_its_bytes_and_one_that_a_provider_would_refuse_is_only_named(model, raw):
    report = {"type": "resource", "resource": {"uri": "file:///q3.pdf", "blob": image(PDF)["data"]}}
    as_url = image(JPEG) | {"data": f"data:image/png;base64,{image(JPEG)['data'].rstrip('=')}"}
    unknown = image(b"PK" * 9000, "application/zip", "blob")
    refused = [image(b"<svg/>", "image/svg+xml"), image(b""), unknown, image(PNG + bytes(5_000_000))]
    raw.offer("shoot", result={"content": [image(JPEG), as_url, report, *refused], "structuredContent": unknown})
    done = await run(model, raw, Call("shoot"))
    assert [kind for _, kind, _ in files(done)] == ["image/jpeg", "image/jpeg", "application/pdf"]
    lines = results(model)[0].splitlines()
    assert lines[3] == "[Left out, since it is no PNG, JPEG, GIF, WebP or PDF: image/svg+xml, 6 bytes]"
    assert lines[6] == "[Left out, since it is over 5,000,000 bytes: image/png, 5,300,008 bytes]"
    assert len(results(model)[0]) < 1000


async def crash(request):
    return web.Response(status=500)


async def hang_up(request):
    request.transport.close()
    return web.Response()


async def dawdle(request):
    await asyncio.sleep(1)
    return web.Response(status=504)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"error": {"code": -32603, "message": "No such entity."}}, "No such entity."),
        ({"error": {"code": -32000, "message": "The index is stale."}}, "The index is stale."),
        (crash, "HTTP 500 Internal Server Error"),
        (hang_up, "the request failed with"),
        (dawdle, "did not answer within 0.5 seconds"),
    ],
)
async def test_the_model_reads_why_a_read_failed_while_the_same_from_a_write_is_a_doubt(model, raw, answer, cause):
    raw.offer("look")
    raw.offer("change", read_only=False)
    raw.answers = {"look": answer, "change": answer}
    paused = await run(model, raw, Call("look"), Call("change"), approval=False, timeout=timedelta(seconds=0.5))
    assert cause in results(model)[0]
    assert [(wait.kind, wait.tool) for wait in paused.waits] == [("doubt", "change")]
    assert [name for name, *_ in raw.calls] == ["look", "change"]


@pytest.mark.parametrize("status", [401, 404])
async def test_a_call_with_a_refused_token_or_a_forgotten_session_did_not_run(model, raw, status):
    async def turn_away(request):
        return web.Response(status=status)

    raw.offer("change", read_only=False)
    raw.answers["change"] = turn_away
    assert f"refused the call: HTTP {status}" in (await run(model, raw, Call("change"), approval=False)).output


async def test_one_dropped_connection_leaves_the_sessions_other_calls_alone(model, raw):
    async def slowly(request):
        await asyncio.sleep(0.3)
        return {"result": {"content": [text("changed")]}}

    raw.offer("look")
    raw.offer("change", read_only=False)
    raw.answers = {"look": hang_up, "change": slowly}
    await run(model, raw, [Call("change"), Call("look")], approval=False)
    assert results(model)[0] == "changed"
