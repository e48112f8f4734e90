"""Fuzzy clustering for tables."""
