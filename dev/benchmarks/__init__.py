"""Measures Signoff against its speed targets. See docs/performance.md."""
