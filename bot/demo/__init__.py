"""`signoff demo`, and what stands in for a workspace and a model in it."""
