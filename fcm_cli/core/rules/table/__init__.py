"""Rules on a table: categories, long tails and gaps on the way in, and classes on the way out."""
