"""Reading a message that someone has written."""
