"""Block Kit itself: blocks, escaping, forms and size limits."""
