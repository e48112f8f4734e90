"""Rules on a table: categories, long tails and missing cells on the way in, and classes on the way out."""
