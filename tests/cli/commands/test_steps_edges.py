import numpy as np
import pandas as pd
import pytest

from tests.helpers import TRIANGLE, blobs, contents, fcm, saved, summary, words_of


def density_moves(rows, *options):
    hard = "--method", "density", "-m", 1, "--scale", "none"
    fcm("auto-k", saved(np.c_[rows]), *hard, *options, "--trace", "moves.csv")
    return pd.read_csv("moves.csv")


def test_the_first_density_is_that_of_the_half_that_keeps_the_number():
    """The halves have 9 rows in a radius of 4, and 5 in 2. Each is then tried in its turn."""
    moves = density_moves(np.r_[0:9, 100:105], "--start-k", 1, "--min-size", 5)
    assert moves.cluster.tolist() == [0, 0, 1]
    halves = [moves.first_density[0], moves.second_density[0]]
    assert sorted(halves) == pytest.approx([9 / 4, 5 / 2])
    assert halves == pytest.approx(moves.density[1:].tolist())


def test_after_a_kept_split_the_trials_begin_again_at_cluster_0():
    """Both pairs of runs must be split, so one kept split is of cluster 1. No run can be."""
    moves = density_moves(np.r_[0:9, 100:109, 1000:1009, 1100:1109], "--min-size", 6)
    assert moves.cluster.tolist() == [0, 0, 1, 0, 1, 2, 3]
    assert moves.kept.tolist() == [True, False, True, False, False, False, False]


@pytest.mark.parametrize("n_empty", [0, 2])
def test_the_paragraph_counts_each_row_that_is_left_out_once(n_empty):
    rows = np.vstack([blobs(TRIANGLE, 40)[0], [[1e6, 1e6]], np.full((n_empty, 2), np.nan)])
    table = {"site": "north", "a": rows[:, 0], "b": rows[:, 1]}  # so that no line is blank
    fcm("fit", saved(table), "-k", 3, "-o", "run")
    told = fcm("explain", "run", "--methods").stdout
    assert f"120 of {121 + n_empty} rows" in told
    assert "We left out 1 row far from all others" in told
    assert told.count("We left out") == 1 + bool(n_empty)
    assert ("We left out 2 rows for missing cells." in told) == bool(n_empty)


def test_the_last_line_keeps_a_code_missing_in_a_table_that_kept_its_scale():
    """`--scale none` would take the code for a value."""
    rows = blobs(np.add(TRIANGLE, 20), 40)[0].round(1)
    rows[::12, 0] = -999
    fcm("fit", saved(rows), "-k", 3, "-o", "run")
    told = fcm("explain", "run", "--methods").stdout
    assert "These codes counted as missing: -999 in v0." in told
    assert "The features kept their own scale." in told
    fcm(*words_of(told.splitlines()[-1])[1:], "-o", "again")
    assert summary("again")["rows_fitted"] == 120
    assert contents("again")["centers.csv"] == contents("run")["centers.csv"]
