"""Finding the number of clusters."""
