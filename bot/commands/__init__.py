"""What each command does. The modules of `cli` declare their options, and import one of these only to run it."""
