"""What a company puts over all of its runs: freezes and windows."""
