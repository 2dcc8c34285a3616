"""`signoff audit` and `signoff prune-audit`."""

import asyncio
import csv
import io
import json
import os
import re
from datetime import UTC, datetime

import pytest
from harness import ADA, BEN, DAN, MAYA, ROOT, play
from pydantic import SecretStr
from signoff.agent import Agent, Approval, Refused, tool
from signoff.bot.commands.common import moment
from signoff.bot.setup.errors import SetupError
from signoff.bot.setup.terminal import timestamp
from signoff.sandbox import Call
from signoff.store.redis.connection import Unavailable
from signoff.store.redis.embedded import private_server
from signoff.store.runs import Store


async def approved(shop, text="refund it"):
    run, card = await shop.waiting(text), await shop.card()
    await shop.slack.click(DAN, card, "Approve")
    await shop.whisper(DAN)
    await shop.slack.click(ADA, card, "Approve")
    await shop.saying("Results:")
    await shop.settled()
    return run


async def test_the_trail_tells_the_whole_story_and_outlives_the_run(shop, signoff):
    run = await approved(shop)
    await shop.store.purge(shop.clock.now() + 1)
    assert await shop.runs() == []

    records = await signoff.audit()
    assert [(record["event"], record.get("by")) for record in records] == [
        ("asked", MAYA),
        ("approval_opened", None),
        ("refused", DAN),
        ("voted", ADA),
        ("approved", ADA),
        ("started", None),
        ("finished", None),
        ("done", None),
    ]
    opened, started, finished = records[1], records[5], records[6]
    assert opened["arguments"] == started["arguments"] == {"order": "A-1001", "amount": "120", "pin": "••••••••"}
    assert opened["policy"] == [{"reviewers": ["@finance"], "quorum": 1}]
    assert (started["approvers"], finished["outcome"]) == ([ADA], "ok")
    assert {record["run"] for record in records} == {run}
    heading, *rows = (await signoff("audit")).splitlines()
    assert heading.split() == ["TIME", "RUN", "EVENT", "BY", "TOOL", "DETAILS"]
    assert rows[3].split()[1:5] == [run, "voted", ADA, "refund"]


async def test_records_are_filtered_by_time_person_tool_run_and_cursor(shop, signoff):
    first = await approved(shop)
    shop.clock.advance(hours=3)
    second = await shop.waiting(user=DAN)

    async def found(*filters):
        return [(record["run"], record["event"]) for record in await signoff.audit(*filters)]

    later = [(second, "asked"), (second, "approval_opened")]
    assert await found("--since", "1h") == await found("--run", second) == later
    assert await found("--until", "1h") == await found("--run", f"{first}-c1") == await found("--person", MAYA)
    assert await found("--person", "dan@example.com") == [(first, "refused"), *later]
    assert {(first, "voted"), (first, "started")} <= set(await found("--person", "uada"))
    assert await found("--tool", "Refund", "--run", second) == later[1:]
    assert await found("--cursor", (await signoff.audit())[-3]["cursor"]) == later
    assert (await signoff.run("audit", "--tool", "other")).stderr == "No record matches.\n"


async def test_a_secret_that_the_summary_cuts_in_two_is_not_half_shown(shop, signoff):
    pin = "pin-" + "7" * 40
    shop.model.script = play(Call("refund", order="A", amount=1, pin=pin))
    await shop.waiting("x" * 980 + pin)
    assert "pin-7" not in await signoff("audit", "--json") + await signoff("runs", "--json")


async def test_csv_cells_stay_text_in_a_spreadsheet(configured, signoff):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "  =cmd|' /C calc'!A0", "＝1", "007", "1234567890123e45", "1/2", "TRUE"]
    harmless = ['say "no", twice', "Zoë", "2 refunds"]
    for reason in [*risky, *harmless, "\t=1\r\n=2"]:
        await configured.store.audit.add({"at": 0, "event": "rejected", "reason": reason, "stage": 2})

    written = (await signoff.run("audit", "--csv")).stdout_bytes
    rows = list(csv.DictReader(io.StringIO(written.decode("utf-8-sig"), newline="")))
    assert [row["reason"] for row in rows] == [*("'" + reason for reason in risky), *harmless, r"\t=1\r\n=2"]
    assert (rows[0]["time"], rows[0]["details"]) == ("1970-01-01T00:00:00.000Z", '{"stage": 2}')


async def test_pruning_asks_first_deletes_only_what_is_older_and_is_itself_recorded(configured, signoff):
    audit, now = configured.store.audit, configured.clock.now
    await audit.add({"at": now(), "event": "old"})
    await asyncio.sleep(0.005)
    between = timestamp(now(), "milliseconds")
    await asyncio.sleep(0.005)
    await audit.add({"at": now(), "event": "new"})

    assert (await signoff.run("prune-audit", "--before", between, stdin="n\n")).exit_code == 1
    assert "in the future" in await signoff.refusal("prune-audit", "--before", "2999-01-01", "--yes")
    assert len(await signoff.audit()) == 2
    assert "Deleted 1 audit record " in await signoff("prune-audit", "--before", between, "--yes", "--by", "kim")
    assert [(r["event"], r.get("by")) for r in await signoff.audit()] == [("new", None), ("pruned", "operator:kim")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--since", "last tuesday"], "--since 'last tuesday' is not a time"),
        (["--since", "1d", "--until", "2d"], "is not before --until"),
        (["--cursor", "yesterday"], "is not the cursor of a record"),
        (["--run", "12"], "is not a run id"),
        (["--person", "@finance"], "is a group"),
        (["--person", "nobody@example.com"], "knows no person"),
        (["--json", "--csv"], "not both"),
        (["--run", ""], "is not a run id"),
        (["--person", ""], "is no user id"),
    ],
)
async def test_a_bad_filter_is_refused_by_cause(configured, signoff, options, cause):
    assert cause in await signoff.refusal("audit", *options)


@pytest.mark.parametrize(
    "text", ["2026-03-01T09:30", "2026-03-01 09:30:00", " 2026-03-01t09:30z ", "2026-03-01T10:30+01:00"]
)
def test_a_time_is_utc_unless_it_says_otherwise(text):
    assert moment(text, "--since") == datetime(2026, 3, 1, 9, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("text", ["36h", "36 Hours", "1.5d", "2160min", "36 hours ago"])
def test_an_age_counts_back_from_now(text, clock):
    assert clock.now() - moment(text, "--since") == pytest.approx(36 * 3600, abs=30)


@pytest.mark.parametrize("text", ["01/02/2026", "6m", "6ms", "6 months", "7", "-7d", "2026-02-30", ""])
def test_a_time_that_could_be_misread_is_refused(text):
    with pytest.raises((Refused, SetupError), match=r"is not a time|minutes or months"):
        moment(text, "--before")


async def test_an_edit_a_doubt_and_a_rejection_are_recorded_as_the_page_says(configured, signoff):
    @tool(approval=Approval(reviewers=["@finance"], editable=True))
    def pay(to: str, note: str, pin: SecretStr) -> str:
        raise TimeoutError("no reply")

    world = configured
    world.model.script = play(*[Call("pay", to="a", note="use pin-7741", pin="pin-7741")] * 2)
    await world.serve(Agent("payer", tools=[pay]))
    await world.ask()
    await world.fill(ADA, await world.card(), "Edit", {"To": "b"})
    await world.settled()
    for card in world.cards():
        await world.slack.click(BEN, card, "Approve")
    await world.slack.click(ADA, await world.card("Give up"), "Give up")
    await world.settled()
    await world.fill(BEN, await world.card(), "Reject")
    await world.saying("Results:")

    records = {record["event"]: record for record in await signoff.audit()}
    edited, masked = records["edited"], {"note": "use ••••••••", "pin": "••••••••"}
    assert (edited["by"], edited["before"]) == (ADA, {"to": "a", **masked})
    assert edited["arguments"] == records["started"]["arguments"] == {"to": "b", **masked}
    assert records["lost"]["error"] == "TimeoutError: no reply"
    assert (records["gave_up"]["by"], records["rejected"]["by"]) == (ADA, BEN)
    page = (ROOT / "docs/reference/audit-records.md").read_text()
    assert all(f"`{name}`" in page for event, record in records.items() for name in (event, *record))


def test_a_time_beyond_the_calendar_is_shown_as_its_edge():
    assert (timestamp(-1e12), timestamp(1e14)) == ("1970-01-01T00:00:00Z", "9999-01-01T00:00:00Z")


@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"], ["--tool", "refund", "--person", ADA]])
async def test_damaged_records_are_named_and_the_rest_are_exported(configured, signoff, form):
    store, sound = configured.store, {"at": 1, "tool": "refund", "by": ADA}
    await store.audit.add(sound | {"event": "before"})
    damage = [b'{"at": 1, "eve', b"\xff", "[]", '{"event": "x"}', '{"at": NaN, "event": "x"}']
    damage += [json.dumps({"at": 1, "event": "x", name: 7}) for name in ("run", "by", "tool", "approvers")]
    key = store.connection.key("audit")
    cursors = [(await store.connection.command("XADD", key, "*", "1", text)).decode() for text in damage]
    await store.audit.add(sound | {"event": "after"})

    result = await signoff.run("audit", *form)

    assert result.exit_code == 1
    assert re.findall("before|after", result.stdout) == ["before", "after"]
    assert re.findall(r"cursor (\S+) is damaged", result.stderr) == cursors
    assert [record["event"] for record in await signoff.audit("--cursor", cursors[-1])] == ["after"]


async def test_pruning_frees_a_redis_that_is_full(signoff, tmp_path):
    async with private_server(tmp_path / "full") as url:
        os.environ["REDIS_URL"], store = url, Store(url)
        command = store.connection.command
        for number in range(1, 31):
            await command("XADD", store.connection.key("audit"), f"{number}-0", "2", "x" * 200_000)
        await command("CONFIG SET", "maxmemory", (await command("INFO"))["used_memory"] - 2_000_000)
        with pytest.raises(Unavailable, match="maxmemory"):
            await command("SET", "probe", 1)
        assert "Deleted 30 audit records" in await signoff("prune-audit", "--before", "1d", "--yes")
        assert await command("SET", "probe", 1)
        assert [record["event"] async for record in store.audit.read()] == ["pruned"]
        await store.close()
