"""Which columns are features by default: the values decide, and a name only helps."""

import numpy as np
import pandas as pd
import pytest

from fcm_cli.core.events import ignore
from fcm_cli.core.options import ColumnOptions, ReadOptions
from fcm_cli.io.columns.profile import count_later_values, profiles_of
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.select import select
from fcm_cli.io.formats.open import open_table
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import fcm, frame, refusal, saved

N = 60
ROWS = np.arange(N)
LONG = 2 * BATCH_ROWS + 6_000


def drawn(low, high, n=N):
    return np.random.default_rng(1).integers(low, high, n)


def measures(n=N):
    return pd.DataFrame(np.random.default_rng(0).normal(9, 2, (n, 2)).round(2), columns=["a", "b"])


def choice(table, targets=(), header=True):
    """The features and the skipped columns, which must be the same in any order of the rows."""
    found = []
    for rows in (table, table.sample(frac=1, random_state=0)):
        rows.to_csv("data.csv", index=False, header=header)
        with open_table("data.csv", ReadOptions(), reread=True) as opened:
            selection = select(opened, ColumnOptions(), Ranking(()), ignore, targets)
        found.append((list(selection.names), selection.skipped))
    assert found[0] == found[1]
    return found[0]


def among(values, *words):
    return [*values[: len(values) - len(words)], *words]


COLUMNS = [
    ("NO", drawn(200, 900) / 10, None),
    ("NO", drawn(20, 90), None),
    ("No", ROWS * 3, "identifier"),
    ("phone", drawn(20, 90), None),
    ("phone", drawn(5_550_000, 5_560_000), "identifier"),
    ("ID", drawn(100, 300) / 10, None),
    ("UID", drawn(1, 10**6), "identifier"),
    ("index", drawn(900, 1200) / 10, None),
    ("n", np.delete(np.arange(70), range(5, 65, 6)), "row counter"),
    ("dose", ROWS * 2, None),
    ("year", drawn(10, 200) / 10, None),
    ("rent_per_year", drawn(1000, 2100), None),
    ("tahun", 2018 + ROWS // 15, "year"),
    ("birth_year", drawn(1820, 1890), "year"),
    ("calories", drawn(1700, 2300), None),
    ("zeit", 1_700_000_000 + drawn(0, 10**6), "time"),
    ("zeit", 1_700_000_000_000 + drawn(0, 10**9), "time"),
    ("created_at", 1e9 + drawn(0, 7 * 10**8) + 0.5, "time"),
    ("order_date", drawn(44_900, 45_600), "time"),
    ("salary", drawn(44_900, 45_600), None),
    ("revenue", drawn(10**9, 2 * 10**9), None),
    ("tag", 20240100 + drawn(1, 29), "time"),
    ("population", drawn(19_500_000, 20_300_000), None),
    ("region_code", drawn(11, 73), "code"),
    ("lines_of_code", drawn(11, 730), None),
    ("state", drawn(10, 90) / 10, None),
    ("sales_target", drawn(10, 30) * 5000, None),
    ("target", drawn(0, 2), "label"),
    ("class", drawn(101, 104), "label"),
    ("variety", 1 + ROWS // 20, "label"),
    ("group", drawn(1, 4), "label"),
    ("children", drawn(0, 4), None),
    ("family", among(1 + ROWS * 2 // 3, "36A"), "text"),
    ("invoice", among(drawn(536_000, 580_000), "C536379"), "text"),
    ("began", among(drawn(1980, 2010), "2010-04-30", "2005-10"), "text"),
    ("children", among(drawn(0, 3), "3+", "3+"), None),
    ("age", np.array(["<25", "25-29", "30-35", ">35"])[ROWS % 4], None),
]


@pytest.mark.parametrize(("name", "values", "reason"), COLUMNS)
def test_a_column_beside_two_measurements(name, values, reason):
    expected = (["a", "b"], {name: reason}) if reason else (["a", "b", name], {})
    assert choice(measures().assign(**{name: values})) == expected


def test_without_a_header_unequal_classes_are_known_too():
    table = measures().assign(c=np.repeat([1, 2, 3], [30, 20, 10]), constant=1.5)
    assert choice(table, header=False) == (["x1", "x2", "x4"], {"x3": "label"})


def test_one_of_several_scales_is_no_class():
    assert choice(measures().assign(q1=drawn(1, 6), q2=1 + ROWS % 5))[1] == {}


def test_rules_keep_times_codes_and_years_but_no_ids():
    table = measures().assign(
        zeit=1_700_000_000 + ROWS * 7,
        state=drawn(1, 50),
        tahun=2018 + ROWS % 3,
        family=among(1 + ROWS * 2 // 3, "36A"),
        began=among(drawn(1980, 2010), "2010-04-30"),
    )
    inputs = ["b", "zeit", "state", "tahun"]
    assert choice(table, ["a"]) == (inputs, {"family": "identifier", "began": "dates"})


def test_a_constant_column_does_not_tip_the_balance():
    words = {name: np.array(["p", "q", "r"])[ROWS % 3] for name in ("c", "d", "e")}
    assert choice(measures().assign(**words, store=1)) == (
        ["a", "b", "c", "d", "e"],
        {"store": "constant"},
    )
    assert choice(measures().assign(**words | {"e": "same"}))[0] == ["a", "b"]


def test_a_long_sorted_table_is_judged_past_its_first_batch():
    rows = np.arange(LONG)
    table = measures(LONG).assign(
        panel=rows % (LONG // 2),
        grams=np.sort(among(drawn(1900, 2000, LONG), 2500)),
        family=among(rows // 4, "136A"),
        variety=rows // (LONG // 2),
    )
    assert choice(table) == (["a", "b", "panel", "grams"], {"family": "text", "variety": "label"})


def test_levels_are_counted_past_the_first_batch():
    rows = np.arange(LONG)
    table = pd.DataFrame(
        {"town": [f"t{n}" for n in rows // (LONG // 350)], "plan": "p", "paid": "no"}
    )
    table.loc[LONG - 10_000 :, ["plan", "paid"]] = "q", "yes"
    assert choice(table) == (["plan", "paid"], {"town": "too many levels"})


def test_a_wide_table_of_counts_loses_only_its_counter():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(9, (N, 300))).add_prefix("g")
    assert choice(pd.concat([pd.Series(ROWS, name="n"), counts], axis=1))[1] == {"n": "row counter"}


def test_a_weight_gets_a_hint_only_in_a_survey():
    answers = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (N, 5))).add_prefix("q")
    weight = drawn(50, 200) / 100
    survey = saved(answers.assign(weight=weight))
    assert "--weights weight" in fcm("fit", survey, "-k", 2).stderr
    assert "may be the survey's" not in fcm("fit", survey, "-k", 2, "--weights", "weight").stderr
    assert "--weights" not in fcm("fit", saved(measures().assign(weight=weight)), "-k", 2).stderr


def regions(*others):
    return saved({"region": np.array([*others, "NA"])[ROWS % 3], "x": ROWS % 3 + measures().a / 50})


@pytest.mark.parametrize(
    ("others", "options", "is_level"),
    [
        (("EU", "APAC"), (), True),
        (("DE", "NO"), (), True),
        (("Europe", "Asia"), (), True),
        (("EU", "APAC"), ("--na", "NA"), False),
        (("YES", "NO"), (), False),
        (("north", "south"), (), False),
    ],
)
def test_na_is_a_level_among_codes(others, options, is_level):
    done = fcm("fit", regions(*others), "-k", 3, "--include", "region", *options)
    assert ("region=NA" in frame(done).columns) == is_level
    assert ("NA is a level" in done.stderr) == is_level


def test_a_model_reads_na_as_it_was_trained():
    fcm("fit", regions("EU", "APAC"), "-k", 3, "--columns", "region", "-o", "run")
    fitted = pd.read_csv("run/memberships.csv").cluster
    alone = saved({"region": ["NA"], "x": [1]}, "new.csv")
    assert frame(fcm("assign", "run", alone)).cluster.tolist() == [fitted[2]]

    without = saved(pd.read_csv("data.csv").dropna(), "without.csv")
    fcm("fit", without, "-k", 2, "--include", "region", "-o", "other")
    assert "never saw" not in fcm("assign", "other", "data.csv").stderr


def test_a_code_for_missing_cells_may_be_in_any_script():
    data = saved(measures().assign(c=among(measures().a, "Н/Д", "н/д")))
    assert "'Н/Д' is not a number" in refusal("fit", data, "-k", 2)
    assert list(frame(fcm("fit", data, "-k", 2, "--na", "Н/Д")))[1:] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "values",
    [
        among(drawn(100, 900) / 10, "136A"),
        among(drawn(10, 900), "36A"),
        among(drawn(10, 900), "10-12", "10-12"),
        among(drawn(0, 5), "2-3"),
        among(drawn(10, 35), "25C"),
        among(drawn(2000, 9000), "EUR2500", "unknown"),
    ],
)
def test_a_measurement_with_a_stray_word_is_refused(values):
    assert "is not a number" in refusal("fit", saved(measures().assign(c=values)), "-k", 2)


def test_one_message_names_the_columns_with_a_stray_word_nearby():
    table = measures(LONG).assign(c=0.5).astype(object)
    table.loc[5, "a"], table.loc[90, "c"] = "oops", "tbd"
    message = refusal("fit", saved(table), "-k", 2)
    assert "line 7, column 'a'" in message
    assert "also among the numbers of 'c' ('tbd'). Pass --na 'oops,tbd'" in message


@pytest.mark.parametrize(
    ("values", "skipped"),
    [
        (1 + ROWS // 20, {"sorte": "label"}),
        (np.repeat([1, 2, 3], [25, 20, 15]), {}),  # as a count of rooms would be, once sorted
    ],
)
def test_classes_of_one_size_are_known_under_any_name(values, skipped):
    assert choice(measures().assign(sorte=values))[1] == skipped


def test_equal_classes_beside_counts_stay_a_feature():
    assert choice(measures().assign(b=drawn(100, 900), sorte=1 + ROWS // 20))[1] == {}


def test_a_shuffled_counter_is_known_past_the_numbers_that_are_kept():
    table = measures(LONG).assign(n=np.arange(LONG), stamp=1_700_000_000 + 9 * np.arange(LONG))
    table["amount"] = among(table.stamp, 3 * 10**9)
    assert choice(table) == (["a", "b", "amount"], {"n": "row counter", "stamp": "time"})


def test_a_wide_sorted_table_is_judged_by_all_its_rows():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 300)).round(2))
    table[300] = np.repeat([1, 2], [2200, 800])
    assert choice(table, header=False)[1] == {"x301": "label"}


def test_counting_ends_at_its_limit(monkeypatch):
    monkeypatch.setattr("fcm_cli.io.columns.profile.MAX_COUNTED_CELLS", 1)
    with open_table(
        str(saved({"n": np.arange(LONG) // (LONG - 10_000)})), ReadOptions(), True
    ) as table:
        [profile] = profiles_of(table, ["n"]).values()
        count_later_values(table, [profile])
        assert profile.values.counts.tolist() == [len(table.head)]


def test_a_level_is_one_in_any_unicode_form():
    cities = ["Köln", "Ko\u0308ln", "Ｋöｌｎ", "Graz"]
    centers = frame(fcm("fit", saved({"city": cities * 5}), "-k", 2))
    assert list(centers) == ["cluster", "city=Graz", "city=Köln"]
