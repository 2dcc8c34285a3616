"""Runs every trial, or those that are named, as in `python -m dev.interop permits`."""

import importlib
import sys

TRIALS = ("mcp_clients", "permits", "coding_agents")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TRIALS):
        sys.exit(f"There is no trial {', '.join(sorted(unknown))}. There are {', '.join(TRIALS)}.")
    statuses = [importlib.import_module(f"dev.interop.{name}").main() for name in sys.argv[1:] or TRIALS]
    sys.exit(1 if any(statuses) else 0)
