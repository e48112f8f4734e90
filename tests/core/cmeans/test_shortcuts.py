"""Each shortcut gives what the long way does."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.core.clustering import fit as fitting
from fcm_cli.core.cmeans.loop import cmeans
from fcm_cli.core.cmeans.sample import SETTLED, Sample
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.histogram import histogram_of
from fcm_cli.core.data.rows import Points
from tests.helpers import PENGUINS, TRIANGLE, blobs, customers
from tests.images.scenes import coloured, squares


def both_ways(values, centers, m, weights=None):
    sample, start = (
        Sample(Points.from_values(values, weights)),
        Spheres(np.array(centers, float), m),
    )
    return sample.fit(start, ""), cmeans(sample.rows, start, SETTLED, accelerate=m > 1)


@pytest.mark.parametrize("m", [1, 1.7, 2])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_search_in_single_precision_ends_where_one_in_double_does(m, has_gaps):
    values = blobs(centers := np.multiply(TRIANGLE, [3, 1]), 300, 2)[0]
    values[0] = centers[0]  # a distance of 0
    if has_gaps:
        values[1::7, 0] = np.nan
    rough, exact = both_ways(values, centers, m, 1 + np.arange(900) % 3.0)
    assert rough.error != exact.error
    assert rough.error == pytest.approx(exact.error, rel=1e-4)
    assert rough.clusters.centers == pytest.approx(exact.clusters.centers, abs=0.01)


@pytest.mark.parametrize(("scale", "deviation"), [(1, 1e-5), (1e30, 1), (1e-30, 1)])
def test_what_single_precision_cannot_hold_is_searched_in_double(scale, deviation):
    values = scale * blobs(TRIANGLE, 50, deviation)[0]
    rough, exact = both_ways(values, scale * np.add(TRIANGLE, 0.5), 2)
    assert rough.error == exact.error


def test_the_order_of_the_columns_does_not_change_a_search_s_rounding():
    values = np.random.default_rng(0).normal(size=(500, 7))
    one, other = (both_ways(each, each[:5], 1.5)[0] for each in (values, values[:, ::-1]))
    assert np.array_equal(one.clusters.centers, other.clusters.centers[:, ::-1])


def test_slow_figures_wait_until_they_are_read_and_are_then_those_of_a_run_folder(monkeypatch):
    expected = fcm_cli.fit(PENGUINS, 3, out="run").summary
    with monkeypatch.context() as patched:
        for name in "stability", "fuzzy_silhouette":
            patched.setattr(f"fcm_cli.core.clustering.describe.{name}", None)
        run = fcm_cli.fit(PENGUINS, 3)
        assert len(run.memberships) == 344
    assert pickle.loads(pickle.dumps(run)).summary == expected
    run.save("saved")
    assert fcm_cli.load("saved").summary == expected
    assert None not in [expected["stability"], expected["indices"]["fuzzy_silhouette"]]


@pytest.mark.parametrize("n_rows", [1, 64, 65, 40_000])
def test_the_estimator_labels_plain_numbers_as_assign_does(n_rows):
    rows = customers(40_000)[["spend"]].assign(visits=np.arange(40_000) % 7)
    estimator = fcm_cli.FuzzyCMeans(3).fit(rows[:900])
    estimator.save("model.json")
    expected = fcm_cli.load("model.json").assign(rows[:n_rows], listen=id).memberships
    for table in rows[:n_rows], rows[:n_rows].iloc[:, ::-1]:
        assert estimator.predict_proba(table) == pytest.approx(
            expected.filter(like="u_").to_numpy()
        )
        assert np.array_equal(estimator.predict(table), expected.cluster)


def test_the_estimator_still_refuses_bad_cells_and_reads_codes():
    rows = pd.DataFrame(blobs(TRIANGLE, 30)[0], columns=["x", "y"])
    plain, coded = (fcm_cli.FuzzyCMeans(3, na=na).fit(rows) for na in (None, [12]))
    with pytest.raises(fcm_cli.FcmError, match="infinite"):
        plain.predict(rows.assign(x=np.inf))
    gaps = coded.predict_proba(rows.assign(x=np.nan))
    assert np.array_equal(coded.predict_proba(rows.assign(x=12.0)), gaps)
    assert np.isnan(plain.predict_proba(rows * np.nan)).all()


@pytest.mark.parametrize(
    "options", [{}, {"noise": 60, "min_membership": 0.6}, {"shape": "gaussian"}]
)
@pytest.mark.parametrize("has_fraction", [False, True])
def test_an_image_s_histogram_gives_the_fit_of_its_pixels(options, has_fraction, monkeypatch):
    image = coloured(squares((90, 120)), noise=25) // 16 * [16.0, 8, 12]
    image[50, 50] += 0.5 * has_fraction

    def fits():
        first = fcm_cli.fit(image, 3, smooth=0, scale="none", listen=id, **options)
        return first, fcm_cli.fit(image + 16, init=first, listen=id)

    plain, found = fits(), []
    monkeypatch.setattr("fcm_cli.core.data.histogram.FEWEST_PIXELS", 0)
    monkeypatch.setattr(
        fitting, "histogram_of", lambda rows: found.append(histogram_of(rows)) or found[-1]
    )
    for quick, slow in zip(fits(), plain, strict=True):
        assert quick.centers.to_numpy() == pytest.approx(slow.centers.to_numpy())
        for key in "sizes", "outliers", "noise_rows", "weak_rows", "changed", "error", "indices":
            assert quick.summary.get(key) == pytest.approx(slow.summary.get(key)), key
        for cluster in quick.explain().figures["clusters"]:
            assert quick.maps.labels.ravel()[cluster["typical_rows"][0] - 1] == cluster["cluster"]
    assert (found[0] is None) == has_fraction
