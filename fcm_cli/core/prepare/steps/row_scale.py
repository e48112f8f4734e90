"""Scaling each row by itself, so that its shape counts and not its level."""

import numpy as np

from fcm_cli.core.arrays import Floats, squared_norms
from fcm_cli.core.limits import ROUNDING

# Set by hand, so that Iris and the satellite image get no hint, and expression levels do.
MANY_COLUMNS = 4
LEVEL_SHARE = 0.6


def scale_rows(values: Floats, how: str) -> Floats:
    """`standard` is that of Mfuzz (Futschik and Carlisle 2005). A flat row becomes missing."""
    seen = ~np.isnan(values)
    counts, filled = seen.sum(axis=1, keepdims=True), np.nan_to_num(values)
    sizes = np.abs(filled).max(axis=1, keepdims=True)
    if how == "standard":
        filled = seen * (filled - filled.sum(axis=1, keepdims=True) / np.maximum(counts, 1))
        lengths = np.sqrt(squared_norms(filled)[:, None] / np.maximum(counts - 1, 1))
    else:  # a row with missing cells gets the length that it would have had with them
        lengths = np.sqrt(squared_norms(filled)[:, None] * values.shape[1] / np.maximum(counts, 1))
    usable = seen & (lengths > ROUNDING * sizes)
    scaled: Floats = np.divide(filled, lengths, out=np.full_like(filled, np.nan), where=usable)
    return scaled


def differ_mostly_in_level(values: Floats) -> bool:
    """Do the rows' own means hold most of the variance of these alike columns?"""
    whole = values[~np.isnan(values).any(axis=1)]
    if whole.shape[1] < MANY_COLUMNS or len(whole) < 2:
        return False
    return bool(whole.mean(axis=1).var() > LEVEL_SHARE * whole.var(axis=0).mean())
