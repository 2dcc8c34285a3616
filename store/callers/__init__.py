"""What is kept for programs that call with a token."""
