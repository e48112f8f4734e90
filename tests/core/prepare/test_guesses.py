"""A guess alters values only on strong evidence, and says so with a count."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import fcm_cli
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import LocalRows, Points
from fcm_cli.core.events import Choice, WarningEvent
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.preparation import prepare
from fcm_cli.core.prepare.steps.codes import classified_codes

pytestmark = pytest.mark.filterwarnings("ignore::fcm_cli.FcmWarning")
PRICES = [9, 12, 15, 19]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def prepared(table, **options):
    """The result, its warnings and its hints."""
    table, events = pd.DataFrame(table), []
    points = Points.from_values(table.to_numpy(float))
    raw = Dataset.read(lambda: LocalRows(points.blocks()), list(table), 0)
    result = prepare(raw, PrepareOptions(**options), events.append)
    warnings = [each.problem for each in events if isinstance(each, WarningEvent)]
    hints = [each.option for each in events if isinstance(each, Choice) and each.topic == "hint"]
    return result, warnings, hints


def scale_of(table):
    return prepared(table)[0].preparation.scaling.name


@pytest.mark.parametrize(
    ("values", "sure", "doubtful"),
    [
        ([1, 2, 3, 4, 5, 98, 99], [98, 99], []),
        ([0, 1, 99], [99], []),
        ([-9, 1, 2, 3], [-9], []),
        ([*range(21), 99], [99], []),
        ([2700, 4000, 6300, -999], [-999], []),
        ([1, -9999], [-9999], []),
        ([-9999, -20, 800, 6000], [-9999], []),
        ([-9999, -8000, 800, 6000], [], []),
        ([*range(18, 80), 99, 999], [], [999]),
        ([*PRICES, 99], [], [99]),
        ([1, 2, 3, 5, 7, 9, 99], [], [99]),
        ([1, 2, 4, 99], [99], []),
        ([0.5, 1, 2, 99.99], [], [99.99]),
        ([-99, *PRICES], [], [-99]),
        ([-999, 5, 300, 999], [], [-999, 999]),
        ([-1, 1, 2, 3, 4], [], [-1]),
        ([-1, 0, 1], [], []),
        ([-1, 0.5, 3], [], []),
        ([0, 99], [], []),
        ([99, 999], [], []),
        ([*range(-2000, 2000, 7), -999, 999], [], []),
    ],
)
def test_a_code_is_taken_only_where_it_cannot_be_a_value(values, sure, doubtful):
    found = classified_codes({0: np.unique(np.array(values, float))}, {})
    assert [each.get(0, []) for each in found] == [sure, doubtful]


def test_a_code_in_three_columns_alike_is_taken_but_scales_do_not_vouch_for_a_price():
    price, scale = np.array([*PRICES, 99.0]), np.array([1, 2, 3, 99.0])
    assert classified_codes(dict(enumerate([price] * 3)), {})[0] == {0: [99], 1: [99], 2: [99]}
    assert classified_codes(dict(enumerate([price] * 2)), {})[0] == {}
    assert classified_codes(dict(enumerate([scale, scale, price])), {})[0] == {0: [99], 1: [99]}


@pytest.mark.parametrize(("n_features", "n_taken"), [(300, 3), (301, 0)])
def test_among_many_columns_three_alike_are_chance(n_features, n_taken):
    prices = dict(enumerate([np.array([*PRICES, 99.0])] * 3))
    assert len(classified_codes(prices, {}, n_features=n_features)[0]) == n_taken


def test_a_wide_table_keeps_a_count_of_99_in_a_few_columns(rng):
    counts = pd.DataFrame(rng.integers(0, 30, (60, 400))).add_prefix("gene")
    counts.iloc[0, :3] = 99
    assert fcm_cli.fit(counts, 2, listen=id).model.preparation.codes.found == {}


def test_taken_codes_are_a_warning_with_a_count_and_the_hint_keeps_them(rng):
    table = {"answer": [1, 2, 3, 4, 99] * 20, "other": [-1, 1, 2, 3] * 25}
    result, warnings, hints = prepared(table)
    assert warnings == ["Read 20 cells as missing, for a code of no answer: 99 in answer."]
    assert hints == ["na=-1,99"]
    assert_allclose(result.dataset.statistics.mean, [2.5, 1.25])


def test_a_price_of_99_stays(rng):
    price = rng.choice([*PRICES, 99], 600)
    result, warnings, hints = prepared({"price": price}, transform={"": "none"})
    assert (warnings, hints) == ([], ["na=99"])
    assert result.dataset.statistics.mean[0] == pytest.approx(price.mean())


def test_piles_of_zeros_get_a_hint_among_intensities_but_not_among_counts_or_amounts(rng):
    intensities = rng.lognormal(17, 1, (300, 6)).round() * (rng.random((300, 6)) > 0.2)
    series, hint = [f"LFQ s{index}" for index in range(6)], "na=0 row_scale=standard"
    assert hint in prepared(pd.DataFrame(intensities, columns=series))[2]
    assert hint not in prepared(pd.DataFrame(intensities, columns=list("abcdef")))[2]
    assert hint not in prepared(pd.DataFrame(rng.poisson(2, (300, 6)), columns=series))[2]


def districts(rng, longitude=-74.0):
    middles = np.repeat([[40.7, longitude], [40.8, longitude + 0.1]], 150, axis=0)
    return middles + rng.normal(0, 0.01, (300, 2))


@pytest.mark.parametrize("n_lost", [3, 6])
def test_rows_at_null_island_are_outliers_of_their_nearest_cluster(rng, n_lost):
    rows = np.vstack([districts(rng), np.zeros((n_lost, 2))])
    run = fcm_cli.fit(pd.DataFrame(rows, columns=["lat", "lon"]), k=2)
    labels = run.memberships
    assert adjusted_rand_score(np.arange(300) // 150, labels.cluster[:300]) == 1
    assert labels.outlier[300:].all()
    assert set(labels.cluster[300:]) == {labels.cluster[299]}


def test_places_across_the_date_line_are_not_wild(rng):
    rows = np.vstack([districts(rng, 179.8), [40.8, -179.99]])
    assert len(prepared(pd.DataFrame(rows, columns=["lat", "lon"]))[0].wild_rows) == 0


def test_accelerations_are_no_place(rng):
    table = pd.DataFrame(rng.normal(size=(99, 2)), columns=["lat_accel", "long_accel"])
    assert prepared(table)[0].preparation.encoding.places == []
    table.columns = ["lat_pickup", "long_pickup"]
    assert prepared(table)[0].preparation.encoding.places == [(0, 1)]


def test_wild_rows_count_in_sizes_but_in_no_mean(rng, tmp_path):
    rows = np.vstack([rng.normal(size=(100, 2)), rng.normal(9, 1, (60, 2)), [[1e6, 9], [9, 1e5]]])
    table = pd.DataFrame(rows, columns=["a", "b"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run = fcm_cli.fit(table, k=2)
    assert "Left 2 rows out of the fit, as far from all others in a, b." in str(caught[0].message)
    run.save(tmp_path / "run")
    summary = json.loads((tmp_path / "run/summary.json").read_text("utf-8"))
    assert summary["sizes"] == np.bincount(run.memberships.cluster).tolist() == [100, 62]
    assert (summary["rows_fitted"], summary["wild_rows"]) == (160, 2)
    assert summary["outliers"] == run.memberships.outlier.sum()
    assert "weak_rows" not in summary
    assert_allclose(summary["labelled"]["means"][1], rows[100:160].mean(axis=0))
    assert "2 clusters in 162 rows" in str(run.explain())


@pytest.mark.parametrize(("n_rows", "n_wild"), [(25, 1), (50, 2), (100, 3), (400, 8)])
def test_wild_rows_are_few_and_the_farthest(rng, n_rows, n_wild):
    rows = rng.normal(size=(n_rows, 12))
    np.fill_diagonal(rows, 40 * 3.0 ** np.arange(12))
    table = pd.DataFrame(rows * 7.0 ** np.arange(12)).add_prefix("c")
    wild = prepared(table)[0].wild_rows
    assert_allclose(wild, table[12 - n_wild : 12])


def test_a_count_that_is_mostly_zero_is_judged_by_its_other_values(rng):
    few = {"cc": [0] * 42 + [1, 1, 1, 1, 2, 4, 4, 5], "size": rng.normal(size=50)}
    assert len(prepared(few)[0].wild_rows) == 0
    many = {"cc": [0] * 400 + [1, 2, 3, 4] * 25 + [5000], "size": rng.normal(size=501)}
    assert prepared(many)[0].wild_rows[:, 0].tolist() == [5000]


@pytest.mark.parametrize(
    ("names", "scale"),
    [
        ("height weight age", "standard"),
        ("height_cm weight_kg", "standard"),
        ("radius_mean area_mean", "standard"),
        ("a b c d e f g h i", "standard"),
        ("a b c d e f g h i j", "none"),
        ("x y", "none"),
        ("R G B", "none"),
        ("Sepal.Length petalwidth", "none"),
        ("waist_cm hip_cm", "none"),
        ("gene1 gene2 gene10", "none"),
    ],
)
def test_alike_spreads_need_names_or_numbers_that_agree(rng, names, scale):
    names = names.split()
    table = pd.DataFrame(rng.normal(50, 5, (200, len(names))), columns=names)
    assert scale_of(table) == scale
    assert scale_of(table.assign(constant=1)) == scale
    assert scale_of(table * [100, *[1] * (len(names) - 1)]) == "standard"


def test_pounds_and_kilograms_give_the_same_labels(rng):
    rows = rng.normal([170, 75, 45], [9, 12, 13], (300, 3))
    table = pd.DataFrame(rows, columns=["height", "weight", "age"])
    first, second = (fcm_cli.fit(t, k=3).memberships.cluster for t in (table, table * [1, 2.2, 1]))
    assert first.equals(second)


def test_principal_components_stay_as_they_are(rng):
    rows = rng.lognormal(size=(500, 3)) * [30, 4, 1]
    left, sizes, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    scores = left * sizes * np.sign((left**3).sum(axis=0))
    for table in (
        pd.DataFrame(scores.round(3), columns=list("abc")),
        pd.DataFrame(scores[:300], columns=["PC1", "PC2", "PC3"]),
    ):
        preparation = prepared(table, wild="keep")[0].preparation
        assert (preparation.scaling.name, preparation.encoding.steps) == ("none", ())
    correlated = pd.DataFrame(scores @ np.triu(np.ones((3, 3))) * [1, 9, 99], columns=list("abc"))
    assert scale_of(correlated) == "standard"


def test_wild_rows_have_no_say_in_the_transforms(rng):
    table = pd.DataFrame(rng.normal([14, 500], [1, 90], (1000, 2)), columns=["size", "cost"])
    table.iloc[:12, 0] = 1e3 * 3.0 ** np.arange(12)
    result = prepared(table)[0]
    assert (len(result.wild_rows), result.preparation.encoding.steps) == (12, ())


def test_a_cycle_has_no_wild_values(rng):
    table = {"angle": [*rng.normal(5, 1, 99), 359], "size": rng.normal(size=100)}
    assert len(prepared(table)[0].wild_rows) == 1
    assert len(prepared(table, transform={"angle": "cycle:360"})[0].wild_rows) == 0


@pytest.mark.parametrize(("stray", "n_warnings"), [(999, 1), (5000, 0)])
def test_a_stray_cell_does_not_move_the_range_of_a_cycle(rng, stray, n_warnings):
    table = {"wind": [*rng.normal(99, 1, 99).round(), stray]}
    result, warnings, _ = prepared(table, transform={"wind": "cycle:360"})
    assert (result.preparation.encoding.steps[0].start, len(warnings)) == (0, n_warnings)


def test_cells_under_a_limit_are_counted_across_batches(rng, tmp_path):
    lead = np.where(np.arange(70_000) % 7, rng.uniform(1, 9, 70_000).round(2).astype(str), "<0.5")
    pd.DataFrame({"lead": lead}).to_csv(tmp_path / "lead.csv", index=False)
    with pytest.warns(fcm_cli.FcmWarning, match="Read 10,000 cells under a limit .* in lead"):
        fcm_cli.fit(tmp_path / "lead.csv", k=2, stability=False)


def test_a_name_that_states_a_quantity_is_no_year_or_time(rng):
    years, seconds = rng.integers(1910, 2030, 99), rng.integers(15e8, 17e8, 99)
    columns = {"area_sqft": years, "kcal": years, "file_size": seconds, "ajo": years, "s": seconds}
    run = fcm_cli.fit(pd.DataFrame(columns | {"founded": years - 60}), k=2)
    assert run.summary["skipped"] == {"ajo": "year", "s": "time", "founded": "year"}


@pytest.mark.parametrize("seed", range(4))
def test_another_order_of_rows_and_columns_gives_the_same_labels(seed):
    """An even cloud has many cuts that are about as good, so any change of start would show."""
    table = pd.DataFrame(np.random.default_rng(seed).random((300, 6)), columns=list("abcdef"))
    shuffled = table.sample(frac=1, random_state=seed).iloc[:, ::-1]
    first, second = (fcm_cli.fit(t, k=7, m=1).memberships.cluster for t in (table, shuffled))
    assert adjusted_rand_score(first, second.sort_index()) == 1


def test_a_row_with_only_constant_cells_is_in_no_size():
    run = fcm_cli.fit(pd.DataFrame({"a": [1.5, 1.7, 9.1, np.nan], "same": 0.5}), k=2)
    assert (run.summary["sizes"], run.summary["rows_fitted"]) == ([2, 1], 3)
    assert run.memberships.cluster.isna().tolist() == [False, False, False, True]
