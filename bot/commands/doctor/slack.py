"""The checks of `signoff doctor` that ask Slack: tokens, scopes, cards, channels and people."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from ....agent.core.errors import Transient
from ....agent.core.people import channel_name, is_group, is_id
from ....agent.define.agents import BaseAgent
from ....agent.define.tools import Callee, members
from ....agent.define.triggers import OnMessage
from ....cards.kit.blocks import Block, Message
from ....slack_api.directory import SlackDirectory
from ....slack_api.web_client import Json, Slack, SlackFailure, checked
from ...setup.agents_file import AgentsFile, people_named, people_of_triggers, stages_named
from ...setup.errors import SetupError
from ...setup.manifest import MESSAGE_EVENTS, OPTIONAL, SCOPES
from ...setup.settings import Settings
from ...setup.sign_in import sign_in
from .findings import Finding, failure, ok, warning
from .sample_cards import samples

_BOT_TOKEN = "Install the app, then copy OAuth & Permissions > Bot User OAuth Token to SLACK_BOT_TOKEN."
_ADD_SCOPE = "Add it under OAuth & Permissions > Bot Token Scopes, then reinstall the app."
# How long, in all, to wait out Slack's rate limit on blocks.validate, whose size it does not publish.
PATIENCE_SECONDS = 60
_APP_TOKEN = "Under Basic Information > App-Level Tokens, make one with connections:write for SLACK_APP_TOKEN."


async def check_slack(settings: Settings, file: AgentsFile) -> AsyncIterator[tuple[str, Finding]]:
    async with contextlib.aclosing(Slack(settings.slack_bot_token or "", settings.slack_api_url)) as slack:
        yield "Slack", (signed_in := await _bot_token(slack, settings))
        yield "Slack", await _transport(slack, settings)
        if signed_in.level != "ok":
            return
        missing = [scope for scope in SCOPES if slack.scopes is not None and scope not in slack.scopes]
        for finding in _scopes(slack.scopes, file.callees):
            yield "Scopes", finding
        for topic, findings, needs in (
            ("Cards", _cards(slack), set[str]()),
            ("Channels", _channels(slack, settings, file), {"channels:read", "groups:read"}),
            (
                "People",
                _people(SlackDirectory(slack), settings, file),
                {"usergroups:read", "users:read", "users:read.email"},
            ),
        ):
            if needs.intersection(missing):
                yield topic, warning("They are checked once the app has its scopes.")
                continue
            try:
                async for finding in findings:
                    yield topic, finding
            except (SlackFailure, Transient) as error:
                yield topic, failure(f"They could not be checked: {error}", "Try again in a minute.")


async def _bot_token(slack: Slack, settings: Settings) -> Finding:
    if not settings.slack_bot_token:
        return failure("SLACK_BOT_TOKEN is not set.", _BOT_TOKEN)
    if settings.slack_bot_token.startswith("xoxe"):
        return failure(
            "SLACK_BOT_TOKEN is a rotating token, which expires after 12 hours. Signoff cannot refresh it.",
            "Make the app from manifest.yml, leave token rotation off, and use its xoxb- token.",
        )
    try:
        await sign_in(slack, settings)
    except SetupError as error:
        network = "Check this machine's network and proxy, and SLACK_API_URL if you have set it."
        return failure(str(error), _BOT_TOKEN if "SLACK_BOT_TOKEN" in str(error) else network)
    return ok(f"Signed in to {slack.identity.get('team')} as @{slack.identity.get('user')}.")


async def _transport(slack: Slack, settings: Settings) -> Finding:
    if settings.slack_app_token:
        try:
            # This only issues an address. Connecting to it would take events away from a running bot.
            await slack.call("apps.connections.open", app_token=settings.slack_app_token)
        except SlackFailure as error:
            if error.among("unreachable", "http_"):
                return warning("SLACK_APP_TOKEN is checked once Slack can be reached.")
            return failure(f"Slack refused SLACK_APP_TOKEN: {error.code}.", _APP_TOKEN)
        return ok("SLACK_APP_TOKEN opens Socket Mode.")
    if settings.slack_signing_secret:
        return ok("Requests will come over HTTP. Only a request from Slack can prove SLACK_SIGNING_SECRET.")
    return failure("Neither SLACK_APP_TOKEN nor, for HTTP, SLACK_SIGNING_SECRET is set.", _APP_TOKEN)


def _scopes(granted: set[str] | None, served: Sequence[Callee]) -> Iterator[Finding]:
    if granted is None:
        yield warning("Slack did not say which the app has.", "Compare them with manifest.yml.")
        return
    needed = [scope for scope in SCOPES if scope not in granted and scope not in OPTIONAL]
    for scope in needed:
        yield failure(f"The app lacks {scope}, which it needs to {SCOPES[scope]}.", _ADD_SCOPE)
    optional = [scope for scope in OPTIONAL if scope not in granted]
    readers = [member.name for member in members(served) if isinstance(member, BaseAgent) and member.thread_history]
    for scope in optional if readers else ():
        yield warning(f"The app lacks {scope}, so it cannot {SCOPES[scope]} ({', '.join(readers)}).", _ADD_SCOPE)
    if not needed and not optional:
        yield ok(f"The app has all {len(SCOPES)}.")
    elif not needed and not readers:
        yield ok(f"The app has all that these agents need. thread_history would need {' and '.join(optional)}.")


async def _cards(slack: Slack) -> AsyncIterator[Finding]:
    """Slack checks one of each card and form, and posts none."""
    accepted, refused, patience = 0, 0, PATIENCE_SECONDS
    waiting = list(samples())
    while waiting:
        name, sample = waiting[0]
        try:
            await _validate(slack, sample)
            accepted += 1
        except SlackFailure as error:
            if error.retry_after is not None and (patience := patience - max(error.retry_after, 1)) >= 0:
                await asyncio.sleep(error.retry_after)
                continue
            if not error.among("invalid_blocks", "invalid_message", "invalid_view"):
                yield warning(f"Slack did not check {len(waiting)} of them: {error.code}.", "Try again later.")
                return
            refused += 1
            fix = "The fault is Signoff's. Upgrade it, or report this line to its maintainers."
            yield failure(f"Slack refuses the sample “{name}”: {error.detail or error.code}", fix)
        del waiting[0]
    if not refused:
        yield ok(f"Slack accepts one of each card and form, {accepted} in all.")


async def _validate(slack: Slack, sample: Message | Block) -> None:
    if isinstance(sample, Message):
        form = {"message": json.dumps({"text": sample.text, "blocks": sample.blocks})}
    else:
        form = {"view": json.dumps(sample)}
    # The SDK's own method would put the whole payload in the address.
    client: Any = slack.client
    await checked(client.api_call("blocks.validate", data=form))


async def _channels(slack: Slack, settings: Settings, file: AgentsFile) -> AsyncIterator[Finding]:
    stages = stages_named(file.callees)
    wanted = [
        (settings.signoff_approvals_channel, "SIGNOFF_APPROVALS_CHANNEL"),
        (settings.signoff_ops_channel, "SIGNOFF_OPS_CHANNEL"),
        *((stage.channel and channel_name(stage.channel), f"the policy of {o}") for o, stage in stages),
        *((trigger.channel, f"the {trigger}") for trigger in file.triggers),
    ]
    watched = {f"the {trigger}" for trigger in file.triggers if isinstance(trigger, OnMessage)}
    named = [(channel, owner) for channel, owner in dict.fromkeys(wanted) if channel]
    known = await _find_channels(slack, {channel for channel, _ in named})
    invite = f"/invite @{slack.identity.get('user')}"
    for channel, owner in named:
        found = known.get(channel)
        about = f"{'#' + found['name'] if found and 'name' in found else channel}, in {owner},"
        if found is None:
            yield failure(f"{about} cannot be found.", f"Correct its name or, if it is private, type {invite} in it.")
        elif found.get("is_archived"):
            yield failure(f"{about} is archived.", "Unarchive it, or name another channel.")
        elif not found.get("is_member"):
            yield failure(f"{about} does not have the bot in it.", f"Type {invite} there.")
        elif owner in watched and (scope := _lacks_for_messages(slack, found)):
            yield failure(f"{about} sends no messages to an app that lacks {scope}.", _ADD_SCOPE)
        elif found.get("is_ext_shared"):
            yield warning(f"{about} is shared with another organisation, which will see what is posted there.")
        else:
            yield ok(f"{about} has the bot in it.")


def _lacks_for_messages(slack: Slack, channel: Json) -> str | None:
    scope = MESSAGE_EVENTS["message.groups" if channel.get("is_private") else "message.channels"]
    return None if slack.scopes is None or scope in slack.scopes else scope


async def _find_channels(slack: Slack, wanted: set[str]) -> dict[str, Json]:
    """By id and by #name. Slack has no search by name, so its list is read until all have turned up."""
    known: dict[str, Json] = {}
    for channel in (channel for channel in wanted if not channel.startswith("#")):
        try:
            known[channel] = (await slack.call("conversations.info", channel=channel))["channel"]
        except SlackFailure as error:
            if not error.among("channel_not_found"):
                raise
    for team in await slack.workspaces():
        cursor = None
        while cursor != "" and any(channel.startswith("#") and channel not in known for channel in wanted):
            kinds = "public_channel,private_channel"
            page = await slack.call("conversations.list", types=kinds, limit=999, cursor=cursor, **team)
            known |= {f"#{channel['name']}": channel for channel in page["channels"]}
            cursor = page.get("response_metadata", {}).get("next_cursor") or ""
    return known


async def _people(directory: SlackDirectory, settings: Settings, file: AgentsFile) -> AsyncIterator[Finding]:
    served = file.callees
    listed = {"SIGNOFF_ADMINS": settings.signoff_admins, "SIGNOFF_TOKEN_USERS": settings.signoff_token_users}
    named, faulty = list(dict.fromkeys([*people_named(served), *people_of_triggers(file.triggers)])), set[str]()
    named += [(setting, entry) for setting, entries in listed.items() for entry in entries]
    for owner, entry in named:
        if finding := await _entry(directory, entry, f"{entry}, named by {owner},"):
            faulty.add(entry)
            yield finding
    for setting, entries in listed.items():
        if entries and faulty.isdisjoint(entries):
            yield ok(f"{setting} names {', '.join(entries)}: {len(await directory.expand(entries)):,} in all.")
    for owner, stage in stages_named(served):
        if not stage.reviewers or faulty.issuperset(stage.reviewers):
            continue
        count, who = len(await directory.expand(stage.reviewers)), ", ".join(stage.reviewers)
        about = f"{owner} needs {stage.quorum} of {who}, and {count} can decide."
        if count < stage.quorum:
            yield failure(about, "Add reviewers, or lower the quorum. Guests count only when listed by id.")
        elif count == stage.quorum and not stage.allow_self and not stage.escalate_to:
            yield warning(f"{about} A request of their own would fail.", "Add a reviewer, or set escalate_to.")
        else:
            yield ok(about)


async def _entry(directory: SlackDirectory, entry: str, about: str) -> Finding | None:
    if is_group(entry):
        if entry not in await directory.groups():
            fix = "Correct its handle or create it. Groups need a paid plan; ids and e-mail addresses do not."
            return failure(f"{about} is no user group here.", fix)
        return (
            None if await directory.expand([entry]) else failure(f"{about} has no full member.", "Add someone to it.")
        )
    profile = await directory.profile(entry)
    if profile is None:
        return failure(f"{about} is nobody whom Slack knows.", "Use Copy member ID on their profile.")
    if not profile.active:
        return failure(f"{about} is deactivated or a bot.", "Name someone else.")
    if not profile.full and not is_id(entry):
        return failure(f"{about} is a guest, who counts only by id.", f"Write {profile.person.id} in its place.")
    return None
