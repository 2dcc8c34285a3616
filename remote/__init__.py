"""Asking a bot for permits from another process. It imports only the standard library."""
