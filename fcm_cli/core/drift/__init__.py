"""Drift: how new rows differ from those that a model was fitted on."""
