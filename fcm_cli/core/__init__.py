"""The mathematics. It prints nothing and opens nothing."""
