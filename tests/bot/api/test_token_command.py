"""`signoff token`."""

import re

from harness import GENERAL, MAYA
from signoff.store.callers.tokens import Tokens


async def test_a_token_is_printed_alone_and_only_its_hash_is_kept(configured, signoff, ci):
    ci.token = (printed := await signoff("token", "create", " Laptop ", "--for", "maya@example.com")).strip()
    assert re.fullmatch(r"signoff_laptop_[0-9a-f]{40}\n", printed)
    await ci.start()
    assert (await configured.runs())[0].requester.id == MAYA

    connection = configured.store.connection
    kept = [await connection.command("HVALS", connection.key("tokens")), await configured.audit()]
    assert ci.token[-40:] not in str([kept, await signoff("token", "list"), await signoff("token", "list", "--json")])


async def test_its_bounds_are_listed_and_audited(configured, signoff):
    bounds = [
        "--channel",
        f"<#{GENERAL}|general>",
        "--only",
        "git_*, deploy",
        "--only",
        "refund",
        "--expires",
        "2 Days",
    ]
    secret = await signoff("token", "create", "ci", *bounds, "--by", "ada")
    (listed,) = await signoff.json("token", "list")
    assert (listed["requester"], listed["channel"], listed["state"]) == ("service:ci", GENERAL, "active")
    assert listed["only"] == ["git_*", "deploy", "refund"]
    (record,) = await signoff.audit()
    assert (record["event"], record["token"], record["by"]) == ("token_created", "ci", "operator:ada")
    assert "token" in await signoff("audit")

    configured.clock.advance(hours=47)
    assert (await Tokens(configured.store).find(secret.strip())).state == "active"
    configured.clock.advance(hours=2)
    assert "expired" in await signoff("token", "list")


async def test_a_name_is_free_again_once_its_token_is_revoked(configured, signoff):
    first = (await signoff("token", "create", "ci")).strip()
    assert "already a token" in await signoff.refusal("token", "create", "CI")
    assert "Revoked" in await signoff("token", "revoke", "service:ci")
    assert "already" in await signoff("token", "revoke", "ci")
    second, tokens = (await signoff("token", "create", "ci")).strip(), Tokens(configured.store)
    assert await tokens.find(first) is None and (await tokens.find(second)).state == "active"
    assert [record["event"] for record in await signoff.audit()] == ["token_created", "token_revoked", "token_created"]


async def test_bad_input_is_named_and_makes_no_token(configured, signoff):
    for words, cause in [
        (["create", "two words"], "no name for a token"),
        (["create", "ci", "--only", ""], "--only is empty"),
        (["create", "ci", "--channel", "#"], "--channel is empty"),
        (["create", "ci", "--for", ""], "--for is empty"),
        (["create", "ci", "--for", "nobody@example.com"], "nobody@example.com"),
        (["create", "ci", "--expires", "3m"], "minutes or months"),
        (["create", "ci", "--expires", "0d"], "not a length of time"),
        (["create", "ci", "--expires", ""], "not a length of time"),
        (["revoke", "ci"], "no token named"),
    ]:
        assert cause in await signoff.refusal("token", *words)
    assert await signoff.json("token", "list") == []
