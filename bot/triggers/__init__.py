"""Starting runs from schedules, webhooks and messages."""
