"""Tables of centers that cannot be used, and what a sheet can and cannot hold."""

import os

import numpy as np
import pandas as pd
import pytest

from tests.helpers import fcm, refusal, saved, written

BARE = ("-m", 2, "--scale", "none")


@pytest.fixture
def centers():
    return written("a\n0.5\n9.5\n", "centers.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", " is empty, where a model or centers were expected."),
        ("a,b\nlow,high\nnear,far\n", " holds no centers: it needs rows, and numeric columns."),
        ("a,b\n" + "0.5,1.5\n" * 2001, " has more than the limit of 2,000 centers."),
        ("a,b\n0.5,1.5\n2.5,\n", ": center 2 lacks 'b'."),
        (
            "a,größe\n0.5,1.5\n2.5,3.5\n".encode("latin-1"),
            ", line 1: this is not UTF-8 text. "
            "Save the centers as plain UTF-8 CSV, under a header.",
        ),
    ],
    ids=["empty", "text", "too many", "a gap", "Latin-1"],
)
def test_unusable_centers_are_refused(content, message):
    centers, data = written(content, "centers.csv"), written("a,b\n0.5,1.5\n")
    assert refusal("assign", centers, data, *BARE) == f"Error: centers.csv{message}"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pandas' call of calamine
def test_typed_text_stays_text_in_a_sheet_and_missing_cells_stay_empty(centers):
    pd.DataFrame({"a": [0.5, 9.5, 1.5], "code": ["12", None, "=1+1"]}).to_parquet("data.parquet")
    fcm("assign", centers, "data.parquet", *BARE, "-o", "out.xlsx")
    sheet = pd.read_excel("out.xlsx", engine="calamine", dtype=object, na_filter=False)
    assert (sheet.code.tolist(), sheet.cluster.tolist()) == (["12", "", "=1+1"], [0, 1, 0])


def test_a_cell_that_a_sheet_would_cut_short_is_refused(centers):
    data = saved({"a": [0.5, 9.5], "note": ["x" * 32_767, "x" * 32_768]})
    assert refusal("assign", centers, data, *BARE, "-o", "out.xlsx") == (
        "Error: Row 2 has a cell of over 32,767 characters, more than a sheet holds. "
        "Write CSV or Parquet."
    )
    assert sorted(os.listdir()) == ["centers.csv", "data.csv"]


def test_more_columns_than_a_sheet_has_are_refused(centers):
    data = saved(
        pd.DataFrame(np.full((2, 16_380), 0.5)).add_prefix("v").rename(columns={"v0": "a"})
    )
    assert refusal("assign", centers, data, *BARE, "-o", "out.xlsx") == (
        "Error: A sheet holds 16,384 columns. Write CSV or Parquet. Or narrow --keep."
    )
