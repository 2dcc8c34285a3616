"""Starting a call, and making one attempt at it."""
