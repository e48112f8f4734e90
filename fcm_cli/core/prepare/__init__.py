"""From the table's columns to the space in which distances are measured."""
