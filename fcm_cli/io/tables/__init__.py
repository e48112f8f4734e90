"""Tables in and out, and the features in them."""
