"""The errors by which an MCP server says that it did not start the tool. Any other leaves the outcome unknown."""

from collections.abc import Collection

from ..core.errors import Throttled, ToolError
from ..core.redaction import redact
from ..core.values import as_text
from ..models.tool_schemas import mapping, sequence
from .extras import extra
from .mcp_transports import TURNED_AWAY

with extra("mcp"):
    from mcp import MCPError, types

# The error codes that mean that the tool was not started, each with what to say beside the server's own words.
_BEFORE_THE_TOOL = {
    types.INVALID_PARAMS: "",
    types.METHOD_NOT_FOUND: "",
    types.HEADER_MISMATCH: "A header did not match the request.",
    types.MISSING_REQUIRED_CLIENT_CAPABILITY: "It needs a capability that Signoff does not offer.",
    types.UNSUPPORTED_PROTOCOL_VERSION: "It does not speak this version of the protocol.",
    types.URL_ELICITATION_REQUIRED: "A person must first open this address:",
}


def refusal(error: Exception, server: str, secrets: Collection[str]) -> ToolError | None:
    """The refusal that `error` stands for, if it is one. `secrets` are masked in it."""
    if not isinstance(error, MCPError):
        return None
    data = mapping(error.data)
    if data.get(TURNED_AWAY) == 429:
        return Throttled(f"The MCP server {server} is getting too many requests (HTTP 429).", data["after"])
    if TURNED_AWAY in data:
        return ToolError(redact(f"The server refused the call: {error}", secrets))
    if (meaning := _BEFORE_THE_TOOL.get(error.code)) is None:
        return None
    addresses = [as_text(mapping(each).get("url", "")) for each in sequence(data.get("elicitations"))]
    details = " ".join(addresses) or (as_text(data) if data else "")
    more = f" ({error.code}). {meaning} {details}".rstrip() if meaning else ""
    return ToolError(redact(f"The server refused the call: {error}{more}", secrets))
