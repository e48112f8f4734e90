"""What a user can ask for. A field is an option of the same name; None leaves it to the data.

Each field's type names the check of its values, which serves the command line, Python and model
files alike. This module imports nothing heavy, so `--help` can use it.
"""

import difflib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Self, cast

from fcm_cli.core import option_types as types
from fcm_cli.core.errors import SettingsError
from fcm_cli.core.limits import MAX_CLUSTERS, MAX_ROUNDS, MAX_RULES, READABLE_RULES
from fcm_cli.core.option_types import COUNT, FRACTION, NATURAL, POSITIVE, Number, OneOf

SCALES = ("auto", "none", "standard", "range")
ROW_SCALES = ("none", "standard", "unit")
MISSING = ("partial", "drop", "error")
SHAPES = ("sphere", "ellipsoid", "gaussian", "auto")
STARTS = ("auto", "kmeans++", "random", "uniform", "mountain", "subtractive")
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

Options = dict[str, Any]  # those that were given, by name and checked


@dataclass(frozen=True)
class Settings:
    """A group of options, each a field whose annotation holds its check."""

    @classmethod
    def checks(cls) -> dict[str, Callable[[Any], Any]]:
        """For each option, the function that checks a value and gives it in one form."""
        return {each.name: cast(Any, each.type).__metadata__[0] for each in fields(cls)}

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From those of the checked `options` that belong to this group."""
        return cls(**{name: options[name] for name in cls.checks() if name in options})

    def unused(self) -> dict[str, str]:
        """The options that would have no effect beside the others, each with the reason."""
        return {}


def checked(given: Mapping[str, Any], *groups: type[Settings]) -> Options:
    """The options that are not None, each checked by its group, and in the groups' order."""
    checks = {name: check for group in groups for name, check in group.checks().items()}
    for name in given.keys() - checks.keys():
        near = "".join(f" Did you mean '{n}'?" for n in difflib.get_close_matches(name, checks, 1))
        raise TypeError(f"There is no option '{name}' here.{near}")
    options = {}
    for name in (name for name in checks if given.get(name) is not None):
        try:
            options[name] = checks[name](given[name])
        except ValueError as error:
            raise SettingsError(str(error), f"Check `{name}`.") from None
    for group in groups:
        for name, reason in group.of(options).unused().items():
            if name in options:
                raise SettingsError("", f"`{name}` {reason}.")
    return options


@dataclass(frozen=True)
class ReadSettings(Settings):
    """How to read a file, where that cannot always be detected."""

    delimiter: Annotated[str | None, types.delimiter] = None
    decimal: Annotated[str | None, OneOf(".", ",")] = None
    thousands: Annotated[str | None, OneOf(",", ".", " ", "'")] = None
    encoding: Annotated[str, types.encoding] = "utf-8-sig"
    header: Annotated[bool | None, types.flag] = None
    skip_rows: Annotated[int | None, NATURAL] = None
    skip_under_header: Annotated[int | None, NATURAL] = None
    skip_footer: Annotated[int | None, NATURAL] = None
    sheet: Annotated[str | None, types.text] = None
    transpose: Annotated[bool, types.flag] = False
    na: Annotated[tuple[str, ...] | None, types.codes] = None  # beyond the usual missing cells
    strip: Annotated[tuple[str, ...], types.names] = ()  # from the end of numbers
    image: Annotated[bool, types.flag] = False  # an array of two axes is one
    mask: Annotated[Any, types.layer] = None  # a path, an array, or "none"
    band: Annotated[tuple[Any, ...], types.layers] = ()

    def __post_init__(self) -> None:
        if self.decimal and self.decimal == self.thousands:
            raise SettingsError("", "`decimal` and `thousands` need different marks.")


@dataclass(frozen=True)
class ColumnSettings(Settings):
    """Which columns are the features, and which holds the weights."""

    columns: Annotated[tuple[str, ...] | None, types.names] = None
    include: Annotated[tuple[str, ...], types.names] = ()
    exclude: Annotated[tuple[str, ...], types.names] = ()
    weights: Annotated[str | None, types.text] = None  # empty for none, even in a refit

    def __post_init__(self) -> None:
        if self.columns == ():
            raise SettingsError("", "`columns` needs at least one name.")


@dataclass(frozen=True)
class MachineSettings(Settings):
    """How much of the machine to use. It never changes a result."""

    threads: Annotated[int | None, Number(1, 1024, whole=True)] = None


@dataclass(frozen=True)
class LabelSettings(Settings):
    """The table of labelled rows."""

    keep: Annotated[tuple[str, ...], types.names] = ("all",)


@dataclass(frozen=True)
class RunSettings(LabelSettings):
    """Where the rows are during a fit, and how its memberships are written."""

    format: Annotated[str | None, OneOf("csv", "parquet", "jsonl")] = None
    memory: Annotated[int | None, types.size] = None
    scheduler: Annotated[str | None, types.text] = None
    checksum: Annotated[bool, types.flag] = True  # whether the summary gets that of the input


@dataclass(frozen=True)
class StreamSettings(LabelSettings):
    """The table of labelled rows, where it is the command's result."""

    format: Annotated[str | None, OneOf("csv", "tsv", "jsonl")] = None


@dataclass(frozen=True)
class DriftSettings(StreamSettings):
    """When new rows differ enough from the training rows to be warned of."""

    fail_on_drift: Annotated[bool, types.flag] = False
    drift_ignore: Annotated[tuple[str, ...], types.names] = ()
    drift_threshold: Annotated[float, FRACTION] = 0.1


@dataclass(frozen=True)
class AssignSettings(DriftSettings):
    """How to label new rows, and when to call the result doubtful."""

    min_membership: Annotated[float, FRACTION] = 0.0
    max_outliers: Annotated[float | None, FRACTION] = None
    missing: Annotated[str | None, OneOf(*MISSING)] = None


@dataclass(frozen=True)
class Stop:
    """When c-means ends."""

    tol: float = 1e-9
    max_iter: int = 1000
    below: float | None = None


@dataclass(frozen=True)
class PrepareSettings(Settings):
    """How the features are brought into the space where distances are measured."""

    scale: Annotated[str, OneOf(*SCALES)] = "auto"
    transform: Annotated[Mapping[str, str], types.transforms] = field(default_factory=dict)
    order: Annotated[tuple[tuple[str, ...], ...] | None, types.orders] = None
    row_scale: Annotated[str, OneOf(*ROW_SCALES)] = "none"
    wild: Annotated[str | None, OneOf("drop", "keep")] = None
    missing: Annotated[str, OneOf(*MISSING)] = "partial"
    na: Annotated[tuple[str, ...] | None, types.codes] = None

    @property
    def drops_wild(self) -> bool:
        """Are wild rows left out of the fit? By default they are, except with `scale=none`."""
        return self.wild == "drop" if self.wild else self.scale != "none"


@dataclass(frozen=True)
class FitSettings(PrepareSettings):
    """The options of a c-means fit, with those of its preparation."""

    k: Annotated[int | None, CLUSTERS] = None
    m: Annotated[float | None, Number(1, words={"auto": None})] = None
    init: Annotated[str, OneOf(*STARTS)] = "auto"  # or "given", for centers or an earlier run
    restarts: Annotated[int | None, COUNT] = None
    shape: Annotated[str | None, OneOf(*SHAPES)] = None  # sphere in a fit, and auto in auto-k
    noise: Annotated[bool | float, types.noise] = False
    tol: Annotated[float, FRACTION] = Stop.tol
    max_iter: Annotated[int, COUNT] = Stop.max_iter
    stop_below: Annotated[float | None, Number(0, 1e300)] = None
    min_membership: Annotated[float, FRACTION] = 0.0
    seed: Annotated[int, NATURAL] = 0
    stability: Annotated[bool, types.flag] = True  # whether to measure it

    @property
    def stop(self) -> Stop:
        """When the final fit stops."""
        return Stop(self.tol, self.max_iter, self.stop_below)

    @property
    def delta(self) -> float | None:
        """The noise distance, if one was given."""
        return None if isinstance(self.noise, bool) else self.noise


@dataclass(frozen=True)
class SmoothSettings(Settings):
    """Which rows are neighbours, and whether they vote or their memberships are averaged."""

    smooth: Annotated[int | str, Number(0, MAX_ROUNDS, whole=True, words={"auto": "auto"})] = "auto"
    coordinates: Annotated[tuple[str, ...], types.coordinates] = ()


@dataclass(frozen=True)
class PeakSettings(Settings):
    """The options of mountain and subtractive grouping."""

    k: Annotated[int | None, CLUSTERS] = None
    scale: Annotated[str, OneOf(*SCALES[1:])] = "range"
    exponent: Annotated[float, Number(0.01, 100)] = 1.0
    grid: Annotated[int | None, Number(2, whole=True)] = None
    sigma: Annotated[float | None, POSITIVE] = None
    radius: Annotated[float | None, POSITIVE] = None
    squash: Annotated[float, Number(1, 1000)] = 1.25
    accept: Annotated[float, FRACTION] = 0.5
    reject: Annotated[float, FRACTION] = 0.15
    sample: Annotated[int | None, Number(1, whole=True, words={"all": sys.maxsize})] = None
    seed: Annotated[int, NATURAL] = 0

    def __post_init__(self) -> None:
        if self.reject > self.accept:
            raise SettingsError("", "`reject` cannot be above `accept`.")

    def unused(self) -> dict[str, str]:
        """`accept` and `reject` have no effect if k is given: they only decide the count."""
        reason = "finds the count, so it cannot go with `k`"
        return dict.fromkeys(("accept", "reject"), reason) if self.k else {}


@dataclass(frozen=True)
class CountSettings(Settings):
    """The options of the search for k."""

    method: Annotated[str, OneOf("auto", "anneal", "density", "sweep")] = "auto"
    min_k: Annotated[int | None, CLUSTERS] = None
    max_k: Annotated[int | None, CLUSTERS] = None
    start_k: Annotated[int | None, CLUSTERS] = None
    index: Annotated[str, OneOf(*INDICES)] = "fuzzy_silhouette"
    min_size: Annotated[int | None, COUNT] = None
    uniformity: Annotated[float, FRACTION] = 1 / 3
    separability: Annotated[str, OneOf("sphere", "ellipsoid")] = "sphere"

    def __post_init__(self) -> None:
        bounds = [k for k in (self.min_k, self.start_k, self.max_k) if k]
        if bounds != sorted(bounds):
            raise SettingsError("", "`min_k`, `start_k` and `max_k` must not fall, in that order.")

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
class SweepSettings(Settings):
    """In a count, m may also be several values for the sweep to try."""

    m: Annotated[float | tuple[float, ...] | None, types.fuzzinesses] = None


@dataclass(frozen=True)
class PredictSettings(DriftSettings):
    """The options for predicting with rules."""

    missing: Annotated[str, OneOf(*MISSING)] = "partial"


@dataclass(frozen=True)
class RuleSettings(Settings):
    """The options for learning rules."""

    k: Annotated[int | None, Number(1, MAX_RULES, whole=True)] = None
    radius: Annotated[float | None, POSITIVE] = None
    init: Annotated[str, OneOf("auto", "subtractive", "mountain", "fcm", "tree")] = "auto"
    output: Annotated[str, OneOf(*RULE_OUTPUTS)] = "linear"
    readable: Annotated[bool, types.flag] = False
    classify: Annotated[bool | None, types.flag] = None
    transform: Annotated[str, OneOf("auto", "none")] = "auto"
    tune: Annotated[int | None, NATURAL] = None
    ridge: Annotated[float | None, Number(0)] = None
    scale: Annotated[str, OneOf(*SCALES[1:])] = "range"
    missing: Annotated[str, OneOf(*MISSING)] = "partial"
    seed: Annotated[int, NATURAL] = 0

    def __post_init__(self) -> None:
        if self.readable and (self.k or 0) > READABLE_RULES:
            raise SettingsError("", f"`readable` gives at most {READABLE_RULES} rules. Lower `k`.")

    def unused(self) -> dict[str, str]:
        """The options that `readable`, `output` or `init` leaves without effect."""
        if self.readable:
            return dict.fromkeys(("radius", "init", "output"), "is decided by `readable`")
        idle = {"ridge": "`output=centers`"} if self.output == "centers" else {}
        idle |= {"radius": "`init=tree`"} if self.init == "tree" else {}
        return {name: f"has nothing to act on with {other}" for name, other in idle.items()}


# The groups whose options a model stores, and a refit takes over.
MODEL_SETTINGS = (ColumnSettings, FitSettings, SmoothSettings, CountSettings)
