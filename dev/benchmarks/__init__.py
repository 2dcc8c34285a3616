"""Measures Signoff against its speed targets. See docs/internals/performance.md."""
