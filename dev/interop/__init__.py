"""Tries real programs of other makers against a bot. Run it with `python -m dev.interop`."""
