"""`POST /v1/triggers/NAME`."""

import asyncio
from collections import Counter

import pytest
from harness import ADA, BEN, OPS
from signoff.agent import Context, Webhook, workflow
from signoff.bot.setup.errors import SetupError
from signoff.store.callers.tokens import Tokens


def alerts(agent, request="Look into this alert.", **options):
    return Webhook("alerts", agent, request, channel="#ops", owners=["@finance"], **options)


def alertmanager(value, group="DiskFull"):
    alert = {
        "status": "firing",
        "labels": {"alertname": group, "instance": "web-01:9100"},
        "annotations": {"summary": f"Disk is {value}% full"},
        "startsAt": "2030-01-01T03:00:00.123456789Z",
        "endsAt": "0001-01-01T00:00:00Z",
        "generatorURL": "http://127.0.0.1/graph?g0.expr=disk+%3E+90&g0.tab=1",
        "fingerprint": "5f2b9c",
    }
    about = {"version": "4", "groupKey": f'{{}}:{{alertname="{group}"}}', "truncatedAlerts": 0, "status": "firing"}
    labels = {"groupLabels": {"alertname": group}, "commonLabels": alert["labels"], "commonAnnotations": {}}
    return about | labels | {"receiver": "signoff", "externalURL": "http://127.0.0.1", "alerts": [alert]}


def grafana(value, group="DiskFull"):
    body = alertmanager(value, group) | {"version": "1", "orgId": 1, "state": "alerting", "title": "[FIRING:1]"}
    body["alerts"][0] |= {"values": {"B": value + 0.25, "C": 1}, "silenceURL": "", "dashboardURL": "", "panelURL": ""}
    return body | {"message": f"**Firing**\n\nValue: B={value}\nLabels:\n - alertname = {group}\n"}


def pagerduty(value, group="DiskFull"):
    incident = {"id": f"P{group}", "type": "incident", "number": 2, "title": f"Disk is {value}% full", "priority": None}
    event = {"id": f"event-{value}", "event_type": "incident.triggered", "resource_type": "incident", "agent": None}
    return {"event": event | {"occurred_at": "2030-01-01T03:00:00.169Z", "client": None, "data": incident}}


@pytest.mark.parametrize(
    ("shape", "key"),
    [
        (alertmanager, lambda body: body["groupKey"]),
        (grafana, lambda body: body["groupKey"]),
        (pagerduty, lambda body: body["event"]["data"]["id"]),
    ],
)
async def test_an_alert_whose_text_changes_joins_its_open_run(world, triage, send, shape, key):
    await world.serve(triggers=[alerts(triage, key=key)])
    (status, first), (_, again) = await send(shape(91)), await send(shape(97), "repeat")
    assert (status, again) == (202, first)
    card = await world.card(channel=OPS)
    assert "strangers may have written" in card.shown
    read = str(world.model.requests[0])
    assert read.index("Look into this alert.") < read.index("Disk is 91% full") and "97%" not in read
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: restarted")
    assert (await send(shape(97), "repeat"))[1] == first
    others = [(await send(body))[1]["run"] for body in (shape(98), shape(98, "Down"))]
    assert len({first["run"], *others}) == len(await world.runs()) == 3


async def test_deliveries_with_one_key_start_one_run_on_any_replicas(world, triage, send):
    for _ in range(2):
        await world.serve(triggers=[alerts(triage)])
    answers = await asyncio.gather(*(send({"n": 1}, "once", bot=n % 2) for n in range(10)))
    [run] = await world.runs()
    assert answers == [(202, {"run": run.id})] * 10


async def test_a_delivery_that_goes_to_two_triggers_starts_both(world, triage, send):
    await world.serve(triggers=[alerts(triage), Webhook("log", triage, "Log it.", channel="#ops", owners=ADA)])
    token = await Tokens(world.store).create("log", "operator:test", purpose="trigger", trigger="log")
    assert (await send({}, "same"))[1] != (await send({}, "same", name="log", token=token))[1]
    assert len(await world.runs()) == 2


async def test_a_storm_stays_within_at_once_and_its_owners_hear_once_a_day(world, triage, send, news):
    for _ in range(2):
        await world.serve(triggers=[alerts(triage, at_once=3)])
    answers = await asyncio.gather(*(send({"n": n}, bot=n % 2) for n in range(100)))
    assert Counter(status for status, _ in answers) == {202: 3, 429: 97}
    assert (await send())[1]["error"] == "too_many" and send.headers["Retry-After"] == "60"
    [first] = await world.until(news)
    assert world.slack.reached(first) == {ADA, BEN}
    await send()
    assert len(await news()) == 1
    world.clock.advance(days=1)
    await world.until(lambda: _has(news, 2))
    assert sum(int(told.shown.split("nothing for ")[1].split()[0]) for told in await news()) == 99
    await world.slack.click(ADA, await world.card("Cancel", channel=OPS), "Cancel")
    assert (await send())[0] == 202


async def _has(news, count):
    return len(await news()) == count


async def test_a_bad_body_is_refused_with_the_cause_which_its_owners_hear_of(world, triage, send, news):
    await world.serve(triggers=[alerts(triage, key=lambda body: body["groupKey"])])
    for data, status, cause in [
        (b"x" * 1_000_001, 413, "over the limit"),
        (b"", 400, "not JSON"),
        (b"payload=%7B%7D", 400, "not JSON"),
        (b'{"groupKey": NaN}', 400, "not finite"),
        (b"[" * 500 + b"]" * 500, 400, "recursion"),
        (b"[]", 422, "TypeError"),
        (b'{"test": "<!channel>"}', 422, "`key` failed on this body: KeyError: 'groupKey'"),
    ]:
        got, problem = await send(data=data)
        assert (got, cause in problem["message"]) == (status, True), problem
    await world.until(news)
    assert await world.runs() == []


async def test_any_json_will_do_and_a_long_body_is_cut(world, triage, send):
    await world.serve(triggers=[alerts(triage)])
    for data in (b"null", b'""', b"\xef\xbb\xbf[1]", b'"' + b"x" * 300_000 + b'"'):
        assert (await send(data=data))[0] == 202
    await world.until(lambda: len(world.cards(channel=OPS)) == 4)
    assert all(run.untrusted == ["trigger"] for run in await world.runs())
    assert sum("Cut here, of 300,000" in str(request) for request in world.model.requests) == 1


async def test_a_workflow_gets_the_arguments_that_request_makes_of_the_body(world, send):
    @workflow(users=[BEN])
    async def resize(ctx: Context, gigabytes: int) -> str:
        return f"{gigabytes} GB for {ctx.requester}, after {list(ctx.untrusted)}"

    await world.serve(triggers=[alerts(resize, lambda body, ctx: {"gigabytes": body["size"]})])
    status, problem = await send({"size": "large"})
    assert status == 422 and "gigabytes" in problem["message"]
    await send({"size": 20})
    await world.saying("20 GB for service:alerts, after ['trigger']", OPS)


async def test_a_triggers_token_can_do_nothing_else_and_no_other_token_can_fire_it(world, triage, send):
    await world.serve(exposed=triage.tools, triggers=[alerts(triage)])
    tokens, url = Tokens(world.store), world.bots[0].url
    for other in ({}, {"purpose": "audit"}, {"purpose": "trigger", "trigger": "gone"}):
        token = await tokens.create(other.get("purpose", "calls"), "operator:test", **other)
        assert (await send(token=token))[0] == 403
    assert [(await send(name="gone", token=each))[0] for each in (token, send.token, "wrong")] == [404, 403, 401]
    for method, path in (("GET", "tools"), ("POST", "calls"), ("GET", "audit")):
        got = await send.http.request(method, f"{url}/v1/{path}", headers={"Authorization": f"Bearer {send.token}"})
        assert got.status == 403
    assert await world.runs() == []


async def test_a_bot_with_only_a_webhook_describes_it(world, triage, send):
    await world.serve(triggers=[alerts(triage)])
    described = await (await send.http.get(f"{world.bots[0].url}/v1/openapi.json")).json()
    assert "202" in described["paths"]["/v1/triggers/{name}"]["post"]["responses"]


async def test_a_token_that_makes_calls_and_a_trigger_cannot_share_a_name(configured, triage, signoff):
    world = configured
    await signoff("token", "create", "alerts")
    with pytest.raises(SetupError, match="signoff token revoke alerts"):
        await world.serve(triggers=[alerts(triage)])
    await signoff("token", "revoke", "alerts")
    await world.serve(triggers=[alerts(triage)])
    await world.until(lambda: world.store.connection.command("EXISTS", world.store.connection.key("inventory")))
    assert "A trigger is named alerts" in await signoff.refusal("token", "create", "Alerts")
    assert "--only" in await signoff.refusal("token", "create", "pager", "--trigger", "alerts", "--only", "x")
    assert "empty" in await signoff.refusal("token", "create", "pager", "--trigger", " ")
    mistyped = await signoff.run("token", "create", "pager", "--trigger", "alert")
    assert mistyped.exit_code == 0 and "No replica serves a Webhook named alert" in mistyped.stderr
    await signoff("token", "create", "alerts", "--trigger", "Alerts")
    assert [row["trigger"] for row in await signoff.json("token", "list")] == ["alerts", "alert"]


async def test_a_freeze_holds_a_triggered_run(configured, triage, send, signoff):
    world = configured
    await world.serve(triggers=[alerts(triage)])
    await signoff("freeze")
    await world.until(lambda: world.bots[0].service.backend.store.freezes.known.freezes)
    assert (await send())[0] == 202
    await world.saying("roze", OPS)
    assert world.model.requests == []
    await signoff("thaw")
    await world.card(channel=OPS)
