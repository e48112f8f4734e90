"""No-answer codes, such as 99 on a scale of 1 to 5, or −999 among lengths."""

import numpy as np

from fcm_cli.core.arrays import Floats

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
POSITIVE = [*_NINES, *(n - 1 for n in _NINES), *(n - 2 for n in _NINES), 77, 88, 777, 888, 8888]
POSITIVE += [99.9, 999.9, 9999.9, 99.99, 999.99]
CODES = np.array([*POSITIVE, *np.negative(POSITIVE), -9, -999.25, -32767, -32768])

# Set by hand, so that 99 is a code beside 1 to 20, but not among ages or a few prices.
FAR_RANGES = 3
LEAST_VALUES = 4
SHORT_SCALE = 4


def missing_codes(values: Floats) -> list[float]:
    """The usual codes that lie far outside the rest of a column."""
    is_code = np.isin(values, CODES)
    rest = np.unique(values[~is_code])
    if not is_code.any() or not len(rest):
        return []
    candidates, low, high = np.unique(values[is_code]), rest[0], rest[-1]
    is_far = (candidates <= -99) & (low >= 0)
    if len(rest) >= LEAST_VALUES or 0 < high - low <= SHORT_SCALE:
        margin = FAR_RANGES * (high - low)
        is_far |= (candidates < low - margin) | (candidates > high + margin)
    found: list[float] = candidates[is_far].tolist()
    return found
