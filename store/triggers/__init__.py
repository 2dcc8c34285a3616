"""What triggers keep between their occasions."""
