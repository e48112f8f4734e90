"""Fuzzy rules that predict, built from clusters of the joined inputs and targets."""
