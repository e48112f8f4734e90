"""What the user asked for. None means: choose it from the data.

This module imports nothing heavy, so the command line takes its defaults and choices from here.
"""

from dataclasses import dataclass

SCALES = ("auto", "none", "standard", "range")
TRANSFORMS = ("auto", "none", "log")
ROW_SCALES = ("none", "standard", "unit")
WILD = ("drop", "keep")
MISSING = ("partial", "drop", "error")
SHAPES = ("sphere", "ellipsoid", "gaussian", "auto")
HULLS = ("sphere", "ellipsoid")
STARTS = ("auto", "kmeans++", "random", "uniform", "mountain", "subtractive")
METHODS = ("auto", "anneal", "density", "sweep")
RULE_STARTS = ("auto", "subtractive", "mountain", "fcm", "tree")
RULE_OUTPUTS = ("linear", "constant", "centers")

# Each index, and whether more of it is better.
INDICES = {
    "partition_coefficient": True,
    "modified_partition_coefficient": True,
    "partition_entropy": False,
    "xie_beni": False,
    "fukuyama_sugeno": False,
    "fuzzy_silhouette": True,
}


@dataclass(frozen=True)
class ReadSettings:
    """What cannot always be told from a text file."""

    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    transpose: bool = False
    na: tuple[str, ...] | None = None  # cells that count as missing, beyond the usual ones


@dataclass(frozen=True)
class ColumnSettings:
    """Which columns are the features, and which holds the weights."""

    columns: tuple[str, ...] | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    weights: str | None = None  # empty for none, even in a refit


@dataclass(frozen=True)
class Stop:
    tol: float = 1e-9
    max_iter: int = 1000
    below: float | None = None


@dataclass(frozen=True)
class PrepareSettings:
    scale: str = "auto"
    transform: tuple[tuple[str, str], ...] = ()  # (columns, kind), with "" for all the others
    row_scale: str = "none"
    wild: str | None = None
    missing: str = "partial"
    na: tuple[str, ...] | None = None  # as the table was read


@dataclass(frozen=True)
class FitSettings(PrepareSettings):
    k: int | None = None
    m: float | None = None
    init: str = "auto"
    restarts: int | None = None
    stop: Stop = Stop()
    shape: str | None = None  # sphere in a fit, and auto where k is searched for
    noise: bool = False
    delta: float | None = None
    seed: int = 0
    min_membership: float = 0.0
    measure_stability: bool = False
    given: frozenset[str] = frozenset()  # the names of those that a refit must not take over


@dataclass(frozen=True)
class PeakSettings:
    """For `mountain` and `subtractive`."""

    k: int | None = None
    scale: str = "range"
    exponent: float = 1.0
    grid: int | None = None
    sigma: float | None = None
    radius: float | None = None
    squash: float = 1.25
    accept: float = 0.5
    reject: float = 0.15
    sample: float | None = None  # infinite for all rows
    seed: int = 0


@dataclass(frozen=True)
class CountSettings:
    """For `auto-k`."""

    method: str = "auto"
    min_k: int | None = None
    max_k: int | None = None
    start_k: int | None = None
    index: str = "fuzzy_silhouette"
    min_size: int | None = None
    uniformity: float = 1 / 3
    separability: str = "sphere"


@dataclass(frozen=True)
class RuleSettings:
    k: int | None = None
    radius: float | None = None
    init: str = "auto"
    output: str = "linear"
    readable: bool = False
    classify: bool | None = None
    transform: str = "auto"
    tune: int | None = None
    ridge: float | None = None
    scale: str = "range"
    seed: int = 0
