import io
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli import FcmError, FcmWarning
from tests.helpers import ROOT, fcm, frame, program, refusal, saved, written

ORDERS = ROOT / "sample_data/orders.csv"
RFM = ("--per", "who", "--time", "when", "--value", "paid")
LOG = """who,when,what,paid,town
bo,2024-01-10,tea,4,Ely
al,2024-01-01,tea,1,Rye
al,2024-01-21,jam,2,Rye
al,2024-01-21,tea,6,Rye
bo,2024-01-31,tea,8,Ely
"""


def pivoted(text, *arguments):
    return fcm("pivot", written(text), *arguments).stdout.splitlines()


def long_log(n_rows, seed):
    rng = np.random.default_rng(seed)
    who = rng.integers(np.linspace(5, 400, n_rows))  # new things come until the end
    return pd.DataFrame(
        {
            "who": [f"c{each:03}" for each in who],
            "when": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(900, size=n_rows), "h"),
            "what": rng.integers(np.linspace(2, 12, n_rows)),
            "paid": rng.integers(1, 50, n_rows) / 4,
            "steady": who % 7,
            "changes_late": np.arange(n_rows) >= n_rows - 50,
        }
    )


def test_the_figures_of_a_small_log():
    assert pivoted(LOG, *RFM) == [
        "who,town,recency,tenure,frequency,total,mean",
        "al,Rye,10,30,2,9,3",
        "bo,Ely,0,21,2,12,6",
    ]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_many_pieces_give_what_plain_loops_do(form, monkeypatch):
    monkeypatch.setattr("fcm_cli.io.pivot.events.ROWS_AT_ONCE", 1)
    log = long_log(3000, 0)
    for index, start in enumerate(range(0, len(log), 700)):
        getattr(log[start : start + 700], f"to_{form}")(f"part{index}.{form}", index=False)
    parts = sorted(Path().glob("part*"))
    found = frame(fcm("pivot", *parts, *RFM, "--across", "what"), index_col=0)

    rows_of = defaultdict(list)
    for row in log.itertuples():
        rows_of[row.who].append(row)
    assert list(found.index) == sorted(rows_of)
    for who, rows in rows_of.items():
        ages = [(log.when.max() - row.when).total_seconds() / 86_400 for row in rows]
        total = sum(row.paid for row in rows)
        figures = [rows[0].steady, min(ages), max(ages), len(set(ages)), total, total / len(rows)]
        levels = [sum(row.paid for row in rows if row.what == n) for n in sorted(set(log.what))]
        np.testing.assert_allclose(found.loc[who], [*figures, *levels])


@pytest.mark.parametrize("how", ["sum", "mean", "count", "share"])
def test_the_levels_are_those_of_pandas(how):
    log = long_log(1500, 1)
    by = {"count": "size", "share": "sum"}.get(how, how)
    expected = log.groupby(["who", "what"]).paid.agg(by).unstack()
    expected = expected if how == "mean" else expected.fillna(0)
    expected = expected.div(expected.sum(axis=1), axis=0) if how == "share" else expected
    found = fcm_cli.pivot(log, "who", across="what", value="paid", how=how).set_index("who")
    assert list(found) == ["steady", *map(str, expected)]
    np.testing.assert_allclose(found.iloc[:, 1:].to_numpy(float), expected)


@pytest.mark.parametrize(
    ("how", "last_row", "told"),
    [("sum", "bo,Ely,0,12", "given as 0"), ("mean", "bo,Ely,,6", "left empty")],
)
def test_absent_pairs_are_counted(how, last_row, told):
    arguments = ("--per", "who", "--across", "what", "--value", "paid", "--how", how)
    result = fcm("pivot", written(LOG), *arguments)
    assert result.stdout.splitlines()[-1] == last_row
    assert f"no rows for 1 of 4 pairs, {told}" in result.stderr


@pytest.mark.parametrize(
    ("window", "rows"),
    [
        (("--as-of", "2024-01-21"), ["al,Rye,0,20,2,9,3", "bo,Ely,11,11,1,4,4"]),
        (("--as-of", "2024-02-01"), ["al,Rye,11,31,2,9,3", "bo,Ely,1,22,2,12,6"]),
        (("--last", 21), ["al,Rye,10,10,1,8,4", "bo,Ely,0,0,1,8,8"]),
        (("--last", 12, "--as-of", "2024-01-21"), ["al,Rye,0,0,1,8,4", "bo,Ely,11,11,1,4,4"]),
    ],
)
def test_a_period(window, rows):
    assert pivoted(LOG, *RFM, *window)[1:] == rows


def test_a_period_without_rows_is_refused():
    assert "no row to pivot" in refusal("pivot", written(LOG), *RFM, "--as-of", "2020-01-01")


def days_between(first, second, *arguments):
    text = f'who,when\na,"{first}"\na,"{second}"\n'
    return frame(fcm("pivot", written(text), "--per", "who", "--time", "when", *arguments)).tenure[
        0
    ]


@pytest.mark.parametrize(
    ("first", "second", "days"),
    [
        ("01/02/2024", "13/02/2024", 12),
        ("01/02/2024", "01/13/2024", 11),
        ("1.2.2024 06:00", "28.2.2024 18:00", 27.5),
        ("12/31/99", "01/02/00", 2),
        ("Feb 1, 2024", "3 March 2024", 31),
        ("20240201", "20240203", 2),
        ("1704067200", "1704110400.0", 0.5),
        ("1704067200000", "1704240000000", 2),
        ("2024-03-31T00:00+01:00", "2024-03-31T13:00+02:00", 0.5),
        ("2024 Q1", "2024 Q2", 91),
    ],
)
def test_dates_as_people_write_them(first, second, days):
    assert days_between(first, second) == days


def test_a_date_that_could_be_either_needs_its_option():
    assert days_between("01/02/2024", "01/03/2024", "--day-first") == 29
    assert days_between("01/02/2024", "01/03/2024", "--month-first") == 1
    message = refusal("pivot", "data.csv", "--per", "who", "--time", "when")
    assert "--day-first or --month-first" in message


@pytest.mark.parametrize("cell", ["soon", "2024-13-01", "2024-02-30", "10:30", "March 3"])
def test_a_cell_that_is_no_date_is_named(cell):
    message = refusal("pivot", written(LOG.replace("2024-01-31", cell)), *RFM)
    assert cell in message
    assert "line 6" in message


@pytest.mark.parametrize(
    "levels",
    [
        ["-1", "2", "9.5", "10"],
        ["Jan", "Feb", "Apr", "Dec"],
        ["Monday", "Tuesday", "Friday", "Sunday"],
        ["31/12/2023", "02/01/2024", "01/02/2024", "13/02/2024"],
        ["Q3 2023", "Q4 2023", "Q1 2024", "Q2 2024"],
        ["apple", "Week 2", "week 10", "Zebra"],
    ],
)
def test_levels_come_in_their_order(levels):
    log = pd.DataFrame({"who": "a", "what": [levels[each] for each in (2, 0, 3, 1)]})
    assert list(frame(fcm("pivot", saved(log), "--per", "who", "--across", "what")))[1:] == levels


def test_parts_of_a_time_are_as_on_the_local_clock():
    text = "at,n\n2024-03-01T23:30-05:00,1\n2024-03-01T09:00-05:00,2\n2024-03-02T09:55-05:00,4\n"
    assert pivoted(text, "--per", "at:date", "--across", "at:hour", "--value", "n") == [
        '"date","9","23"',
        "2024-03-01,2,1",
        "2024-03-02,4,0",
    ]


def test_a_week_runs_from_monday_to_sunday():
    text = "who,at\na,2024-01-01\na,2024-01-07\na,2024-01-08\n"
    assert pivoted(text, "--per", "who", "--across", "at:week") == ['"who","1","2"', "a,2,1"]


def test_keys_and_other_cells_come_out_as_typed():
    text = "who,zip,what\n007,01234,a\n7,1.50,a\n007,01234,b\n"
    rows = pivoted(text, "--per", "who", "--across", "what")
    assert rows == ["who,zip,a,b", "007,01234,1,1", "7,1.50,1,0"]


def test_two_keys_do_not_run_together():
    text = "x,y,what\na,bc,t\nab,c,t\n"
    assert pivoted(text, "--per", "x,y", "--across", "what")[1:] == ["a,bc,1", "ab,c,1"]


def test_rows_with_gaps_are_counted():
    text = LOG + ",2024-01-02,tea,1,Rye\nal,,tea,1,Rye\nal,2024-01-21,tea,,Rye\n"
    result = fcm("pivot", written(text), *RFM)
    assert result.stdout.splitlines()[1] == "al,Rye,10,30,2,9,3"
    for told in ("1 row without who", "1 row without when", "1 row without paid"):
        assert told in result.stderr


def test_a_level_never_replaces_another_column():
    text = "who,when,what,total\na,2024-01-01,who,7\na,2024-01-02,recency,7\n"
    names, row = pivoted(text, "--per", "who", "--time", "when", "--across", "what")
    assert len(set(names.split(","))) == 7
    assert row == "a,7,0,1,2,1,1"


def test_levels_that_are_numbers_reach_fit_as_names():
    table = program("pivot", ORDERS, "--per", "customer_id", "--across", "date:month").stdout
    centers = program("fit", "-", "-k", 2, input=table).stdout
    assert list(pd.read_csv(io.BytesIO(centers)))[1:] == [str(month) for month in range(1, 13)]


def test_like_gives_the_columns_of_a_model():
    arguments = ("--per", "customer_id", "--across", "aisle")
    fcm("pivot", ORDERS, *arguments, "-o", "wide.csv")
    fcm("fit", "wide.csv", "-k", 3, "-o", "run")
    tonight = written("customer_id,aisle\nC1,drinks\nC1,toys\nC1,drinks\n")
    result = fcm("pivot", tonight, *arguments, "--like", "run")
    assert result.stdout == "customer_id,bakery,drinks,household,produce\nC1,0,2,0,0\n"
    assert "no such level: toys" in result.stderr


def test_like_refuses_a_pivot_of_another_form():
    table = fcm_cli.pivot(ORDERS, "customer_id", time="date")
    with pytest.raises(FcmError, match="needs 'recency'"):
        fcm_cli.pivot(ORDERS, "customer_id", across="aisle", like=fcm_cli.fit(table, 2))


def test_a_key_that_a_fit_would_cluster_is_warned_of():
    log = pd.DataFrame({"shop": [3, 14, 15, 92, 65] * 2, "what": list("ab") * 5})
    with pytest.warns(FcmWarning, match="numbers in shop"):
        fcm_cli.pivot(log, "shop", across="what")


def test_too_many_levels_are_refused():
    log = pd.DataFrame({"who": "a", "what": np.arange(20_001)})
    assert "20,000 columns" in refusal("pivot", saved(log), "--per", "who", "--across", "what")


def test_the_log_is_never_replaced():
    fcm("pivot", written(LOG), *RFM, "-o", "data.csv", code=1)
    assert Path("data.csv").read_text("utf-8") == LOG


@pytest.mark.parametrize(
    "arguments",
    [
        ("--per", "who"),
        ("--time", "when"),
        ("--per", "who", "--across", "what", "--how", "mean"),
        (*RFM, "--day-first", "--month-first"),
        (*RFM, "--as-of", "01/02/2024"),
    ],
)
def test_bad_usage(arguments):
    fcm("pivot", written(LOG), *arguments, code=2)


def test_a_code_is_in_no_total():
    text = LOG + "al,2024-01-21,tea,-999,Rye\n"
    result = fcm("pivot", written(text), *RFM)
    assert result.stdout.splitlines()[1] == "al,Rye,10,30,2,9,3"
    assert "Read -999 in paid as a missing cell" in result.stderr
    assert pivoted(text, *RFM, "--na", "none")[1] == "al,Rye,10,30,2,-990,-247.5"


def test_an_id_is_the_same_with_a_point_and_a_zero():
    text = "who,what\n1,5\n1.0,5.0\n1.05,5\n"
    assert pivoted(text, "--per", "who", "--across", "what") == ['"who","5"', "1,2", "1.05,1"]


def test_levels_that_are_numbers_are_names_in_a_workbook():
    fcm("pivot", ORDERS, "--per", "customer_id", "--across", "date:quarter", "-o", "wide.xlsx")
    assert list(frame(fcm("fit", "wide.xlsx", "-k", 2)))[1:] == ["1", "2", "3", "4"]
