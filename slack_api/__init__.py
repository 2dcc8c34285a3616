"""Calls to Slack, for handlers, delivery and commands alike."""
