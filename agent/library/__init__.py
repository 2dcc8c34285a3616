"""Runs in this process, with no Slack and no Redis."""
