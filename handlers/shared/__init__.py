"""What clicks, forms, commands and messages share."""
