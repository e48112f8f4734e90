"""From squared distances to memberships. Arrays are (k, n), and are worked on in place."""

from functools import lru_cache

import numpy as np

from fcm_cli.core.arrays import Floats

SAFE_TO_SQUARE = 1e120

MOST_BY_SQUARING = 32

# The table has 2^14 bins in each of 32 octaves. Within these powers it errs by under 1e-11.
BIN_BITS, OCTAVES = 14, 32
TABLED_POWERS = (1.2, 12)
WORTH_A_TABLE = 20_000  # numbers
# In double precision, NumPy vectorises `log` and `exp` only with AVX-512.
HAS_FAST_LOG = not {"AVX512F", "X86_V4"}.isdisjoint(
    np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())
)
_SHIFT = 52 - BIN_BITS
_FIRST_BIN = (1023 - OCTAVES) << BIN_BITS


def memberships(squared: Floats, m: float) -> Floats:
    """The memberships u, which sum to 1 for each row. `squared` is left as it is."""
    shares = _shares(_ratios(squared.copy(), squared.min(axis=0)), m)
    shares /= shares.sum(axis=0)
    return shares


def center_weights(squared: Floats, weights: Floats, m: float) -> tuple[Floats, float]:
    """w·u^m, written over `squared`, and these rows' part of E.

    With r = nearest / d², a = r^(1/(m−1)) and s = Σa: u^m = r·a / s^m, and a row adds
    nearest / s^(m−1) to E. So the k × n array is raised to a power only once.
    """
    if m == 2:
        # Here plain reciprocals serve as r, unless a row is so near or far that r² leaves range.
        with np.errstate(divide="ignore", over="ignore"):
            sums = np.divide(1, squared, out=squared).sum(axis=0)
            if float(sums.min()) > 1 / SAFE_TO_SQUARE and float(sums.max()) < SAFE_TO_SQUARE:
                errors = weights / sums
                squared *= squared
                squared *= np.divide(errors, sums, out=sums)
                return squared, float(errors.sum())
            np.divide(1, squared, out=squared)

    nearest = squared.min(axis=0)
    if m == 1:
        is_nearest = squared == nearest
        has_ties = np.count_nonzero(is_nearest) > len(nearest)  # which share their row
        np.copyto(squared, is_nearest)
        squared *= weights / squared.sum(axis=0) if has_ties else weights
        return squared, float(weights @ nearest)
    ratios = _ratios(squared, nearest)
    shares = _shares(ratios, m)
    sums = shares.sum(axis=0)
    factors = weights * raised(1 / sums, m - 1)
    ratios *= shares
    ratios *= factors / sums
    return ratios, float(factors @ nearest)


def _ratios(squared: Floats, nearest: Floats) -> Floats:
    """nearest / d². It lies in [0, 1], so no power of it overflows."""
    if nearest.all():
        return np.divide(nearest, squared, out=squared)
    on_center = squared == 0
    np.divide(nearest, squared, out=squared, where=~on_center)
    squared[on_center] = 1
    return squared


def _shares(ratios: Floats, m: float) -> Floats:
    """ratios^(1/(m−1)). For m = 2 this is `ratios` itself."""
    if m == 1:
        hard: Floats = (ratios == 1).astype(float)
        return hard
    return raised(ratios, 1 / (m - 1))


def raised(bases: Floats, power: float) -> Floats:
    """Powers of numbers in [0, 1]. NumPy's `pow` would take longer than the rest of a pass.

    For a power of 1 this is `bases` itself.
    """
    if power <= MOST_BY_SQUARING and abs(power - round(power)) < 1e-13 * power:
        return _by_squaring(bases, round(power))
    is_tabled = TABLED_POWERS[0] <= power <= TABLED_POWERS[1] and bases.size >= WORTH_A_TABLE
    if is_tabled and not (HAS_FAST_LOG or bases.itemsize == 4) and bases.min() >= 2.0**-OCTAVES:
        return _by_table(bases, power)
    with np.errstate(divide="ignore"):
        logs = np.log(bases)
    logs *= power
    return np.exp(logs, out=logs)


def _by_squaring(bases: Floats, power: int) -> Floats:
    result = bases
    for bit in f"{power:b}"[1:]:
        result = result * result
        if bit == "1":
            result *= bases
    return result


def _by_table(bases: Floats, power: float) -> Floats:
    """A float's leading bits are its bin's lower edge e, and x^p = e^p · (x/e)^p.

    x/e is so near 1 that a parabola gives its power. That needs only arithmetic, which NumPy
    vectorises on every processor.
    """
    table, vertex, height = _table(power)
    work = bases.view(np.int64) >> _SHIFT
    work -= _FIRST_BIN
    result = table.take(work, mode="clip")
    edges = np.bitwise_and(bases.view(np.int64), -1 << _SHIFT, out=work).view(np.float64)
    parabola = np.divide(bases, edges, out=edges)
    parabola -= vertex
    parabola *= parabola
    parabola += height
    result *= parabola
    return result


@lru_cache(maxsize=2)
def _table(power: float) -> tuple[Floats, float, float]:
    """c·e^p for each bin, and the v and h of Taylor's q^p ≈ c·((q − v)² + h)."""
    middle = 1 + 2.0 ** -(BIN_BITS + 1)
    curvature = power * (power - 1) / 2 * middle ** (power - 2)
    offset = middle / (power - 1)
    bins = _FIRST_BIN + np.arange((OCTAVES << BIN_BITS) + 1, dtype=np.int64)
    edges = (bins << _SHIFT).view(np.float64)
    return curvature * edges**power, middle - offset, middle**power / curvature - offset**2
