"""Slack's Web API, with one error for every way in which a call can fail."""

import json
from collections.abc import Awaitable, Mapping
from typing import Any, cast

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.proxy_env_variable_loader import load_http_proxy_from_env
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from ..cards.kit.blocks import Message

Json = dict[str, Any]
TIMEOUT = 15
MOST_REDIRECTS = 3
_encoded = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode
_FILE_HOSTS = (".slack.com", ".slack-gov.com", ".slack-files.com")

# Failures that pass by themselves. Only these, and those of the token, are worth another try.
PASSING = (
    "unreachable",
    "http_",
    "rate",
    "service_unavailable",
    "internal_error",
    "fatal_error",
    "request_timeout",
    "message_limit_exceeded",
    "org_login_required",
    "team_added_to_org",
    "fetch_members_failed",
)
# While one of these lasts, nobody can be told anything. What is unsent waits until an operator mends it.
SIGNED_OUT = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "accesslimited")
# Any other refusal lasts. These are the kinds of it that are handled in a way of their own.
BAD_PLACE = (
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "restricted_action",
    "messages_tab_disabled",
    "cannot_reply_to_message",
    "cannot_dm_bot",
    "user_not_found",
    "user_disabled",
    "user_not_in_channel",
    "ekm_access_denied",
    "thread_not_found",
    "thread_locked",
)
BAD_CONTENT = ("invalid_blocks", "msg_blocks_too_long", "msg_too_long", "no_text", "too_many_")
GONE = ("message_not_found", "cant_update_message", "edit_window_closed", "is_inactive", "block_mismatch")


class SlackFailure(Exception):
    def __init__(self, code: str, retry_after: float | None = None, detail: str = "") -> None:
        super().__init__(code)
        # `detail` is what Slack found wrong with a request's blocks or arguments.
        self.code, self.retry_after, self.detail = code, retry_after, detail

    @property
    def lasting(self) -> bool:
        """Whether the same request would be refused again, so that someone has to be told."""
        return self.retry_after is None and not self.among(*PASSING, *SIGNED_OUT)

    def among(self, *codes: str) -> bool:
        return self.code.startswith(codes)


def _detail(body: Json) -> str:
    faults: list[Any] = body.get("errors") or body.get("response_metadata", {}).get("messages") or []
    return "; ".join(f if isinstance(f, str) else f"{f.get('message')} at {f.get('pointer')}" for f in faults)


def _refusal(status: object, headers: Mapping[str, str], data: object) -> SlackFailure:
    wait = str(headers.get("Retry-After", ""))
    body = cast(Json, data) if isinstance(data, dict) else {}
    code = body.get("error") or f"http_{status}"
    return SlackFailure(code, float(wait) if wait.isdecimal() else None, _detail(body))


async def checked(call: Awaitable[Any]) -> Any:
    try:
        return await call
    except SlackApiError as error:
        response: Any = error.response  # pyright: ignore[reportUnknownMemberType]
        status, data = getattr(response, "status_code", "error"), getattr(response, "data", None)
        raise _refusal(status, response.headers, data) from None
    except (aiohttp.ClientError, SlackClientError, TimeoutError) as error:
        raise SlackFailure(f"unreachable: {type(error).__name__}") from None


class Slack:
    def __init__(self, token: str, api_url: str) -> None:
        self._token = token
        # Downloads and response URLs go through the proxy that the SDK uses for the Web API and Socket Mode.
        proxy = load_http_proxy_from_env()
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT), proxy=proxy)
        # The SDK's own retry would post twice whenever a connection drops after Slack has taken the post.
        self.client = AsyncWebClient(
            token, base_url=api_url.rstrip("/") + "/", session=self._session, timeout=TIMEOUT, retry_handlers=[]
        )
        self._api = URL(self.client.base_url)
        self._headers = {
            **cast(Any, self.client).headers,
            "Authorization": f"Bearer {self.client.token}",
            "Content-Type": "application/json;charset=utf-8",
        }
        self.identity: Json = {}
        self.scopes: set[str] | None = None

    async def sign_in(self) -> None:
        response: Any = await self.call("auth.test")
        self.identity = response.data

    async def workspaces(self) -> list[Json]:
        """For each workspace of the app, the arguments that name it. Only an install across an organisation has any."""
        if not self.identity.get("is_enterprise_install"):
            return [{}]
        found, cursor = list[Json](), None
        while cursor != "":
            page = await self.call("auth.teams.list", cursor=cursor)
            found += [{"team_id": team["id"]} for team in page["teams"]]
            cursor = page.get("response_metadata", {}).get("next_cursor") or ""
        return found

    async def aclose(self) -> None:
        await self._session.close()

    async def call(self, method: str, **arguments: Any) -> Json:
        response = await checked(getattr(self.client, method.replace(".", "_"))(**arguments))
        if "app_token" not in arguments:
            self._note_scopes(response.headers)
        return response

    def _note_scopes(self, headers: Mapping[str, str]) -> None:
        """Each answer lists the token's scopes, so those added by a reinstall count without a restart."""
        if (granted := headers.get("x-oauth-scopes")) is not None:
            self.scopes = set(granted.replace(",", " ").split())

    async def post(self, channel: str, message: Message, thread: str | None = None) -> Json:
        quiet = {"unfurl_links": False, "unfurl_media": False}
        return await self._send("chat.postMessage", message, channel=channel, thread_ts=thread, **quiet)

    async def update(self, channel: str, ts: str, message: Message) -> None:
        await self._send("chat.update", message, channel=channel, ts=ts)

    async def whisper(self, channel: str, user: str, message: Message, thread: str | None = None) -> None:
        await self._send("chat.postEphemeral", message, channel=channel, user=user, thread_ts=thread)

    async def _send(self, method: str, message: Message, **arguments: Any) -> Json:
        given = {name: value for name, value in arguments.items() if value is not None}
        given |= {"text": message.text, "parse": "none"}
        try:
            return await checked(self._post(method, given | {"blocks": message.blocks}))
        except SlackFailure as failure:
            if not failure.among(*BAD_CONTENT):
                raise
        return await checked(self._post(method, given | {"blocks": message.simplified().blocks}))

    async def _post(self, method: str, body: Json) -> Json:
        """Messages are most of what we send, and the SDK's layers would add half again to the CPU of each."""
        async with self._session.post(self._api / method, data=_encoded(body).encode(), headers=self._headers) as got:
            try:
                answer = json.loads(await got.read())
            except ValueError:
                answer = None
        if got.status != 200 or not isinstance(answer, dict) or not cast(Json, answer).get("ok"):
            raise _refusal(got.status, got.headers, cast(object, answer))
        self._note_scopes(got.headers)
        return cast(Json, answer)

    async def respond(self, response_url: str, message: Message) -> None:
        """Tell only the person who acted, without touching the message that they clicked."""
        body = {"response_type": "ephemeral", "replace_original": False, "text": message.text, "blocks": message.blocks}
        (await checked(self._session.post(response_url, json=body, raise_for_status=True))).release()

    async def download(self, url: str, most: int) -> tuple[str | None, bytes]:
        """A file's type and up to `most` + 1 of its bytes. The type is None if Slack redirects to anything else."""
        if not self._is_a_file_of_slacks(URL(url)):
            raise SlackFailure("not_kept_in_slack")
        return await checked(self._fetch(URL(url), most))

    async def _fetch(self, url: URL, most: int) -> tuple[str | None, bytes]:
        headers, content = {"Authorization": f"Bearer {self._token}"}, bytearray()
        for _ in range(MOST_REDIRECTS + 1):
            async with self._session.get(url, headers=headers, raise_for_status=True, allow_redirects=False) as got:
                if got.status == 200:
                    while len(content) <= most and (chunk := await got.content.read(most + 1 - len(content))):
                        content += chunk
                    return got.content_type, bytes(content)
                url = url.join(URL(got.headers.get("Location", "/")))
            if not self._is_a_file_of_slacks(url):
                break
        return None, b""

    def _is_a_file_of_slacks(self, url: URL) -> bool:
        """The token goes to no other address, such as an API method that a message passes off as a file."""
        at_slack = url.scheme == "https" and f".{url.host}".endswith(_FILE_HOSTS)
        return (at_slack or url.host == self._api.host) and url.path.startswith("/files")

    def permalink(self, channel: str, ts: str, thread: str | None) -> str:
        base = str(self.identity.get("url") or "https://slack.com/").rstrip("/")
        return f"{base}/archives/{channel}/p{ts.replace('.', '')}" + (
            f"?thread_ts={thread}&cid={channel}" if thread else ""
        )
