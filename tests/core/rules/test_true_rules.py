"""What rules print is true of their own rows, and what they score is true of new rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import fcm_cli
from fcm_cli.core.data.rows import Points
from fcm_cli.core.rules.table.missing import mean_over_values
from fcm_cli.core.rules.table.screening import importances
from fcm_cli.core.rules.validation import in_folds
from tests.core.rules.test_tables import fitted, predicted
from tests.helpers import CASES, FIXTURES, PENGUINS, ROOT, customers, fcm, refusal, saved


def subscribers(n_rows=1500, seed=0):
    """Most have no voicemail, some lack an age, and a few months are good ones."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "minutes": rng.lognormal(5, 0.6, n_rows).round(1),
            "voicemails": (rng.random(n_rows) < 0.25) * rng.integers(10, 40, n_rows),
            "age": np.where(rng.random(n_rows) < 0.02, np.nan, rng.integers(18, 80, n_rows)),
            "month": rng.choice(list("abcdefgh"), n_rows),
        }
    )
    risk = 2 * table.month.isin(list("ceg")) + 2 * (table.minutes > 250) - (table.voicemails > 0)
    leaves = rng.random(n_rows) < 1 / (1 + np.exp(3.5 - risk))
    return table.assign(
        leaves=np.where(leaves, "yes", "no"),
        bill=20 * risk + table.minutes / 20 + rng.normal(0, 5, n_rows),
        tier=np.array(["low", "mid", "top"])[
            np.digitize(risk + rng.normal(size=n_rows), [0.5, 2.5])
        ],
    )


def only(table, target):
    return table[["minutes", "voicemails", "age", "month", target]]


def meets(rows, condition):
    cells = rows[condition["column"]]
    if "levels" in condition:
        return cells.isin(condition["levels"]) | cells.isna() & condition["missing"]
    low, high = condition["from"], condition["to"]
    is_within = cells.between(-np.inf if low is None else low, np.inf if high is None else high)
    return is_within | cells.isna() & condition["missing"]


@pytest.mark.parametrize("options", ["--readable --tune 25", "-k 4 --tune 10"])
@pytest.mark.parametrize("target", ["leaves", "bill", "tier"])
def test_every_rule_is_true_of_its_own_rows(target, options):
    fitted(table := only(subscribers(), target), target, *options.split())
    rows, is_readable = predicted(table), "readable" in options
    rules = json.loads(fcm("rules", "show", "rules.json", "--json").stdout)
    assert rules == fcm_cli.load("rules.json").rules
    assert sorted(rule["rule"] for rule in rules if rule["share"]) == sorted(set(rows.rule))
    n_met = 0
    for rule in (rule for rule in rules if rule["share"]):
        is_own = rows.rule == rule["rule"]
        is_met = np.all(
            [is_own | True, *(meets(rows, each) for each in rule["conditions"])], axis=0
        )
        n_met += is_met.sum()
        assert rule["share"] == pytest.approx(is_own.mean())
        assert is_met[is_own].mean() >= 0.8
        assert len(rule["conditions"]) <= 4
        own = rows[target][is_own]
        if target == "bill":
            expected, leeway = {"bill": own.mean()}, table.bill.std() / 5
        else:
            expected, leeway = {level: np.mean(own == level) for level in set(table[target])}, 0.05
        assert rule["then"] == pytest.approx(expected, abs=leeway if is_readable else 1e-9)
        for each in (each for each in rule["conditions"] if each.get("word")):
            cells = rows[each["column"]]
            below, above = (
                (cells < cells[is_own].median()).mean(),
                (cells > cells[is_own].median()).mean(),
            )
            assert {"low": above > below, "high": below > above}.get(each["word"].split()[-1], True)
    assert n_met < (1.3 if is_readable else 2.5) * len(
        rows
    )  # so the limits do tell the rules apart


def test_the_text_has_the_limits_and_levels_of_the_json():
    fitted(only(subscribers(), "bill"), "bill", "--readable", "-k", 4, "--tune", 10)
    texts = fcm("rules", "show", "rules.json").stdout.split("\nRule ")[1:]
    for text, rule in zip(texts, fcm_cli.load("rules.json").rules, strict=True):
        assert text.startswith(f"{rule['rule']} ({rule['share']:.0%}") or rule["share"] < 0.1
        for line, each in zip(text.splitlines()[1:], rule["conditions"], strict=False):
            if "levels" in each:
                named = set(line.partition("month is ")[2].removeprefix("not ").split(" or "))
                assert set(each["levels"]) == (
                    set("abcdefgh") - named if " not " in line else named
                )
            for word, end in (("from", each.get("from")), ("to", each.get("to"))):
                assert end is None or f"{word} {end:,.12g}" in line or each["from"] == each["to"]


def test_a_readable_classifier_blends_its_then_parts_and_beats_a_tree():
    table, test = (only(subscribers(2500, seed), "leaves") for seed in (0, 1))
    model, said = fitted(table, "leaves", "--readable")
    chances = predicted(test)["p_leaves=yes"]
    thens = [rule["then"]["yes"] for rule in fcm_cli.load("rules.json").rules]
    assert chances.between(min(thens) - 1e-6, max(thens) + 1e-6).all()
    old, new = (pd.get_dummies(each.drop(columns="leaves")) for each in (table, test))
    tree = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0).fit(old, table.leaves)
    theirs = tree.predict_proba(new)[:, 1]
    assert roc_auc_score(test.leaves, chances) >= roc_auc_score(test.leaves, theirs)
    assert log_loss(test.leaves, chances) <= 1.02 * log_loss(test.leaves, theirs)
    *_, ours, full = model["validation"]["cross_validation"]["leaves"].values()
    cost = round(full["auc"] - ours["auc"], 3)
    assert f"costs {f'{cost:.3f}' if cost > 0 else 'nothing'} in AUC" in said


def test_a_rare_signal_in_far_cells_is_learned():
    def payments(seed):
        rng, is_fraud = np.random.default_rng(seed), np.arange(1500) % 300 == 0
        amount = np.where(is_fraud, rng.lognormal(10, 1.5, 1500), rng.normal(70, 15, 1500))
        return pd.DataFrame(
            {"amount": amount, "age": rng.normal(50, 9, 1500), "fraud": 1 * is_fraud}
        )

    assert "stay far" in fitted(payments(0), "fraud", "--tune", 0)[1]
    new = predicted(payments(1))
    assert roc_auc_score(new.fraud, new.fraud_predicted) > 0.99


@pytest.mark.parametrize("high", [99, 5e6])
def test_a_target_is_not_dropped_for_being_high(high):
    x = np.random.default_rng(0).uniform(0, 5, 300)
    table = pd.DataFrame({"x": x, "y": np.where(np.arange(300) < 2, high, np.ceil(x))})
    model, said = fitted(table, "y", "-k", 1, "--tune", 0)
    assert "from 300 rows" in said
    assert "Kept 2 rows with a target far" in said
    assert model["rules"][0]["mean"] == pytest.approx([table.y.mean()])


@pytest.mark.parametrize(("name", "order"), [("obs", "sorted"), ("q", "sorted"), ("q", "shuffled")])
def test_a_counter_of_sorted_rows_is_no_input(name, order):
    table = pd.read_csv(CASES / "rules/counter-leak.csv").rename(columns={"obs": name})
    table = table.sample(frac=1, random_state=0) if order == "shuffled" else table
    model, said = fitted(table, "group", "--tune", 0)
    assert (model["inputs"], f"{name} (row counter)" in said) == (["a", "b"], True)
    by_size = table.sort_values("a").assign(**{name: range(300)})
    assert fitted(by_size, "a", "--tune", 0, "-k", 1)[0]["inputs"] == ["b", "group"]
    assert name in fitted(table, "group", "--include", name, "--tune", 0, "-k", 1)[0]["inputs"]


def test_repeated_rows_do_not_predict_each_other():
    model, _ = fitted(CASES / "rules/dups.csv", "y")
    assert max(each["r2"] for each in model["validation"]["cross_validation"]["y"].values()) < 0.2


def test_copies_share_a_fold_but_rows_that_are_equal_by_chance_do_not():
    rng = np.random.default_rng(0)
    for rows, most in (
        (np.repeat(rng.normal(size=(40, 3)), 5, 0), 1),
        (rng.integers(3, size=(200, 2)), 3),
    ):
        points, cuts = in_folds(Points.from_values(1.0 * rows), 0)
        folds = pd.Series(np.searchsorted(cuts, np.arange(200), "right"))
        assert folds.groupby([*points.values.T]).nunique().max() == most
        assert sorted(points.positions) == list(range(200))
        assert folds.value_counts().min() > 55


def test_a_test_class_that_training_never_saw_is_counted():
    table = only(subscribers(300), "tier")
    test = saved(table.assign(tier=table.tier.where(table.index >= 7, "gold")), "test.csv")
    said = fitted(table, "tier", "-k", 1, "--tune", 0, "--test", test, "-q")[1]
    assert "7 test rows with a class that training never saw" in said


@pytest.mark.parametrize("seed", range(6))
def test_rules_are_kept_where_a_narrow_peak_holds_their_gain(seed):
    model, _ = fitted(CASES / "rules/sinc.csv", "z", "--seed", seed)
    new = predicted(pd.read_csv(CASES / "rules/sinc.csv"))
    assert len(model["rules"]) > 1
    assert r2_score(new.z, new.z_predicted) > 0.7


def test_a_lone_target_is_named_as_the_cause():
    data = saved({"close": np.linspace(98, 99, 40)})
    assert "target is the only column" in refusal("rules", "fit", data, "--target", "close")


def wide(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 25))).add_prefix("x")
    levels = pd.DataFrame(rng.choice(list("abcdefgh"), (n_rows, 12))).add_prefix("c")
    shifts = levels[["c0", "c1", "c2", "c3"]].map(lambda level: ord(level) * 7 % 5 / 2).sum(axis=1)
    y = 3 * table.x0.abs() + 2 * table.x1 + shifts + rng.normal(0, 0.5, n_rows)
    return table.join(levels).assign(y=y)


def test_a_wide_table_keeps_the_inputs_that_matter_and_gives_conditions_to_few():
    model, said = fitted(wide(1200, 0), "y", "-k", 2, "--tune", 25)
    assert {"x0", "x1", "c0", "c1", "c2", "c3"} <= set(model["inputs"])
    assert len(model["inputs"]) < 20
    assert "found no use for" in said
    widths, slopes = (
        np.array([rule[key] for rule in model["rules"]]) for key in ("width", "slopes")
    )
    is_idle = (widths > 1e6).all(axis=0)
    assert is_idle.any()
    assert not is_idle[model["terms"].index("x0")]
    assert slopes[0, 0, is_idle] == pytest.approx(slopes[1, 0, is_idle])
    new = predicted(wide(1000, 1))
    assert r2_score(new.y, new.y_predicted) > 0.93


def test_many_weak_inputs_are_all_kept():
    rows = np.random.default_rng(0).normal(size=(400, 61))
    rows[:, 60] += rows[:, :60].sum(axis=1)
    assert len(fitted(saved(rows), "v60", "-k", 1, "--tune", 0)[0]["inputs"]) == 60


def test_importance_is_the_share_of_the_variance_that_a_column_explains():
    rng = np.random.default_rng(0)
    cells = rng.integers(2, size=(4000, 6)) * 2.0 - 1
    target = 2 * cells[:, 0] + cells[:, 1] + cells[:, 0] * cells[:, 2] + 2 * rng.normal(size=4000)
    assert importances(cells, np.zeros(6, bool), target[:, None]) == pytest.approx(
        [0.4, 0.1, 0.1, 0, 0, 0], abs=0.03
    )


def test_older_rules_claim_nothing_of_their_rows_limits_and_still_estimate_wild_cells():
    old = FIXTURES / "v2/rules.json"
    assert "Its own rows may lie outside it" in fcm("rules", "show", old).stdout
    stored = json.loads(old.read_text("utf-8"))
    rules = sorted(fcm_cli.load(old).rules, key=lambda rule: rule["rule"])
    limits = [
        (each, own)
        for rule, own in zip(rules, stored["rules"], strict=True)
        for each in rule["conditions"]
        if each.get("from")
    ]
    assert limits
    for each, own in limits:
        at = stored["terms"].index(each["column"])
        assert each["from"] == pytest.approx(own["center"][at] - own["width"][at], rel=1e-3)
    rows = pd.read_csv(PENGUINS)[:1]
    wild, missing = (
        fcm_cli.load(old).predict(rows.assign(bill_length_mm=value)).filter(regex="^p_|_predicted")
        for value in (1e6, np.nan)
    )
    pd.testing.assert_frame_equal(wild, missing)


def test_screening_many_useless_columns_gives_no_good_score():
    scores = []
    for seed in range(3):
        model, _ = fitted(
            saved(np.random.default_rng(seed).normal(size=(150, 601))), "v600", "--tune", 0
        )
        scores.append(model["validation"]["cross_validation"]["v600"]["linear"]["r2"])
    assert np.mean(scores) < 0.05


def test_rules_that_rest_on_missing_cells_say_so():
    rng = np.random.default_rng(0)
    x, is_missing = rng.choice([0.0, 10.0], 900) + rng.random(900), rng.random(900) < 0.3
    table = pd.DataFrame({"x": np.where(is_missing, np.nan, x), "z": rng.normal(size=900)})
    fitted(table.assign(y=np.where(is_missing, 30, x)), "y", "--readable", "-k", 3, "--tune", 0)
    assert "IF   x is missing\n  THEN y = " in fcm("rules", "show", "rules.json").stdout
    fitted(table.assign(y=np.where(is_missing, 0, x)), "y", "--readable", "-k", 2, "--tune", 25)
    assert "), or missing" in fcm("rules", "show", "rules.json").stdout
    rows = predicted(table)
    for rule in fcm_cli.load("rules.json").rules:
        [condition] = rule["conditions"]
        assert np.mean(meets(rows, condition) == (rows.rule == rule["rule"])) > 0.95


def test_useless_categories_of_many_levels_have_no_importance():
    rng = np.random.default_rng(0)
    cells, target = 1.0 * rng.integers(25, size=(400, 10)), rng.normal(size=(400, 1))
    assert importances(cells, np.ones(10, bool), target).max() < 0.01


def test_a_missing_category_is_averaged_over_its_levels():
    table = pd.read_csv(ROOT / "sample_data/customers.csv").drop(columns="customer_id")
    fcm_cli.fit_rules(table, "churn", out="rules.json")
    rules, rows = fcm_cli.load("rules.json"), table.dropna()[:200]
    basic, plus, blank, unseen = (
        rules.predict(rows.assign(plan=plan), drift_ignore="broken,moved")["p_churn=yes"]
        for plan in ("basic", "plus", None, "gold")
    )
    assert blank.between(np.minimum(basic, plus) - 1e-12, np.maximum(basic, plus) + 1e-12).all()
    assert blank.equals(unseen)
    assert roc_auc_score(rows.churn == "yes", blank) > 0.75


def test_the_values_of_missing_cells_weigh_as_they_are_estimated():
    def outputs_of(rows):  # a flag, a category of three levels, and a number
        return (rows[:, :3] ** 3 @ [1.0, 10, 100] + rows[:, 3])[:, None]

    estimated = np.array([[3.0, 0.2, 0.5, 7], [2, 0.8, 0.8, 7], [5, 1, 0, 7]])
    is_missing = np.array([[1, 1, 1, 0], [0, 1, 1, 0], [1, 0, 0, 0]], bool)
    ends = np.array([2.0, 0, 0, 0]), np.array([6.0, 1, 1, 9])
    found = mean_over_values(outputs_of, estimated, is_missing, [np.r_[0], np.r_[1, 2]], ends)
    expected = [0.75 * 8 + 0.25 * 216 + 2 + 50 + 7, 8 + 5 + 50 + 7, 0.25 * 8 + 0.75 * 216 + 10 + 7]
    assert found[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("n_flags", "expected"), [(3, 0.6**3), (6, 0.6**6), (8, 0.6**6)])
def test_several_missing_cells_are_tried_in_up_to_64_combinations(n_flags, expected):
    estimated, features = np.full((2000, n_flags), 0.4), np.arange(n_flags)[:, None]
    ends = np.zeros(n_flags), np.ones(n_flags)
    found = mean_over_values(
        lambda rows: 1.0 - rows.any(axis=1, keepdims=True), estimated, estimated > 0, features, ends
    )
    assert found == pytest.approx(np.full((2000, 1), expected))


@pytest.mark.parametrize(("share", "discrete"), [(0.01, ["flag", "kind"]), (0.3, ["flag"])])
def test_rules_learn_from_a_category_that_is_often_missing(share, discrete):
    rng = np.random.default_rng(0)
    kind = np.where(rng.random(900) < share, None, rng.choice(["a", "b"], 900))
    x, flag = rng.normal(size=900), rng.integers(2, size=900)
    y = x + flag + 2 * (kind == "a") + 9 * pd.isna(kind)
    table = pd.DataFrame({"x": x, "flag": flag, "kind": kind, "y": y})
    rules = fcm_cli.fit_rules(table, "y", out="rules.json", listen=id)
    assert json.loads(Path("rules.json").read_text("utf-8"))["discrete"] == discrete
    assert r2_score(y, rules.predict(table).y_predicted) > 0.95 or "kind" in discrete


def test_readable_rules_do_not_try_the_values_of_a_missing_category():
    """They keep an input for every level, so the row with all of them at 0 is no level."""
    table = customers()[["plan", "spend"]]
    fcm_cli.fit_rules(table, "spend", readable=True, out="rules.json", listen=id)
    assert json.loads(Path("rules.json").read_text("utf-8"))["discrete"] == []
