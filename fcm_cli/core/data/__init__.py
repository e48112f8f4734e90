"""Rows, their column statistics, and seeded samples of them."""
