"""summary.json. docs/files.md describes its fields."""

import sys
from dataclasses import dataclass, field, fields, replace

import numpy as np

from fcm_cli.core.clustering.describe import Clustering, SlowFigures
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.totals import ClusterTotals
from fcm_cli.core.cmeans.validity import Indices
from fcm_cli.core.errors import as_flag
from fcm_cli.core.fields import Fields
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.search.count.answer import KChoice
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.results.areas import ImageFigures
from fcm_cli.io.results.maps import Legend
from fcm_cli.io.results.memberships import Tally
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.log import versions
from fcm_cli.io.tables.cells import NumberFormat
from fcm_cli.io.tables.table import Table

LEAST_OVERLAP = 0.1


@dataclass(frozen=True)
class ClusterFigures:
    """Figures of the labelled file, weighted if the fit was. Every description reads these."""

    means: list[list[float | None]]  # as the centers' columns; the last row is of all clusters
    borders: list[list[int]]  # [cluster, other, its rows that nearly belong to the other]
    decimal: str  # the marks with which the input's numbers were typed
    thousands: str
    shares: list[float] = field(default_factory=list)  # these four are absent before version 3
    deviations: list[float] = field(default_factory=list)  # of all clusters' rows, as `means`
    memberships: list[float] = field(default_factory=list)  # each cluster's rows' mean, in it
    overlaps: list[tuple[int, int, float]] = field(default_factory=list)  # the same, in another
    known: list[list[int]] | None = None  # each cluster's cells in each column, from version 4

    @classmethod
    def from_totals(
        cls, totals: ClusterTotals, encoding: Encoding, numbers: NumberFormat
    ) -> "ClusterFigures":
        """The totals in plain lists for JSON, with None for a mean of no values."""
        means, weights = totals.means(encoding), np.where(totals.weights > 0, totals.weights, 1)
        memberships = totals.memberships / weights[:-1, None]
        pairs = np.argwhere(memberships >= LEAST_OVERLAP).tolist()
        return cls(
            np.where(np.isnan(means), np.array(None), means).tolist(),
            [[*pair, count] for pair, count in sorted(totals.borders.items())],
            numbers.decimal,
            numbers.thousands,
            (totals.weights[:-1] / weights[-1]).tolist(),
            totals.overall.deviation.tolist(),
            memberships.diagonal().tolist(),
            [(a, b, float(memberships[a, b])) for a, b in pairs if a != b],
            totals.features.known.astype(int).tolist(),
        )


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
    relabelled_rows: int | None = None  # by smoothing
    mostly_empty: list[str] | None = None  # features
    names: list[str] | None = None
    stability: list[float] | None = None
    labelled: ClusterFigures | None = None
    moved_rows: list[list[int]] | None = None
    moved: list[float] | None = None
    changed: float | None = None
    structure: str | None = None
    auto_k: KChoice | None = None
    image: ImageFigures | None = None
    search_iterations: int | None = None  # of all trial fits on the sample
    seed: int | None = None
    versions: dict[str, str] | None = None
    input_sha256: str | list[str] | None = None  # a list for several files

    @classmethod
    def from_result(
        cls, result: Clustering, table: Table, form: str, tally: Tally | None
    ) -> "Summary":
        """`form` is that of the memberships, and there is a `tally` if the rows were labelled."""
        model, counts, n_rows, image = result.model, result.counts, table.n_rows or 0, None
        if isinstance(table.source, Pixels):
            areas = tally.areas if tally else []
            image = ImageFigures.from_pixels(table.source, Legend.from_model(model), n_rows, areas)
        totals = tally.totals if tally else None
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
            sizes=counts.sizes[:-1].tolist(),
            noise_rows=int(counts.sizes[-1]),
            weak_rows=counts.weak or None,
            relabelled_rows=result.relabelled,
            mostly_empty=result.mostly_empty or None,
            names=list(model.names) or None,
            moved_rows=None if result.moved_rows is None else result.moved_rows.tolist(),
            outliers=counts.outliers,
            skipped=result.skipped,
            wild_rows=result.n_wild,
            indices=result.summed_indices,
            warnings=[warning.worded(as_flag) for warning in result.warnings],
            memberships=image.files[1] if image else f"memberships.{form}",
            labelled=ClusterFigures.from_totals(totals, model.encoding, table.numbers)
            if totals
            else None,
            image=image,
            moved=None if result.moved is None else result.moved.tolist(),
            changed=result.changed,
            structure=result.count.structure if result.count else None,
            auto_k=result.count,
            seed=model.options.seed,
            versions=versions(),
        )

    def completed(self, slow: SlowFigures) -> "Summary":
        """With the figures that `from_result` leaves for later."""
        stability = None if slow.stability is None else slow.stability.tolist()
        return replace(self, stability=stability, indices=self.indices | slow.indices)

    @property
    def noun(self) -> str:
        """What its rows are called."""
        return "pixel" if self.image else "row"

    @property
    def rows_labelled(self) -> int:
        """The fitted rows, and any wild ones that were labelled."""
        return max(self.rows_fitted, sum(self.sizes) + self.noise_rows + (self.weak_rows or 0))

    def shares(self, model: Model) -> list[float]:
        """Each cluster's share of the rows, or of their weight."""
        if self.labelled and self.labelled.shares:
            return self.labelled.shares
        if model.weights and model.training:
            return [float(share) for share in model.training.shares]
        return [size / max(1, self.rows_labelled) for size in self.sizes]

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
    count = stored.part("auto_k").record(KChoice) if stored.has("auto_k") else None
    labelled = stored.part("labelled").record(ClusterFigures) if stored.has("labelled") else None
    image = ImageFigures.parse(stored.part("image"), k) if stored.has("image") else None
    return stored.record(Summary, auto_k=count, labelled=labelled, image=image)
