import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import IRIS, PENGUINS, TEST, TRAIN, fcm, frame, program, refusal, saved, written


@pytest.fixture
def run():
    fcm("fit", PENGUINS, "-k", 3, "-o", "run", "--keep", "none")
    return Path("run")


def test_the_training_file_in_any_column_order_and_case_gives_the_fits_memberships(run):
    table = pd.read_csv(PENGUINS)
    data = saved(table[table.columns[::-1]].rename(columns=lambda name: f" {name.upper()}"))
    expected = (run / "memberships.csv").read_bytes()
    assert fcm("assign", run, data, "--keep", "none").stdout_bytes == expected
    assert program("assign", run, "-", "--keep", "none", input=data.read_bytes()).stdout == expected
    assert (
        program(
            "assign", "-", data, "--keep", "none", input=(run / "model.json").read_bytes()
        ).stdout
        == expected
    )


def test_a_missing_or_ambiguous_column_is_named(run):
    table = pd.read_csv(PENGUINS)
    assert "no column 'body_mass_g'" in refusal(
        "assign", run, saved(table.drop(columns="body_mass_g"))
    )
    twice = table.rename(columns={"body_mass_g": "BODY_MASS_G", "year": "Body_mass_g"})
    assert "could be" in refusal("assign", run, saved(twice))


def test_bare_centers_need_m_and_scale():
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    assert "--print model" in refusal("assign", "run/centers.csv", IRIS, "-m", 2)
    labelled = frame(fcm("assign", "run/centers.csv", IRIS, "-m", 2, "--scale", "none"))
    assert labelled.u_1.equals(pd.read_csv("run/memberships.csv").u_1)
    fcm("assign", "run", IRIS, "-m", 2, code=2)


def test_no_rows_give_a_header(run):
    header = written(PENGUINS.read_text("utf-8").splitlines()[0])
    assert fcm("assign", run, header, "--keep", "sex").stdout.startswith("sex,cluster,membership")


def test_min_membership_empties_the_cluster(run):
    labelled = frame(fcm("assign", run, PENGUINS, "--min-membership", 0.7)).dropna(
        subset="membership"
    )
    assert 0 < labelled.cluster.isna().sum() < 200
    assert labelled.cluster.isna().equals(labelled.membership < 0.7)


def test_a_species_left_out_of_training_is_flagged():
    table = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    fcm("fit", saved(table[table.species != "Gentoo"]), "-k", 2, "-o", "run")
    labelled = frame(fcm("assign", "run", saved(table)))
    assert labelled.outlier[labelled.species == "Gentoo"].mean() >= 0.95
    assert labelled.outlier[labelled.species != "Gentoo"].mean() <= 0.03


def test_a_wrong_unit_is_flagged_and_named(run):
    table = pd.read_csv(PENGUINS)
    data = saved(table.assign(body_mass_g=table.body_mass_g / 1000))
    result = fcm("assign", run, data, "--max-outliers", 0.05, code=3)
    assert frame(result).outlier.dropna().mean() >= 0.95
    assert result.stderr.count("Broken: values in") == result.stderr.count("body_mass_g") == 1
    assert "Warning" not in fcm("assign", run, PENGUINS, "--max-outliers", 0.05).stderr


def test_noise_rows_get_cluster_minus_1_and_are_outliers():
    fcm("fit", IRIS, "-k", 3, "--noise", "-o", "run")
    [row] = frame(
        fcm("assign", "run", saved(pd.read_csv(IRIS)[:1].assign(sepal_width=30)))
    ).itertuples()
    assert (row.cluster, row.outlier, row.membership) == (-1, True, row.u_noise)


def test_rules_from_fit_to_predictions():
    table = pd.read_csv(TRAIN)
    table.loc[:6, "y"] = None
    result = fcm(
        "rules",
        "fit",
        saved(table),
        "--target",
        "y",
        "-k",
        6,
        "--tune",
        20,
        "--test",
        TEST,
        "-o",
        "rules.json",
    )
    for said in (
        "7 rows without a target",
        "linear regression",
        "rules, untuned",
        "rules, tuned",
        "NDEI",
    ):
        assert said in result.stderr
    assert fcm("rules", "show", "rules.json").stdout.count("THEN y = ") == 6

    new = pd.read_csv(TEST).iloc[:, ::-1]
    new.loc[0, "x_6"], new.loc[1, "x_6"] = None, 1e9
    predicted = frame(fcm("rules", "predict", "rules.json", saved(new)))
    assert predicted.y_predicted.notna().all()
    assert predicted.outlier[1:].tolist() == [True] + [False] * 498
    assert (predicted.y_predicted - predicted.y)[2:].abs().max() < 0.03


def test_a_feed_without_values_fails_the_outlier_guard(run):
    table = pd.read_csv(PENGUINS)
    table[list(table.filter(regex="_(mm|g)$"))] = np.nan
    assert (
        "empty in every row"
        in fcm("assign", run, saved(table), "--max-outliers", 0.05, "-q", code=3).stderr
    )


def test_a_runs_own_memberships_can_be_assigned_again():
    fcm(
        "fit",
        saved(pd.read_csv(IRIS).rename(columns={"petal_width": "distance"})),
        "-k",
        3,
        "-o",
        "run",
    )
    assert frame(fcm("assign", "run", "run/memberships.csv")).u_0.equals(
        pd.read_csv("run/memberships.csv").u_0
    )


def test_training_shares_are_the_clusters_shares_of_the_weight():
    data = saved(pd.read_csv(IRIS).assign(w=np.arange(150) // 30 + 1))
    fcm("fit", data, "-k", 3, "--weights", "w", "-o", "run")
    weights = pd.read_csv("run/memberships.csv").groupby("cluster").w.sum()
    shares = (weights / weights.sum()).tolist()
    stored = json.loads(Path("run/model.json").read_text("utf-8"))["training"]["shares"]
    assert stored == pytest.approx(shares)
    shown = re.findall(r"% +(\d+)%", fcm("assign", "run", data).stderr)
    rows = pd.read_csv("run/memberships.csv").cluster.value_counts(normalize=True).sort_index()
    assert list(map(int, shown)) == [round(100 * share) for share in rows]


def test_empty_weights_are_no_weights_beside_a_pandas_index():
    pd.read_csv(TRAIN).to_csv("indexed.csv")
    arguments = ("rules", "fit", "indexed.csv", "--target", "y", "-k", 2, "--tune", 0)
    assert fcm(*arguments, "--weights", "").stdout == fcm(*arguments).stdout
