"""Counts that describe the training rows, so that new rows can be compared with them.

Every row counts once here, whatever its weight, as new rows do when they are labelled.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.rows import added
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_SCALED
from fcm_cli.core.stats.quantiles import order_statistics

FEW_COLUMNS = 100  # up to this many columns are described by their deciles; more, by quartiles


@dataclass(frozen=True)
class Counts:
    """Totals of some labelled rows. They add up across batches, and are compared for drift."""

    rows: float
    placed: float  # rows that could be measured; the other fields count only these
    outliers: float
    sizes: Floats  # (k + 1,): rows in each cluster, and then in the noise cluster
    missing: Floats  # missing cells, for each feature
    unfamiliar: Floats  # unseen levels and values without a logarithm, for each feature
    sums: Floats  # of the values in each encoded column
    seen: Floats  # the number of values in each encoded column
    below: Floats  # (2, marks, encoded columns): values < each of `Baseline.marks`, and <= it

    def __add__(self, other: "Counts") -> "Counts":
        return added(self, other)

    @property
    def means(self) -> Floats:
        """The mean of each encoded column; 0 for one without values."""
        means: Floats = self.sums / np.maximum(self.seen, 1)
        return means


@dataclass(frozen=True)
class Baseline:
    """The training rows' counts, NaN where unknown. An old model may have no `marks`."""

    marks: Floats  # (marks, encoded columns): quantiles of the training rows
    counts: Counts

    def stored(self) -> dict[str, object]:
        """For a model file, with null for what is not known."""
        values = {"marks": self.marks, **vars(self.counts)}
        return {
            name: value if np.size(value) and not np.isnan(value).any() else None
            for name, value in values.items()
        }

    @classmethod
    def parse(cls, fields: Fields, k: int, n_features: int, d: int) -> Self:
        """From a model file. `d` counts the encoded columns."""

        def array(key: str, *shape: int, low: float = 0) -> Floats:
            if fields.is_null(key):
                return np.full(shape, np.nan)
            return fields.array(key, *shape, low=low, high=MAX_SCALED)

        marks = np.zeros((0, d)) if fields.is_null("marks") else fields.array("marks", None, d)
        counts = Counts(
            rows=fields.number("rows", 1),
            placed=fields.number("placed", 0),
            outliers=fields.number("outliers", 0),
            sizes=array("sizes", k + 1),
            missing=array("missing", n_features),
            unfamiliar=array("unfamiliar", n_features),
            sums=array("sums", d, low=-MAX_SCALED),
            seen=array("seen", d),
            below=array("below", 2, len(marks), d),
        )
        return cls(marks, counts)


def quantile_marks(encoded: Floats) -> Floats:
    """The deciles of each column, or the quartiles in a wide table."""
    n_marks = 9 if encoded.shape[1] <= FEW_COLUMNS else 3
    levels = np.arange(1, n_marks + 1) / (n_marks + 1)
    return np.nan_to_num(order_statistics(encoded, lambda n: np.outer(levels, n).astype(int)))
