"""The approval cycle, once for each framework. Each runs as a process in an environment of its own."""
