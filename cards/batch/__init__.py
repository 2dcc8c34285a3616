"""One card for several calls that are alike."""
