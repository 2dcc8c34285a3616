"""The chaos suite: real replicas under load and faults, judged by a ledger that they cannot take back."""
