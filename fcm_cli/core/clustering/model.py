"""The model: all that it takes to label a row."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, first_least, picked, side_by_side, spans
from fcm_cli.core.clustering.smoothing import Smoothing
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.names import is_numbered_series
from fcm_cli.core.data.reading import Reading
from fcm_cli.core.data.rows import BLOCK_ROWS, Block, added
from fcm_cli.core.drift.baseline import Baseline, Observed
from fcm_cli.core.drift.detector import DriftDetector
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_NAME_CHARS
from fcm_cli.core.options import ModelOptions
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.preparation import EncodedRows, Preparation
from fcm_cli.core.prepare.steps.scaling import Scaling

NOISE = -1
FORMULA_STARTS = "=+-@"
EMBEDDING_COLUMNS = 32


@dataclass(frozen=True)
class Training:
    """Figures of the training rows, with which new rows are compared."""

    reach: Floats  # (k,), the distance past which a row is an outlier
    shares: Floats  # (k,)
    mean: Floats  # of each encoded column
    deviation: Floats


@dataclass(frozen=True)
class Naming:
    """All clusters as they were when some of them got names that they still have."""

    names: Sequence[str]  # "" for the others
    centers: Floats  # in the data's units


@dataclass(frozen=True)
class Measured:
    """How far each row is from each cluster, and how much it belongs there."""

    rows: EncodedRows  # where a row is not `placed`, the other fields mean nothing
    costs: Floats  # (k, n), with the noise cluster's in one more row
    squared: Floats  # squared distances, in the shape of `costs`
    memberships: Floats  # in the shape of `costs`


@dataclass(frozen=True)
class Labels(Measured):
    """With each row's cluster, distance and outlier flag."""

    cluster: Ints
    distance: Floats  # to its own center; for noise, to the nearest
    outlier: Bools
    assigned: Bools  # the rows that get a label
    confident: Bools  # those whose membership is high enough to keep it


@dataclass(frozen=True)
class LabelCounts:
    """How many rows got each label. They add up across batches."""

    sizes: Ints  # (k + 1,): rows in each cluster, and then in the noise cluster
    weak: int  # rows left without a cluster by `min_membership`
    outliers: int

    @classmethod
    def from_rows(
        cls, k: int, cluster: Ints, confident: Bools, outlier: Bools, copies: Floats
    ) -> Self:
        """Each row counts as so many `copies`. Those that are not `confident` count as weak."""
        counts = np.bincount(cluster + 1, copies * confident, k + 1).astype(int)
        weak = int(copies.sum()) - int(counts.sum())
        return cls(np.roll(counts, -1), weak, int(copies @ outlier))

    @classmethod
    def from_labels(cls, k: int, labels: Labels, counted: Bools | bool = True) -> Self:
        """Of the `counted` rows."""
        copies = (labels.assigned & counted).astype(float)
        counts = cls.from_rows(k, labels.cluster, labels.confident, labels.outlier, copies)
        return replace(counts, outliers=int(np.sum(labels.outlier & counted)))  # assigned or not

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        return added(self, other)


@dataclass(frozen=True)
class Model:
    """Fitted clusters, with the preparation that takes raw rows into their space."""

    preparation: Preparation
    clusters: Clusters  # in the prepared space
    missing: str = "partial"
    min_membership: float = 0.0
    training: Training | None = None  # bare centers have none
    weights: str | None = None  # the column that held them
    named: bool = True  # False if it was fitted on an array, whose columns have no names
    baseline: Baseline | None = None  # bare centers have none
    names: tuple[str, ...] = ()  # one for each cluster, if any has one; "" for none
    namings: tuple[Naming, ...] = ()  # of the names that were given before a refit
    options: ModelOptions = field(default_factory=ModelOptions)  # a refit starts from them
    labels_wild: bool = True  # False for format version 2, whose wild rows have no cluster
    reading: Reading = field(default_factory=Reading)
    questions: Mapping[str, str] = field(default_factory=dict)  # a survey file's labels, by column
    smoothing: Smoothing = field(default_factory=Smoothing)
    bands: tuple[str, ...] = ()  # all those of the image that it was fitted to

    @classmethod
    def unscaled(cls, columns: tuple[str, ...], centers: Floats, m: float) -> "Model":
        """A model of bare centers: spheres, with distances in the data's own units."""
        scaling = Scaling("none", np.median(centers, axis=0), np.ones(len(columns)))
        return cls(Preparation(Encoding(columns), scaling), Spheres(scaling.apply(centers), m))

    @property
    def encoding(self) -> Encoding:
        """How the features become numbers: transforms, categories and the like."""
        return self.preparation.encoding

    @property
    def scaling(self) -> Scaling:
        """The offset and spread that put each encoded column on a common scale."""
        return self.preparation.scaling

    @property
    def columns(self) -> tuple[str, ...]:
        """The features' names, in the order that `label` expects."""
        return self.encoding.columns

    @property
    def table_columns(self) -> tuple[str, ...]:
        """Those that the features come from: a column of several answers gives several."""
        return self.reading.columns_of(self.columns)

    @cached_property
    def centers(self) -> Floats:
        """The centers in the data's units, with a column for each of the readable names."""
        return self.preparation.readable(self.clusters.centers)

    @property
    def k(self) -> int:
        """The number of clusters, not counting the noise cluster."""
        return len(self.clusters)

    @property
    def m(self) -> float:
        """The fuzziness: 1 is hard, and more is fuzzier."""
        return self.clusters.m

    @property
    def shape(self) -> str:
        """The name of the clusters' shape: "sphere", "ellipsoid" or "gaussian"."""
        return self.clusters.shape

    @property
    def noise(self) -> float | None:
        """δ, the noise cluster's distance in prepared space; None without a noise cluster."""
        return self.clusters.noise

    @cached_property
    def is_embedding(self) -> bool:
        """Are the features many numbered columns around 0, of which no single one means much?"""
        if len(self.columns) < EMBEDDING_COLUMNS:
            return False
        if self.encoding.row_scale == "standard":  # a profile, whose columns are in order
            return False
        return is_numbered_series(self.columns) and bool(np.mean(self.centers < 0) > 0.25)

    @property
    def noun(self) -> str:
        """What its training rows are called."""
        return "pixel" if self.bands else "row"

    def title(self, cluster: int) -> str:
        """A cluster's number, and its name if it has one."""
        return f"{cluster} {self.name_of(cluster) or ''}".strip()

    def name_of(self, cluster: int) -> str | None:
        """None if it has no name."""
        return (self.names[cluster] or None) if self.names else None

    def renamed(self, given: Mapping[int, str]) -> "Model":
        """A copy with these clusters renamed. An empty name takes one away."""
        names = list(self.names) or [""] * self.k
        for cluster, name in given.items():
            if not 0 <= cluster < self.k:
                raise FcmError(f"There is no cluster {cluster}: this run has 0 to {self.k - 1}.")
            if len(name) > MAX_NAME_CHARS or not name.isprintable():
                raise FcmError(
                    f"A name is one line of at most {MAX_NAME_CHARS} printable characters."
                )
            if name.startswith(tuple(FORMULA_STARTS)):
                raise FcmError(
                    f"'{name}' would be a formula in a spreadsheet. Start it with a word."
                )
            names[cluster] = name
        for cluster, name in enumerate(names):
            if name and names.index(name) < cluster:
                raise FcmError(
                    f"Clusters {names.index(name)} and {cluster} cannot both be '{name}'."
                )
        kept = set(names) - set(given.values())  # a name that is given again starts anew
        return replace(self, names=tuple(names) if any(names) else ()).remembering(
            self.namings, kept
        )

    def remembering(self, namings: Iterable[Naming], names: Collection[str]) -> "Model":
        """With the namings of these names, and of no others."""
        own = (
            replace(each, names=[n if n in names else "" for n in each.names]) for each in namings
        )
        return replace(self, namings=tuple(each for each in own if any(each.names)))

    def with_sizes(self, sizes: Ints) -> "Model":
        """With the training rows of each cluster, and then of the noise, as smoothing left them."""
        assert self.training is not None
        assert self.baseline is not None
        shares = self.training.shares if self.weights else sizes[:-1] / max(sizes.sum(), 1)
        training = replace(self.training, shares=shares)
        return replace(self, training=training, baseline=self.baseline.with_sizes(sizes))

    def measure(self, raw: Floats) -> Measured:
        """Prepare raw rows (n, features) and measure them. O(n k d) time, O(n k) memory."""
        rows = self.preparation.encode(raw, self.missing)
        scaled = self.scaling.apply(rows.values)
        if not rows.placed.all():
            scaled[~rows.placed] = 0
        if not self.clusters.takes_missing_cells and self.training:
            is_unseen = rows.unfamiliar[:, self.preparation.groups] & np.isnan(scaled)
            scaled = np.where(is_unseen, self.scaling.apply(self.training.mean), scaled)
        # An empty table is measured as one dummy row, to give the arrays their shape.
        measured = scaled if len(raw) else np.zeros((1, scaled.shape[1]))
        blocks = (measured[span] for span in spans(len(measured), BLOCK_ROWS))
        parts = [self.clusters.costs_and_distances(Block.from_values(each)) for each in blocks]
        costs = squared = side_by_side([part[0] for part in parts])[:, : len(raw)]
        if not self.clusters.costs_are_distances:
            squared = side_by_side([part[1] for part in parts])[:, : len(raw)]
        observed = None if self.encoding.row_scale == "none" else ~np.isnan(scaled.T)
        return Measured(rows, costs, squared, self.memberships(costs, observed))

    def label(self, raw: Floats) -> Labels:
        """As `measure`, with each row's cluster, and whether it is an outlier."""
        found = self.measure(raw)
        rows, (cluster, distance, outlier) = found.rows, self.classify(found.costs, found.squared)
        outlier = (outlier | rows.wild | rows.unfamiliar.any(axis=1)) & rows.placed
        assigned = rows.placed & (self.labels_wild | ~rows.wild | (cluster == NOISE))
        confident = assigned & self.is_sure(found.memberships)
        return Labels(
            rows,
            found.costs,
            found.squared,
            found.memberships,
            cluster,
            distance,
            outlier,
            assigned,
            confident,
        )

    def is_sure(self, memberships: Floats) -> Bools | bool:
        """The rows whose largest membership reaches `min_membership`."""
        return not self.min_membership or memberships.max(axis=0) >= self.min_membership

    def memberships(self, costs: Floats, observed: Bools | None) -> Floats:
        """From costs (k, n), and which of the prepared cells (d, n) the rows have.

        A scaled row of few cells matches some center by chance, so its odds are raised to the
        share of a profile that it has. One cell has no profile.
        """
        memberships = self.clusters.memberships(costs)
        if self.encoding.row_scale == "none" or observed is None:
            return memberships
        n_cells = int(self.scaling.used[: len(self.encoding.measures)].sum())
        counts = observed[:n_cells].sum(axis=0)
        partial = np.flatnonzero(counts < n_cells)
        shares = np.maximum(counts[partial] - 1, 0) / max(n_cells - 1, 1)
        odds = memberships[:, partial] ** shares
        memberships[:, partial] = odds / odds.sum(axis=0)
        return memberships

    def relabelled(self, labels: Labels, memberships: Floats) -> Labels:
        """With smoothed memberships. A row's own values still decide whether it is an outlier."""
        cluster, distance, _ = self.classify(-memberships, labels.squared)
        outlier = labels.outlier | (labels.rows.placed & (cluster == NOISE))
        confident = labels.assigned & self.is_sure(memberships)
        labels = replace(labels, memberships=memberships, cluster=cluster, distance=distance)
        return replace(labels, outlier=outlier, confident=confident)

    @cached_property
    def detector(self) -> DriftDetector:
        """What new rows are compared with, for drift."""
        titles = [*map(self.title, range(self.k)), "noise"]
        deviation = self.training.deviation if self.training else None
        return DriftDetector(self.encoding, self.baseline, "cluster", titles, deviation)

    def observed(self, raw: Floats, labels: Labels, weights: Floats | None = None) -> Observed:
        """Labelled rows, as the drift detector counts them."""
        groups = np.where(labels.cluster == NOISE, self.k, labels.cluster)
        counted = np.ones(len(raw), bool) if weights is None else weights != 0
        raw = self.preparation.codes.apply(raw)
        return Observed(raw, labels.rows, groups, self.k + 1, labels.outlier, counted)

    def classify(self, costs: Floats, squared: Floats) -> tuple[Ints, Floats, Bools]:
        """Each row's cluster, its distance, and whether it is an outlier."""
        cluster = first_least(costs)
        own = picked(squared, cluster)
        outlier = cluster == self.k
        if self.noise is not None:
            own[outlier] = squared[: self.k, outlier].min(axis=0)
            cluster[outlier] = NOISE
        distance = np.sqrt(own)
        if self.training is not None:
            outlier |= distance > self.training.reach[cluster]
        return cluster, distance, outlier
