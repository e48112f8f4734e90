"""Many images with one model, and the areas of its clusters."""

import json
import os
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from PIL import Image

import fcm_cli
from tests.helpers import (
    FIXTURES,
    IRIS,
    contents,
    fcm,
    frame,
    native,
    posix_only,
    refusal,
    summary,
    written,
)
from tests.images.scenes import TRUTH, brain, coloured, grey, nii, npy, png, read, squares, tif

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

TRUTHS = {"a": TRUTH, "b 2": squares((9, 50), 4), "b 10": np.minimum(squares((30, 7), 3), 1)}


def plate(save=tif, ending="tif", noise=1.0, folder="plate"):
    Path(folder).mkdir(exist_ok=True)
    for seed, (name, truth) in enumerate(TRUTHS.items()):
        image = coloured(truth, noise, seed) if save is png else grey(truth, noise, seed)
        save(image[..., None] if save is npy else image, f"{folder}/{name}.{ending}")
    return folder


def areas(folder="run"):
    return pd.read_csv(f"{folder}/areas.csv")


@pytest.mark.parametrize(("save", "ending"), [(tif, "tif"), (png, "png"), (npy, "npy")])
def test_each_image_of_a_folder_gets_its_own_maps(save, ending):
    result = fcm("fit", plate(save, ending), "-k", 3, "-o", "run")
    assert "3 of several sizes" in result.stderr
    maps = fcm_cli.load("run").maps
    assert list(maps) == list(TRUTHS)
    for name, truth in TRUTHS.items():
        assert np.array_equal(read(f"run/maps/{name}/labels.{ending}"), truth)
        assert np.array_equal(maps[name].memberships.argmax(axis=-1), truth)
    expected = [(t == cluster).sum() for t in TRUTHS.values() for cluster in range(3)]
    assert areas().pixels.tolist() == expected
    assert "pixels of 3 images" in fcm("explain", "run").stdout


def test_a_set_has_the_centers_of_all_its_pixels():
    run = fcm_cli.fit(plate(noise=30), 3, m=2)
    values = np.concatenate([grey(t, 30, seed).ravel() for seed, t in enumerate(TRUTHS.values())])
    plain = fcm_cli.fit(values[:, None], 3, m=2, scale="none", transform="none")
    assert run.centers.to_numpy() == pytest.approx(plain.centers.to_numpy(), rel=1e-4)


@pytest.mark.parametrize("options", [[], ["--smooth", 2], ["--bias-field"]])
def test_an_image_has_the_same_maps_in_a_set_as_alone(options):
    fcm("fit", plate(noise=35), "-k", 3, "-o", "run", *options)
    fcm("assign", "run", "plate", "-o", "again", "--threads", 1)
    assert contents("again/maps") == contents("run/maps")
    assert contents("again")["areas.csv"] == contents("run")["areas.csv"]
    fcm("assign", "run", "plate/b 2.tif", "-o", "one.tif")
    assert np.array_equal(read("one.tif"), read("run/maps/b 2/labels.tif"))
    rows = frame(fcm("assign", "run", "plate")).query("image == 'b 2'")
    assert np.array_equal(rows.cluster, read("one.tif")[rows.row, rows.column])


def test_typical_pixels_name_their_image():
    run = fcm_cli.fit(plate(), 3)
    for cluster in run.explain().figures["clusters"]:
        for text in cluster["typical"] + cluster["borderline"]:
            name, place = text.split(" [")
            assert TRUTHS[name][tuple(json.loads(f"[{place}"))] == cluster["cluster"]


def test_a_set_in_memory_is_saved_as_the_command_writes_it():
    fcm("fit", plate(), "-k", 3, "-o", "run")
    fcm("name", "run", "1=cell")
    run = fcm_cli.fit("plate", 3).name({1: "cell"})
    run.save("saved")
    fcm_cli.load("run").save("copy")
    assert contents("saved/maps") == contents("run/maps") == contents("copy/maps")
    pd.testing.assert_frame_equal(run.areas, areas("saved"), check_dtype=False)
    assert run.memberships.groupby("image").size()["b 10"] == 210
    assert np.array_equal(run.assign("plate").maps["a"].labels, TRUTH)


def test_an_empty_image_and_a_flat_one_among_volumes_are_kept():
    nii(brain()[0], "a.nii.gz")
    nii(np.full((4, 5, 6), np.nan), "b.nii.gz")
    nii(np.pad(grey(), 2), "c.nii.gz")
    fcm("fit", "b.nii.gz", "a.nii.gz", "c.nii.gz", "-k", 3, "-o", "run")
    assert (read("run/maps/b/labels.nii.gz") == 255).all()
    assert np.array_equal(read("run/maps/c/labels.nii.gz")[2:-2, 2:-2], TRUTH)
    assert areas().groupby("image").unit.first().tolist() == ["mL", "mL", "mm²"]
    assert fcm_cli.load("run").explain().figures["unit"] is None


def test_bands_match_by_name_and_others_are_refused():
    tif(coloured(), "a.tif", names="xyz")
    tif(coloured()[..., [1, 2, 0]], "b.tif", names="yzx")
    maps = fcm_cli.fit(["a.tif", "b.tif"], 3).maps
    assert np.array_equal(maps["a"].labels, maps["b"].labels)
    for other in tif(coloured(), "c.tif", names="xyw"), tif(grey(), "d.tif"):
        assert f"{other} has" in refusal("fit", "a.tif", other, "-k", 3)


def test_names_stay_apart_and_stay_text():
    for folder in "12":
        Path("scans", folder).mkdir(parents=True)
        png(coloured(), f"scans/{folder}/t1.png")
    assert list(fcm_cli.fit("scans", 3).maps) == ["1_t1", "2_t1"]
    paths = png(coloured(), "=a.png"), png(coloured(), "=A.jpg"), png(coloured(), ".a.png")
    assert list(fcm_cli.fit(paths, 3).maps) == ["_=a.png", "_=A.jpg", "_.a.png"]
    assert "both be called" in refusal("fit", "=a.png", "=a.png", "-k", 3)


def test_what_else_lies_in_a_folder():
    written("notes", f"{plate()}/notes.txt")
    fcm("fit", "plate/a.tif", "-k", 3, "-o", "plate/run")
    assert native("not read: plate/notes.txt\n") in fcm("fit", "plate", "-k", 3).stderr
    written(IRIS.read_bytes(), "plate/layout.csv")
    assert "3 images and 1 table" in refusal("fit", "plate", "-k", 3)
    assert len(fcm_cli.fit("plate", 3, image=True, listen=id).maps) == 3
    for name in "b 2", "b 10":
        os.remove(f"plate/{name}.tif")
    assert fcm_cli.fit("plate", 3).summary["rows"] == 150


def test_doubtful_sets_are_pointed_out():
    paths = tif(grey().astype("uint16"), "a.tif"), tif((grey() / 2).astype("uint8"), "b.tif")
    said = " ".join(fcm("fit", *paths, "-k", 3).stderr.split())
    assert "a is uint16, b is uint8" in said
    assert "give the others with --band" in said


def test_a_new_run_removes_only_its_own_maps():
    fcm("fit", plate(), "-k", 3, "-o", "run")
    mine = written("mine", "run/maps/a/roi.txt")
    written("<PAMDataset/>", "run/maps/b 2/labels.tif.aux.xml")  # as a GIS leaves one
    fcm("fit", "plate/a.tif", "-k", 3, "-o", "run")
    assert list(Path("run/maps").rglob("*")) == [mine.parent, mine]
    written("mine", "run/maps/a/labels.tif")
    assert "maps/a/labels.tif that is not part" in refusal("fit", "plate", "-k", 3, "-o", "run")


def test_assign_replaces_its_own_folder_but_no_run_and_no_broken_rows_do():
    fcm("fit", plate(), "-k", 3, "-o", "run")
    assert "holds a run" in refusal("assign", "run/model.json", "plate", "-o", fit_copy())
    assert "a folder" in fcm("assign", "run", "plate", "-o", "x.tif", code=2).stderr
    fcm("assign", "run", "plate", "-o", "out")
    assert "part of a run" in refusal("assign", "run", "plate/a.tif", "-o", "out/maps/a/labels.tif")
    before = contents("out")
    fcm("assign", "run", tif(np.full((9, 9), np.nan)), "-o", "out", "--fail-on-drift", code=3)
    assert contents("out") == before
    fcm("assign", "run", "plate/a.tif", "-o", "out")
    assert set(contents("out")) == {"labels.tif", "memberships.tif", "areas.csv", "assignment.json"}
    Path("other").mkdir()
    written("mine", "other/areas.csv")
    assert "areas.csv that is not part" in refusal("assign", "run", "plate", "-o", "other")


def fit_copy():
    fcm_cli.load("run").save("copy")
    return "copy"


@posix_only
def test_maps_are_as_private_as_their_images():
    Path(plate(), "a.tif").chmod(0o600)
    fcm("fit", "plate", "-k", 3, "-o", "run")
    assert Path("run/maps/b 2/labels.tif").stat().st_mode & 0o077 == 0


def test_a_name_in_the_summary_cannot_lead_out_of_the_run():
    fcm("fit", plate(), "-k", 3, "-o", "run")
    stored = summary()
    stored["image"]["areas"][0]["name"] = "../../plate"
    written(json.dumps(stored), "run/summary.json")
    assert "damaged" in refusal("name", "run", "0=ground")


def imagej(array, **metadata):
    array = array.astype("float32")
    tifffile.imwrite("image.tif", array, imagej=True, resolution=(2, 4), metadata=metadata)
    return "image.tif"


def in_unit(unit):
    volume = nibabel.Nifti1Image(grey(squares((6, 6, 6), 2)), np.diag([2, 2, 3, 1]))
    volume.header.set_xyzt_units(unit)
    nibabel.save(volume, "image.nii")
    return "image.nii"


def with_resolution(per_unit, unit):
    tifffile.imwrite("image.tif", grey(), resolution=(per_unit, per_unit), resolutionunit=unit)
    return "image.tif"


@pytest.mark.parametrize(
    ("make", "size", "unit"),
    [
        (lambda: tif(grey(), crs="EPSG:32631"), 0.09, "ha"),
        (lambda: tif(grey(), crs="EPSG:2263", transform=FEET), 100 * 0.3048006**2 / 1e4, "ha"),
        (lambda: tif(grey(), crs=None), 1, "pixels"),
        (lambda: nii(brain()[0]), 0.009, "mL"),
        (lambda: in_unit("meter"), 12e6, "mL"),
        (lambda: in_unit("micron"), 12, "µm³"),
        (lambda: imagej(grey(), unit="micron"), 0.125, "µm²"),
        (lambda: imagej(grey(), unit="nm"), 0.125e-6, "µm²"),
        (lambda: imagej(grey(), unit="mm"), 0.125, "mm²"),
        (lambda: imagej(grey(), unit="pixel"), 1, "pixels"),
        (lambda: imagej(grey(squares((4, 6, 6), 2)), axes="ZYX", unit="um", spacing=4), 0.5, "µm³"),
        (lambda: with_resolution(20_000, "CENTIMETER"), 0.25, "µm²"),
        (lambda: with_resolution(28.35, "CENTIMETER"), 1, "pixels"),
        (lambda: with_resolution(300, "INCH"), 1, "pixels"),
    ],
)
def test_a_size_is_the_pixels_times_that_in_the_header(make, size, unit):
    run = fcm_cli.fit(make(), 3, smooth=0)
    table, maps = run.areas, run.maps
    assert set(table.unit) == {unit}
    assert table["size"].tolist() == pytest.approx(
        [size * (maps.labels == n).sum() for n in range(3)]
    )
    summed = np.nansum(maps.memberships.reshape(-1, 3), axis=0)
    assert table.fuzzy_size.tolist() == pytest.approx(size * summed, rel=1e-5)


FEET = rasterio.Affine(10, 0, 1_000_000, 0, -10, 200_000)


def zone_area(south, north, degrees):
    """In hectares, on the WGS 84 ellipsoid (Snyder 1987, equation 3-12)."""
    e, sines = 0.0818191908426, np.sin(np.radians([south, north]))
    q = (1 - e**2) * (sines / (1 - (e * sines) ** 2) + np.arctanh(e * sines) / e)
    return 6_378_137**2 * np.radians(degrees) * (q[1] - q[0]) / 2 / 1e4


@pytest.mark.parametrize("n_rows", [30, 600])
def test_a_pixel_in_degrees_shrinks_toward_the_pole(n_rows):
    zones = np.repeat([0, 1, 2], n_rows // 3)[:, None].repeat(5, axis=1)
    transform = rasterio.Affine(0.5, 0, 10, 0, -30 / n_rows, 90)
    table = fcm_cli.fit(tif(grey(zones), crs="EPSG:4326", transform=transform), 3).areas
    expected = [zone_area(north - 10, north, 2.5) for north in (90, 80, 70)]
    assert table["size"].tolist() == pytest.approx(expected, rel=1e-4)
    assert table.fuzzy_size.tolist() == pytest.approx(expected, rel=2e-3)


def test_web_mercator_gives_the_area_on_the_ground():
    transform = rasterio.Affine(100, 0, 0, 0, -100, 8_400_938)  # around 60° north
    table = fcm_cli.fit(tif(grey(), crs="EPSG:3857", transform=transform), 3).areas
    assert table["size"].sum() == pytest.approx(TRUTH.size / 4, rel=0.01)


def test_every_description_gives_the_areas():
    path = tif(grey())
    for options in ["--smooth", 0], ["-o", "run"]:
        lines = [line.split() for line in fcm("fit", path, "-k", 3, *options).stderr.splitlines()]
        assert ["ha", "25.9", "25.9", "25.9", "77.8"] in lines
    assert "Cluster 1: 288 pixels (25.9 ha), 33%" in fcm("explain", "run").stdout
    assert "25.9" in fcm("assign", "run", path, "-o", "out.tif").stderr
    fcm("report", "run", "-o", "run.html")
    assert "<th>ha</th><td>25.9</td>" in Path("run.html").read_text("utf-8")


def test_noise_has_a_row_and_weak_pixels_count_only_by_their_memberships():
    image = grey(noise=20)
    image[0, :5] = 2_000
    run = fcm_cli.fit(tif(image), 3, noise=True, min_membership=0.6, wild="keep", listen=id)
    assert run.areas.cluster.tolist() == [0, 1, 2, -1]
    assert run.areas.pixels.tolist() == [(run.maps.labels == n).sum() for n in (0, 1, 2, 254)]
    assert run.areas.pixels.sum() < image.size
    assert run.areas.fuzzy_size.sum() == pytest.approx(0.09 * image.size)


def key_in(path):
    if path.endswith(".png"):
        with Image.open(path) as picture:
            return picture.info.get("Description", "")
    if ".nii" in path:
        return "".join(each.get_content().decode() for each in nibabel.load(path).header.extensions)
    with tifffile.TiffFile(path) as file, rasterio.open(path) as scene:
        tags = [f"{key[-1]} {name}" for key, name in scene.tags(1).items()]
        return "\n".join(tags) or (file.imagej_metadata or {}).get("Info", "")


@pytest.mark.parametrize(
    "make",
    [
        lambda: tif(grey()),
        lambda: png(coloured()),
        lambda: nii(brain()[0]),
        lambda: imagej(grey(squares((4, 6, 6), 2)), axes="ZYX", unit="um", spacing=4),
    ],
)
def test_names_go_into_the_labels_and_the_areas(make):
    fcm("fit", path := make(), "-k", 3, "-o", "run")
    before, labels = contents("run/", log=False), summary()["image"]["files"][0]
    fcm("name", "run", "1=wet <&> öd")
    assert key_in(f"run/{labels}") == "1 wet <&> öd"
    assert areas().cluster_name.fillna("").tolist() == ["", "wet <&> öd", ""]
    fcm("assign", "run", path, "-o", labels)
    assert Path(labels).read_bytes() == Path("run", labels).read_bytes()
    fcm("name", "run", "1=")
    after = contents("run", log=False)
    assert (set(after), after[labels]) == (set(before), before[labels])


def test_a_gis_finds_the_names_and_no_stale_ones():
    fcm("fit", path := tif(grey()), "-k", 3, "-o", "run")
    fcm_cli.load("run").name("a&b", "c").assign(path, out="out.tif")
    assert "<Category>a&amp;b</Category><Category>c<" in Path("out.tif.aux.xml").read_text("utf-8")
    fcm("assign", "run", path, "-o", "out.tif")
    assert not Path("out.tif.aux.xml").exists()


def test_a_stored_set_of_version_4_opens_whole():
    run = fcm_cli.load(stored := FIXTURES / "v4/images/run")
    pd.testing.assert_frame_equal(run.areas, areas(stored), check_dtype=False)
    again = run.assign(stored.parent / "plate").maps
    for name, maps in run.maps.items():
        assert np.array_equal(maps.labels, again[name].labels)
        assert maps.bias_field == pytest.approx(again[name].bias_field, rel=1e-4)
    assert "Cluster 1 cell" in run.explain()


def test_a_run_of_version_3_has_no_areas_and_can_be_named():
    shutil.copytree(FIXTURES / "v3/smoothed/run", "run")
    labels = read("run/labels.png")
    written("mine", "run/areas.csv")
    fcm("name", "run", "0=dark")
    assert (key_in("run/labels.png"), Path("run/areas.csv").read_text("utf-8")) == (
        "0 dark",
        "mine",
    )
    assert np.array_equal(fcm_cli.load("run").maps.labels, labels)
    with pytest.raises(fcm_cli.FcmError, match="no areas"):
        _ = fcm_cli.load("run").areas


def test_a_mask_in_the_folder_is_no_image_and_a_slash_asks_for_a_folder():
    Path("plate").mkdir()
    png(coloured(), "plate/a.png")
    png((TRUTH > 0).astype("uint8"), "plate/mask.png")
    fcm("fit", "plate", "--mask", "plate/mask.png", "-k", 2, "-o", "run")
    assert areas().image.tolist() == ["a", "a"]
    fcm("assign", "run", "plate/a.png", "-o", "2024.06/")
    assert Path("2024.06/areas.csv").exists()
    assert "outside that folder" in refusal("fit", "plate", "-k", 2, "-o", "plate/run")


def test_a_fill_is_told_by_its_own_band_s_name():
    turned = coloured()[..., [1, 2, 0]].astype("int16")
    turned[3:6, 3:9, 0] = -9999
    paths = tif(coloured().astype("int16"), "a.tif", names="xyz"), tif(turned, "b.tif", names="yzx")
    assert "-9999 in y" in fcm("fit", *paths, "-k", 3).stderr
