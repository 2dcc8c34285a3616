"""The processes, agents and people that the benchmarks share."""
