"""Reading tables, and finding the features in them."""
