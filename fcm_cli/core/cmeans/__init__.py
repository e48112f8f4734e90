"""The c-means loop, and what it is made of."""
