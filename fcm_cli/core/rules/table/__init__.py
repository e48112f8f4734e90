"""Rules on a table: categories, long tails and missing cells go in, and classes come out."""
