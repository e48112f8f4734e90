"""Tables in and out, and the files that hold results."""
