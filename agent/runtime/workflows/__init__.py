"""Running a workflow again from the top, against its record."""
