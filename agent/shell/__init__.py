"""Policies for shell commands."""
