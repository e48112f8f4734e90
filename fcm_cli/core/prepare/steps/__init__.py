"""The steps of a preparation, one to a file."""
