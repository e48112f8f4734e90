"""Choosing how a table's columns are encoded for rules, and where the rules start."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product

import numpy as np

from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, listed
from fcm_cli.core.events import Choice, OnEvent
from fcm_cli.core.limits import MAX_CLASSES
from fcm_cli.core.options import PrepareOptions, RuleOptions
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.steps.categories import Category
from fcm_cli.core.prepare.steps.places import Place
from fcm_cli.core.prepare.steps.transforms import Transform
from fcm_cli.core.prepare.steps.wild import Fences
from fcm_cli.core.rules.learning import FIRST_LOOK_ROWS, Roles, first_look
from fcm_cli.core.rules.table.missing import Imputer, discrete_columns
from fcm_cli.core.rules.table.predictor import Inputs, Targets
from fcm_cli.core.rules.table.training_rows import TrainingRows
from fcm_cli.core.rules.validation import simplest_good
from fcm_cli.core.stats.columns import ColumnStatistics


@dataclass(frozen=True)
class Design:
    """One way to set up the learning: the inputs' and targets' encodings, and the options."""

    inputs: Inputs
    targets: Targets
    options: RuleOptions
    idle_columns: Collection[str] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns that `encode` gives."""
        return (*self.inputs.names, *self.targets.encoding.encoded_names)

    @property
    def roles(self) -> Roles:
        """Which encoded inputs are idle or belong to a category, and how outputs are decoded."""
        encoding = self.inputs.encoding
        owners = dict(zip(encoding.encoded_names, encoding.groups.tolist(), strict=True))
        idle = [name for name, at in owners.items() if encoding.columns[at] in self.idle_columns]
        whole = {
            at for at in encoding.categories if self.inputs.kept[encoding.level_columns(at)].all()
        }
        return Roles(
            idle,
            {name: at for name, at in owners.items() if at in whole},
            lambda outputs: self.targets.decode(outputs)[0],
        )

    @property
    def n_outputs(self) -> int:
        """The number of encoded targets. A category's classes count as encoded columns."""
        return len(self.targets.encoding.encoded_names)

    def encode(self, points: Points) -> Points:
        """Raw rows as rules learn from them: encoded inputs, imputed, then encoded targets."""
        inputs, targets = np.hsplit(points.values, [len(self.inputs.encoding.columns)])
        inputs = self.inputs.encode(inputs)
        inputs = self.inputs.imputer.fill(inputs) if self.inputs.imputer else inputs
        return points.with_values(np.hstack([inputs, self.targets.encoding.encode(targets)]))


def choose_design(rows: TrainingRows, options: RuleOptions, on_event: OnEvent) -> Design:
    """Choose transforms and the start. Each is kept if a quick validation shows a gain."""
    raw, n_inputs = rows.raw, len(rows.raw.columns) - rows.n_targets
    # Latitude and longitude stay as they are, to be read in a rule.
    natural = Encoding.choose(rows.profile, PrepareOptions()).without(Place)
    inputs, targets = natural[:n_inputs], natural[n_inputs:]
    if targets.categories:
        targets = Encoding(targets.columns, (_classes(targets),))
    ends, fences = rows.profile.extremes, rows.profile.once(Fences.choose)[:n_inputs]
    seen = ends[:, n_inputs:]
    if (wild := fences.crossed_by(ends[:, :n_inputs]).any(axis=0)).any():
        names = listed([raw.columns[index] for index in np.flatnonzero(wild)])
        text = f"cells far from all others in {names} are pulled in, and stay far"
        on_event(Choice("wild", text, "exclude"))
    idle = rows.straight if options.output == "linear" else rows.weak
    if idle:
        how = "one slope for all rules" if options.output == "linear" else "too weak for a rule"
        on_event(Choice("inputs", f"{listed(idle, 5)}: {how}", "columns", idle))
    best = Design(
        _inputs(rows, inputs.without(Transform), fences, options),
        Targets(targets.without(Transform), None if targets.categories else seen),
        options,
        idle,
    )

    logged = options.transform == "auto"
    other_inputs = [_inputs(rows, inputs, fences, options)] if logged and inputs.transforms else []
    logged = logged and not options.readable
    other_targets = [Targets(targets, seen)] if logged and targets.transforms else []
    few = raw.draw(FIRST_LOOK_ROWS)
    if options.init == "auto" and not options.radius and options.output != "centers":
        best = _chosen([best, replace(best, options=replace(options, init="tree"))], few)
    pairs = product([best.inputs, *other_inputs], [best.targets, *other_targets])
    best = _chosen([Design(*pair, best.options, idle) for pair in pairs], few)

    best.targets.encoding.without(Category).announce(on_event)
    best.inputs.encoding.announce(on_event)
    if best.options.init != options.init:
        on_event(Choice("start", "the leaves of a tree, by validation", "init"))
    return best


def _classes(targets: Encoding) -> Category:
    """The target as a category with a level for every class, however rare."""
    [(index, category), *_] = targets.categories.items()
    name, levels = targets.columns[index], sorted([*category.levels, *category.rare])
    if len(targets.columns) > 1:
        raise FcmError(f"'{name}' holds classes, so it must be the only `target`.")
    if len(levels) > MAX_CLASSES:
        problem = f"The target '{name}' has {len(levels):,} classes; the limit is {MAX_CLASSES}."
        raise FcmError(problem, "Group the rare ones, or check `target`.")
    return Category((index,), tuple(levels))


def _inputs(rows: TrainingRows, encoding: Encoding, fences: Fences, options: RuleOptions) -> Inputs:
    codes = rows.codes.of_columns(range(len(encoding.columns)))
    inputs = Inputs(encoding, np.ones(len(encoding.groups), bool), codes, fences)
    statistics = rows.raw.rows.reduce(partial(_statistics, inputs))
    kept = statistics.varies.copy()
    for columns in map(encoding.level_columns, encoding.categories):
        # The commonest level is implied, but readable rules must be able to exclude any level.
        if len(columns) == 2 or not options.readable:
            kept[columns[statistics.mean[columns].argmax()]] = False
    inputs = replace(inputs, kept=kept)
    sample = rows.profile.sample[:, : len(encoding.columns)]
    imputer = Imputer.from_sample(
        inputs.encode(sample), rows.raw.rows.reduce(partial(_statistics, inputs))
    )
    # Readable outputs lie near their rows' means, and so does any blend of them.
    discrete = () if options.readable else discrete_columns(encoding, sample)
    return replace(inputs, imputer=imputer, discrete=discrete)


def _statistics(inputs: Inputs, points: Points) -> ColumnStatistics:
    raw = points.values[:, : len(inputs.encoding.columns)]
    return ColumnStatistics.from_points(points.with_values(inputs.encode(raw)))


def _chosen(designs: list[Design], few: Points) -> Design:
    return simplest_good(designs, partial(_error, few=few)) if len(designs) > 1 else designs[0]


def _error(design: Design, few: Points) -> float:
    """A design's held-out squared error, in the data's units and over each target's variance."""
    points, seed = design.encode(few), design.options.seed
    varies = np.ptp(points.values, axis=0) > 0
    n_outputs = int(varies[-design.n_outputs :].sum())  # a rare class may not be among the few
    with suppress(FcmError):  # too few distinct rows for a first look
        if 0 < n_outputs < varies.sum() and (
            design.targets.classes or n_outputs == design.n_outputs
        ):
            dataset = Dataset.from_points(points.with_values(points.values[:, varies]), seed)
            dataset = replace(dataset, columns=tuple(compress(design.names, varies)))
            outputs, truth = first_look(dataset, n_outputs, design.options, design.roles)
            values = design.targets.encoding.readable(truth.values)
            squares = (design.targets.decode(outputs)[0] - values) ** 2
            return float(truth.weights @ (squares / values.var(axis=0)).sum(axis=1))
    return np.inf
