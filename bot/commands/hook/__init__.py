"""A coding agent's hook. It imports only click and the standard library."""
