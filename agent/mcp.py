"""`MCPServer`: the tools of an MCP server, gated unless the server marks them read-only."""

import asyncio
import contextlib
import hashlib
import logging
import os
import re
import shlex
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

from pydantic import SecretStr

from .adapters.extras import extra
from .adapters.mcp_link import Link, Links
from .adapters.mcp_refusals import refusal
from .adapters.mcp_results import text_of
from .adapters.mcp_transports import Dial, over_http, over_stdio
from .adapters.policies import Patterns, Policies
from .adapters.result_files import Files
from .adapters.schemas import Native, SchemaParameters
from .core.errors import DefinitionError, ReportedFailure, Stuck, Throttled, ToolError, Transient
from .core.events import Arguments
from .core.redaction import describe, redact, remember
from .define.agents import Toolset
from .define.callbacks import Callback
from .define.context import Context
from .define.credentials import as_headers, revealed
from .define.policy import Policy, seconds
from .define.tools import TIMEOUT, Callee

with extra("mcp"):
    from mcp import StdioServerParameters, types

__all__ = ["MCPServer"]

log = logging.getLogger("signoff")
_NAME_CHARS = 64
# A server that has listed its tools this lately is taken to be alive.
_ALIVE_SECONDS = 1
_Headers = Mapping[str, str | SecretStr]


class MCPServer(Toolset):
    """Among an agent's `tools`: a command to start (stdio) or a URL (streamable HTTP).

    Characters that OpenAI refuses in a tool's name become `_`, and a name that is then too long or taken gets a suffix.
    Policies may use either name. A tool that cannot be offered is left out with a warning. Callbacks get JSON values.
    In the library, the server's process ends when the last `run` or `resume` that uses it returns.

    Args:
        server: A URL, a command line, or a program and its arguments.
        approval: The policy for every tool that is not marked read-only. By default the requester confirms.
        policies: Policies by tool name or shell pattern, for read-only tools too. False asks nobody. An exact name
            wins, then the first pattern that fits.
        only: Names or patterns of the tools to offer, if not all.
        idempotent: Names or patterns of the tools that may be tried again when their outcome is unknown.
        untrusted: Names or patterns of the tools whose results strangers may have written.
        prefix: Put before each name, with an underscore, to tell two servers' tools apart.
        env: Variables for the command, which inherits only the likes of PATH and HOME.
        cwd: The command's working folder.
        headers: Sent with each request to the URL. Or a function of `ctx` that gives the requester's own, or None to
            offer them none of the tools. Each person then has a session, which is closed after five idle minutes, and a
            name in `policies` that fits no tool is only a warning.
        timeout: How long one call may take, as for `@tool`.
    """

    def __init__(
        self,
        server: str | Sequence[str | os.PathLike[str]],
        *,
        approval: Policy = True,
        policies: Mapping[str, Policy] | None = None,
        only: Sequence[str] = ("*",),
        idempotent: Sequence[str] = (),
        untrusted: Sequence[str] = (),
        prefix: str = "",
        env: Mapping[str, str | SecretStr] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        headers: _Headers | Callable[..., _Headers | Awaitable[_Headers | None] | None] | None = None,
        timeout: timedelta = TIMEOUT,
    ) -> None:
        self._own_headers = Callback(headers, "`headers`") if callable(headers) else None
        if isinstance(server, str) and re.match(r"\s*\w+://", server):
            if env or cwd:
                raise DefinitionError("`env` and `cwd` are for an MCP server's command. A URL takes `headers`")
            self._url = server.strip()
            name, self._dial = _http(self._url, {} if callable(headers) else headers or {})
        elif headers:
            raise DefinitionError("`headers` is for an MCP server's URL. A command takes `env`")
        else:
            name, self._dial = _stdio(server, env or {}, cwd)
        self.name, self._prefix = prefix or name, prefix and f"{prefix.removesuffix('_')}_"
        self._policies, self._only = Policies(self.name, approval, policies or {}, idempotent), Patterns("only", only)
        if isinstance(cast(object, untrusted), bool):
            raise DefinitionError(f'{self.name}: `untrusted` takes names or patterns, such as ["*"]')
        self._untrusted = Patterns("untrusted", untrusted)
        self._timeout = seconds(timeout, f"{self.name}: `timeout`")
        if self._own_headers:
            self._own_headers.verify(self.name, ())
        self._by_loop: dict[asyncio.AbstractEventLoop, Links] = {}
        self._warned: set[str] = set()

    def __repr__(self) -> str:
        return f"<MCP server {self.name}>"

    def family(self) -> Iterator[Callee]:
        return self._policies.family()

    @property
    def _links(self) -> Links:
        return self._by_loop.setdefault(asyncio.get_running_loop(), Links())

    def hold(self) -> None:
        self._links.holders += 1

    async def close(self) -> None:
        self._links.holders -= 1
        if self._links.holders <= 0:
            await self._by_loop.pop(asyncio.get_running_loop()).close()

    async def _link_for(self, ctx: Context | None) -> AbstractContextManager[Link | None]:
        """The link that the requester uses, or None if they have no credentials."""
        if self._own_headers is None:
            return self._links.use(None, Link(self.name, self._dial))
        try:
            given = ctx and await self._own_headers({}, ctx)
            if ctx is None or given is None:
                return contextlib.nullcontext()
            headers, secrets = as_headers(given)
        except Exception as error:
            raise Stuck(f"The `headers` of the MCP server {self.name} failed: {describe(error)}") from None
        # Two people get two sessions even if their headers are equal, since a server may keep state in one.
        owner = (ctx.requester.id, *sorted(headers.items()))
        return self._links.use(owner, Link(self.name, partial(over_http, self._url, headers), secrets))

    async def tools(self, ctx: Context | None = None) -> Sequence[Callee]:
        with await self._link_for(ctx) as link:
            if link is None:
                return ()
            session = await link.session()
        listed = {tool.name: tool for tool in session.tools or ()}
        names = _offered_names(self._prefix, [*listed, *session.unusable - listed.keys()])
        chosen = {own: offered for own, offered in names.items() if self._only.match(own, offered)}
        try:
            self._only.verify(self.name, {*names, *names.values()})
            self._untrusted.verify(self.name, {*chosen, *chosen.values()})
            self._policies.verify({*chosen, *chosen.values()})
        except DefinitionError as error:
            # A server may show each person only the tools that they can use, so a name can fit for one and not another.
            if self._own_headers is None:
                raise
            if str(error) not in self._warned:
                self._warned.add(str(error))
                log.warning("%s", error)
        return [self._tool(listed[own], offered) for own, offered in chosen.items() if own in listed]

    def _tool(self, listed: types.Tool, name: str) -> Callee:
        read_only, stages = _is_read_only(listed), self._policies.named(listed.name, name)
        if stages is None:
            stages = [] if read_only else self._policies.default
        # A policy on a read-only tool says that the server's mark is not to be trusted.
        harmless = read_only and not stages
        tool = _Tool(name, listed, stages or None, self._read if harmless else self._send)
        # `_read` has its own time-out, which must come first: it gives a plain error, and the engine's a lost call.
        tool.timeout = self._timeout + 1 if harmless else self._timeout
        tool.idempotent = harmless or self._policies.idempotent(listed.name, name)
        tool.untrusted = self._untrusted.match(listed.name, name) is not None
        tool.verify()
        return tool

    async def _read(self, tool: str, arguments: Arguments, ctx: Context) -> object:
        """Call a read-only tool. Every failure is a `ToolError`, since such a call cannot have had an effect."""
        try:
            async with asyncio.timeout(self._timeout):
                return await self._send(tool, arguments, ctx, as_read=True)
        except ReportedFailure as error:
            raise ToolError(str(error)) from None
        except TimeoutError:
            raise ToolError(f"The server did not answer within {self._timeout:g} seconds.") from None
        except ConnectionError as error:
            raise ToolError(f"The call failed: {error}") from None

    async def _send(self, tool: str, arguments: Arguments, ctx: Context, *, as_read: bool = False) -> object:
        with contextlib.ExitStack() as held:
            try:
                if (link := held.enter_context(await self._link_for(ctx))) is None:
                    raise Stuck(f"The requester has no credentials for the MCP server {self.name}.")
                # A read skips approval only because it is marked read-only, so that mark is fetched afresh.
                session = await link.session(within=0 if as_read else _ALIVE_SECONDS)
            except (Transient, Stuck, DefinitionError) as error:
                if isinstance(error, Transient) and error.after:
                    raise Throttled(str(error), error.after) from None
                raise ToolError(f"The call was not sent. {error}") from None
            if as_read and any(each.name == tool and not _is_read_only(each) for each in session.tools or ()):
                raise ToolError("The call was not sent: the server no longer marks this tool read-only. Ask again.")
            try:
                result = await session.call(tool, arguments)
            except Exception as error:
                unknown = f"the MCP server {self.name} gave no result ({redact(str(error), link.secrets)})"
                raise refusal(error, self.name, link.secrets) or ConnectionError(unknown) from None
        files = Files(tool, keep=not result.is_error)
        # Nothing is masked on a guess, which would corrupt a file that the model reads and then writes back.
        text = redact(text_of(result, files), link.secrets, guess=False)
        if result.is_error:
            raise ReportedFailure(text or "The server reported an error, and gave no details.")
        return files.beside(text)


class _Tool(Callee):
    # Whatever goes wrong after the request has left, the server may have acted on it.
    unsure = (ConnectionError,)

    def __init__(
        self,
        name: str,
        listed: types.Tool,
        policy: Policy,
        send: Callable[[str, Arguments, Context], Awaitable[object]],
    ) -> None:
        parameters = SchemaParameters(listed.input_schema, sends_defaults=False)
        super().__init__(name, listed.description or "", parameters, approval=policy)
        self._send = partial(send, listed.name)
        self.listing = listed.model_dump(include={"title", "annotations", "icons", "meta"}, exclude_none=True)

    async def execute(self, arguments: dict[str, Any], ctx: Context) -> Any:
        return await self._send(cast(Native, arguments).json, ctx)


def _is_read_only(listed: types.Tool) -> bool:
    # `destructive_hint` is no guide: git_commit calls itself non-destructive.
    return bool(listed.annotations and listed.annotations.read_only_hint)


def _http(url: str, given: _Headers) -> tuple[str, Dial]:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise DefinitionError("an MCP server's URL needs http:// or https:// and a host")
    headers, secrets = as_headers(given)
    remember(*secrets, *revealed(dict(parse_qsl(parts.query)), http=True).secrets)
    # The server is named after its host alone, because some URLs have a token in their path.
    return parts.netloc.rpartition("@")[2], partial(over_http, url, headers)


def _stdio(
    command: str | Sequence[str | os.PathLike[str]],
    env: Mapping[str, str | SecretStr],
    cwd: str | os.PathLike[str] | None,
) -> tuple[str, Dial]:
    try:
        words = shlex.split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
    except (ValueError, TypeError) as error:
        raise DefinitionError(f"an MCP server's command cannot be read: {error}") from None
    if not words:
        raise DefinitionError("an MCP server needs a command or a URL")
    variables, secrets = revealed(env)
    remember(*secrets)
    server = StdioServerParameters(
        command=words[0],
        args=words[1:],
        env=variables,
        cwd=Path(cwd) if cwd else None,
        encoding_error_handler="replace",
    )
    # In `uvx mcp-server-git` it is the second word that names the server.
    name = next((word for word in (Path(word).name for word in words[:3]) if "mcp" in word), Path(words[0]).name)
    return name, partial(over_stdio, server)


def _offered_names(prefix: str, names: list[str]) -> dict[str, str]:
    """For each of the server's names, one that a model accepts and that no other tool has."""
    tidied = {name: re.sub(r"[^a-zA-Z0-9_-]", "_", prefix + name) for name in names}
    uses = Counter(tidied.values())
    # In a clash both get a suffix, so that a waiting call can never pass from one tool to the other.
    return {
        name: tidy
        if uses[tidy] == 1 and 0 < len(tidy) <= _NAME_CHARS
        else f"{tidy[: _NAME_CHARS - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        for name, tidy in tidied.items()
    }
