"""summary.json. docs/files.md describes its fields."""

import sys
from dataclasses import dataclass, field, fields

import numpy as np

from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.clustering.pivot import Pivot
from fcm_cli.core.cmeans.validity import Indices
from fcm_cli.core.errors import as_flag
from fcm_cli.core.fields import Fields
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.search.count.answer import Count
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.tables.cells import NumberFormat


@dataclass(frozen=True)
class Labelled:
    """Figures of the labelled file, so that a run can be explained without it."""

    means: list[list[float | None]]  # as the centers' columns; the last row is of all clusters
    borders: list[list[int]]  # [cluster, other, its rows that are nearly as close to the other]
    decimal: str  # the marks with which the input's numbers were typed
    thousands: str

    @classmethod
    def of(cls, pivot: Pivot, encoding: Encoding, numbers: NumberFormat) -> "Labelled":
        """The pivot in plain lists for JSON, with None for a mean of no values."""
        found = pivot.means(encoding)
        means = np.where(np.isnan(found), np.array(None), found)
        borders = [[*pair, count] for pair, count in sorted(pivot.borders.items())]
        return cls(means.tolist(), borders, numbers.decimal, numbers.thousands)


@dataclass(frozen=True)
class Summary:
    """The figures of a fit, with a field for each key of summary.json."""

    k: int
    m: float
    scale: str
    shape: str
    noise: float | None
    columns: list[str]
    rows: int
    rows_fitted: int
    error: float
    iterations: int
    converged: bool
    stopped_by: str
    sizes: list[int]
    noise_rows: int
    outliers: int
    indices: Indices
    warnings: list[str]
    memberships: str
    skipped: dict[str, str] = field(default_factory=dict)
    wild_rows: int = 0
    weak_rows: int | None = None
    names: list[str] | None = None
    stability: list[float] | None = None
    labelled: Labelled | None = None
    moved_rows: list[list[int]] | None = None
    moved: list[float] | None = None
    structure: str | None = None
    auto_k: Count | None = None

    @classmethod
    def of(cls, result: Clustering, n_rows: int, memberships: str) -> "Summary":
        """`n_rows` counts the whole table, fitted or not; `memberships` is that file's name."""
        model, members = result.model, result.members
        return cls(
            k=model.k,
            m=model.m,
            scale=model.scaling.name,
            shape=model.shape,
            noise=model.noise,
            columns=list(model.columns),
            rows=n_rows,
            rows_fitted=result.n_rows,
            error=result.error,
            iterations=result.solution.iterations,
            converged=result.solution.stopped_by != "max-iter",
            stopped_by=result.solution.stopped_by,
            sizes=members.sizes.tolist(),
            noise_rows=members.noise,
            weak_rows=result.n_rows + result.n_wild - int(members.sizes.sum()) - members.noise
            or None,
            names=list(model.names) or None,
            stability=None if result.stability is None else result.stability.tolist(),
            moved_rows=None if result.moved_rows is None else result.moved_rows.tolist(),
            outliers=members.outliers,
            skipped=result.skipped,
            wild_rows=result.n_wild,
            indices=result.indices,
            warnings=[warning.worded(as_flag) for warning in result.warnings],
            memberships=memberships,
            moved=None if result.moved is None else result.moved.tolist(),
            structure=result.count.structure if result.count else None,
            auto_k=result.count,
        )

    @property
    def rows_labelled(self) -> int:
        """The fitted rows, and any wild ones that were labelled."""
        return max(self.rows_fitted, sum(self.sizes) + self.noise_rows + (self.weak_rows or 0))

    @property
    def numbers(self) -> NumberFormat:
        """How the input wrote its numbers, and so its columns in the memberships."""
        marks = self.labelled
        return NumberFormat(marks.decimal, marks.thousands) if marks else NumberFormat()

    @property
    def ending(self) -> dict[str, object]:
        """The figures in the log's last line."""
        figures = {"converged": self.converged, "iterations": self.iterations, "error": self.error}
        return figures | {"reason": self.stopped_by}


def dump_summary(summary: Summary) -> bytes:
    """The bytes of summary.json. Fields that only some runs have are left out if None."""
    values = vars(summary)
    absent = {f.name for f in fields(summary) if f.default is None and values[f.name] is None}
    kept = {name: value for name, value in values.items() if name not in absent}
    return to_json({"format": "fcm-summary", **kept})


def parse_summary(name: str, data: bytes, k: int) -> Summary:
    """The summary of a run with k clusters. A missing or malformed count is refused as damage."""
    stored = Fields.parse(name, data)
    stored.array("sizes", k, low=0)
    stored.part("indices")
    for key in ("rows", "rows_fitted", "outliers", "noise_rows", "iterations"):
        stored.number(key, 0)
    stored.number("error", -sys.float_info.max)
    count = stored.part("auto_k").record(Count) if stored.has("auto_k") else None
    labelled = stored.part("labelled").record(Labelled) if stored.has("labelled") else None
    return stored.record(Summary, auto_k=count, labelled=labelled)
