"""The commands that reach a bot from outside. They import only click and the standard library."""
