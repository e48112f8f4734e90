"""Details of refits, assignments and frames on which a user's result depends."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fcm_cli
from fcm_cli.core.events import ignore
from tests.helpers import blobs, saved

ROWS, GROUPS = blobs([[0, 0], [12, 0], [6, 40]], 40)  # the first two are the nearest pair
TABLE = pd.DataFrame(ROWS, columns=["x", "y"])
PLAIN = {"columns": "x,y", "scale": "none"}


def test_max_outliers_is_a_share_of_the_rows_that_could_be_assigned():
    run = fcm_cli.fit(TABLE, 3, **PLAIN)
    new = pd.DataFrame([[0.1, 0.1]] * 3 + [[90.5, 90.5]] + [[np.nan] * 2] * 6, columns=["x", "y"])

    def alarms(most):
        warnings = run.assign(new, max_outliers=most, listen=ignore).warnings
        return [line for line in warnings if "--max-outliers" in line]

    assert alarms(0.2) == ["25.0% of the rows are outliers, over --max-outliers 0.2."]
    assert alarms(0.25) == []


def test_a_name_stays_only_where_most_of_the_new_cluster_had_it():
    def names(run):
        by_group = run.memberships["cluster"][::40]
        return [run.model.names[cluster] for cluster in by_group]

    def named(k, *given):
        run = fcm_cli.fit(TABLE, k, **PLAIN)
        return run.name(dict(zip(run.memberships["cluster"][::40], given, strict=True)))

    merged = fcm_cli.fit(TABLE, 2, init=named(3, "west", "east", "north"), listen=ignore)
    assert names(merged) == ["", "", "north"]
    split = fcm_cli.fit(TABLE, 3, init=named(2, "south", "south", "north"), listen=ignore)
    assert sorted(names(split)[:2]) == ["", "south"]
    assert names(split)[2] == "north"


@pytest.mark.parametrize(("before", "after"), [(False, 6.0), (6.0, False), (500.0, 6.0)])
def test_a_refit_of_gaussians_takes_the_noise_that_is_asked_for(before, after):
    options = {"shape": "gaussian", "wild": "keep", "listen": ignore}
    earlier = fcm_cli.fit(TABLE, 3, noise=before, **options, **PLAIN)
    run = fcm_cli.fit(TABLE, init=earlier, noise=after, listen=ignore)
    assert run.model.noise == (after or None)
    stray = run.assign(pd.DataFrame({"x": [6.5], "y": [20.5]}), listen=ignore)
    assert (stray.memberships["cluster"].item() == -1) == bool(after)


def test_a_refit_at_another_k_keeps_the_shape_that_was_asked_for():
    earlier = fcm_cli.fit(TABLE, 2, shape="gaussian", **PLAIN)
    run = fcm_cli.fit(TABLE, 3, init=earlier, listen=ignore)
    assert run.model.shape == "gaussian"
    means = TABLE.groupby(GROUPS).mean()
    assert_allclose(run.centers.sort_values("x"), means.sort_values("x"), atol=1e-6)


def test_noise_none_takes_an_earlier_noise_cluster_away():
    earlier = fcm_cli.fit(TABLE, 3, noise=6.0, **PLAIN)
    run = fcm_cli.fit(TABLE, init=earlier, noise="none")
    assert run.model.noise is None
    assert_allclose(run.memberships.filter(regex=r"^u_\d").sum(axis=1), 1, atol=1e-5)


def test_codes_for_missing_features_stay_as_written_in_the_memberships():
    table = TABLE.assign(balance=[-1.5, 2.5] * 60)
    run = fcm_cli.fit(saved(table), 3, na="-1.5", **PLAIN)
    assert run.memberships["balance"].tolist() == table["balance"].tolist()
