import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from fcm_cli.core.data.neighbours import GridNeighbours, PointNeighbours
from tests.helpers import FIXTURES, contents, fcm, frame, refusal, saved, summary, written
from tests.images.scenes import brain, coloured, grey, nii, png, read, squares, tif

LARGE = squares((60, 72), 12)


def averaged_by_loops(u):
    means = np.zeros_like(u)
    for pixel in product(*map(range, u.shape[1:])):
        window = u[:, *(slice(max(at - 1, 0), at + 2) for at in pixel)].reshape(len(u), -1)
        if u[:, *pixel].any():
            means[:, *pixel] = window[:, window.any(axis=0)].mean(axis=1)
    return means


@pytest.mark.parametrize("shape", [(7, 9), (1, 5), (4, 5, 3)])
def test_a_round_is_the_mean_over_the_window_s_pixels_that_count(shape):
    rng = np.random.default_rng(0)
    u = np.moveaxis(rng.dirichlet(np.ones(3), shape), -1, 0) * (rng.random(shape) < 0.8)
    has_data = u.any(axis=0)
    found = GridNeighbours(has_data, np.ones(len(shape))).averaged(u[:, has_data], 2)
    assert found == pytest.approx(averaged_by_loops(averaged_by_loops(u))[:, has_data])


def test_smoothed_memberships_are_the_plain_ones_averaged():
    volume, truth = brain(noise=30)
    plain, run = (fcm_cli.fit(volume[..., None], 3, smooth=rounds) for rounds in (0, 1))
    expected = averaged_by_loops(np.moveaxis(np.nan_to_num(plain.maps.memberships), -1, 0))
    inside = truth != 255
    assert run.maps.memberships[inside] == pytest.approx(expected[:, inside].T, abs=1e-6)
    assert np.array_equal(run.maps.labels[inside], expected[:, inside].argmax(axis=0))


@pytest.mark.parametrize("smooth", ["auto", 3])
def test_windows_threads_and_memory_change_no_byte(smooth, monkeypatch):
    scene = grey(LARGE, 90)
    scene[10:31] = scene[:, :3] = scene[55:] = np.nan
    fcm("fit", tif(scene), "-k", 3, "-o", "run", "--smooth", smooth)
    model = Path("run/model.json").read_bytes()
    for module in ("images.image", "results.painter"):
        monkeypatch.setattr(f"fcm_cli.io.{module}.WINDOW_CELLS", 200)
    fcm("assign", "run", "image.tif", "-o", "again.tif", "--threads", 3)
    assert np.array_equal(read("again.tif"), read("run/labels.tif"))
    maps = fcm_cli.load("run").assign(scene, image=True).maps
    assert np.array_equal(maps.memberships, read("run/memberships.tif"), equal_nan=True)
    limits = "--memory", "1K", "--threads", 3
    fcm("fit", "image.tif", "-k", 3, "-o", "small", "--smooth", smooth, *limits)
    assert Path("small/model.json").read_bytes() == model


def test_every_figure_is_true_of_the_smoothed_map():
    picture = coloured(LARGE, noise=45)
    fcm("fit", png(picture), "-k", 3, "-o", "run")
    labels, figures = read("run/labels.png"), json.loads(fcm("explain", "run", "--json").stdout)
    assert summary()["relabelled_rows"] > 20
    assert summary()["sizes"] == np.bincount(labels.ravel()).tolist()
    assert (
        json.loads(fcm("fit", "image.png", "-k", 3, "--print", "summary").stdout)["sizes"]
        == summary()["sizes"]
    )
    for cluster, told in enumerate(figures["clusters"]):
        own = labels == cluster
        assert list(told["means"].values()) == pytest.approx(picture[own].mean(axis=0))
        u = read(f"run/memberships_{cluster}.png")[own] / 255
        assert told["membership"] == pytest.approx(u.mean(), abs=0.002)
        assert all(own[*json.loads(pixel)] for pixel in told["typical"] + told["borderline"])


def test_examples_in_a_volume_go_by_its_own_axes():
    fcm("fit", nii(brain(noise=30)[0]), "-k", 3, "-o", "run")
    for cluster, told in enumerate(json.loads(fcm("explain", "run", "--json").stdout)["clusters"]):
        assert {read("run/labels.nii.gz")[*json.loads(at)] for at in told["typical"]} == {cluster}


def test_a_refit_keeps_the_smoothing_unless_it_is_asked_for():
    fcm("fit", image := tif(grey(LARGE, 90)), "-k", 3, "--smooth", 2, "-o", "run")
    assert fcm_cli.fit(image, init="run").model.smoothing.smooth == 2
    assert fcm_cli.fit(image, init="run", smooth="auto").model.smoothing.smooth == "auto"


def test_the_training_image_shows_no_drift_and_a_table_is_not_smoothed():
    fcm("fit", tif(picture := grey(LARGE, 40)), "-k", 3, "-o", "run")
    fcm("assign", "run", "image.tif", "--fail-on-drift")
    result = fcm("assign", "run", saved({"band_1": picture.ravel()}))
    assert "labelled by their own values" in result.stderr
    centers = fcm_cli.load("run").centers.band_1.to_numpy()
    assert np.array_equal(
        frame(result).cluster, abs(picture.reshape(-1, 1) - centers).argmin(axis=1)
    )


def field(noise=30):
    truth = np.indices((30, 30))[1] // 10
    y, x = 10.0 * np.indices(truth.shape).reshape(2, -1)
    return pd.DataFrame({"x": x, "y": y, "crop": grey(truth, noise).ravel()}), truth


def test_points_on_a_grid_are_smoothed_as_pixels_are():
    points, truth = field()
    run = fcm_cli.fit(points, 3, coordinates="x,y", smooth=1, scale="none")
    pixels = fcm_cli.fit(points.crop.to_numpy().reshape(truth.shape), 3, image=True, smooth=1)
    assert run.summary["columns"] == ["crop"]
    u = run.memberships.filter(like="u_").to_numpy().reshape(30, 30, 3)
    assert u[1:-1, 1:-1] == pytest.approx(pixels.maps.memberships[1:-1, 1:-1], abs=1e-6)
    assert run.summary["sizes"] == np.bincount(run.memberships.cluster).tolist()


def test_min_membership_goes_by_the_smoothed_memberships():
    rows = fcm_cli.fit(field()[0], 3, coordinates="x,y", smooth=1, min_membership=0.7).memberships
    is_weak = rows.filter(like="u_").max(axis=1) < 0.7
    assert 0 < is_weak.sum() < len(rows)
    assert rows.cluster.isna().tolist() == is_weak.tolist()


def test_zones_do_not_follow_the_order_of_the_rows_and_assign_repeats_them():
    points = pd.concat([field(60)[0]] * 2, ignore_index=True)
    fcm("fit", saved(points), "-k", 3, "--coordinates", "x,y", "-o", "run")
    labels = pd.read_csv("run/memberships.csv").cluster
    shuffled = points.sample(frac=1, random_state=0)
    again = frame(fcm("assign", "run", saved(shuffled, "shuffled.csv")))
    assert again.cluster.tolist() == labels[shuffled.index].tolist()
    refitted = fcm_cli.fit(shuffled, init="run").memberships.cluster
    assert refitted.sort_index().tolist() == labels.tolist()


def test_new_points_that_lie_far_apart_are_no_neighbours():
    run = fcm_cli.fit(field()[0], 3, coordinates="x,y")
    far = pd.DataFrame({"x": [0, 100, 200], "y": 0, "crop": [300, 100, 200]})
    assert run.assign(far).memberships.cluster.tolist() == [2, 0, 1]


def test_smoothing_needs_neighbours():
    path = saved(field()[0])
    assert "needs an image" in fcm("fit", path, "-k", 3, "--smooth", 1, code=2).stderr
    assert "is an image" in fcm("fit", tif(grey()), "-k", 3, "--coordinates", "x", code=2).stderr
    fcm("fit", path, "-k", 3, "--coordinates", "x,y", "-o", "run")
    before = contents("run")
    assert "'y'" in refusal("assign", "run", saved(field()[0].drop(columns="y"), "new.csv"))
    assert "'z'" in refusal("fit", path, "-k", 3, "--coordinates", "x,z", "-o", "run")
    assert contents("run") == before


def test_a_count_sees_through_noise_and_finds_nothing_in_noise_alone():
    picture = grey(squares((120, 144), 24), noise=38)
    assert [fcm_cli.auto_k(picture, image=True, smooth=each).k for each in ("auto", 0)] == [3, 1]
    assert fcm_cli.auto_k(grey(0 * LARGE, noise=38), image=True).k == 1
    assert "means of neighbours" in fcm("auto-k", tif(picture)).stderr


STORED = FIXTURES / "v3/smoothed"


def test_stored_rounds_that_were_asked_for_label_as_they_did():
    fcm("assign", STORED / "averaged.json", STORED / "noisy.png", "-o", "labels.png")
    assert np.array_equal(read("labels.png"), read(STORED / "averaged.png"))


def test_stored_models_whose_smoothing_was_automatic_now_vote():
    run = fcm_cli.load(STORED / "run")
    lines = np.indices((16, 16))[0] % 4 == 0  # which its median filter would have erased
    low, _, high = run.centers.grey
    labels = run.assign(np.where(lines, high, low), image=True, listen=id).maps.labels
    assert np.array_equal(labels, 2 * lines)
    smoothing = fcm_cli.load(STORED / "points.json").model.smoothing
    assert vars(smoothing) == {"smooth": "auto", "coordinates": ("x", "y"), "radius": 8**0.5}


def test_a_stored_run_of_an_image_opens_whole_and_claims_no_vote():
    run = fcm_cli.load(STORED / "run")
    run.save("copy")
    sizes = np.bincount(read(STORED / "run/labels.png").ravel()).tolist()
    for each in (run, fcm_cli.load("copy")):
        assert [cluster["size"] for cluster in each.explain().figures["clusters"]] == sizes
        each.report("report.html")
    assert "earlier release" in refusal("explain", STORED / "run", "--methods")


def test_a_stored_model_of_a_clean_image_votes_too():
    stored = json.loads((STORED / "run/model.json").read_text("utf-8"))
    del stored["smoothing"]
    assert fcm_cli.load(written(json.dumps(stored), "old.json")).model.smoothing.smooth == "auto"


def test_a_point_beyond_the_radius_is_not_averaged_in():
    places = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [6, 6.0]])
    u = np.array([[1, 1, 1, 1, 0], [0, 0, 0, 0, 1.0]])
    assert np.array_equal(PointNeighbours(places, 3).averaged(u, 1), u)


@pytest.mark.parametrize("smooth", ["auto", 1])
def test_a_pixel_s_place_can_be_a_feature(smooth, monkeypatch):
    monkeypatch.setattr("fcm_cli.io.images.image.WINDOW_CELLS", 200)
    picture = np.where(LARGE == 1, np.nan, grey(0 * LARGE))
    options = {"image": True, "columns": "row,band_1", "smooth": smooth, "listen": id}
    labels = fcm_cli.fit(picture, 2, scale="none", **options).maps.labels
    assert [np.unique(half).tolist() for half in (labels[:26], labels[34:])] in (
        [[0, 255], [1, 255]],
        [[1, 255], [0, 255]],
    )
    assert fcm_cli.auto_k(grey(0 * LARGE), max_k=1, **options).k == 1
