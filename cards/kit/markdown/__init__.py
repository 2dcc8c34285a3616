"""A model's Markdown as Slack's blocks."""
