"""Searches on a sample: for the start, m, the noise distance and the number of clusters."""
