"""What is no data, in a file that does not say so."""

import nibabel
import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

import fcm_cli
from tests.helpers import fcm, frame
from tests.images.scenes import AFFINE, TRUTH, agreement, brain, coloured, grey, nii, npy, png, tif

ROW, COLUMN = np.indices(TRUTH.shape)
BORDERS = {
    "frame": (ROW % 23 == 0) | (COLUMN % 35 == 0),
    "corner": (ROW > 15) & (COLUMN > 20),
    "top": ROW < 3,
    "side": COLUMN > 33,
}
PLAIN = {"crs": None, "transform": None}


def left_out(image, k=3, **options):
    return fcm_cli.fit(image, k, listen=id, stability=False, **options).maps.labels == 255


def scaled(path, scale, offset):
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [scale] * file.count, [offset] * file.count
    return path


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("fill", [0, 65535, -3.5, 150])
def test_a_constant_at_a_scene_s_edge_is_no_data_whatever_its_value(border, fill):
    assert np.array_equal(left_out(tif(np.where(BORDERS[border], fill, grey()))), BORDERS[border])


def test_a_border_is_found_wherever_the_windows_are_cut(monkeypatch):
    monkeypatch.setattr("fcm_cli.io.images.background.SCAN_PIXELS", 3 * TRUTH.shape[1])
    assert np.array_equal(left_out(tif(np.where(ROW < 3, 999, grey()))), ROW < 3)


@pytest.mark.parametrize("fill", [-3024, -0.514, 150])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[4:], np.s_[:, :, 6]])
def test_the_background_of_a_volume_is_no_data_whatever_its_value(fill, part):
    volume, truth = (each[part] for each in brain())
    volume = np.where(truth == 255, fill, volume)
    assert np.array_equal(left_out(nii(volume)), truth == 255)


def test_a_background_is_found_within_a_frame_that_is_declared_empty():
    volume, truth = brain()
    framed = np.pad(volume, [(1, 1), (0, 0), (9, 1)], constant_values=np.nan)
    assert np.sum(~left_out(nii(framed))) == np.sum(truth != 255)
    scene = np.pad(np.where(BORDERS["corner"], 0, grey()), 3, constant_values=-1)
    assert np.sum(~left_out(tif(scene, nodata=-1))) == np.sum(~BORDERS["corner"])


def test_the_fringe_where_only_some_bands_have_begun_is_no_data():
    scene = 9000 + coloured().astype("uint16")
    for band in range(3):
        scene[:, : 9 + band, band] = scene[:, 33 + band :, band] = 0
    scene[5, 20, 0] = 0
    assert np.array_equal(left_out(tif(scene)), (COLUMN < 11) | (COLUMN > 32))


def test_nor_does_texture_hide_the_border_of_a_scene():
    speckle = np.random.default_rng(0).exponential(size=TRUTH.shape)
    assert np.array_equal(left_out(tif(speckle * ~BORDERS["corner"])), BORDERS["corner"])


def test_the_background_of_each_file_is_left_out():
    first, second = np.where(COLUMN < 4, 0, grey()), np.where(COLUMN > 31, 999, grey(seed=1))
    found = left_out(tif(first), band=tif(second, "second.tif"))
    assert np.array_equal(found, (COLUMN < 4) | (COLUMN > 31))


def test_a_fill_that_is_far_out_of_range_may_lie_mostly_within():
    is_filled = BORDERS["top"] | ((ROW % 4 == 2) & (COLUMN % 35 > 0))
    assert np.array_equal(left_out(tif(np.where(is_filled, 65535, grey()))), is_filled)


def test_noise_does_not_hide_the_background_of_a_volume():
    volume, truth = brain(noise=90)
    assert np.array_equal(left_out(volume[..., None]), truth == 255)


def test_the_value_is_named_and_can_be_kept():
    scene = tif(np.where(BORDERS["top"], 65535, grey()))
    assert "the background, stored as 65535, is left out" in fcm("fit", scene, "-k", 3).stderr
    assert not left_out(scene, mask="none").any()
    assert not left_out(scene, mask=np.ones(TRUTH.shape)).any()


HILL = 12 - np.hypot(ROW - 12, COLUMN - 18) + np.random.default_rng(0).normal(0, 0.2, TRUTH.shape)
REAL = {
    "the sea around an island": 30 * HILL.clip(0),
    "dry land around rain": np.where(
        HILL > 0, 1 + HILL.clip(0) ** 0.5 * np.minimum(HILL / 3, 2), 0
    ),
    "bare land among woods": np.where((ROW % 8 > 1) & (COLUMN % 9 > 4), grey(), 0)[::-1],
    "clouds": np.where(((ROW == 0) & (COLUMN < 8)) | (HILL > 5), 999, grey()),
    "a lake": np.where(COLUMN < 9, 9, COLUMN + grey(0 * TRUTH, 0.2) - 100),
    "rare counts": np.random.default_rng(0).poisson(0.2, TRUTH.shape) * (COLUMN > 8.0),
    "classes": grey(COLUMN // 12, noise=0),
    "one bright corner": np.where((ROW < 2) & (COLUMN < 2), 900, grey()),
}


@pytest.mark.parametrize("name", REAL)
def test_a_constant_that_does_not_stand_apart_or_fill_an_edge_is_data(name):
    assert not left_out(tif(REAL[name].astype("float32")), 2).any()


def test_corners_that_are_equal_by_chance_are_no_background():
    scan = grey().round()
    scan[::23, ::35] = 100
    assert not left_out(nii(scan)).any()


def test_a_voxel_beside_the_background_that_lacks_one_band_stays():
    volume, truth = brain()
    bands = np.stack([volume, volume], axis=-1)
    bands[2, 5, 5, 0] = np.nan
    assert np.array_equal(left_out(bands), truth == 255)


def test_a_volume_of_two_values_keeps_both():
    assert not left_out(1 * (brain()[1] == 255)[..., None], 2).any()


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("save", [png, npy, lambda array: tif(array, **PLAIN)])
def test_the_background_of_a_picture_is_data(save):
    assert not left_out(save(np.pad(coloured(), [(9, 9), (9, 9), (0, 0)]))).any()


def test_a_border_is_judged_before_the_scale_and_the_offset():
    scene = np.where(BORDERS["corner"][..., None], 0, coloured())
    run = fcm_cli.fit(scaled(tif(scene), 0.01, -0.2), 3)
    assert np.array_equal(run.maps.labels == 255, BORDERS["corner"])
    assert np.sort(run.centers.red) == pytest.approx([0.1, 1, 2], abs=0.01)


@pytest.mark.parametrize("options", [{}, {"na": -9999}])
def test_a_code_is_judged_before_the_scale(options):
    hole = (abs(ROW - 12) < 5) & (abs(COLUMN - 18) < 5)
    scene = scaled(tif(np.where(hole, -9999, grey()).astype("int16")), 0.0001, 0)
    assert np.array_equal(left_out(scene, **options), hole)


def test_na_spares_a_value_that_only_the_offset_makes_equal_to_it():
    stored = np.where(ROW == 9, 0, grey(noise=0)).astype("int16")
    volume = nibabel.Nifti1Image(stored, AFFINE)
    volume.header.set_slope_inter(1, -200)
    nibabel.save(volume, "ct.nii")
    for image in ("ct.nii", scaled(tif(stored), 1, -200)):
        run = fcm_cli.fit(image, 3, na=0, mask="none")
        assert run.centers.band_1.tolist() == pytest.approx([-100, 0, 100], abs=1e-6)
        for maps in (run.maps, run.assign(image, mask="none").maps):
            assert np.array_equal(maps.labels == 255, ROW == 9)


@pytest.mark.parametrize("position", range(5))
def test_alpha_is_a_mask_in_any_position(position):
    bands = np.dstack([coloured(), coloured(seed=1)[..., 0]])
    scene = np.insert(bands, position, np.where(ROW == 9, 0, 255), axis=-1)
    with rasterio.open(tif(scene, photometric="minisblack"), "r+") as file:
        file.colorinterp = [
            ColorInterp.alpha if at == position else ColorInterp.undefined for at in range(5)
        ]
    run = fcm_cli.fit("image.tif", 3)
    assert len(run.summary["columns"]) == 4
    assert np.array_equal(run.maps.labels == 255, ROW == 9)
    assert agreement(run.maps.labels[ROW != 9], TRUTH[ROW != 9]) == 1


@pytest.mark.parametrize("options", [("--na", 999), ()])
def test_init_leaves_out_the_fill_of_an_image_too(options):
    image = npy(np.where(ROW < 9, 999 if options else -9999, grey()))
    peaks = frame(fcm("init", "subtractive", image, "--image", "-k", 3, *options))
    assert sorted(peaks.band_1) == pytest.approx([100, 200, 300], abs=3)
