"""The Socket Mode connection, and keeping it up."""

import asyncio
import contextlib
import logging
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from ...agent.core.redaction import describe
from ...slack_api.web_client import Slack

log = logging.getLogger("signoff")
# A connection that answers no ping is closed after one and a half times this.
PING_SECONDS = 3
CONNECT_SECONDS = 15
LONGEST_BACKOFF = 30


class Socket:
    def __init__(self, bolt: AsyncApp, slack: Slack, token: str, url: str) -> None:
        quiet = logging.getLogger("slack_sdk")
        handler = AsyncSocketModeHandler(bolt, token, logger=quiet, web_client=slack.client, ping_interval=PING_SECONDS)
        self._client: Any = handler.client
        # The SDK notices a drop only at its next ping, and retries an expired address for ever.
        self._client.default_auto_reconnect_enabled = False
        self._client.wss_uri = url
        self._keeper: asyncio.Task[None] | None = None

    async def connected(self) -> bool:
        return await self._client.is_connected()

    async def open(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._client.connect()
        self._keeper = asyncio.create_task(self._keep())

    async def _keep(self) -> None:
        failures = 0
        while True:
            await asyncio.sleep(min(0.25 * 2**failures, LONGEST_BACKOFF))
            if await self.connected():
                failures = 0
                continue
            log.warning("The connection to Slack is down. Reconnecting")
            failures = min(failures + 1, 10)
            # Also frees a reconnection that Slack asked for, if that is stuck on its address.
            self._client.wss_uri = self._client.last_ping_pong_time = None
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    await self._client.connect_to_new_endpoint()
            except Exception as error:
                log.warning("Slack could not be reached: %s", describe(error))

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._client.close(), 2)
        await self._client.aiohttp_client_session.close()
