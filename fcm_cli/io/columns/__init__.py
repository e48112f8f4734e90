"""What each column of a table holds, and which of them are its features."""
