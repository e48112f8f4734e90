"""A whole clustering: choose, fit, describe, and label new rows."""
