"""Tries other frameworks' MCP clients against a bot. Run it with `python -m dev.interop`."""
