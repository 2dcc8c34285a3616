"""Taking runs from a queue under a lease, for the worker and for delivery."""
