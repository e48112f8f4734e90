"""What `rules fit` and `rules show` tell people, held to values worked out here."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, root_mean_squared_error

from tests.helpers import TEST, TRAIN, fcm, frame, saved


def test_rmse_ndei_and_r2_are_those_of_the_predictions():
    arguments = ("--target", "y", "-k", 3, "--tune", 0, "--test", TEST, "-o", "rules.json")
    shown = fcm("rules", "fit", TRAIN, *arguments).stderr.partition("on the test file")[2]
    stored = json.loads(Path("rules.json").read_text("utf-8"))["validation"]["test"]["y"]

    train, test = pd.read_csv(TRAIN), pd.read_csv(TEST)
    line = LinearRegression().fit(train.drop(columns="y"), train.y)
    predictions = {
        "linear": line.predict(test.drop(columns="y")),
        "untuned": frame(fcm("rules", "predict", "rules.json", TEST)).y_predicted,
    }
    for stage, predicted in predictions.items():
        rmse = root_mean_squared_error(test.y, predicted)
        expected = {"rmse": rmse, "ndei": rmse / np.std(test.y), "r2": r2_score(test.y, predicted)}
        assert stored[stage] == pytest.approx(expected)
        printed = re.search(rf"{stage}\D*?([-\d.]+) +([-\d.]+) +([-\d.]+)", shown).groups()
        assert list(map(float, printed)) == pytest.approx(list(expected.values()), rel=1e-3)


def test_a_rule_read_aloud_gives_the_line_that_made_the_data():
    inputs = np.random.default_rng(0).uniform(-1, 3, (200, 2))
    table = pd.DataFrame(inputs, columns=["a", "b"]).eval("y = 5 + 2 * a - 3 * b")
    fcm("rules", "fit", saved(table), "--target", "y", "-o", "rules.json")
    formula = fcm("rules", "show", "rules.json").stdout.partition("THEN y =")[2]
    assert table.eval(" ".join(formula.split())).to_numpy() == pytest.approx(table.y, abs=0.01)


def test_low_and_high_name_the_right_ends():
    x = np.r_[np.linspace(0, 1, 50), np.linspace(9, 10, 50)]
    data = saved({"x": x, "y": np.where(x < 5, 100, 200)})
    options = ("-k", 2, "--output", "constant", "--tune", 0, "-o", "rules.json")
    fcm("rules", "fit", data, "--target", "y", *options)
    text = fcm("rules", "show", "rules.json").stdout
    rules = re.findall(r"x is ([a-z ]+) \(.*\n +THEN +y = ([\d.]+)", text)
    assert {level: round(float(y), -1) for level, y in rules} == {"low": 100, "high": 200}
