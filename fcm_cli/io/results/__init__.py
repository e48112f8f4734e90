"""The tables that the commands write: centers, memberships and predictions."""
