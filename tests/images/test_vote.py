"""The default smoothing: what it mends, and what it must leave."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import rasterio

import fcm_cli
from fcm_cli.core.clustering.smoothing import Vote
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.neighbours import GridNeighbours, PointNeighbours, neighbour_radius
from fcm_cli.io.images.raster import Grid
from tests.helpers import fcm, summary
from tests.images.scenes import agreement, grey, nii, read, squares, tif

LARGE = squares((60, 72), 12)
ROW, COLUMN = np.indices(LARGE.shape)
SPOTS = np.random.default_rng(0).random(LARGE.shape) < 0.03
DETAILS = {
    "spots": SPOTS,
    "lines": ROW % 8 == 0,
    "diagonals": (ROW + COLUMN) % 5 == 0,
    "stripes": ROW % 2,
    "chequers": (ROW + COLUMN) % 2,
    "static": np.random.default_rng(0).integers(2, size=LARGE.shape),
}


def labels_of(picture, k, **options):
    return fcm_cli.fit(picture, k, image=True, stability=False, listen=id, **options).maps.labels


def votes_by_loops(values, has_data, steps):
    shifts = [each for each in product((-1, 0, 1), repeat=len(steps)) if any(each)]
    weights = [np.exp(-np.sum(np.multiply(each, steps) ** 2) / 2) for each in shifts]
    pixels = {pixel: values[:, at] for at, pixel in enumerate(map(tuple, np.argwhere(has_data)))}
    sums = np.zeros_like(values)
    for at, pixel in enumerate(pixels):
        for shift, weight in zip(shifts, weights, strict=True):
            sums[:, at] += weight * pixels.get(tuple(np.add(pixel, shift)), 0)
    return sums / sum(weights)


@pytest.mark.parametrize(("shape", "steps"), [((7, 9), (1, 1)), ((4, 5, 3), (2.5, 1, 1.2))])
@pytest.mark.parametrize("share", [0.8, 1])
def test_neighbours_count_by_their_distance(shape, steps, share):
    rng = np.random.default_rng(0)
    has_data = rng.random(shape) < share
    values = rng.random((2, has_data.sum()))
    found = GridNeighbours(has_data, np.array(steps)).votes(values)
    assert found == pytest.approx(votes_by_loops(values, has_data, steps))


def test_points_on_a_grid_vote_as_pixels_do_and_a_far_one_does_not():
    has_data = np.ones((9, 9), bool)
    places = np.vstack([30.0 * np.argwhere(has_data), [9000, 0]])
    values = np.random.default_rng(0).random((2, len(places)))
    found = PointNeighbours(places, neighbour_radius(places)).votes(values)
    expected = votes_by_loops(values[:, :-1], has_data, (1, 1))
    inside = np.flatnonzero(np.pad(has_data[1:-1, 1:-1], 1))
    assert found[:, inside] == pytest.approx(expected[:, inside])
    assert not found[:, -1].any()


def test_dense_points_have_no_more_say_than_a_full_set():
    places = np.random.default_rng(0).random((50, 2))
    assert PointNeighbours(places, 100).votes(np.ones((1, 50))) == pytest.approx(1)


def test_a_pixel_s_sides_come_from_its_file():
    turned = np.array([[0, -2, 0, 0], [0.5, 0, 0, 0], [0, 0, 6, 0], [0, 0, 0, 1]])
    assert Grid("nii", (5, 6, 7), turned).steps.tolist() == [12, 4, 1]
    assert Grid("nii", (5, 6, 7), turned * np.nan).steps.tolist() == [1, 1, 1]
    assert Grid("nii", (5, 6, 1), turned).steps.tolist() == [3, 1, np.inf]
    degrees = np.array([[0.1, 0, 10], [0, -0.1, 61], [0, 0, 1]])
    north = Grid("tif", (20, 50), degrees, rasterio.CRS.from_epsg(4326))
    assert north.steps == pytest.approx([2, 1])  # at 60°, a degree east is half as long


@pytest.mark.parametrize("noise", [0.05, 0.3, 0.8])
def test_the_noise_is_measured_along_the_line_between_the_centers(noise):
    rng, truth = np.random.default_rng(0), squares((120, 120), 30).ravel()
    values = np.column_stack([truth, 0 * truth]) + rng.normal(0, [noise, 5], (len(truth), 2))
    centers = Spheres(np.array([[0.0, 0], [1, 0], [2, 0]]), 2)
    vote = Vote.measured(centers, values, GridNeighbours(np.ones((120, 120), bool), np.ones(2)))
    assert vote.noise == pytest.approx(noise, rel=0.3)


@pytest.mark.parametrize(("odds", "is_outvoted"), [(2.8, True), (3.2, False)])
def test_a_row_is_outvoted_only_if_the_neighbours_weigh_more_than_its_value(odds, is_outvoted):
    vote, costs = Vote(noise=2, strength=3), np.tile([[0.0], [999]], 25)
    costs[:, 12] = 2 * vote.noise**2 * odds, 0
    own = np.where(costs == 0, 0.9, 0.1)
    found = vote.memberships(own, costs, GridNeighbours(np.ones((5, 5), bool), np.ones(2)))
    assert found.sum(axis=0) == pytest.approx(1)
    assert (found != own).any(axis=0).nonzero()[0].tolist() == [12] * is_outvoted
    assert (0.5 < found[0, 12] < 0.6) == is_outvoted


@pytest.mark.parametrize(("noise", "plain", "least"), [(35, 0.91, 0.99), (90, 0.65, 0.9)])
def test_noise_is_mended(noise, plain, least):
    picture = grey(LARGE, noise)
    assert agreement(labels_of(picture, 3), LARGE) > least
    assert agreement(labels_of(picture, 3, smooth=0), LARGE) < plain


@pytest.mark.parametrize("detail", DETAILS)
@pytest.mark.parametrize("noise", [0, 10, 20])
def test_no_fine_detail_is_worse_than_without_smoothing(detail, noise):
    truth = DETAILS[detail].astype(int)
    ours, plain = (labels_of(grey(truth, noise), 2, smooth=each) for each in ("auto", 0))
    assert np.mean(ours == truth) >= np.mean(plain == truth) - 0.001
    assert np.mean(ours[truth == 1]) >= 0.95


@pytest.mark.parametrize("shape", ["ellipsoid", "gaussian"])
def test_saturated_spots_stay_in_any_shape(shape):
    picture = np.where(SPOTS, 255, grey(0 * LARGE, 10))
    assert np.array_equal(labels_of(picture, 2, shape=shape), SPOTS)


def test_spots_in_a_dim_area_are_not_judged_by_the_noise_of_a_bright_one():
    truth = np.where(COLUMN < 24, SPOTS, COLUMN // 24)
    counts = np.random.default_rng(0).poisson(np.array([1, 25, 80])[truth])
    spots = SPOTS & (COLUMN < 24)
    assert np.mean(labels_of(counts, 3)[spots] == 1) >= 0.95


def test_a_noisy_band_does_not_put_a_clear_one_in_doubt():
    truth = np.where(COLUMN < 20, 1, SPOTS)
    picture = np.dstack([grey(truth, 2), grey(0 * truth, 60, seed=1)])
    start = np.array([[100, 100], [200, 100]])
    assert np.array_equal(labels_of(picture, None, init=start, m=1), truth)


@pytest.mark.parametrize(("thickness", "least", "most"), [(6, 0.95, 1), (0.5, 0, 0.9)])
def test_a_thick_slice_counts_little(thickness, least, most):
    truth = np.zeros((40, 40, 7), int)
    truth[:, 28:] = truth[5:17, 5:17, 3] = 1
    volume = nii(grey(truth, 40).astype("float32"), affine=np.diag([0.5, 0.5, thickness, 1]))
    assert least <= labels_of(volume, 2)[5:17, 5:17, 3].mean() <= most


def test_a_small_zone_of_points_stays_and_noise_in_scattered_points_is_mended():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 1500))
    truth = 1 * ((x > 0.5) | (np.hypot(x - 0.2, y - 0.2) < 0.05))
    points = pd.DataFrame({"x": x, "y": y})

    def right(noise, smooth="auto"):
        table = points.assign(ph=grey(truth, noise))
        run = fcm_cli.fit(table, 2, coordinates="x,y", smooth=smooth, transform="none")
        return np.mean(run.memberships.cluster == truth)

    assert right(5) == 1
    assert right(40) > 0.97 > 0.91 > right(40, smooth=0)


def test_memberships_are_those_of_c_means_wherever_the_label_stays():
    image = tif(grey(LARGE, 45))
    told = fcm("fit", image, "-k", 3, "-o", "run").stderr
    fcm("fit", image, "-k", 3, "--smooth", 0, "-o", "plain")
    (labels, u), (own_labels, own_u) = (
        (read(f"{run}/labels.tif"), read(f"{run}/memberships.tif")) for run in ("run", "plain")
    )
    stays = labels == own_labels
    assert np.array_equal(u[stays], own_u[stays])
    assert np.array_equal(u.argmax(axis=-1), labels)
    assert summary()["relabelled_rows"] == np.sum(~stays)
    sentence = f"Smoothing changed {np.mean(~stays):.0%} of the labels."
    assert sentence in told
    assert sentence in fcm("assign", "run", image).stderr
    assert sentence in fcm("explain", "run", "--methods").stdout
    assert "relabelled_rows" not in summary("plain")


def test_a_new_image_is_judged_by_its_own_noise():
    run, truth = fcm_cli.fit(grey(LARGE, 60), 3, image=True), np.where(SPOTS, 1, LARGE)
    assert np.array_equal(run.assign(grey(truth, 2), image=True, listen=id).maps.labels, truth)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 2)])
def test_the_smallest_images_are_labelled(shape):
    run = fcm_cli.fit(grey(LARGE, 30), 3, image=True)
    assert not run.assign(np.full(shape, 100), image=True, listen=id).maps.labels.any()
