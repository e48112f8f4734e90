"""The kinds of file, other than plain text, and telling them apart."""
