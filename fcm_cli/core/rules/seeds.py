"""Untuned rules: the centers of the joined [inputs, targets] (Chiu 1994), or a tree's leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_RULE_TERMS, MAX_RULES, READABLE_CONDITIONS, READABLE_RULES
from fcm_cli.core.options import PeakOptions, RuleOptions
from fcm_cli.core.rules.model import Premises
from fcm_cli.core.rules.tree import Terms, leaf_rules
from fcm_cli.core.search.fuzzifier import largest_safe_fit
from fcm_cli.core.search.seeding import mountain, subtractive
from fcm_cli.core.search.seeding.peaks import default_radius, narrowing
from fcm_cli.core.search.swaps import hard_search

# Tuned on Mackey-Glass and Friedman 1.
LINEAR_OVERLAP = 2  # linear pieces join more smoothly, and tune sooner, when they overlap well


@dataclass(frozen=True)
class Seeder:
    """Makes untuned rules from scaled rows. `stretch` takes each column to the radius's scale."""

    options: RuleOptions
    features: Sequence[Terms]
    stretch: Floats
    extents: Floats  # in the scale of the radius

    @property
    def n_inputs(self) -> int:
        """The number of columns that the features take."""
        return sum(map(len, self.features))

    @property
    def most_rules(self) -> int:
        """The most rules allowed: fewer if they must be readable, or if each has many terms."""
        terms = self.n_inputs + 1 if self.options.output == "linear" else 1
        return min(READABLE_RULES if self.options.readable else MAX_RULES, MAX_RULE_TERMS // terms)

    def radius(self, k: int | None) -> float:
        """The radius that was asked for, or else a default for k rules, wider for linear ones."""
        overlap = LINEAR_OVERLAP if self.options.output == "linear" else 1
        return self.options.radius or overlap * default_radius(self.extents, k)

    def __call__(self, points: Points, k: int | None) -> tuple[Premises, Floats]:
        """The premises, and each center's output part (r, t)."""
        if k and k > self.most_rules:
            raise FcmError(
                f"{k} rules are past the limit of {self.most_rules} for this table.", "Lower `k`."
            )
        if self.options.init == "tree":
            most_conditions = READABLE_CONDITIONS if self.options.readable else None
            return leaf_rules(points, self.features, k or 1, most_conditions)
        radius = self.radius(k)
        centers = self._centers(points.with_values(points.values * self.stretch), k, radius)
        inputs, outputs = np.hsplit(centers / self.stretch, [self.n_inputs])
        widths = np.broadcast_to(radius / 2 / self.stretch[: self.n_inputs], inputs.shape)
        return Premises(inputs, widths, np.ones(len(centers))), outputs

    def _centers(self, points: Points, k: int | None, radius: float) -> Floats:
        options, fixed = self.options, self.options.radius is not None
        if k is None:
            landscape = subtractive.landscape_of(points, radius, PeakOptions())
            if not subtractive.take_by_chiu(landscape, radius, PeakOptions(), self.most_rules):
                raise FcmError(
                    f"A radius of {radius:g} gives more than the limit of {self.most_rules} rules.",
                    "Raise `radius`, or give `k`.",
                )
            return points.values[list(landscape.taken)]

        dataset = Dataset.from_points(points, options.seed)
        dataset.search_sample(k)  # refuses a k above the distinct rows
        if options.init == "fcm":
            sample = Sample(points)
            hard = hard_search(sample, k, options.seed, restarts=1).clusters
            return largest_safe_fit(sample, hard).clusters.centers
        if options.init == "mountain":
            sigma = radius / math.sqrt(8) if fixed else None
            return mountain.centers(dataset, PeakOptions(k, "none", sigma=sigma))

        def attempt(width: float) -> Floats:
            return points.values[list(subtractive.find_peaks(points, width, PeakOptions(k)))]

        return attempt(radius) if fixed else narrowing(attempt, radius)
