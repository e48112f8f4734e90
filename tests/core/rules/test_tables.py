"""Rules on tables with categories, long tails, gaps and classes."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, log_loss, r2_score, roc_auc_score
from sklearn.tree import DecisionTreeRegressor

from fcm_cli.core.data.rows import Points
from fcm_cli.core.rules.seeds import leaf_rules
from fcm_cli.core.rules.table.missing import Imputer
from fcm_cli.core.stats.columns import ColumnStatistics
from tests.helpers import CASES, FIXTURES, PENGUINS, TEST, blobs, fcm, frame, refusal, saved


def policies(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "policy_id": np.arange(n_rows),
            "year": rng.integers(2001, 2020, n_rows),
            "bmi": rng.normal(30, 5, n_rows).round(1),
            "smoker": rng.choice(["yes", "no", "no"], n_rows),
            "region": rng.choice(["north", "south", "west"], n_rows),
            "insured": rng.random(n_rows) < 0.5,
        }
    )
    heavy = (table.smoker == "yes") * (1 + (table.bmi > 30))
    noise = rng.normal(0, 300, n_rows)
    return table.assign(cost=2000 + 9000 * heavy + 200 * (table.year - 2001) + noise)


def fitted(table, target, *options):
    data = saved(table, "train.csv") if isinstance(table, pd.DataFrame) else table
    said = fcm("rules", "fit", data, "--target", target, "-o", "rules.json", *options).stderr
    return json.loads(Path("rules.json").read_text("utf-8")), said


def predicted(table):
    return frame(fcm("rules", "predict", "rules.json", saved(table)))


def test_categories_booleans_and_years_are_inputs_and_rules_report_their_rows():
    model, _ = fitted(policies(), "cost")
    assert model["inputs"] == ["year", "bmi", "smoker", "region", "insured"]
    new = predicted(policies(seed=1))
    assert r2_score(new.cost, new.cost_predicted) > 0.97

    by_rule = predicted(policies()).groupby("rule").cost
    for number, rows in by_rule:
        rule = model["rules"][number - 1]
        assert [rule["share"], *rule["mean"]] == pytest.approx([len(rows) / 600, rows.mean()])
    centers, training = np.array([rule["center"] for rule in model["rules"]]), model["training"]
    assert_allclose(centers, centers.clip(training["low"], training["high"]), atol=1e-9)


def test_earlier_predictions_are_no_inputs():
    first, _ = fitted(PENGUINS, "sex", "-k", 2, "--tune", 0)
    again, _ = fitted(predicted(pd.read_csv(PENGUINS)), "sex", "-k", 2, "--tune", 0)
    assert again["inputs"] == first["inputs"]


def test_an_evenly_stepped_column_is_an_input():
    model, _ = fitted(CASES / "swept-input.csv", "y")
    assert max(each["r2"] for each in model["validation"]["cross_validation"]["y"].values()) > 0.99


def test_readable_rules_are_few_short_and_within_the_targets():
    model, said = fitted(table := policies(), "cost", "--readable")
    ranges = np.subtract(model["training"]["high"], model["training"]["low"])
    for rule in model["rules"]:
        assert (rule["width"] < 1e6 * ranges).sum() <= 4
        assert table.cost.min() - 1e-6 <= rule["value"][0] <= table.cost.max() + 1e-6
        assert not np.any(rule["slopes"])
    assert 3 <= len(model["rules"]) <= 8
    scores = model["validation"]["cross_validation"]["cost"]
    cost = scores["full"]["r2"] - scores["tuned"]["r2"]
    assert f"costs {f'{cost:.3f}' if round(cost, 3) > 0 else 'nothing'} in R²" in said

    text = fcm("rules", "show", "rules.json").stdout
    for rule in text.split("\nRule ")[1:]:
        shown = float(re.search(r"THEN +cost = ([\d,.]+)", rule)[1].replace(",", ""))
        assert shown == pytest.approx(model["rules"][int(rule.split()[0]) - 1]["value"][0], abs=5)
        assert ("smoker is yes" if shown > 9000 else "smoker is no") in rule


def test_a_linear_rule_with_logs_and_levels_reads_as_it_predicts():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.lognormal(0, 1, 300), "kind": rng.choice(["a", "b"], 300)})
    table["price"] = 50 * table["size"] ** 1.5 * np.where(table.kind == "b", 3, 1)
    fitted(table, "price")
    formula = fcm("rules", "show", "rules.json").stdout.partition("ln(price) =")[2]
    formula = re.sub(r"if kind is (\w)", r"* (kind == '\1')", formula).replace("ln(", "log(")
    assert_allclose(np.exp(table.eval(" ".join(formula.split()))), table.price, rtol=0.01)
    assert_allclose(predicted(table).price_predicted, table.price, rtol=1e-6)
    model = fitted(table, "price", "--transform", "none", "--tune", 0)[0]
    assert (model["target_steps"], len(model["rules"]) > 1) == ([], True)


@pytest.mark.parametrize("target", ["species", "sex"])
def test_a_classifier_reports_the_scores_of_its_probabilities(target):
    table = pd.read_csv(PENGUINS).dropna(subset=target)
    model, said = fitted(table[::2], target, "--test", saved(table[1::2], "test.csv"))
    new, scores = predicted(table[1::2]), model["validation"]["test"][target]
    chances = new.filter(like=f"p_{target}=")
    expected = {
        "accuracy": accuracy_score(new[target], new[f"{target}_predicted"]),
        "log_loss": log_loss(new[target], chances.div(chances.sum(axis=1), axis=0)),
    }
    if target == "sex":
        expected["auc"] = roc_auc_score(new.sex, chances["p_sex=male"])
    assert list(scores.values())[-1] == pytest.approx(expected, abs=1e-5)
    assert expected["accuracy"] > {"species": 0.95, "sex": 0.75}[target]
    commonest = table[::2][target].mode()[0]
    assert scores["baseline"]["accuracy"] == pytest.approx(np.mean(new[target] == commonest))
    assert "the commonest class" in said


def test_zeros_and_ones_give_probabilities_and_numbers_may_be_classes():
    x = np.random.default_rng(0).normal(size=2000)
    chance = 1 / (1 + np.exp(-2 * x))
    table = pd.DataFrame({"x": x, "won": 1 * (np.random.default_rng(1).random(2000) < chance)})
    fitted(table, "won")
    found = predicted(table).won_predicted
    assert found.between(0, 1).all()
    assert np.abs(found - chance).mean() < 0.04
    for name, options in (("class", ()), ("grade", ("--classify",))):
        table = pd.DataFrame({"x": x[:200], name: np.digitize(x[:200], [-1, 1]) * 2 % 3})
        fitted(table, name, *options)
        assert np.mean(predicted(table)[f"{name}_predicted"] == table[name]) > 0.95
    assert "only" in refusal("rules", "fit", PENGUINS, "--target", "sex,year")


def test_missing_cells_are_filled_wild_ones_stay_far_and_no_price_is_negative():
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 10, 300)
    table = pd.DataFrame({"a": a, "twin": a + rng.normal(0, 0.1, 300), "price": 10 * a})
    table.loc[:29, "a"], table.loc[30, "twin"] = np.nan, 1e6
    assert "300 rows" in fitted(table, "price")[1]
    new = predicted(pd.DataFrame({"a": [None, 1e7, -3, None], "twin": [8, 8, -3, None], "z": 0}))
    assert new.price_predicted[0] == pytest.approx(80, abs=3)
    assert 100 < new.price_predicted[1] < 130
    assert 0 < new.price_predicted[2] < 10
    assert new.outlier[:3].tolist() == [False, True, True]
    assert new.iloc[3].drop("z").isna().all()


def test_codes_and_weights_in_targets():
    x = np.linspace(0, 50, 200)
    table = pd.DataFrame({"x": x, "y": x + np.sin(x), "n": 1 + 9 * (x > 40)})
    test = table.assign(y=np.where(x > 40, x + 3, np.where(x < 1, -999, x)))
    table.loc[:1, "y"] = -999
    options = ("-k", 1, "--weights", "n", "--test", saved(test, "test.csv"))
    model, said = fitted(table, "y", *options)
    assert "2 rows without a target" in said
    new = predicted(test.query("y >= 0"))
    assert (new.y_predicted - new.x).abs().max() < 0.5
    expected = r2_score(new.y, new.y_predicted, sample_weight=new.n)
    assert model["validation"]["test"]["y"]["untuned"]["r2"] == pytest.approx(expected)


def test_classes_keep_their_own_spelling_and_type():
    table = policies(200).assign(response=[f"note {index}" for index in range(200)])
    table["Left"] = table.smoker.str.title()
    assert "response" not in fitted(table, "Left", "--tune", 0)[0]["inputs"]
    assert (predicted(table).Left_predicted == table.Left).all()

    table = pd.DataFrame({"x": np.arange(90) / 7, "class": np.arange(90) // 30})
    model, _ = fitted(table.astype(float), "class", "--test", saved(table, "test.csv"))
    assert list(model["validation"]["test"]["class"].values())[-1]["accuracy"] > 0.95
    fcm("rules", "predict", "rules.json", "test.csv", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").class_predicted.dtype == np.int64


def test_a_rare_flag_is_low_at_0_and_high_at_1():
    flag = 1 * (np.arange(300) % 10 == 0)
    noise = np.random.default_rng(0).normal(size=300)
    fitted(pd.DataFrame({"flag": flag, "y": 100 * flag + noise}), "y", "--readable")
    text = fcm("rules", "show", "rules.json").stdout
    assert re.findall(r"flag is ([a-z ]+) \(", text) == ["low", "very high"]


def test_few_rows_to_a_column_are_not_overfitted():
    rows = np.random.default_rng(0).normal(size=(1060, 41))
    rows[:, 40] += rows[:, 0]
    fitted(saved(rows[:60], "train.csv"), "v40")
    new = predicted(rows[60:])
    assert r2_score(new.v40, new.v40_predicted) > 0  # plain least squares gets about −0.5


def test_filling_gives_the_conditional_mean():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 4)) @ (np.eye(4) + 0.3) * [1, 10, 100, 1000]
    imputer = Imputer.from_sample(rows, ColumnStatistics.from_points(Points.from_values(rows)))
    mean, covariance = rows.mean(axis=0), np.cov(rows.T)
    gaps = rng.random((40, 4)) < [0, 0.5, 0.5, 0.5]
    filled = imputer.fill(np.where(gaps, np.nan, rows[:40]))
    for row, gap, found in zip(rows, gaps, filled, strict=False):
        pull = np.linalg.solve(covariance[~gap][:, ~gap], (row - mean)[~gap])
        assert_allclose(found, mean + covariance[:, ~gap] @ pull, rtol=1e-6)


def test_leaves_are_those_of_a_regression_tree():
    rng = np.random.default_rng(0)
    inputs = rng.random((400, 3))
    target = np.sin(5 * inputs[:, 0]) + inputs[:, 1]
    means = leaf_rules(Points.from_values(np.c_[inputs, target]), [(0,), (1,), (2,)], 8, None)[1]
    peer = DecisionTreeRegressor(max_leaf_nodes=8, min_samples_leaf=4).fit(inputs, target)
    assert_allclose(np.sort(means[:, 0]), np.unique(peer.predict(inputs)))


@pytest.mark.parametrize(
    ("version", "data"),
    [("v1", TEST), ("v2", PENGUINS), ("v3", PENGUINS), ("v4", CASES / "tables/checkboxes.csv")],
)
def test_stored_rules_predict_as_they_did(version, data):
    expected = pd.read_csv(FIXTURES / version / "rules-predicted.csv")
    found = frame(fcm("rules", "predict", FIXTURES / version / "rules.json", data))
    pd.testing.assert_frame_equal(found.loc[: len(expected) - 1, list(expected)], expected)
    assert "THEN" in fcm("rules", "show", FIXTURES / version / "rules.json").stdout


def test_true_and_false_are_predicted_as_booleans_the_right_way_round():
    x = np.random.default_rng(0).uniform(1, 2, 120) * np.resize([-1, -1, 1], 120)
    pd.DataFrame({"x": x, "paid": x > 0}).to_parquet("train.parquet")
    fitted("train.parquet", "paid", "-k", 2, "--tune", 0)
    fcm("rules", "predict", "rules.json", "train.parquet", "-o", "out.parquet")
    for new in (predicted({"x": x}), pd.read_parquet("out.parquet")):
        assert new.paid_predicted.dtype == bool
        assert new.paid_predicted.tolist() == (x > 0).tolist()
        assert (new["p_paid=true"] > 0.5).tolist() == (x > 0).tolist()
        assert_allclose(new["p_paid=true"] + new["p_paid=false"], 1, atol=1e-5)


def test_classes_under_1_percent_are_neither_dropped_nor_pooled():
    classes = ["bee", "dog", "ant", "cat"]
    rows, labels = blobs([[0, 0], [20, 0], [0, 20], [20, 20]], [400, 400, 7, 7])
    table = pd.DataFrame(rows, columns=["x", "y"]).assign(animal=np.take(classes, labels))
    fitted(table, "animal", "-k", 4, "--tune", 0)
    new = predicted(table)
    assert list(new.filter(like="p_animal=")) == [f"p_animal={each}" for each in sorted(classes)]
    assert new.animal_predicted.tolist() == table.animal.tolist()


def test_a_target_may_have_50_classes_but_no_more():
    table = pd.DataFrame({"x": np.arange(510) / 7, "kind": [f"c{i // 10}" for i in range(510)]})
    assert "51 classes" in refusal("rules", "fit", saved(table), "--target", "kind")
    fitted(table[:500], "kind", "-k", 1, "--tune", 0)
    assert predicted(table[:1]).filter(like="p_kind=").shape == (1, 50)
