"""Runs' journals, and all that is written with them."""
