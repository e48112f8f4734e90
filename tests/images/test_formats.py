import struct
import sys
import zipfile
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
from PIL import Image

import fcm_cli
from tests.helpers import contents, fcm, frame, program, refusal, summary, written
from tests.images.scenes import (
    AFFINE,
    COLOURS,
    TRANSFORM,
    TRUTH,
    agreement,
    brain,
    coloured,
    grey,
    nii,
    npy,
    png,
    read,
    squares,
    tif,
)

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def labels_of(path, *options, k=3):
    fcm("fit", path, "-k", k, "-o", "run", *options)
    return read(f"run/{summary()['image']['files'][0]}")


def pixels_of(path, *options):
    return frame(fcm("fit", path, "-k", 2, "--print", "memberships", *options))


@pytest.mark.parametrize("save", [png, tif, npy])
def test_an_image_gets_the_memberships_of_the_table_of_its_pixels(save):
    picture = coloured(noise=25)
    labels = labels_of(save(picture), "--smooth", 0, "-m", 2)
    run = fcm_cli.load("run")
    squared = ((picture[:, :, None] - run.centers.to_numpy()) ** 2).sum(axis=-1)
    expected = (1 / squared) / (1 / squared).sum(axis=-1, keepdims=True)
    assert np.array_equal(labels, expected.argmax(axis=-1))
    assert run.maps.memberships == pytest.approx(expected, abs=0.002 if save is png else 1e-6)
    plain = fcm_cli.fit(picture.reshape(-1, 3), 3, m=2, scale="none").centers.to_numpy()
    assert np.sort(run.centers.to_numpy(), axis=0) == pytest.approx(np.sort(plain, axis=0))


def test_a_picture_gets_a_palette_and_a_file_for_each_cluster():
    labels = labels_of(png(coloured()))
    assert agreement(labels, TRUTH) == 1
    with Image.open("run/labels.png") as picture:
        assert (picture.mode, picture.info["transparency"]) == ("P", 255)
        assert picture.getpalette()[:6] == [0, 114, 178, 230, 159, 0]
    for cluster in range(3):
        assert np.array_equal(read(f"run/memberships_{cluster}.png") > 250, labels == cluster)
    assert summary()["columns"] == ["red", "green", "blue"]


def test_a_jpeg_is_turned_as_a_viewer_turns_it_and_gets_png_maps():
    truth, exif = squares((32, 48), 16), Image.Exif()
    exif[0x0112] = 6
    path = png(coloured(truth), "photo.jpg", exif=exif, quality=100, subsampling=0)
    assert agreement(labels_of(path), np.rot90(truth, -1)) == 1


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "I;16"])
def test_full_transparency_is_left_out(mode):
    clear = np.indices(TRUTH.shape)[1] < 5
    alpha = np.where(clear, 0, 128).astype("uint8")
    if mode == "P":
        picture = Image.fromarray(np.where(clear, 3, TRUTH).astype("uint8"))
        picture.putpalette([*COLOURS.ravel(), 9, 9, 9])
        picture.save("image.png", transparency=3)
    elif mode == "I;16":
        png(np.where(clear, 7, 20_000 * (TRUTH + 1)).astype("uint16"), transparency=7)
    else:
        png(np.dstack([coloured()[..., : len(mode) - 1], alpha]))
    labels = labels_of("image.png")
    assert np.array_equal(labels == 255, clear)
    assert agreement(labels[~clear], TRUTH[~clear]) == 1
    assert summary()["image"]["left_out"] == clear.sum()
    assert np.array_equal(np.isnan(fcm_cli.load("run").maps.memberships[..., 0]), clear)


def test_a_raster_keeps_its_place_and_loses_its_border():
    scene = np.pad(coloured().astype("uint16"), [(3, 0), (0, 4), (0, 0)])
    result = fcm("fit", tif(scene, nodata=0, names=["b", "g", "nir"]), "-k", 3, "-o", "run")
    assert f"without data: {27 * 40 - 24 * 36} pixels" in result.stderr
    with rasterio.open("run/labels.tif") as labels, rasterio.open("run/memberships.tif") as u:
        for file in (labels, u):
            assert (file.crs.to_epsg(), file.transform) == (2154, TRANSFORM)
            assert np.array_equal(file.dataset_mask() > 0, scene.any(axis=-1))
        assert agreement(labels.read(1)[3:, :-4], TRUTH) == 1
        assert u.descriptions == ("u_0", "u_1", "u_2")
        assert u.read()[:, 3:, :-4].sum(axis=0) == pytest.approx(1, abs=1e-6)
    assert summary()["columns"] == ["b", "g", "nir"]


def test_a_scene_that_does_not_declare_its_border_loses_it_too():
    path = tif(np.pad(coloured(), [(2, 2), (2, 2), (0, 0)]))
    assert (labels_of(path) == 255).sum() == 28 * 40 - 24 * 36
    assert (labels_of(path, "--mask", "none") == 255).sum() == 0


@pytest.mark.parametrize("filler", [np.nan, np.inf, np.finfo("float32").min, -9999])
def test_what_cannot_be_a_value_is_no_data(filler):
    scene = grey().astype("float32")
    scene[:2] = filler
    labels = labels_of(tif(scene))
    assert (labels[:2] == 255).all()
    assert agreement(labels[2:], TRUTH[2:]) == 1


def test_a_pixel_that_lacks_one_band_is_placed_by_the_others():
    scene = coloured().astype("float32")
    scene[::3, :, 0] = np.nan
    assert agreement(labels_of(tif(scene)), TRUTH) == 1


def test_a_fourth_band_is_alpha_only_if_it_looks_like_it():
    alpha = np.where(np.indices(TRUTH.shape)[0] < 4, 0, 255).astype("uint8")
    labels = labels_of(tif(np.dstack([coloured(), alpha])))
    assert (len(summary()["columns"]), (labels == 255).sum()) == (3, 4 * 36)
    labels_of(tif(np.dstack([coloured(), coloured(noise=9)[..., 0]])))
    assert len(summary()["columns"]) == 4


def test_a_world_file_and_a_palette_are_read():
    picture = Image.fromarray(TRUTH.astype("uint8"))
    picture.putpalette(COLOURS.ravel().tolist())
    picture.save("image.tif")
    written("2\n0\n0\n-2\n101\n499\n", "image.tfw")
    labels_of("image.tif")
    assert sorted(fcm_cli.load("run").centers.round().values.tolist()) == COLOURS.tolist()
    with rasterio.open("run/labels.tif") as labels:
        assert labels.transform == rasterio.Affine(2, 0, 100, 0, -2, 500)


@pytest.mark.parametrize(
    ("name", "kind"), [("t1.nii.gz", nibabel.Nifti1Image), ("t1.nii", nibabel.Nifti2Image)]
)
def test_a_volume_keeps_its_affine_and_loses_the_zeros_around_it(name, kind):
    volume, truth = brain()
    volume[8, 8, 6] = 0
    labels = labels_of(nii(volume, name, kind=kind), "--smooth", 0)
    truth[8, 8, 6] = 0  # an enclosed zero is a dark voxel
    assert np.array_equal(labels, truth)
    maps = [nibabel.load(f"run/{each}") for each in summary()["image"]["files"]]
    assert [each.shape for each in maps] == [volume.shape, (*volume.shape, 3)]
    assert all(np.array_equal(each.affine, AFFINE) for each in maps)
    assert np.array_equal(np.isnan(maps[1].get_fdata()[..., 0]), truth == 255)
    assert np.array_equal(fcm_cli.load("run").maps.labels, truth)


def test_a_volume_is_read_with_its_slope_and_its_fourth_axis_as_bands():
    volume = nibabel.Nifti1Image(np.stack([brain()[0] + 1, 2 * brain()[0] + 2], -1), AFFINE)
    volume.set_data_dtype("int16")
    nibabel.save(volume, "two.nii")
    rows = pixels_of("two.nii", "--smooth", 0)
    expected = brain()[0][rows.x, rows.y, rows.z] + 1
    assert rows[["band_1", "band_2"]].to_numpy() == pytest.approx(
        np.outer(expected, [1, 2]), abs=0.02
    )


@pytest.mark.parametrize("shape", [(28, 40), (28, 40, 1)])
def test_a_single_slice_keeps_its_axes(shape):
    plane = np.pad(grey(), 2)
    plane[9, 9] = 0
    labels = labels_of(nii(plane.reshape(shape)))
    assert labels.shape == shape
    assert (labels == 255).sum() == 28 * 40 - 24 * 36
    assert read("run/memberships.nii.gz").shape == (28, 40, 1, 3)


def test_an_array_of_two_axes_is_a_table_unless_it_is_declared():
    assert len(pixels_of(npy(grey()))) == 24
    assert np.array_equal(labels_of("image.npy", "--image"), TRUTH)
    assert read("run/memberships.npy").shape == (24, 36, 3)


def test_an_array_with_its_bands_first_is_refused():
    path = npy(np.moveaxis(coloured(), -1, 0))
    assert "whose last axis may not be the bands" in refusal("fit", path, "-k", 3)
    assert labels_of(path, "--image").shape == (3, 24)


@pytest.mark.parametrize("save", [png, tif, npy])
def test_an_image_can_come_through_a_pipe(save):
    path = save(coloured())
    assert (
        program("fit", "-", "-k", 3, input=path.read_bytes()).stdout
        == fcm("fit", path, "-k", 3).stdout_bytes
    )


def test_a_mask_and_a_second_file():
    volume, truth = brain()
    kept = (truth != 255) & (np.indices(truth.shape)[0] > 8)
    t1, t2 = np.minimum(truth, 1) + volume / 1e4, 1000.0 * (truth == 2) + volume / 10
    files = nii(t1 + 1), "--band", nii(t2 + 1, "t2.nii.gz"), "--mask", npy(kept)
    labels = labels_of(*files)
    assert np.array_equal(labels != 255, kept)
    assert agreement(labels[kept], truth[kept]) == 1
    spreads = fcm_cli.load("run").model.scaling.spread
    assert spreads == pytest.approx([t1[kept].std(), t2[kept].std()])


def test_a_voxel_that_one_file_lacks_is_left_out():
    volume, truth = brain()
    labels = labels_of(nii(volume + 5), "--band", nii(volume, "stripped.nii.gz"))
    assert np.array_equal(labels == 255, truth == 255)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"crs": "EPSG:32631"}, "another coordinate system"),
        ({"transform": rasterio.Affine(30, 0, 360_015, 0, -30, 6_400_000)}, "lie elsewhere"),
        ({"transform": rasterio.Affine(30.03, 0, 360_000, 0, -30, 6_400_000)}, "lie elsewhere"),
        ({"array": grey().T}, "36 × 24 pixels, not 24 × 36"),
    ],
)
@pytest.mark.parametrize("role", ["--band", "--mask"])
def test_another_grid_is_refused(change, why, role):
    other = tif(**{"array": grey(), "name": "other.tif"} | change)
    assert why in refusal("fit", tif(grey()), role, other, "-k", 3)


@pytest.mark.parametrize("save", [png, tif, npy, nii, lambda cells: png(cells, "image.jpg")])
def test_a_truncated_file_is_refused_and_leaves_the_earlier_run(save):
    labels_of(path := save(coloured(squares((60, 90)), noise=9)))
    before = contents("run")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated or damaged" in refusal("fit", path, "-k", 3, "-o", "run")
    assert contents("run") == before


def test_an_image_past_the_limit_is_refused_by_its_header():
    data = bytearray(png(coloured()).read_bytes())
    data[16:24] = struct.pack(">II", 40_000, 25_001)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    header = nibabel.Nifti1Header()
    header.set_data_shape((1_001, 1_000, 1_000))
    rasterio.open(
        "vast.tif", "w", "GTiff", 40_000, 25_001, 1, dtype="uint8", sparse_ok=True
    ).close()
    for path in (
        written(data, "vast.png"),
        written(header.binaryblock + bytes(4), "vast.nii"),
        "vast.tif",
    ):
        assert "the limit is 1,000,000,000" in refusal("fit", path, "-k", 3)


def test_what_is_not_one_image_is_refused_by_name():
    pages = [Image.fromarray(coloured(seed=seed)) for seed in range(3)]
    pages[0].save("stack.tif", save_all=True, append_images=pages[1:])
    pages[0].save("image.webp")
    with zipfile.ZipFile("image.zip", "w") as archive:
        archive.write(png(coloured()))
    np.save("objects.npy", np.array([{}], object))
    cases = {
        ("stack.tif",): "holds 3 pages",
        ("image.webp",): "Save it as PNG, TIFF or NIfTI",
        ("image.zip",): "or in a zip",
        (written("a\n1\n"), "image.png"): "cannot be among tables",
        ("image.png", "data.csv"): "data.csv is not an image",
        (npy(coloured() * 1j),): "complex128 values",
        (npy(np.zeros((2,) * 5), "five.npy"),): "2 to 4 axes",
        ("objects.npy",): "cannot be read as an array of numbers",
        ("image.png", "--mask", written("a\n1\n")): "is not an image",
        ("image.png", "--transpose"): "is for tables",
    }
    for arguments, why in cases.items():
        assert why in refusal("fit", *arguments, "-k", 2)
    assert "are for images" in fcm("fit", "data.csv", "-k", 1, "--mask", "image.png", code=2).stderr


def test_a_missing_library_is_named_by_its_extra(monkeypatch):
    path = tif(grey())
    monkeypatch.setitem(sys.modules, "rasterio", None)
    for module in ("tiff", "gdal"):
        monkeypatch.delitem(sys.modules, f"fcm_cli.io.images.{module}", raising=False)
        monkeypatch.delattr(f"fcm_cli.io.images.{module}", raising=False)
    assert "install '.[images]' with" in refusal("fit", path, "-k", 3)
    assert labels_of(png(coloured())).shape == TRUTH.shape
    assert Path("run/labels.png").exists()
