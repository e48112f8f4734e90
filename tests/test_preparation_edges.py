"""Cases that lie just to one side of a rule of preparation."""

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.io.tables.batch import BATCH_ROWS
from tests.helpers import fcm, saved, summary

pytestmark = pytest.mark.filterwarnings("ignore::fcm_cli.FcmWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("longitude", "lone", "n_wild"), [(286, 200, 1), (359.8, 0.01, 0)])
def test_longitudes_from_0_to_360_have_their_seam_at_greenwich(rng, longitude, lone, n_wild):
    middles = np.repeat([[40.7, longitude], [40.8, longitude + 0.1]], 150, axis=0)
    rows = np.vstack([middles + rng.normal(0, 0.01, (300, 2)), [40.8, lone]])
    fcm("fit", saved(pd.DataFrame(rows, columns=["lat", "lon"])), "-k", 2, "-o", "run")
    assert summary()["rows_fitted"] == 301 - n_wild


def test_a_wild_row_under_the_least_membership_counts_in_no_size(rng):
    rows = np.vstack([rng.normal(size=(100, 2)), rng.normal(9, 1, (60, 2)), [1e6, 9]])
    data = saved(pd.DataFrame(rows, columns=["a", "b"]))
    fcm("fit", data, "-k", 2, "--min-membership", 0.6, "-o", "run")
    assert pd.read_csv("run/memberships.csv").cluster.isna().tolist() == [False] * 160 + [True]
    assert (summary()["sizes"], summary()["wild_rows"]) == ([100, 60], 1)


def test_a_stray_level_in_the_first_row_of_a_long_table_leaves_a_category():
    order = ["never", "rarely", "often"]
    table = pd.DataFrame({"a": order * BATCH_ROWS, "b": order[::-1] * BATCH_ROWS})
    table.loc[0, "b"] = "refused"
    with pytest.warns(fcm_cli.FcmWarning, match="Not ranked.*b also has 'refused'"):
        run = fcm_cli.fit(table, 2, order=order, include="b", stability=False, memberships=False)
    assert list(run.model.encoding.orders) == ["a"]
