"""Choosing the rule count, the ridge and the tuning steps by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, spans
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import OnEvent, Search
from fcm_cli.core.limits import LEAST_CHANCE
from fcm_cli.core.parallel import ordered_map
from fcm_cli.core.rules.model import Premises
from fcm_cli.core.rules.outputs import Form
from fcm_cli.core.rules.seeds import Seeder
from fcm_cli.core.rules.tuning import Objective, tune

T = TypeVar("T")

# Tuned on Mackey-Glass, Friedman 1, diabetes and housing.
COUNTS = (2, 4, 8, 16, 32, 64)
ALWAYS_TRIED, ROWS_PER_RULE = 16, 80  # over 16 rules are tried only with 80 rows for each
RIDGES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10)
TREND_RIDGES = (0.0, 1e-3, 1e-2, 1e-1, 1.0)  # for tables with few rows to a column
CHECKPOINTS = (10, 25, 50, 100, 200, 400)
MOST_ROW_STEPS = 1_700_000  # rows × tuning steps; it bounds the time
WORTHWHILE = 0.98  # more steps or rules must bring the held-out error below this share
WORTHWHILE_LOG_LOSS = 0.998  # the same for log loss, most of which is irreducible
PATIENCE = 2
RIDGE_PER_NOISE = 0.003
SURE_GAIN = 3  # standard errors
STEPS_TO_LEAD = 50  # more rules that have not overtaken fewer by then are tuned no further

FOLDS = 3
CHANCE_OF_A_COPY = 0.05  # set by hand


@dataclass(frozen=True)
class Trial:
    """The cross-validated error of one number of rules, after some steps of tuning."""

    k: int | None  # None: as many as the radius gives
    steps: int
    tuning_ridge: float
    ridge: float
    residuals: Floats  # (n, t), each from the fold that did not see the row
    error: float


@dataclass(frozen=True)
class Validation:
    """The best trial, the same rules untuned, and how they compare with linear regression."""

    best: Trial
    untuned: Trial
    linear_residuals: Floats
    beats_linear: bool
    counts: list[int]  # the numbers of rules that were tried


@dataclass(frozen=True)
class _Fold:
    train: Points
    held: Points
    form: Form
    premises: Premises
    fixed: Floats | None

    def residuals(self, premises: Premises, ridges: tuple[float, ...]) -> Floats:
        """On the held rows, for each ridge: (ridges, n, t)."""
        form, solutions = self.form, [self.fixed]
        if self.fixed is None:
            solutions = list(map(partial(form.solve, form.equations(premises, self.train)), ridges))
        tiles = (self.held[span] for span in spans(len(self.held), premises.tile_rows))
        return np.concatenate(
            [
                form.design(premises.strengths(form.inputs(tile)), tile).T @ np.array(solutions)
                - form.leftover(tile)
                for tile in tiles
            ],
            axis=1,
        )


def _with_trend(form: Form, points: Points, ridge: float) -> Form:
    """The form with its trend fitted to these rows. `ridge` applies only to a linear trend."""
    return replace(form, trend=form.trend_equations(points).solve(ridge if form.linear else 0))


@dataclass(frozen=True)
class Validator:
    """Cross-validates rules on a shuffled sample, fold by fold."""

    points: Points  # in the folds' order: each fold is a run of them
    cuts: Ints  # between the folds
    form: Form
    seeder: Seeder
    on_event: OnEvent
    class_units: Floats | None = None  # the targets' scale, where the outputs are probabilities

    def validation(self) -> Validation:
        """Try more rules until the error stops falling, and take the fewest that do as well."""
        options = self.seeder.options
        most = min(self.seeder.most_rules, max(ALWAYS_TRIED, len(self.points) // ROWS_PER_RULE))
        counts: list[int | None] = [k for k in COUNTS if k <= most] or [1]
        if options.k or (options.radius and options.init == "subtractive"):
            counts = [options.k]
        found: list[tuple[Trial, Trial]] = []
        trials: list[Trial] = []
        for k in counts:
            try:
                trials = self._trials(k, trials)
            except FcmError:
                if not found:
                    raise
                break  # the rows cannot support more rules than the last count
            found.append((trials[0], trials[-1] if options.tune else self._simplest(trials)))
            errors = [tuned.error for _, tuned in found]
            if len(errors) > 2 and errors[-1] > WORTHWHILE * min(errors[:-1]):
                break
        best = self._simplest([tuned for _, tuned in found])
        untuned = next(first for first, tuned in found if tuned is best)

        linear = self._linear_residuals(self.trend_ridge)
        sure = _is_surely_better(best.residuals, linear, self.points.weights)
        tried = [tuned.k for _, tuned in found if tuned.k]
        return Validation(best, untuned, linear, sure, tried)

    @property
    def _worthwhile(self) -> float:
        return WORTHWHILE if self.class_units is None else WORTHWHILE_LOG_LOSS

    def _simplest(self, trials: Sequence[Trial]) -> Trial:
        return simplest_good(trials, attrgetter("error"), self._worthwhile)

    def _losses(self, residuals: Floats, points: Points) -> Floats:
        """The mean squared error, or for probabilities the log loss, which heeds rare classes."""
        if self.class_units is None:
            return _errors(residuals, points.weights)
        misses = residuals * self.class_units
        chances = 1 - np.abs(misses).max(axis=-1)  # the true class is missed by the most
        return np.asarray(
            -np.log(np.maximum(chances, LEAST_CHANCE)) @ points.weights / points.weights.sum()
        )

    def _splits(self) -> Iterator[tuple[Points, Points]]:
        every = np.arange(len(self.points))
        for held in np.split(every, self.cuts):
            yield self.points[np.delete(every, held)], self.points[held]

    @cached_property
    def trend_ridge(self) -> float:
        """The least ridge at which linear regression validates about as well as at any."""
        weights = self.points.weights
        return simplest_good(
            TREND_RIDGES, lambda ridge: float(_errors(self._linear_residuals(ridge), weights))
        )

    def _linear_residuals(self, ridge: float) -> Floats:
        linear = replace(self.form, linear=True)
        return np.vstack(
            [-_with_trend(linear, train, ridge).leftover(held) for train, held in self._splits()]
        )

    @property
    def _ridges(self) -> tuple[float, ...]:
        options = self.seeder.options
        if options.ridge is None and options.output != "centers":
            return RIDGES
        return (options.ridge or 0.0,)

    @property
    def _checkpoints(self) -> tuple[int, ...]:
        return tuple(steps for steps in CHECKPOINTS if steps * len(self.points) <= MOST_ROW_STEPS)

    def _fold(self, k: int | None, split: tuple[Points, Points]) -> _Fold:
        train, held = split
        seen = self.form.narrowed(train)
        # A fold has fewer rows than the table, so it may have fewer than k distinct ones.
        if k and self.seeder.options.k:
            k = min(k, len(np.unique(seen.values, axis=0)))
        premises, outputs = self.seeder(seen, k)
        if self.seeder.options.output == "centers":
            return _Fold(train, held, self.form, premises, outputs)
        return _Fold(train, held, _with_trend(self.form, train, self.trend_ridge), premises, None)

    def _trials(self, k: int | None, fewer: list[Trial]) -> list[Trial]:
        """The untuned rules, and the same at each checkpoint. `fewer` are those of the last k."""
        folds = [self._fold(k, split) for split in self._splits()]
        trials = [
            self._trial(k, 0, 0.0, [fold.residuals(fold.premises, self._ridges) for fold in folds])
        ]
        steps = self.seeder.options.tune
        if steps == 0:
            return trials
        checkpoints = self._checkpoints if steps is None else (steps,)
        # As a prior would set it: the more noise for each row, the more ridge.
        ridge = RIDGE_PER_NOISE * trials[0].error / len(self.points)
        ridge = ridge if len(self._ridges) > 1 else self._ridges[0]
        to_beat = [
            {
                each.steps: float(self._losses(each.residuals[rows], self.points[rows]))
                for each in fewer
            }
            for rows in np.split(np.arange(len(self.points)), self.cuts)
        ]
        pairs = zip(folds, to_beat, strict=True)
        paths = list(ordered_map(lambda pair: self._path(ridge, checkpoints, *pair), pairs))
        for index, at in enumerate(checkpoints[: max(map(len, paths))]):
            trials.append(
                self._trial(k, at, ridge, [path[min(index, len(path) - 1)] for path in paths])
            )
        return trials

    def _path(
        self, ridge: float, checkpoints: tuple[int, ...], fold: _Fold, to_beat: dict[int, float]
    ) -> list[Floats]:
        """One fold's residuals at the checkpoints, until tuning no longer helps it."""
        path: list[Floats] = []
        errors: list[float] = []

        def go_on(step: int, error: float, premises: Premises) -> bool:
            if fold.held.positions[0] == self.points.positions[0]:  # only the first fold reports
                self.on_event(Search("validation", len(premises), 2.0, step, error))
            if step in checkpoints:
                path.append(fold.residuals(premises, self._ridges))
                errors.append(self._losses(path[-1], fold.held).min())
                if step >= STEPS_TO_LEAD and errors[-1] > to_beat.get(step, np.inf):
                    return False
            recent, earlier = errors[-PATIENCE:], errors[:-PATIENCE]
            return not earlier or min(recent) < self._worthwhile * min(earlier)

        objective = Objective(fold.train, fold.form, ridge, fold.fixed)
        tuned = tune(objective, fold.premises, checkpoints[-1], go_on)
        return [*path, fold.residuals(tuned, self._ridges)]

    def _trial(self, k: int | None, steps: int, tuning_ridge: float, parts: list[Floats]) -> Trial:
        residuals = np.concatenate(parts, axis=1)
        errors = self._losses(residuals, self.points)
        best = int(errors.argmin())
        return Trial(
            k, steps, tuning_ridge, self._ridges[best], residuals[best], float(errors[best])
        )


def _errors(residuals: Floats, weights: Floats) -> Floats:
    errors: Floats = (residuals**2).sum(axis=-1) @ weights / weights.sum()
    return errors


def _is_surely_better(residuals: Floats, other: Floats, weights: Floats) -> bool:
    """Does the squared error fall, and is the fall in squared or absolute error significant?"""
    weights = weights / weights.sum()
    gains = np.array([(abs(other) ** power - abs(residuals) ** power).sum(1) for power in (2, 1)])
    means = gains @ weights
    standard_errors = np.linalg.norm(weights * (gains - means[:, None]), axis=1)
    return bool(means[0] > np.finfo(float).eps and (means > SURE_GAIN * standard_errors).any())


def simplest_good(
    choices: Sequence[T], error: Callable[[T], float], worthwhile: float = WORTHWHILE
) -> T:
    """The first choice whose error is about as low as any."""
    errors = np.array(list(map(error, choices)))
    return choices[int(np.argmax(worthwhile * errors <= errors.min()))]


def in_folds(points: Points, seed: int) -> tuple[Points, Ints]:
    """The shuffled rows, and where to split them. Duplicates share a fold, so that none leaks."""
    points = points[np.random.default_rng(seed).permutation(len(points))]
    originals = _originals(points.values)
    order = np.argsort(originals, kind="stable")
    even = np.cumsum(list(map(len, np.array_split(order, FOLDS))))[:-1]
    return points[order], np.searchsorted(originals[order], originals[order][even])


def _originals(values: Floats) -> Ints:
    """The index of each row's first duplicate, or else its own index.

    Equal rows are not duplicates if chance could explain them, or if they would fill half a fold.
    """
    _, firsts, which, copies = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    if copies.max() == 1:
        return np.arange(len(values))
    chances = np.full(len(values), float(len(values)))
    for column in values.T:
        _, at, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(counts) > 2:  # the indicators of one category would count many times over
            chances *= counts[at] / len(values)
    is_copy = (chances < CHANCE_OF_A_COPY) & (copies[which] < len(values) / (2 * FOLDS))
    return np.where(is_copy, firsts[which], np.arange(len(values)))
