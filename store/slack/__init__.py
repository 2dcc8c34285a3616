"""What is to be sent to Slack, and what has been."""
