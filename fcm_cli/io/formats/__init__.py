"""Each kind of file as a source of rows, and opening any of them as a table."""
