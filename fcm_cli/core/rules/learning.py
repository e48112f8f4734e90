"""Learning rules: validate on a sample, tune, and solve the outputs on all rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, groupby

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import counted
from fcm_cli.core.events import Choice, Iteration, OnEvent, ignore
from fcm_cli.core.options import RuleOptions
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.rules.model import Premises, Rules
from fcm_cli.core.rules.outputs import Form, NormalEquations, Readable
from fcm_cli.core.rules.seeds import Seeder
from fcm_cli.core.rules.tuning import Objective, tune
from fcm_cli.core.rules.validation import Trial, Validation, Validator, in_folds
from fcm_cli.core.search.seeding.subtractive import EXACT_ROWS

# Validation takes more rows of a narrow table, and tuning twice as many. Tuned on housing.
VALIDATION_CELLS, VALIDATION_ROWS = 100_000, (3_000, 8_000)
FIRST_LOOK_ROWS, FIRST_LOOK_RULES, FIRST_LOOK_STEPS = 3_000, 4, 20
LOCALITY = 0.2  # of readable rules; tuned on housing and concrete
# How far a readable output may lie from its rows' mean: in standard deviations; as a probability.
LEEWAY, SHARE_LEEWAY = 0.18, 0.045
REACH_MARGIN = 1.25  # times the training rows' largest `remoteness`
LARGE_GAIN = 1 / 3  # of linear regression's error; set by hand


@dataclass(frozen=True)
class Roles:
    """What the learner needs to know about the encoded columns. Inputs are given by name."""

    idle: Collection[str] = ()  # these get no conditions, and one slope in all rules
    # From an indicator to its category, for the categories that keep all their levels as inputs.
    categories: Mapping[str, int] = field(default_factory=dict)
    decode: Callable[[Floats], Floats] = np.asarray  # from outputs to predictions


@dataclass(frozen=True)
class Learned:
    """The rules at each stage of learning, with their cross-validated predictions."""

    stages: dict[str, Rules]  # "linear", "untuned" and any "tuned"; the last is the answer
    held_out: dict[str, Floats]  # each stage's predictions of `validated`, by cross-validation
    validated: Points  # the targets of the rows that were cross-validated
    beats_linear: bool
    counts: list[int]  # the numbers of rules that were tried


def learn(
    dataset: Dataset, n_targets: int, options: RuleOptions, on_event: OnEvent, roles: Roles
) -> Learned:
    """Learn rules from complete, encoded rows that hold the inputs and then the targets."""
    if options.k:
        dataset.search_sample(options.k)  # refuses a k above the distinct rows
    if options.init == "auto":
        options = replace(options, init="subtractive")
    scaling = _fitting_space(dataset, n_targets)
    n_rows = int(np.clip(VALIDATION_CELLS / len(dataset.columns), *VALIDATION_ROWS))
    validator = _validator(dataset, scaling, n_targets, options, n_rows, on_event, roles)
    validation, seeder, few = validator.validation(), validator.seeder, validator.points

    residuals = {"linear": validation.linear_residuals, "untuned": validation.untuned.residuals}
    residuals |= {"tuned": validation.best.residuals} if validation.best.steps else {}
    targets = few.with_values(scaling.undo(few.values)[:, -n_targets:])
    units = scaling.spread[-n_targets:]
    held_out = {name: targets.values + each * units for name, each in residuals.items()}
    beats_linear = validation.beats_linear or _is_much_better(held_out, targets, roles)

    tuning, seeding = (scaling.points(dataset.draw(size)) for size in (2 * n_rows, EXACT_ROWS))
    if len(tuning) < dataset.statistics.n_rows:
        text = f"tuning on {counted(len(tuning), 'seeded row')}; the outputs are fitted on all"
        on_event(Choice("sample", text, "seed"))
    builder = _Builder(dataset, scaling, tuning, seeding, validator.trend_ridge)
    stages = {"linear": builder.linear_rule(validator.form.n_inputs)}
    is_free = options.output == "linear" and not (options.k or options.radius)
    if beats_linear or not is_free:
        stages |= builder.stages(seeder, validator.form, validation, on_event)
        _announce(validation.best, len(list(stages.values())[-1].premises), seeder, on_event)

    return Learned(stages, held_out, targets, beats_linear, validation.counts)


def _is_much_better(held_out: dict[str, Floats], targets: Points, roles: Roles) -> bool:
    """Do the rules remove over `LARGE_GAIN` of linear regression's held-out error?

    A significance test misses a gain that lies in a few rows, such as those under a narrow peak.
    """
    truth = roles.decode(targets.values)
    variances = np.where(np.ptp(truth, axis=0) > 0, truth.var(axis=0), np.inf)
    linear, *_, best = (
        np.average(((roles.decode(each) - truth) ** 2 / variances).sum(axis=1), 0, targets.weights)
        for each in held_out.values()
    )
    return bool(linear - best > max(LARGE_GAIN * linear, np.finfo(float).eps))


def first_look(
    dataset: Dataset, n_targets: int, options: RuleOptions, roles: Roles
) -> tuple[Floats, Points]:
    """Held-out predictions of a few rules, briefly tuned, and the true targets."""
    scaling = _fitting_space(dataset, n_targets)
    brief = replace(options, k=FIRST_LOOK_RULES, tune=FIRST_LOOK_STEPS)
    validator = _validator(dataset, scaling, n_targets, brief, FIRST_LOOK_ROWS, ignore, roles)
    few, residuals = validator.points, validator.validation().best.residuals
    targets = few.with_values(scaling.undo(few.values)[:, -n_targets:])
    return targets.values + residuals * scaling.spread[-n_targets:], targets


def _validator(
    dataset: Dataset,
    scaling: Scaling,
    n_targets: int,
    options: RuleOptions,
    n_rows: int,
    on_event: OnEvent,
    roles: Roles,
) -> Validator:
    names = list(compress(dataset.columns, scaling.used))
    is_seen = ~np.isin(names, list(roles.idle))
    n_inputs = len(is_seen) - n_targets
    if not is_seen[:n_inputs].any():
        is_seen[0] = True  # the rules need at least one input
    form = Form.blank(n_inputs, n_targets, options.output == "linear")
    form = replace(form, active=np.flatnonzero(is_seen[:n_inputs]))
    of_radius = Scaling.from_name(dataset, options.scale)
    stretch = scaling.spread[scaling.used] / of_radius.spread[scaling.used]
    extents = np.ptp(of_radius.box(dataset.statistics), axis=0)
    # A category's indicators form one feature. Any other input gets a negative key of its own.
    owners = groupby(
        enumerate(form.active), lambda pair: roles.categories.get(names[pair[1]], -1 - pair[0])
    )
    features = [tuple(at for at, _ in own) for _, own in owners]
    seeder = Seeder(options, features, stretch[is_seen], extents[is_seen])
    drawn, units = dataset.draw(n_rows), scaling.spread[-n_targets:]
    few, cuts = in_folds(scaling.points(drawn), options.seed)
    if not options.readable:
        return Validator(few, cuts, form, seeder, on_event)
    are_classes = bool(np.isin(drawn.values[:, -n_targets:], (0, 1)).all())
    leeway = SHARE_LEEWAY / units if are_classes else np.full(n_targets, LEEWAY)
    readable = Readable(LOCALITY, leeway, scaling.box(dataset.statistics)[:, n_inputs:])
    form = replace(form, readable=readable)
    return Validator(few, cuts, form, seeder, on_event, units if are_classes else None)


def _fitting_space(dataset: Dataset, n_targets: int) -> Scaling:
    """Scale inputs to unit range and targets to unit variance, so that the ridge has no units."""
    statistics = dataset.statistics
    spread = np.concatenate(
        [(statistics.high - statistics.low)[:-n_targets], statistics.deviation[-n_targets:]]
    )
    return Scaling("range", statistics.mean, spread)


def _announce(best: Trial, n_rules: int, seeder: Seeder, on_event: OnEvent) -> None:
    options = seeder.options
    if options.k is None and best.k is not None:
        on_event(Choice("rules", f"{n_rules}, by validation", "k"))
    if options.k and n_rules < options.k:
        on_event(Choice("rules", f"{n_rules}, as no more splits of the rows help", "init"))
    if options.radius is None and options.init != "tree":
        on_event(Choice("radius", f"{seeder.radius(best.k):.4g}", "radius"))
    if options.tune is None:
        on_event(Choice("tuning", f"{best.steps} steps, by validation", "tune"))
    if options.ridge is None and options.output != "centers":
        on_event(Choice("ridge", f"{best.ridge:g}, by validation", "ridge"))


@dataclass(frozen=True)
class _Builder:
    """Builds the final rules: premises from samples, and outputs from all rows."""

    dataset: Dataset
    scaling: Scaling
    tuning: Points
    seeding: Points
    trend_ridge: float

    def linear_rule(self, n_inputs: int) -> Rules:
        form = self._with_trend(Form.blank(n_inputs, self.tuning.values.shape[1] - n_inputs, True))
        everywhere = Premises(np.zeros((1, n_inputs)), np.ones((1, n_inputs)), np.ones(1))
        return self._in_data_units("linear", form, everywhere, np.zeros_like(form.trend))

    def stages(
        self, seeder: Seeder, form: Form, validation: Validation, on_event: OnEvent
    ) -> dict[str, Rules]:
        best, output = validation.best, seeder.options.output
        premises, outputs = seeder(form.narrowed(self.seeding), best.k)
        fixed = outputs if output == "centers" else None
        form = self._with_trend(form) if fixed is None else form

        def finished(premises: Premises, ridge: float) -> Rules:
            coefficients = fixed
            if coefficients is None:
                equations = self._summed(partial(form.equations, premises))
                if equations.own is not None and not (has_rows := equations.own[:, 0] > 0).all():
                    return finished(premises[has_rows], ridge)  # a readable rule needs rows
                coefficients = form.solve(equations, ridge)
            return self._in_data_units(output, form, premises, coefficients)

        def go_on(step: int, error: float, _: Premises) -> bool:
            on_event(Iteration(step, error))
            return True

        stages = {"untuned": finished(premises, validation.untuned.ridge)}
        if best.steps:
            objective = Objective(self.tuning, form, best.tuning_ridge, fixed)
            stages["tuned"] = finished(tune(objective, premises, best.steps, go_on), best.ridge)
        return stages

    def _with_trend(self, form: Form) -> Form:
        ridge = self.trend_ridge if form.linear else 0
        return replace(form, trend=self._summed(form.trend_equations).solve(ridge))

    def _summed(self, equations: Callable[[Points], NormalEquations]) -> NormalEquations:
        return self.dataset.rows.reduce(partial(_of_scaled, self.scaling, equations))

    def _in_data_units(
        self, output: str, form: Form, premises: Premises, coefficients: Floats
    ) -> Rules:
        used, d, statistics = self.scaling.used, form.n_inputs, self.dataset.statistics
        offset, spread = self.scaling.offset[used], self.scaling.spread[used]
        by_rule = np.tile(form.trend, (len(premises), 1, 1))
        terms = np.r_[0, 1 + form.active] if form.linear else [0]
        by_rule[:, terms] += coefficients.reshape(len(premises), len(terms), -1)
        premises = premises.among(form.active, d)
        slopes = np.zeros((len(premises), form.trend.shape[1], d))
        if form.linear:
            slopes = by_rule[:, 1:].transpose(0, 2, 1)
        values = by_rule[:, 0] + np.einsum("rtd,rd->rt", slopes, premises.centers)

        names = [name for name, kept in zip(self.dataset.columns, used, strict=True) if kept]
        rules = Rules(
            tuple(names[:d]),
            tuple(names[d:]),
            output,
            Premises(
                offset[:d] + premises.centers * spread[:d],
                premises.widths * spread[:d],
                premises.exponents,
            ),
            offset[d:] + values * spread[d:],
            slopes * spread[d:, None] / spread[:d],
            statistics.low[used][:d],
            statistics.high[used][:d],
            reach=np.inf,
        )
        seen = offset[:d] + self.seeding.values[:, :d] * spread[:d]
        return replace(rules, reach=REACH_MARGIN * float(rules.remoteness(seen).max()))


def _of_scaled(
    scaling: Scaling, equations: Callable[[Points], NormalEquations], points: Points
) -> NormalEquations:
    return equations(scaling.points(points))
