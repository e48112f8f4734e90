"""Stacks, what GDAL reads, bands from several files, and maps that lie where the input does."""

import gzip
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from matplotlib import colormaps
from PIL import Image
from scipy.io import netcdf_file

import fcm_cli
from tests.helpers import CASES, fcm, frame, program, refusal, summary, written
from tests.images.scenes import (
    TRANSFORM,
    TRUTH,
    agreement,
    coloured,
    grey,
    nii,
    npy,
    png,
    read,
    squares,
    tif,
)
from tests.images.test_runs import panels

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

IMAGES = CASES / "images"
MOVIE = squares((2, 4, 12, 18), 3)  # time, z, y, x
CHANNELS = np.stack([grey(MOVIE), 900 - 2 * grey(MOVIE, seed=1)]).astype("uint16")


def fitted(path, *options):
    fcm("fit", path, "-k", 3, "-o", "run", *options)
    return fcm_cli.load("run")


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TZCYX", {"imagej": True}),
        ("TZCYX", {"imagej": True, "byteorder": ">", "truncate": True}),
        ("CTZYX", {"ome": True, "compression": "lzw"}),
        ("ZCTYX", {"ome": True, "tile": (16, 16)}),
    ],
)
def test_channels_are_bands_z_is_a_volume_and_times_are_images(axes, options):
    array = CHANNELS.transpose(["CTZYX".index(axis) for axis in axes])
    tifffile.imwrite(
        "cells.tif", array, photometric="minisblack", metadata={"axes": axes}, **options
    )
    run = fitted("cells.tif")
    assert run.centers.to_numpy() == pytest.approx(
        np.array([[100, 700], [200, 500], [300, 300]]), abs=1
    )
    for time, truth in enumerate(MOVIE, 1):
        assert np.array_equal(tifffile.imread(f"run/maps/cells_t{time}/labels.tif"), truth)
        memberships = tifffile.imread(f"run/maps/cells_t{time}/memberships.tif")
        assert np.array_equal(memberships.argmax(axis=1), truth)
        assert np.array_equal(run.maps[f"cells_t{time}"].memberships.argmax(axis=-1), truth)


def test_ome_gives_the_channels_names_the_voxel_size_and_the_positions():
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2000}
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}, "PhysicalSizeZUnit": "nm"}
    with tifffile.TiffWriter("well.ome.tif") as file:
        for time in 0, 1:
            file.write(CHANNELS[:, time], photometric="minisblack", metadata=metadata | sizes)
    run = fitted("well.ome.tif")
    assert run.summary["columns"] == ["DAPI", "GFP"]
    assert run.areas.groupby("image")["size"].sum().to_dict() == {"well_s1": 216, "well_s2": 216}
    with tifffile.TiffFile("run/maps/well_s2/labels.tif") as file:
        assert file.pages[0].resolution == (2, 4)
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (2, "um")


def test_a_volume_is_written_in_windows(monkeypatch):
    monkeypatch.setattr("fcm_cli.io.results.painter.WINDOW_CELLS", 200)
    run = fitted(IMAGES / "imagej_z_truncated.tif", "--smooth", 0)
    image = tifffile.imread(IMAGES / "imagej_z_truncated.tif")
    nearest = np.abs(image[..., None] - run.centers.to_numpy().ravel()).argmin(axis=-1)
    assert image.shape == (8, 64, 64)
    assert np.array_equal(run.maps.labels, nearest)


def test_a_stack_that_lacks_planes_is_refused():
    data = (IMAGES / "imagej_z_truncated.tif").read_bytes()
    assert "truncated" in refusal("fit", written(data[: len(data) // 2], "cut.tif"), "-k", 3)
    tifffile.imwrite("two.ome.tif", CHANNELS[:, 0, 0], metadata={"axes": "CYX"})
    described = tifffile.tiffcomment("two.ome.tif").replace('SizeT="1"', 'SizeT="2"')
    tifffile.tiffcomment("two.ome.tif", described)
    assert "lacks planes" in refusal("fit", "two.ome.tif", "-k", 3)


def test_a_pyramid_is_one_image():
    with rasterio.open(tif(grey()), "r+") as file:
        file.build_overviews([2, 4])
    assert np.array_equal(fitted("image.tif").maps.labels, TRUTH)


@pytest.mark.parametrize(
    ("driver", "name", "options"),
    [
        ("JP2OpenJPEG", "scene.jp2", {"reversible": "yes", "quality": 100}),
        ("ENVI", "scene.img", {}),
        ("ENVI", "scene", {}),
        ("netCDF", "scene.nc", {}),
        ("netCDF", "scene.nc", {"format": "NC4"}),
        ("AAIGrid", "scene.txt", {}),
    ],
)
def test_what_gdal_reads_gives_the_maps_of_a_geotiff(driver, name, options):
    rasterio.shutil.copy(tif(grey().astype("int16"), crs="EPSG:32631"), name, driver, **options)
    assert np.array_equal(fitted(name).maps.labels, TRUTH)
    with rasterio.open("run/labels.tif") as labels:
        assert (labels.crs.to_epsg(), labels.transform) == (32631, TRANSFORM)


def test_the_variables_of_a_netcdf_file_are_bands():
    with netcdf_file("climate.nc", "w") as file:
        for axis, values, unit in ("lat", np.arange(24), "north"), ("lon", np.arange(36), "east"):
            file.createDimension(axis, len(values))
            variable = file.createVariable(axis, "d", [axis])
            variable[:], variable.units = values + 0.5, f"degrees_{unit}"
        for name, factor in ("rain", 1), ("heat", 0.01):
            file.createVariable(name, "d", ["lat", "lon"])[:] = factor * grey()
    run = fitted("climate.nc")
    assert sorted(run.summary["columns"]) == ["heat", "rain"]
    assert np.array_equal(run.maps.labels, TRUTH[::-1])  # north is up
    assert set(run.areas.unit) == {"ha"}
    piped = program("fit", "-", "-k", 3, input=Path("climate.nc").read_bytes())
    assert piped.stdout == Path("run/centers.csv").read_bytes()


def test_a_short_envi_file_its_header_and_other_binaries_are_refused_by_name():
    rasterio.shutil.copy(tif(grey()), "scene.img", "ENVI")
    written(Path("scene.img").read_bytes()[:-8], "scene.img")
    assert "shorter than its header" in refusal("fit", "scene.img", "-k", 3)
    assert "header of an ENVI image" in refusal("fit", "scene.hdr", "-k", 3)
    assert fcm_cli.fit(written("a\n1\n2\n9\n", "scene.csv"), 2, listen=id).summary["rows"] == 3
    for data in grey().tobytes(), gzip.compress(grey().astype("<u2").tobytes()), bytes(99) + b"\1":
        assert "is a binary file" in refusal("fit", written(data, "blob"), "-k", 3)


def test_values_are_those_that_are_stored():
    assert fitted(IMAGES / "ten_bit.png").centers.red.tolist() == pytest.approx(
        [300, 480, 770], abs=2
    )
    centers = fitted(IMAGES / "lut-grey.tif").centers.to_numpy()
    assert centers.ravel() == pytest.approx([25, 128, 232], abs=1.5)
    picture = Image.fromarray((grey() / 2).astype("uint8"))
    picture.putpalette(colormaps["jet"](np.arange(256), bytes=True)[:, :3].tobytes())
    for name in "ramp.png", "ramp.tif":
        picture.save(name)
        assert fitted(name).centers.to_numpy().ravel() == pytest.approx([50, 100, 150], abs=1)
    Image.fromarray(coloured(noise=20)).quantize().save("photo.png")
    assert fitted("photo.png").summary["columns"] == ["red", "green", "blue"]


def test_packaging_does_not_change_the_result():
    bands = np.dstack([grey(noise=60), grey(noise=30, seed=1) / 50, 9 * grey(TRUTH % 2, 80, 2)])
    first, *others = [tif(bands[..., n], f"B{n}.tif") for n in range(3)]
    apart = fcm_cli.fit(first, 3, band=others)
    assert apart.summary["columns"] == ["B0", "B1", "B2"]
    assert apart.model.scaling.spread == pytest.approx(bands.std(axis=(0, 1)))
    for data, band in (
        (tif(bands), []),
        (npy(bands), []),
        (tif(bands[..., :2], "two.tif"), others[1:]),
    ):
        assert np.array_equal(fcm_cli.fit(data, 3, band=band).maps.labels, apart.maps.labels)


def test_a_picture_is_the_same_as_an_array():
    picture = coloured(noise=30)[..., [1, 0, 2]] ^ np.uint8([255, 0, 0])
    assert np.array_equal(
        fcm_cli.fit(picture, 3).maps.labels, fcm_cli.fit(png(picture), 3).maps.labels
    )


def test_a_picture_s_colours_share_a_scale_beside_another_band():
    run = fcm_cli.fit(png(coloured()), 3, band=[npy(grey(), "height.npy")])
    shared = np.sqrt(coloured().var(axis=(0, 1)).mean())
    assert run.model.scaling.spread == pytest.approx([*[shared] * 3, grey().std()])


def test_bands_named_after_files_go_by_position_unless_they_are_in_another_order():
    files = {name: tif(grey() * n, f"{name}.tif") for n, name in enumerate("abc", 1)}
    run = fcm_cli.fit(files["a"], 3, band=[files["b"]])
    shutil.copy("a.tif", "later.tif")
    for first, other in ("later.tif", "b.tif"), ("b.tif", "a.tif"):
        assert np.array_equal(run.assign(first, band=[other]).maps.labels, TRUTH)
    with pytest.raises(fcm_cli.FcmError, match="'a'"):
        run.assign("b.tif", band=["c.tif"])


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_coarser_band_is_resampled_wherever_it_stands(order):
    first, *others = (IMAGES / f"S_{('B4', 'B5', 'B11_60m')[n]}.tif" for n in order)
    bands = [word for path in others for word in ("--band", path)]
    rows = frame(fcm("fit", first, *bands, "-k", 2, "--print", "memberships"))
    assert len(rows) == 64 * 64
    assert np.array_equal(
        rows.S_B11_60m, read(IMAGES / "S_B11_60m.tif")[rows.row // 2, rows.column // 2]
    )
    assert np.array_equal(rows.S_B4, read(IMAGES / "S_B4.tif").ravel())


def test_a_coarser_volume_is_placed_by_its_voxels_centers():
    fine, coarse = grey(squares((6, 6, 9), 3)), grey(squares((6, 6, 3), 1), seed=1)
    thick = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -3, 7], [0, 0, 0, 1]], float)
    files = nii(fine, "t1.nii", np.eye(4)), "--band", nii(coarse, "t2.nii", thick)
    rows = frame(fcm("fit", *files, "-k", 2, "--print", "memberships"))
    assert rows.t2.to_numpy() == pytest.approx(coarse[rows.x, rows.y, 2 - rows.z // 3])


def test_a_coarser_band_that_covers_only_a_part_is_refused():
    half = tif(grey()[:6, :18], "half.tif", transform=TRANSFORM * rasterio.Affine.scale(2))
    assert "not on the grid" in refusal("fit", tif(grey()), "--band", half, "-k", 3)


def world_picture():
    written("10\n1\n2\n-10\n505\n495\n", "image.pgw")
    written(rasterio.CRS.from_epsg(32631).to_wkt(), "image.prj")
    return png(coloured())


ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +R=6371229"


@pytest.mark.parametrize(
    "make",
    [
        lambda: IMAGES / "equal-earth.tif",
        lambda: IMAGES / "gcp-no-crs.tif",
        lambda: tif(grey(), crs=ROTATED_POLE, transform=rasterio.Affine(0.1, 0, 0, 0, -0.1, 0)),
        world_picture,
    ],
)
def test_maps_lie_where_the_input_does(make):
    def place(path):
        with rasterio.open(path) as file:
            points = [(each.row, each.col, each.x, each.y) for each in file.gcps[0]]
            return file.crs, file.transform, points

    fitted(path := make())
    crs, *rest = place(path)
    fcm("assign", "run", path, "-o", "out.tif")
    for name in [*(f"run/{each}" for each in summary()["image"]["files"]), "out.tif"]:
        assert place(name) == ("EPSG:32631" if make is world_picture else crs, *rest)


def test_maps_keep_the_pixel_size_and_the_orientation():
    fitted(IMAGES / "calibrated.tif")
    for name in "labels", "memberships":
        with tifffile.TiffFile(f"run/{name}.tif") as file:
            assert file.pages[0].resolution == pytest.approx((1 / 0.325,) * 2)
            assert file.imagej_metadata["unit"] == "um"
    fitted(IMAGES / "orientation.tif")
    with Image.open(IMAGES / "orientation.tif") as image, Image.open("run/labels.tif") as labels:
        shown = np.asarray(image).argmax(axis=-1)
        assert shown.shape == (36, 24)
        assert agreement(np.asarray(labels), shown) == 1
    fitted(png(coloured(), dpi=(300, 300)))
    with Image.open("run/labels.png") as labels:
        assert labels.info["dpi"] == pytest.approx((300, 300), abs=0.01)


@pytest.mark.parametrize(
    ("name", "unit"), [("odd-units.nii.gz", "mL"), ("nan_affine.nii", "pixels")]
)
def test_a_volume_with_an_odd_header_gets_maps(name, unit):
    run = fitted(IMAGES / name)
    assert run.maps.labels.shape == nibabel.load(IMAGES / name).shape
    assert set(run.areas.unit) == {unit}


def test_each_band_of_a_scene_is_stretched_by_itself():
    fitted(IMAGES / "hazy.tif")
    channels = next(iter(panels().values()))[..., :3].reshape(-1, 3)
    assert (channels.min(axis=0).tolist(), channels.max(axis=0).tolist()) == ([0] * 3, [255] * 3)


def imagej_stack(array, name, axes, **metadata):
    tifffile.imwrite(
        name, array, imagej=True, resolution=(2, 2), metadata={"axes": axes, **metadata}
    )
    return name


def test_imagej_s_labels_name_the_channels_if_they_repeat():
    planes, names = CHANNELS[:, 0].swapaxes(0, 1), ["DAPI", "GFP"]
    imagej_stack(planes, "a.tif", "ZCYX", Labels=names * 4)
    imagej_stack(planes[:, ::-1], "b.tif", "ZCYX", Labels=names[::-1] * 4)
    run = fcm_cli.fit(["a.tif", "b.tif"], 3)
    assert run.summary["columns"] == names
    assert np.array_equal(run.maps["b"].labels, MOVIE[0])
    imagej_stack(planes, "c.tif", "ZCYX", Labels=list("abcdefgh"))
    assert fitted("c.tif").summary["columns"] == ["band_1", "band_2"]


def test_a_flat_stack_gets_a_page_for_each_membership():
    fitted(imagej_stack(CHANNELS[:, 0, 0], "flat.tif", "CYX"))
    assert np.array_equal(tifffile.imread("run/memberships.tif").argmax(axis=0), MOVIE[0, 0])


def test_a_stack_keeps_its_dark_ground_and_its_voxels_in_nifti():
    volume = np.pad(CHANNELS[0, 0], 2)
    run = fitted(imagej_stack(volume, "dark.tif", "ZYX", unit="um", spacing=3))
    assert run.summary["image"]["left_out"] == 0
    run.assign("dark.tif", out="out.nii")
    labels = nibabel.load("out.nii")
    assert (labels.header.get_zooms(), labels.header.get_xyzt_units()[0]) == (
        (0.5, 0.5, 3),
        "micron",
    )
    assert np.array_equal(labels.get_fdata().T, run.maps.labels)


def test_a_turned_image_is_written_in_windows(monkeypatch):
    monkeypatch.setattr("fcm_cli.io.results.painter.WINDOW_CELLS", 500)
    tifffile.imwrite("turned.tif", grey(), extratags=[(274, "H", 1, 6, False)])
    fitted("turned.tif", "--smooth", 0)
    assert np.array_equal(tifffile.imread("run/labels.tif"), TRUTH)
    assert np.array_equal(tifffile.imread("run/memberships.tif").argmax(axis=0), TRUTH)


def test_an_envi_file_is_measured_from_its_header_offset():
    rasterio.shutil.copy(tif(grey()), "scene.img", "ENVI")
    header = (
        Path("scene.hdr").read_text("utf-8").replace("header offset = 0", "header offset = 512")
    )
    written(header, "scene.hdr")
    Path("scene.img.aux.xml").unlink(missing_ok=True)
    data = bytes(512) + Path("scene.img").read_bytes()
    assert np.array_equal(fitted(written(data, "scene.img")).maps.labels, TRUTH)
    assert "shorter than its header" in refusal("fit", written(data[:-8], "scene.img"), "-k", 3)


def test_skewed_bands_get_no_logarithm():
    noise = np.random.default_rng(1).normal(0, 0.01, TRUTH.shape)
    run = fcm_cli.fit(npy(np.dstack([np.exp(grey() / 100), noise])), 3)
    assert not run.model.encoding.steps


def test_a_picture_that_changes_while_it_is_decoded_is_refused(monkeypatch):
    Image.fromarray(TRUTH.astype("uint8")).save("image.png")
    convert = Image.Image.tobytes

    def convert_and_append(picture, *arguments):
        with open("image.png", "ab") as file:
            file.write(b"more")
        return convert(picture, *arguments)

    monkeypatch.setattr(Image.Image, "tobytes", convert_and_append)
    assert "changed while it was being read" in refusal("fit", "image.png", "-k", 2)


def test_a_map_of_any_k_that_is_not_the_run_s_is_refused():
    Image.fromarray(TRUTH.astype("uint8")).save("image.png")
    fcm("fit", "image.png", "-k", 2, "-o", "run")
    written("mine", "run/memberships_9.png")
    assert "memberships_9.png that is not part" in refusal("fit", "image.png", "-k", 2, "-o", "run")
