"""What an admin can do in Slack."""
