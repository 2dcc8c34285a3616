"""Company-wide limits on when calls may start: freezes and windows."""
