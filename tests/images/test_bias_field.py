"""Uneven light, whose true field is known."""

import numpy as np
import pytest

import fcm_cli
from tests.helpers import CASES, IRIS, fcm, frame, refusal, saved, summary
from tests.images.scenes import agreement, coloured, grey, nii, npy, png, read, squares, tif

TRUTH = squares((90, 120), 10)
Y, X = np.indices(TRUTH.shape) / np.array(TRUTH.shape)[:, None, None] * 2 - 1
FIELDS = {
    "slope": 1 + 0.45 * X,
    "vignette": 1 - 0.3 * (X**2 + Y**2),
    "wave": 1 + 0.3 * np.sin(2 * X) * np.cos(Y),
    "none": np.ones(TRUTH.shape),
}
STRIPES = ((X + 1) * 1.5).astype(int)


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize(
    "truth", [TRUTH, STRIPES, 2 - STRIPES], ids=["squares", "along", "against"]
)
def test_the_field_is_found_and_the_classes_are_not_taken_for_it(name, truth):
    field = FIELDS[name]
    maps = fcm_cli.fit(grey(truth, 4) * field, 3, image=True, bias_field=True).maps
    assert np.abs(maps.bias_field / (field / field.mean()) - 1).mean() < 0.03
    assert maps.bias_field.mean() == pytest.approx(1, abs=0.01)
    assert agreement(maps.labels, truth) > 0.995


def test_the_case_of_shading():
    path, truth = CASES / "images/shading.png", read(CASES / "images/shading-truth.png")
    assert agreement(fcm_cli.fit(path, 3).maps.labels, truth) < 0.9
    fcm("fit", path, "-k", 3, "--bias-field", "-o", "run")
    assert agreement(read("run/labels.png"), truth) > 0.99
    held = fcm_cli.fit(path, 3, bias_field=True).maps.bias_field
    assert read("run/bias_field.png") == pytest.approx(100 * held, abs=0.501)
    assert fcm_cli.load("run").maps.bias_field == pytest.approx(held, abs=0.0051)


def test_the_model_stores_the_choice_and_each_image_gets_a_new_field():
    fcm("auto-k", tif(grey(TRUTH) * FIELDS["slope"]), "--bias-field", "-o", "run")
    assert summary()["k"] == 3
    later = tif(image := grey(TRUTH) * FIELDS["slope"][:, ::-1], "later.tif")
    fcm("assign", "run/model.json", later, "-o", "out.tif")
    assert np.array_equal(read("out.tif"), TRUTH)
    fcm("fit", later, "--init", "run", "-o", "next")
    rows = frame(fcm("assign", "next", later))
    assert rows.band_1.to_numpy() == pytest.approx((image / read("next/bias_field.tif")).ravel())
    assert "--bias-field" in fcm("explain", "run", "--methods").stdout
    fcm("fit", tif(grey(TRUTH)), "--init", "run", "--no-bias-field", "-o", "run")
    assert "bias_field.tif" not in summary()["image"]["files"]


def test_a_volume_its_background_and_a_sample_of_its_voxels(monkeypatch):
    truth = squares((48, 42, 36), 6)
    x, y, z = np.indices(truth.shape) / 20 - 1
    field = np.exp(0.2 * x - 0.1 * y + 0.25 * z)
    path = nii(np.pad(grey(truth, 2) * field, 5))
    monkeypatch.setattr("fcm_cli.io.images.image.SAMPLE_PIXELS", 20_000)
    monkeypatch.setattr("fcm_cli.io.images.image.WINDOW_CELLS", 9_500)
    fcm("fit", path, "-k", 3, "--bias-field", "-o", "run")
    found = read("run/bias_field.nii.gz").squeeze()
    assert np.array_equal(np.isnan(found), np.pad(truth, 5, constant_values=9) == 9)
    assert found[5:-5, 5:-5, 5:-5] == pytest.approx(field / field.mean(), rel=0.07)


def test_colours_share_one_field():
    picture = (0.7 * coloured(TRUTH) * FIELDS["slope"][..., None]).astype("uint8")
    run = fcm_cli.fit(png(picture), 3, bias_field=True)
    assert run.maps.bias_field == pytest.approx(FIELDS["slope"], rel=0.05)


def test_what_has_no_field():
    assert "is for images" in fcm("fit", IRIS, "-k", 3, "--bias-field", code=2).stderr
    assert "mostly below 0" in refusal("fit", tif(grey() - 900), "-k", 3, "--bias-field")
    run = fcm_cli.fit(tif(grey()), 3, bias_field=True)
    for blank in np.zeros((30, 30)), np.eye(30):
        assert (run.assign(npy(blank), image=True, listen=id).maps.bias_field == 1).all()
    with pytest.warns(fcm_cli.FcmWarning) as heard:
        run.assign(saved({"band_1": [100, 200, 300]}))
    assert "no bias field" in str(heard[0].message)
