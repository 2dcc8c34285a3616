"""The commands that stop agents and show what they can do."""
