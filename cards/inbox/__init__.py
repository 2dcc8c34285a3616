"""What one person is shown of many runs: Home, lists and reminders."""
