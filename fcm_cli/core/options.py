"""What a user can ask for. A field is an option of the same name; None leaves it to the data.

The groups come first, and then what each call takes.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fcm_cli.core import option_types as types
from fcm_cli.core.errors import OptionError
from fcm_cli.core.limits import (
    MAX_CLUSTERS,
    MAX_COLUMNS,
    MAX_ROUNDS,
    MAX_RULES,
    READABLE_CONDITIONS,
    READABLE_RULES,
)
from fcm_cli.core.option_base import Options, Section, option
from fcm_cli.core.option_types import COUNT, FRACTION, NATURAL, POSITIVE, Number, OneOf

MAIN, FEATURES, PREPARATION = Section.MAIN, Section.FEATURES, Section.PREPARATION
METHOD, FILES, IMAGES, MACHINE = Section.METHOD, Section.FILES, Section.IMAGES, Section.MACHINE

SCALES = ("auto", "none", "standard", "range")
ROW_SCALES = ("none", "standard", "unit")
MISSING = ("partial", "drop", "error")
SHAPES = ("sphere", "ellipsoid", "gaussian", "auto")
STARTS = ("auto", "kmeans++", "random", "uniform", "mountain", "subtractive")
TIME_PARTS = ("date", "year", "quarter", "month", "week", "weekday", "hour", "time")
RULE_OUTPUTS = ("linear", "constant", "centers")
# Each index, and whether more of it is better.
INDICES = {
    "partition_coefficient": True,
    "modified_partition_coefficient": True,
    "partition_entropy": False,
    "xie_beni": False,
    "fukuyama_sugeno": False,
    "fuzzy_silhouette": True,
    "fpi": False,
    "nce": False,
}
# The kinds of drift.
BROKEN = ("rows", "missing", "unseen", "constant", "range")
MOVED = ("column", "shares", "outliers")
CLUSTERS = Number(1, MAX_CLUSTERS, whole=True)


def _k(check: Number, help: str, otherwise: str = "") -> Any:
    return option(check, MAIN, help, "K", otherwise, flags=("-k", "--clusters"))


def _m(check: Any, more: str = "") -> Any:
    help = f"1 is hard k-means; more is fuzzier.{more}"
    return option(check, MAIN, help, "M|auto", "auto", flags=("-m", "--fuzziness"))


def _scale(choices: tuple[str, ...], default: str) -> Any:
    return option(
        OneOf(*choices), PREPARATION, "How to put the columns on one footing.", default=default
    )


def _missing(default: str | None = "partial", otherwise: str = "") -> Any:
    help = "For a row with missing cells: use the cells it has, leave it out, or stop."
    return option(OneOf(*MISSING), PREPARATION, help, otherwise=otherwise, default=default)


def _min_membership() -> Any:
    help = "Leave `cluster` empty where the largest membership is below U."
    return option(FRACTION, METHOD, help, "U", default=0.0)


def _keep() -> Any:
    help = "The input columns to pass through."
    return option(types.names, FILES, help, "all|none|COLS", default=("all",))


def _stream_format() -> Any:
    # FCM_FORMAT is for a run, and must not change what a pipe gets.
    forms, help = OneOf("csv", "tsv", "jsonl"), "Of the rows on stdout."
    return option(forms, FILES, help, otherwise="csv", has_variable=False)


def _seed() -> Any:
    return option(NATURAL, METHOD, "Seeds every random choice.", "N", default=0)


@dataclass(frozen=True)
class ReadOptions(Options):
    """How to read a file, where that cannot always be detected."""

    delimiter: str | None = option(types.delimiter, FILES, "A character, tab or space.", "CHAR")
    decimal: str | None = option(OneOf(".", ","), FILES, "The decimal mark.")
    thousands: str | None = option(OneOf(",", ".", " ", "'"), FILES, "The thousands mark.")
    encoding: str = option(
        types.encoding, FILES, "The text's encoding.", "NAME", "UTF-8", default="utf-8-sig"
    )
    header: bool | None = option(
        types.flag,
        FILES,
        "Whether the first line names the columns.",
        flags=("--header/--no-header",),
    )
    skip_rows: int | None = option(NATURAL, FILES, "Lines to skip at the top.", "N")
    skip_under_header: int | None = option(
        NATURAL, FILES, "Lines to skip under the header, such as units.", "N"
    )
    skip_footer: int | None = option(NATURAL, FILES, "Lines to skip at the end.", "N")
    sheet: str | None = option(
        types.text, FILES, "A workbook's sheet, by name or by number from 1.", "NAME"
    )
    transpose: bool = option(
        types.flag, FILES, "The table has a sample in each column.", default=False
    )
    na: tuple[str, ...] | None = option(
        types.codes,
        FILES,
        "Codes for a missing cell, as -999,unknown.",
        "VALUES|none",
        otherwise="99, -999 and the like, where they cannot be values",
    )
    strip: tuple[str, ...] = option(
        types.names,
        FILES,
        "Notes or units to ignore after a number, as e,p or kg.",
        "TEXTS",
        default=(),
    )
    image: bool = option(
        types.flag,
        IMAGES,
        "An array of two axes is an image, and a folder's tables are not read.",
        default=False,
    )
    mask: Any = option(
        types.layer,
        IMAGES,
        "Cluster the pixels where this image is not 0.",
        "FILE|none",
        otherwise="all that have data, less the background of a volume or a scene",
    )
    band: tuple[Any, ...] = option(
        types.layers,
        IMAGES,
        "Add the bands of another file. The coarser is resampled. Repeat it for each.",
        "FILE",
        repeats=True,
        default=(),
    )
    max_columns: int = MAX_COLUMNS  # no option: a run's own files have more columns than its input

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decimal and self.decimal == self.thousands:
            raise OptionError("", "`decimal` and `thousands` need different marks.")


@dataclass(frozen=True)
class ColumnOptions(Options):
    """Which columns are the features, and which holds the weights."""

    columns: tuple[str, ...] | None = option(
        types.names,
        FEATURES,
        "The features: names, ranges as a:c, or patterns as 't_*'.",
        "COLS",
        otherwise="the numbers, less identifiers and labels; and the categories, if they are more",
    )
    include: tuple[str, ...] = option(
        types.names, FEATURES, "Add these to the default features.", "COLS", default=()
    )
    exclude: tuple[str, ...] = option(
        types.names, FEATURES, "Columns that are not features.", "COLS", default=()
    )
    weights: str | None = option(
        types.text, FEATURES, "A column of row weights. '' drops those of a refit.", "COL"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.columns == ():
            raise OptionError("", "`columns` needs at least one name.")


@dataclass(frozen=True)
class Stop:
    """When c-means ends."""

    tol: float = 1e-9
    max_iter: int = 1000
    below: float | None = None


@dataclass(frozen=True)
class PrepareOptions(Options):
    """How the features are brought into the space where distances are measured."""

    scale: str = _scale(SCALES, "auto")
    transform: Mapping[str, str] = option(
        types.transforms,
        PREPARATION,
        "auto, none or log, or by column, as income=log,age=none. "
        "hour=cycle:24 is for a column that repeats after 24, and uses=split for several answers "
        "in a cell.",
        "HOW",
        otherwise="auto; none with --scale or --row-scale",
        default={},
    )
    order: tuple[tuple[str, ...], ...] | None = option(
        types.orders,
        PREPARATION,
        "Levels from the lowest, as never,rarely,often. A category that has no others "
        "becomes their ranks. Repeat it for each scale.",
        "LEVELS|none",
        otherwise="rank ordered categoricals",
        repeats=True,
    )
    row_scale: str = option(
        OneOf(*ROW_SCALES),
        PREPARATION,
        "Give each row mean 0 and deviation 1, or length 1, so that its shape counts.",
        default="none",
    )
    wild: str | None = option(
        OneOf("drop", "keep"),
        PREPARATION,
        "For a few rows far from all others: leave them out of the fit as outliers, or fit them.",
        otherwise="drop; keep with --scale none",
    )
    missing: str = _missing()
    na: tuple[str, ...] | None = option(types.codes)  # as in reading
    bias_field: bool = option(
        types.flag,
        IMAGES,
        "Correct each image for uneven light: divide it by a smooth field, which is estimated.",
        flags=("--bias-field/--no-bias-field",),
        default=False,
    )

    @property
    def drops_wild(self) -> bool:
        """Are wild rows left out of the fit? By default they are, except with `scale=none`."""
        return self.wild == "drop" if self.wild else self.scale != "none"

    @property
    def split(self) -> list[str]:
        """The columns, or patterns of them, that hold several answers in a cell."""
        return [name for name, kind in self.transform.items() if kind == "split"]


@dataclass(frozen=True)
class ClusterOptions(PrepareOptions):
    """The options of a c-means fit, with those of its preparation."""

    k: int | None = _k(CLUSTERS, "The number of clusters. `fcm auto-k` finds it.")
    m: float | None = _m(Number(1, words={"auto": None}))
    init: str = option(OneOf(*STARTS), default="auto")  # or "given", for centers or an earlier run
    restarts: int | None = option(COUNT, METHOD, "Keep the best of N starts.", "N")
    shape: str | None = option(
        OneOf(*SHAPES),
        METHOD,
        "Round, ellipsoids of equal volume, Gaussians with their own size and spread, "
        "or the choice between round and Gaussian.",
        otherwise="fit sphere, auto-k auto",
    )
    noise: bool | float = option(
        types.noise,
        METHOD,
        "Add a noise cluster at distance DELTA from every row. "
        "DELTA is auto by default; none leaves the cluster out of a refit.",
        "[DELTA]",
        default=False,
    )
    tol: float = option(
        FRACTION,
        METHOD,
        "Stop when E falls by at most this share. 0 runs exactly --max-iter iterations.",
        "T",
        default=Stop.tol,
    )
    max_iter: int = option(COUNT, METHOD, "Stop after N iterations.", "N", default=Stop.max_iter)
    stop_below: float | None = option(
        Number(0, 1e300), METHOD, "Stop when the error is below E.", "E"
    )
    min_membership: float = _min_membership()
    seed: int = _seed()
    stability: bool = option(types.flag, default=True)  # whether to measure it
    smooth: int | str = option(
        Number(0, MAX_ROUNDS, whole=True, words={"auto": "auto"}),
        IMAGES,
        "auto lets neighbours outvote a label that noise leaves in doubt. "
        "N averages each membership N times over its neighbours, and 0 is plain c-means.",
        "auto|N",
        default="auto",
    )
    coordinates: tuple[str, ...] = option(
        types.coordinates,
        IMAGES,
        "The columns that place a table's points, as x,y. They give the neighbours.",
        "COLS",
        default=(),
    )

    @property
    def stop(self) -> Stop:
        """When the final fit stops."""
        return Stop(self.tol, self.max_iter, self.stop_below)

    @property
    def delta(self) -> float | None:
        """The noise distance, if one was given."""
        return None if isinstance(self.noise, bool) else self.noise


@dataclass(frozen=True)
class PeakOptions(Options):
    """The options of mountain and subtractive grouping."""

    k: int | None = _k(CLUSTERS, "How many centers to find.", "by Chiu's rule")
    scale: str = _scale(SCALES[1:], "range")
    exponent: float = option(
        Number(0.01, 100), METHOD, "The kernel is exp(-distance^(2B) / width).", "B", default=1.0
    )
    grid: int | None = option(Number(2, whole=True), METHOD, "Nodes a column.", "N", "from sigma")
    sigma: float | None = option(
        POSITIVE, METHOD, "The kernel's width, in scaled units.", "S", "from K"
    )
    radius: float | None = option(
        POSITIVE, METHOD, "A cluster's radius, in scaled units.", "R", "0.5, or from K"
    )
    squash: float = option(
        Number(1, 1000), METHOD, "A center levels the potential out to Q radii.", "Q", default=1.25
    )
    accept: float = option(
        FRACTION,
        METHOD,
        "Without -k: take any peak above this share of the first.",
        "A",
        default=0.5,
    )
    reject: float = option(
        FRACTION, METHOD, "Without -k: stop at this share of the first peak.", "R", default=0.15
    )
    sample: int | None = option(
        Number(1, whole=True, words={"all": sys.maxsize}),
        METHOD,
        "Use about N seeded rows.",
        "N|all",
        "20000",
    )
    seed: int = _seed()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reject > self.accept:
            raise OptionError("", "`reject` cannot be above `accept`.")

    def unused(self) -> dict[str, str]:
        """`accept` and `reject` have no effect if k is given: they only decide the count."""
        reason = "finds the count, so it cannot go with `k`"
        return dict.fromkeys(("accept", "reject"), reason) if self.k else {}


@dataclass(frozen=True)
class CountOptions(Options):
    """The options of the search for k."""

    method: str = option(
        OneOf("auto", "anneal", "density", "sweep"), METHOD, "How to search.", default="auto"
    )
    min_k: int | None = option(CLUSTERS, MAIN, "The fewest clusters.", "A", "1; sweep: 2")
    max_k: int | None = option(CLUSTERS, MAIN, "The most clusters.", "B", "200; sweep: 20")
    start_k: int | None = option(
        CLUSTERS, METHOD, "The clusters to start from.", "K", "anneal 20, density 2"
    )
    index: str = option(
        OneOf(*INDICES),
        METHOD,
        f"What sweep chooses by: {', '.join(INDICES)}.",
        "NAME",
        default="fuzzy_silhouette",
    )
    min_size: int | None = option(
        COUNT,
        METHOD,
        "The fewest rows in a cluster.",
        "N",
        "5, less in tiny tables; of segments, 2%",
    )
    uniformity: float = option(
        FRACTION,
        METHOD,
        "anneal splits a cluster whose mean distance is under F radii.",
        "F",
        "1/3",
        default=1 / 3,
    )
    separability: str = option(
        OneOf("sphere", "ellipsoid"),
        METHOD,
        "anneal merges clusters whose hulls of this shape overlap.",
        default="sphere",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        bounds = [k for k in (self.min_k, self.start_k, self.max_k) if k]
        if bounds != sorted(bounds):
            raise OptionError("", "`min_k`, `start_k` and `max_k` must not fall, in that order.")

    def unused(self) -> dict[str, str]:
        """The options that belong to other methods than the chosen one."""
        methods_of = {
            "start_k": ("anneal", "density"),
            "index": ("sweep",),
            "uniformity": ("anneal",),
            "separability": ("anneal",),
        }
        return {
            name: "needs " + " or ".join(f"`method={method}`" for method in methods)
            for name, methods in methods_of.items()
            if self.method not in methods
        }


@dataclass(frozen=True)
class RuleOptions(Options):
    """The options for learning rules."""

    k: int | None = _k(Number(1, MAX_RULES, whole=True), "The number of rules.", "by validation")
    radius: float | None = option(
        POSITIVE,
        METHOD,
        "A cluster's radius, in scaled units. Without -k it also decides the number of rules.",
        "R",
    )
    init: str = option(
        OneOf("auto", "subtractive", "mountain", "fcm", "tree"),
        METHOD,
        "Where the centers come from. `auto` is subtractive or tree, by validation.",
        default="auto",
    )
    output: str = option(
        OneOf(*RULE_OUTPUTS),
        METHOD,
        "A rule's THEN part: linear or constant by least squares, or straight from its center.",
        default="linear",
    )
    readable: bool = option(
        types.flag,
        MAIN,
        f"At most {READABLE_RULES} rules, each with a constant output and at most "
        f"{READABLE_CONDITIONS} conditions.",
        default=False,
    )
    classify: bool | None = option(
        types.flag,
        FEATURES,
        "Take the target's numbers as classes.",
        otherwise="if its name is class, label or such",
        flags=("--classify/--no-classify",),
    )
    transform: str = option(
        OneOf("auto", "none"),
        PREPARATION,
        "`auto` takes the logarithm of skewed columns where validation gains by it.",
        default="auto",
    )
    tune: int | None = option(
        NATURAL, METHOD, "Steps that tune centers, widths and exponents.", "STEPS", "by validation"
    )
    ridge: float | None = option(
        Number(0), METHOD, "The penalty on the THEN parts.", "L", "by validation"
    )
    scale: str = _scale(SCALES[1:], "range")
    missing: str = _missing()
    seed: int = _seed()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.readable and (self.k or 0) > READABLE_RULES:
            raise OptionError("", f"`readable` gives at most {READABLE_RULES} rules. Lower `k`.")

    def unused(self) -> dict[str, str]:
        """The options that `readable`, `output` or `init` leaves without effect."""
        if self.readable:
            return dict.fromkeys(("radius", "init", "output"), "is decided by `readable`")
        idle = {"ridge": "`output=centers`"} if self.output == "centers" else {}
        idle |= {"radius": "`init=tree`"} if self.init == "tree" else {}
        return {name: f"has nothing to act on with {other}" for name, other in idle.items()}


@dataclass(frozen=True)
class ModelOptions(CountOptions, ClusterOptions, ColumnOptions):
    """Those that a model stores, and a refit takes over."""


@dataclass(frozen=True)
class JobOptions(ReadOptions):
    """Those of every call that reads a table."""

    threads: int | None = option(
        Number(1, 1024, whole=True), MACHINE, "Never changes a result.", "N", "the usable cores"
    )


@dataclass(frozen=True)
class FitOptions(JobOptions, ClusterOptions, ColumnOptions):
    """Those of `fit`, with where the rows are meanwhile, and how the memberships are written."""

    keep: tuple[str, ...] = _keep()
    format: str | None = option(
        OneOf("csv", "parquet", "jsonl"),
        FILES,
        "Of the memberships.",
        otherwise="csv; parquet with --scheduler",
    )
    memory: int | None = option(
        types.size,
        MACHINE,
        "Rows past this wait on disk, in TMPDIR.",
        "SIZE",
        otherwise="half of what is available; for an image, at most 384M",
    )
    scheduler: str | None = option(
        types.text, MACHINE, "Fit a Parquet table on a Dask cluster.", "ADDRESS|local"
    )
    means: bool = option(
        types.flag, default=False
    )  # whether it is to be shown, without a run folder
    checksum: bool = option(types.flag, default=True)  # whether the summary gets that of the input

    @property
    def memberships_form(self) -> str:
        """The format of the memberships."""
        return self.format or ("parquet" if self.scheduler else "csv")


@dataclass(frozen=True)
class AutoKOptions(FitOptions, ModelOptions):
    """Those of `auto-k`, where m may also be several values for the sweep to try."""

    m: Any = _m(types.fuzzinesses, " sweep takes several, as 1.3,1.5,2.")


@dataclass(frozen=True)
class InitOptions(JobOptions, ColumnOptions, PeakOptions, PrepareOptions):
    """Those of `init`."""


@dataclass(frozen=True)
class FitRulesOptions(JobOptions, ColumnOptions, RuleOptions):
    """Those of `rules fit`."""


@dataclass(frozen=True)
class NewRowOptions(JobOptions):
    """How new rows are written, and when they differ enough from training to be warned of."""

    keep: tuple[str, ...] = _keep()
    format: str | None = _stream_format()
    fail_on_drift: bool = option(
        types.flag,
        MAIN,
        "Exit with 3 if the rows are broken, or have moved from training. "
        "Broken rows then replace no existing -o file.",
        default=False,
    )
    drift_ignore: tuple[str, ...] = option(
        types.names,
        METHOD,
        f"Columns and kinds that may differ. The kinds are broken ({', '.join(BROKEN)}) "
        f"and moved ({', '.join(MOVED)}).",
        "NAMES",
        default=(),
    )
    drift_threshold: float = option(
        FRACTION,
        METHOD,
        "The least change in a share of the rows. Up to 0.2, relative changes count too.",
        "SHARE",
        default=0.1,
    )


@dataclass(frozen=True)
class AssignOptions(NewRowOptions):
    """Those of `assign`."""

    min_membership: float = _min_membership()
    max_outliers: float | None = option(
        FRACTION, METHOD, "Exit with 3 if a larger share of the rows are outliers.", "FRACTION"
    )
    missing: str | None = _missing(None, "as in the fit")


@dataclass(frozen=True)
class PredictOptions(NewRowOptions):
    """Those of `rules predict`."""

    missing: str = _missing()


@dataclass(frozen=True)
class PivotOptions(JobOptions):
    """Those of `pivot`."""

    per: tuple[str, ...] = option(
        types.names,
        MAIN,
        f"The columns that name a thing. COL:PART takes a part of a time: {', '.join(TIME_PARTS)}.",
        "COLS",
        default=(),
    )
    value: str | None = option(types.text, MAIN, "The column to add up.", "COL")
    time: str | None = option(
        types.text, MAIN, "Give recency, tenure, frequency, total and mean, by these times.", "COL"
    )
    as_of: str | None = option(
        types.moment,
        MAIN,
        "Count back from here, and leave out later rows.",
        "TIME",
        "the last time",
    )
    last: float | None = option(POSITIVE, MAIN, "Only the rows of the last DAYS.", "DAYS")
    across: str | None = option(types.text, MAIN, "Give a column for each level.", "COL[:PART]")
    how: str | None = option(
        OneOf("sum", "mean", "count", "share"),
        MAIN,
        "What those columns hold.",
        otherwise="sum; count without --value",
    )
    day_first: bool = option(types.flag, FILES, "01/02/2024 is in February.", default=False)
    month_first: bool = option(types.flag, FILES, "01/02/2024 is in January.", default=False)
    format: str | None = _stream_format()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.per or not (self.time or self.across):
            raise OptionError("", "Give `per`, and `time` or `across` or both.")
        if self.how in ("sum", "mean") and not self.value:
            raise OptionError("", f"`how={self.how}` needs `value`.")
        if self.day_first and self.month_first:
            raise OptionError("", "Give only one of `day_first` and `month_first`.")

    def unused(self) -> dict[str, str]:
        """The options that belong to the other form."""
        idle = {} if self.time else dict.fromkeys(("as_of", "last"), "needs `time`")
        return idle | ({} if self.across else {"how": "needs `across`"})
