"""The commands that learn from past runs."""
