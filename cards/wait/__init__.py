"""The card of one wait."""
