"""What is kept across all runs: freezes, what replicas serve, and what models have used."""
