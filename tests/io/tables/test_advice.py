"""The option that a refusal suggests gives the clean result."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fcm_cli.cli.main import fcm as command
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import CASES, fcm, frame, refusal, saved, workbook, written

FILES = CASES / "files"
VALUE = r"(?: (?:'[^']*'|\d+|[a-z]+-?\d+))?"
FIRST_ADVICE = re.compile(rf"(?:--[a-z-]+{VALUE} ?)+")

TABLE = pd.read_csv(FILES / "total-on-top.csv")[1:]
HEADER, *ROWS = TABLE.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)
BODY = "".join(ROWS)
TOTAL, MEAN, DEVIATION = "Total,637.7,638.9\n", "Mean,39.9,39.9\n", "Std. dev.,20.1,21.4\n"


def followed(*arguments, rounds=2, skipping=""):
    """The options that the refusals lead to, and the rows that are then labelled.

    Users count the rows to skip themselves, so `skipping` is taken once a refusal names it.
    """
    options = []
    for _ in range(rounds + 1):
        words = [*map(str, arguments), "-k", "2", "-q", "--print", "memberships", *options]
        result = CliRunner().invoke(command, ["fit", *words])
        if result.exit_code == 0:
            return options, frame(result)
        assert result.exit_code == 1, result.stderr
        if skipping.startswith("--skip"):
            assert skipping.split()[0] in result.stderr.partition("give their number as")[2]
            options += skipping.split()
        else:
            options += shlex.split(FIRST_ADVICE.search(result.stderr)[0])
    raise AssertionError(f"Still refused with {options}: {result.stderr}")


@pytest.mark.parametrize(
    ("name", "options", "columns"),
    [
        ("answers-in-words.csv", "", "q1 q2 q3 q4 q5 q6 age"),
        ("answers-silent.csv", "", "plan channel size"),
        ("comment-all.arff", "", "a b"),
        ("dash-missing.csv", "--na -", "area a b"),
        ("dot-thousands.csv", "--thousands .", "town people"),
        ("error-cells.xlsx", "", "a ratio"),
        ("eurostat.tsv", "--na : --strip e", r"unit,item,geo\time 2018 2019 2020 2021 2022"),
        ("mean-rows.csv", "--skip-footer 2", "region a b"),
        ("percent-and-duration.xlsx", "", "share visits call_time"),
        ("percent-export.csv", "", "share visits"),
        ("quotes.arff", "", "a b s"),
        ("rows.jsonl", "", "a b"),
        ("tabs.arff", "", "a b"),
        ("text-and-number-cells.xlsx", "", "item price weight_kg"),
        ("three-header-rows.csv", "--skip-under-header 2", "ResponseId Q1 Q2"),
        ("total-on-top.csv", "--skip-under-header 1", "region a b"),
        ("weights.arff", "", "a b instance_weight"),
        ("word-vectors.txt", "", "x1 x2 x3 x4 x5"),
    ],
)
def test_a_case_ends_in_its_two_alternating_groups(name, options, columns):
    found, rows = followed(FILES / name, rounds=1, skipping=options)
    assert found == options.split()
    assert list(rows.columns[: list(rows).index("cluster")]) == columns.split()
    assert len(rows) in (16, 24, 30)
    assert set(rows.cluster[::2]) == {rows.cluster[0]} != set(rows.cluster[1::2])
    assert rows.cluster.value_counts().nunique() == 1


SPOILED = {
    "total on top": (HEADER + TOTAL + BODY, "--skip-under-header 1"),
    "unlabelled total on top": (
        HEADER + TOTAL.replace("Total", "All") + BODY,
        "--skip-under-header 1",
    ),
    "total and mean on top": (HEADER + TOTAL + MEAN + BODY, "--skip-under-header 2"),
    "units and a total": (HEADER + ",m,kg\n" + TOTAL + BODY, "--skip-under-header 2"),
    "units with a dash": (HEADER + "-,-,kg\n" + BODY, "--skip-under-header 1"),
    "units": (HEADER + ",m,kg\n" + BODY, "--skip-under-header 1"),
    "total, mean and deviation": (HEADER + BODY + TOTAL + MEAN + DEVIATION, "--skip-footer 3"),
    "extremes": (HEADER + BODY + "Min,16,16.9\nMax,62.6,65.6\n", "--skip-footer 2"),
    "median": (HEADER + BODY + "Median,40.05,40.15\n", "--skip-footer 1"),
    "spaced total": (HEADER + BODY + ",,\n" + TOTAL + ",,\nSource: us,,\n", "--skip-footer 2"),
    "unlabelled total over a note": (HEADER + BODY + ",637.7,638.9\nSource,,\n", "--skip-footer 2"),
    "short notes": (HEADER + BODY + "\nSource: us\nIn metres, mostly\n", "--skip-footer 2"),
    "notes among the numbers": (HEADER + BODY + ",Source,us\n,see,above\n", "--skip-footer 2"),
    "notes after numbers": (
        HEADER + BODY.replace(".6,", ".6 p,").replace(".2\n", ".2*\n"),
        "--strip p,*",
    ),
    "one unit": (HEADER + BODY.replace(".6,", ".6kg,"), "--strip kg"),
}


@pytest.mark.parametrize("name", SPOILED)
def test_advice_gives_the_clean_result(name):
    content, options = SPOILED[name]
    clean = followed(written(HEADER + BODY, "clean.csv"), rounds=0)[1]
    found, rows = followed(written(content), skipping=options)
    assert found[-2:] == options.split()
    pd.testing.assert_frame_equal(rows.drop(columns=["a", "b"]), clean.drop(columns=["a", "b"]))


@pytest.mark.parametrize("name", [name for name in SPOILED if "short" not in name])
def test_the_same_advice_works_in_a_sheet(name):
    content, options = SPOILED[name]
    cells = [line.split(",") for line in content.splitlines()]
    typed = [[float(c) if re.fullmatch(r"[\d.]+", c) else c for c in row] for row in cells]
    found, rows = followed(workbook(only=typed), skipping=options)
    assert found[-2:] == options.split()
    assert rows.cluster.tolist() == [0, 1] * 8


def test_every_code_is_named_at_once_and_earlier_ones_stay():
    table = TABLE.astype(object)
    table.iloc[0, 1], table.iloc[3, 1], table.iloc[6, 2] = "-", "refused", "don't know"
    assert "--na" not in refusal("fit", saved(table), "-k", 2)  # which could not be typed as shown
    table.iloc[6, 2] = ".."
    assert "--na '-9,-,refused,..' " in refusal("fit", saved(table), "-k", 2, "--na", "-9")


def test_a_column_of_mostly_placeholders_is_refused_and_not_skipped():
    table = TABLE.assign(c=[":"] * 12 + [1, 7, 7, 4])
    assert "--na ':' " in refusal("fit", saved(table), "-k", 2)


def test_a_total_among_the_rows_is_named_by_its_line():
    message = refusal("fit", written(HEADER + "".join([*ROWS[:13], TOTAL, *ROWS[13:]])), "-k", 2)
    assert (
        "line 15: 'Total' in column 'region' looks like a row of totals. "
        "Delete it, or keep it with --skip-footer 0."
    ) in message


@pytest.mark.parametrize("row", ["Max,20.1,18.2\n", "Average,61.5,59.9\n"])
def test_a_name_or_a_level_is_no_statistic(row):
    assert len(followed(written(HEADER + BODY + row), rounds=0)[1]) == 17


def test_a_firm_called_total_may_come_first():
    assert len(followed(written(HEADER + "Total,59.5,61.5\n" + BODY), rounds=0)[1]) == 17


def test_a_long_table_with_a_total_on_top_or_a_mean_below():
    n = BATCH_ROWS + 8_000
    table = pd.DataFrame(np.random.default_rng(0).random((n, 2)), columns=["a", "b"])
    text = table.to_csv()
    on_top = text.replace("\n", f"\nTotal,{n // 2},{n // 2}\n", 1)
    assert "line 2: 'Total'" in refusal("fit", written(on_top), "-k", 2)
    assert f"line {n + 2}: 'Mean'" in refusal("fit", written(text + "Mean,0.5,0.5\n"), "-k", 2)
    fcm("fit", written(text + "Max,0.2,0.5\n"), "-k", 2)


def test_the_hint_against_classes_is_an_option():
    data = saved(pd.concat([TABLE] * 3).assign(label=[1, 2, 3] * 16))
    arguments = ("rules", "fit", data, "--target", "label", "-k", 2, "--tune", 0)
    [hint] = re.findall(r"by its name +\[(.*)\]", fcm(*arguments).stderr)
    assert "by its name" not in fcm(*arguments, *hint.split()).stderr


@pytest.mark.parametrize(
    ("text", "is_refused"),
    [
        ("a,b\n584,1\n2.541,2\n831,7\n", True),
        ("a\tb\n584\t1\n2.541\t2\n831\t7\n", True),
        ("a,b\n584,1.5\n2.541,2\n831,7\n", False),  # a point elsewhere is surely decimal
        ("a,b\n584,1\n0.541,2\n831,7\n", False),
        ("a,b\n4,100\n2.541,200\n3,700\n", False),  # as a mean that fills a gap in a scale
    ],
)
def test_three_digits_after_a_point_among_hundreds(text, is_refused):
    assert bool(followed(written(text))[0]) == is_refused


def test_subtotals_get_no_option_that_would_leave_some_in():
    groups = [TABLE[:4], TABLE[4:]]
    lines = [
        rows.to_csv(header=False, index=False) + f"G{at} Total,{rows.a.sum()},{rows.b.sum()}\n"
        for at, rows in enumerate(groups)
    ]
    message = refusal("fit", written(HEADER + "".join(lines) + "Grand " + TOTAL), "-k", 2)
    assert "line 19: 'G1 Total' in column 'region' looks like a subtotal. Delete all" in message
    assert (
        followed(written(HEADER + BODY.replace(",", " Total,", 1) + "Shop Total,20,20\n"))[0] == []
    )


def test_a_block_of_statistics_is_left_out_whole():
    data = written(HEADER + BODY + TABLE.describe().to_csv(header=False))
    assert len(followed(data, rounds=1, skipping="--skip-footer 8")[1]) == 16


def test_a_total_above_the_header_is_no_header():
    options, rows = followed(written(TOTAL + HEADER + BODY))
    assert (options, list(rows)[:3], len(rows)) == ([], ["region", "a", "b"], 16)
