"""From a log or a long table to one row for each thing."""
