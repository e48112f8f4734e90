"""A whole `rules fit`: validate on a sample, tune, and solve the outputs on all rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcm_cli.core.arrays import Floats, spans
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points, Rows, total
from fcm_cli.core.errors import FcmError, counted
from fcm_cli.core.events import Choice, Iteration, Listener, ignore
from fcm_cli.core.limits import MAX_RULE_TERMS
from fcm_cli.core.prepare.steps.scaling import Scaling
from fcm_cli.core.rules.errors import Residuals
from fcm_cli.core.rules.model import Rules
from fcm_cli.core.rules.outputs import Form
from fcm_cli.core.rules.premises import Premises
from fcm_cli.core.rules.seeds import Seeder
from fcm_cli.core.rules.tuning import Objective, tune
from fcm_cli.core.rules.validation import FOLDS, Trial, Validation, Validator
from fcm_cli.core.search.seeding.subtractive import EXACT_ROWS
from fcm_cli.core.settings import RuleSettings

VALIDATION_ROWS = 3_000
TUNING_ROWS = 6_000
LEAST_ROWS = 2 * FOLDS
REACH_MARGIN = 1.25


@dataclass(frozen=True)
class Learned:
    rules: Rules  # the answer: one of `stages`
    stages: dict[str, Rules]  # "linear", "untuned" and, after any steps, "tuned"
    held_out: dict[str, Residuals]  # for each stage, by cross-validation
    beats_linear: bool


def learn(
    dataset: Dataset, n_targets: int, settings: RuleSettings, listen: Listener = ignore
) -> Learned:
    """`dataset` holds complete rows: the inputs, then the targets."""
    scaling = _fitting_space(dataset, n_targets, listen)
    n_inputs = int(scaling.used.sum()) - n_targets
    of_radius = Scaling.of(dataset, settings.scale)
    stretch = scaling.spread[scaling.used] / of_radius.spread[scaling.used]
    seeder = Seeder(settings, n_inputs, stretch, np.ptp(of_radius.box(dataset.statistics), axis=0))
    if settings.k:
        dataset.search_sample(settings.k)  # refuses a k above the distinct rows

    few = scaling.points(dataset.draw(VALIDATION_ROWS))
    few = few[np.random.default_rng(settings.seed).permutation(len(few))]
    blank = Form.blank(n_inputs, n_targets, settings.output == "linear")
    validation = Validator(few, blank, seeder, listen).validation()

    tuning, seeding = (scaling.points(dataset.draw(size)) for size in (TUNING_ROWS, EXACT_ROWS))
    if len(tuning) < dataset.statistics.n_rows:
        text = f"tuning on {counted(len(tuning), 'seeded row')}; the outputs are fitted on all"
        listen(Choice("sample", text, "seed"))
    builder = _Builder(dataset, scaling, dataset.converted(scaling.points), tuning, seeding)
    stages = {"linear": builder.linear_rule(n_inputs)}
    is_free = settings.output == "linear" and not (settings.k or settings.radius)
    if validation.beats_linear or not is_free:
        stages |= builder.stages(seeder, blank, validation, listen)
        _announce(validation.best, len(stages["untuned"].premises), seeder, listen)

    residuals = {"linear": validation.linear_residuals, "untuned": validation.untuned.residuals}
    residuals |= {"tuned": validation.best.residuals} if validation.best.steps else {}
    units, targets = scaling.spread[-n_targets:], few.values[:, n_inputs:]
    held_out = {
        name: Residuals.of(each * units, targets * units, few.weights)
        for name, each in residuals.items()
    }
    rules = list(stages.values())[-1]
    return Learned(rules, stages, held_out, validation.beats_linear)


def _fitting_space(dataset: Dataset, n_targets: int, listen: Listener) -> Scaling:
    """Inputs span 1 and targets deviate by 1, so that ridge and tuning have no units."""
    statistics, columns = dataset.statistics, dataset.columns
    if statistics.n_rows < LEAST_ROWS:
        found = counted(statistics.n_rows, "complete row")
        raise FcmError(
            f"Rules need at least {LEAST_ROWS} rows, to be validated; there are {found}."
        )
    if len(columns) - n_targets >= MAX_RULE_TERMS // 10:
        raise FcmError(
            f"Rules take under {MAX_RULE_TERMS // 10} inputs.", "Choose some with `columns`."
        )
    constant = [name for name, varies in zip(columns, statistics.varies, strict=True) if not varies]
    for name in columns[-n_targets:]:
        if name in constant:
            raise FcmError(f"The target '{name}' is constant, so there is nothing to predict.")
    if len(constant) == len(columns) - n_targets:
        raise FcmError("Every input is constant.", "Choose others with `columns`.")
    if constant:
        listen(Choice("skipped", f"{', '.join(constant)} (constant)", "columns"))
    spread = np.concatenate(
        [(statistics.high - statistics.low)[:-n_targets], statistics.deviation[-n_targets:]]
    )
    return Scaling("range", statistics.mean, spread)


def _announce(best: Trial, n_rules: int, seeder: Seeder, listen: Listener) -> None:
    settings = seeder.settings
    if settings.k is None and best.k is not None:
        listen(Choice("rules", f"{n_rules}, by validation", "k"))
    if settings.radius is None:
        listen(Choice("radius", f"{seeder.radius(best.k):.4g}", "radius"))
    if settings.tune is None:
        listen(Choice("tuning", f"{best.steps} steps, by validation", "tune"))
    if settings.ridge is None and settings.output != "centers":
        listen(Choice("ridge", f"{best.ridge:g}, by validation", "ridge"))


@dataclass(frozen=True)
class _Builder:
    dataset: Dataset
    scaling: Scaling
    rows: Rows[Points]
    tuning: Points
    seeding: Points

    def linear_rule(self, n_inputs: int) -> Rules:
        form = self._with_trend(Form.blank(n_inputs, self.tuning.values.shape[1] - n_inputs, True))
        everywhere = Premises(np.zeros((1, n_inputs)), np.ones((1, n_inputs)), np.ones(1))
        return self._in_data_units("linear", form, everywhere, np.zeros_like(form.trend))

    def stages(
        self, seeder: Seeder, form: Form, validation: Validation, listen: Listener
    ) -> dict[str, Rules]:
        best, output = validation.best, seeder.settings.output
        premises, outputs = seeder(self.seeding, best.k)
        fixed = outputs if output == "centers" else None
        form = self._with_trend(form) if fixed is None else form

        def finished(premises: Premises, ridge: float) -> Rules:
            coefficients = fixed
            if coefficients is None:
                coefficients = self.rows.reduce(partial(form.equations, premises)).solve(ridge)
            return self._in_data_units(output, form, premises, coefficients)

        def go_on(step: int, error: float, _: Premises) -> bool:
            listen(Iteration(step, error))
            return True

        stages = {"untuned": finished(premises, validation.untuned.ridge)}
        if best.steps:
            objective = Objective(self.tuning, form, best.tuning_ridge, fixed)
            stages["tuned"] = finished(tune(objective, premises, best.steps, go_on), best.ridge)
        return stages

    def _with_trend(self, form: Form) -> Form:
        return replace(form, trend=self.rows.reduce(form.trend_equations).solve())

    def _in_data_units(
        self, output: str, form: Form, premises: Premises, coefficients: Floats
    ) -> Rules:
        used, d, statistics = self.scaling.used, form.n_inputs, self.dataset.statistics
        offset, spread = self.scaling.offset[used], self.scaling.spread[used]
        by_rule = coefficients.reshape(len(premises), *form.trend.shape) + form.trend
        slopes = np.zeros((len(premises), form.trend.shape[1], d))
        if form.linear:
            slopes = by_rule[:, 1:].transpose(0, 2, 1)
        values = by_rule[:, 0] + np.einsum("rtd,rd->rt", slopes, premises.centers)

        tiles = (self.tuning[span] for span in spans(len(self.tuning), premises.tile_rows))
        shares = total(premises.strengths(form.inputs(tile)) @ tile.weights for tile in tiles)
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
            shares / shares.sum(),
            statistics.low[used][:d],
            statistics.high[used][:d],
            reach=np.inf,
        )
        seen = offset[:d] + form.inputs(self.seeding) * spread[:d]
        return replace(rules, reach=REACH_MARGIN * float(rules.remoteness(seen).max()))
