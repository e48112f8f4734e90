import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image

import fcm_cli
from fcm_cli.report.words import percent
from tests.helpers import fcm, frame, refusal, summary
from tests.images.scenes import TRUTH, agreement, coloured, grey, nii, npy, png, read, squares, tif

LARGE = squares((60, 72), 12)


def test_no_picture_replaces_the_image_of_the_run_even_once_it_has_moved():
    fcm("fit", png(coloured()), "-k", 3, "-o", "run")
    shutil.move("image.png", "moved.png")
    for command in (("report", "run"), ("assign", "run", png(coloured(seed=1), "next.png"))):
        assert "is the image of this run" in refusal(*command, "-o", "moved.png")
    assert np.array_equal(read("moved.png"), coloured())


def test_the_noise_is_found_in_a_scene_that_is_mostly_empty():
    scene = np.full((1500, 1500), np.nan, "float32")
    scene[3:63, 700:772] = grey(LARGE, 35)
    assert agreement(fcm_cli.fit(scene, 3, image=True).maps.labels[3:63, 700:772], LARGE) > 0.98
    assert "has no pixel with data" in refusal("fit", npy(scene[:3]), "--image", "-k", 3)


def test_thin_strokes_are_no_noise():
    ink = np.indices((40, 40)).sum(axis=0) % 5 == 0
    labels = fcm_cli.fit(np.where(ink, 20, 235), 2, image=True).maps.labels
    assert np.array_equal(labels == 0, ink)


def test_a_small_saturated_object_and_a_shade_of_99_are_data():
    spots = np.random.default_rng(0).normal(30, 3, (60, 60))
    spots[10:14, 10:14] = 255
    assert np.array_equal(fcm_cli.fit(spots, 2, image=True, smooth=0).maps.labels, spots == 255)
    shades = np.where(TRUTH == 2, 99, 2 * TRUTH + np.indices(TRUTH.shape)[0] % 2)
    assert np.array_equal(fcm_cli.fit(shades, 2, image=True, smooth=0).maps.labels, TRUTH == 2)


def test_a_border_is_found_in_a_scene_of_one_file_for_each_band():
    scene = np.pad(coloured(), [(0, 4), (0, 0), (0, 0)])
    first, *others = (tif(scene[..., band], f"{band}.tif") for band in range(3))
    fcm("fit", first, *(word for path in others for word in ("--band", path)), "-k", 3, "-o", "run")
    assert np.array_equal(read("run/labels.tif") == 255, ~scene.any(axis=-1))


def test_infrared_is_a_band_however_wide_the_border():
    scene = np.dstack([coloured(), coloured(noise=9)[..., 0]])
    fcm("fit", tif(np.pad(scene, [(20, 20), (20, 20), (0, 0)])), "-k", 3, "-o", "run")
    assert len(summary()["columns"]) == 4


def test_bands_that_share_a_name_never_go_by_position():
    fcm("fit", tif(coloured(), names=["blue", "green", "red"]), "-k", 3, "-o", "run")
    turned = tif(coloured()[..., ::-1], "turned.tif", names=["Red", "Green", "Blue"])
    assert np.array_equal(
        frame(fcm("assign", "run", turned)).cluster, read("run/labels.tif").ravel()
    )
    assert "'blue'" in refusal(
        "assign", "run", tif(coloured(), "x.tif", names=["nir", "red", "green"])
    )
    assert "by position" in fcm("assign", "run", npy(coloured())).stderr


def test_a_declared_scale_and_offset_are_applied():
    with rasterio.open(tif(grey(noise=0).astype("int16")), "r+") as file:
        file.scales, file.offsets = [0.001], [-0.05]
    assert fcm_cli.fit("image.tif", 3).centers.band_1.tolist() == pytest.approx([0.05, 0.15, 0.25])


def test_a_fax_has_one_band():
    Image.fromarray(TRUTH > 0).save("fax.tif")
    assert fcm_cli.fit("fax.tif", 2).summary["columns"] == ["grey"]


def test_a_nifti_mask_fits_an_array_by_its_own_axes():
    truth = squares((8, 8, 8), 4)
    kept = np.indices(truth.shape)[0] > 1
    labels = fcm_cli.fit(grey(truth)[..., None], 3, mask=nii(kept.astype("uint8"))).maps.labels
    assert np.array_equal(labels != 255, kept)
    assert agreement(labels[kept], truth[kept]) == 1


def test_the_training_shares_are_those_of_the_smoothed_labels():
    run = fcm_cli.fit(picture := grey(LARGE, 45), 3, image=True)
    told = run.assign(picture, image=True).summary
    assert told["training_shares"] == pytest.approx(told["shares"])
    assert run.model.training.shares == pytest.approx(
        np.bincount(run.maps.labels.ravel()) / LARGE.size
    )


def test_a_share_is_never_rounded_to_all_or_none():
    assert list(map(percent, (0, 0.0001, 0.001, 0.9999, 1))) == [
        "0%",
        "<0.1%",
        "0.1%",
        ">99.9%",
        "100%",
    ]


@pytest.mark.parametrize("options", [{}, {"na": -9999}])
def test_an_undeclared_fill_value_is_as_no_data_in_the_noise_and_in_new_images(options):
    scene = grey(LARGE, 35).astype("float32")
    empty, filled = (np.vstack([np.full((20, 72), fill), scene]) for fill in (np.nan, -9999))
    clean = fcm_cli.fit(empty, 3, image=True)
    run = fcm_cli.fit(filled, 3, image=True, listen=id, **options)
    assert run.summary["relabelled_rows"] == clean.summary["relabelled_rows"] > 0
    assert np.array_equal(run.maps.labels, clean.maps.labels)
    later = clean.assign(filled, image=True, listen=id, **options)
    assert np.array_equal(later.maps.labels, clean.maps.labels)


def test_a_fill_value_is_warned_of_and_can_be_kept():
    image = npy(np.vstack([np.full((20, 72), -9999), grey(LARGE)]))
    assert "no data: -9999 in band_1" in fcm("fit", image, "--image", "-k", 3, "-q").stderr
    kept = fcm_cli.fit(image, 2, image=True, na="none", listen=id)
    assert sorted(kept.summary["sizes"]) == [20 * 72, 60 * 72]
    assert kept.assign(image, image=True).tally.placed == 80 * 72


def two_zones():
    rng = np.random.default_rng(0)
    points = pd.DataFrame(rng.random((200, 2)), columns=["x", "y"])
    points["v"] = 5 * (points.x > 0.5) + rng.normal(size=200)
    return points


@pytest.mark.parametrize("options", [{}, {"na": -999}])
def test_a_code_among_the_coordinates_is_not_a_place(options):
    points = two_zones()
    blank, coded = (points.assign(x=points.x.mask(points.index < 20, x)) for x in (np.nan, -999))
    expected = fcm_cli.fit(blank, 2, coordinates="x,y").memberships.u_0
    heard = []
    run = fcm_cli.fit(coded, 2, coordinates="x,y", listen=heard.append, **options)
    assert run.memberships.u_0.equals(expected)
    assert run.assign(coded, listen=id).memberships.u_0.equals(expected)
    assert ("20 cells as missing" in str(heard)) == (not options)


def test_new_points_lack_a_place_by_the_code_that_the_model_was_given():
    points = two_zones()
    blank, coded = (points.assign(x=points.x.mask(points.index < 20, x)) for x in (np.nan, 0))
    run = fcm_cli.fit(points, 2, coordinates="x,y", na=0, listen=id)
    expected = run.assign(blank, listen=id).memberships.u_0
    assert run.assign(coded, listen=id).memberships.u_0.equals(expected)
