"""The messages about a whole run."""
