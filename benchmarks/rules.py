"""`rules fit`, beside anfis-toolbox, gradient boosting and linear regression."""

import logging

import numpy as np
import pandas as pd
from anfis_toolbox import ANFISRegressor
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.harness import SAMPLE_DATA, Figure, fcm, timed
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import ignore
from fcm_cli.core.options import RuleOptions
from fcm_cli.core.parallel import threads
from fcm_cli.core.rules.table.fitting import fit_rules
from fcm_cli.core.rules.table.training_rows import training_rows


class Rules:
    def __init__(self, **settings):
        self.settings = RuleOptions(**settings)

    def fit(self, inputs, targets):
        with threads():
            dataset = Dataset.from_points(
                Points.from_values(np.column_stack([inputs, targets])), seed=0
            )
            rows = training_rows(dataset, 1, "partial", None, ignore)
            self.predictor = fit_rules(rows, self.settings).predictor

    def predict(self, inputs):
        return self.predictor.predict(inputs).values[:, 0]


def tested(model, splits):
    """Each split's RMSE, and the mean seconds of a fit."""
    errors, seconds = [], []
    for train, test, known, unknown in splits:
        seconds.append(timed(model.fit, train, known)[0])
        errors.append(root_mean_squared_error(unknown, model.predict(test)))
    return np.array(errors), np.mean(seconds)


def measure(bench):
    logging.getLogger("anfis_toolbox").setLevel(logging.ERROR)
    train, test = (
        pd.read_csv(SAMPLE_DATA / f"mackey_glass_{part}.csv").to_numpy()
        for part in ("train", "test")
    )
    split = [(train[:, :4], test[:, :4], train[:, 4], test[:, 4])]
    boosting = GradientBoostingRegressor(random_state=0)
    for title, model, most in (
        ("defaults", Rules(), 0.007),
        ("`--radius 0.3 --tune 500`", Rules(radius=0.3, tune=500), 0.004),
        ("`--radius 0.3 --tune 0`", Rules(radius=0.3, tune=0), 0.02),
        ("anfis-toolbox, 81 rules", ANFISRegressor(n_mfs=3, random_state=0), None),
        ("gradient boosting", boosting, None),
    ):
        errors, seconds = tested(model, split)
        ndei = errors[0] / test[:, 4].std()
        target = (f"≤ {most}", ndei <= most) if most else ()
        yield Figure(f"Mackey-Glass NDEI: {title}", f"{ndei:.4f}, in {seconds:.1f} s", *target)

    tables = {
        "Friedman 1": make_friedman1(2000, noise=1, random_state=0),
        "diabetes": load_diabetes(return_X_y=True),
    }
    for name, table in tables.items():
        splits = [train_test_split(*table, random_state=seed) for seed in range(5)]
        (ours, seconds), (boosted, its_seconds), (linear, _) = (
            tested(model, splits) for model in (Rules(), boosting, LinearRegression())
        )
        text = (
            f"{ours.mean():.2f}, at worst {ours.max():.2f}, in {seconds:.1f} s "
            f"(boosting {boosted.mean():.2f} in {its_seconds:.1f} s; linear {linear.mean():.2f})"
        )
        target = (
            ("within 2% of linear", ours.mean() <= 1.02 * linear.mean())
            if name == "diabetes"
            else ("≤ 1.3", ours.max() <= 1.3)
        )
        yield Figure(f"RMSE on five splits, {name}", text, *target)

    def cost(n_rows):
        rows = np.column_stack(make_friedman1(n_rows, 8, noise=1, random_state=0))
        return fcm("rules", "fit", bench.csv("friedman", rows), "--target", "x9")

    small, large = cost(20_000), cost(200_000)
    ratio = large.seconds / small.seconds
    text = f"{ratio:.1f}× the time of 20,000 × 8 ({large})"
    yield Figure("200,000 × 8", text, "≤ 5×, < 1 GB", ratio <= 5 and large.megabytes < 1000)
