import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from fcm_cli.core.errors import FcmError
from tests.helpers import IRIS_ROWS, TRIANGLE, blobs, fit, grid, memberships
from tests.mixtures import centroid_index, parallel_ellipses


@pytest.mark.parametrize("seed", [0, 9, 11])
def test_ellipsoids_find_long_clusters(seed):
    rows, labels = parallel_ellipses(seed)
    found = memberships(rows, 3, shape="ellipsoid", seed=seed).argmax(axis=0)
    assert adjusted_rand_score(labels, found) >= 0.98


def test_ellipsoids_on_a_line_and_with_a_constant_column():
    along, labels = blobs([[0], [20]], 50)
    u = memberships(np.c_[along, 2 * along, np.ones(100)], 2, shape="ellipsoid")
    assert np.isfinite(u).all()
    assert (u.argmax(axis=0) == labels).all()


def test_ellipsoids_refuse_missing_cells_with_the_way_out():
    rows, _ = blobs(TRIANGLE, 20)
    rows[3, 1] = np.nan
    with pytest.raises(FcmError, match=r"'x2'.*missing='drop'"):
        fit(rows, 3, shape="ellipsoid")


@pytest.mark.parametrize(
    "options", [{}, {"shape": "ellipsoid"}, {"m": 1.4}, {"seed": 1}, {"noise": 6.0}]
)
def test_noise_does_not_lure_centers_away(options):
    rows, labels = blobs(grid(3, step=8), 150)
    added = np.random.default_rng(0).uniform(-80, 100, (140, 2))
    model = fit(np.vstack([rows, added]), 9, **{"noise": True} | options).model
    assert centroid_index(model.centers, rows, labels) == 0
    assert np.mean(model.label(added).cluster == -1) >= 0.9
    assert np.mean(model.label(rows).cluster == -1) <= 0.05
    if "noise" in options:
        assert model.noise == options["noise"]
    else:
        # Tukey's outer fence of the distances in a round cluster of deviation 1 is 4.4.
        assert 4 < model.noise < 5.5


def test_noise_spares_a_wide_cluster_beside_tight_ones():
    rows = np.vstack([blobs([[0, 0], [10, 0]], 300, 0.3)[0], blobs([[5, 30]], 200, 3)[0]])
    assert np.mean(fit(rows, 3, noise=True).model.label(rows).cluster == -1) <= 0.02


def test_an_ellipsoid_around_identical_rows():
    rows = np.c_[[3.03937601e9] + [0] * 9]
    assert fit(rows, 2, shape="ellipsoid").counts.sizes[:-1].tolist() == [9, 1]


def test_ellipsoids_hold_up_in_many_columns():
    wide = blobs(np.random.default_rng(0).uniform(-10, 10, (3, 30)), 200)
    for (rows, labels), least in ((wide, 1), (load_wine(return_X_y=True), 0.85)):
        found = memberships(rows, 3, shape="ellipsoid").argmax(axis=0)
        assert adjusted_rand_score(labels, found) >= least


def test_ellipsoids_that_coincide_are_doubted():
    rows, _ = blobs(np.random.default_rng(0).uniform(-10, 10, (3, 30)), 200)
    [doubt] = fit(rows, 3, shape="ellipsoid", m=4).warnings
    assert "coincide" in doubt.problem


def test_the_error_that_is_reported_includes_the_prior_s_part():
    result = fit(IRIS_ROWS[::5], 3, shape="ellipsoid")
    assert result.model.clusters.penalty > 0.1 * result.error
    assert result.error == pytest.approx(result.solution.error)
