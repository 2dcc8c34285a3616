"""What each command does. cli.py declares their options, and imports one of these only to run it."""
