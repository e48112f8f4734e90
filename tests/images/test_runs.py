import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fcm_cli
from fcm_cli.report.figures import maps, scatter
from tests.helpers import IRIS, contents, fcm, frame, refusal, saved, summary, view, written
from tests.images.scenes import (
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


def test_the_other_commands_work_on_an_image():
    path = png(coloured(noise=3))
    fcm("auto-k", path, "-o", "run")
    assert summary()["k"] == 3
    fcm("name", "run", "0=night")
    assert "Cluster 0 night: 288 pixels" in fcm("explain", "run").stdout
    assert len(frame(fcm("init", "subtractive", path))) == 3
    fcm("init", "mountain", path, "-k", 3, "-o", "start.csv")
    fcm("fit", path, "--init", "start.csv", "--shape", "gaussian", "-o", "gaussian")
    assert agreement(read("gaussian/labels.png"), TRUTH) == 1
    labels = read("run/labels.png")
    fcm("fit", png(coloured(seed=1), "next.png"), "--init", "run", "-o", "run")
    assert np.array_equal(read("run/labels.png"), labels)
    assert summary()["names"][0] == "night"


@pytest.mark.parametrize("name", ["out.png", "out.tif", "out.nii.gz", "out.npy"])
def test_assign_writes_the_map_that_the_name_asks_for(name):
    fcm("fit", tif(grey()), "-k", 3, "-o", "run")
    later = squares((10, 50), 5)
    for _ in range(2):
        fcm("assign", "run", npy(grey(later)), "--image", "-o", name)
    assert np.array_equal(read(name), later)


@pytest.mark.parametrize("name", ["out.nii", "out.npy"])
def test_a_volume_s_map_keeps_its_axes(name):
    volume, truth = brain()
    fcm("fit", nii(volume), "-k", 3, "--smooth", 0, "-o", "run")
    fcm("assign", "run", "image.nii.gz", "-o", name)
    assert np.array_equal(read(name), truth)
    assert "cannot hold a volume" in refusal("assign", "run", "image.nii.gz", "-o", "out.png")


def test_assign_matches_bands_by_name_or_else_by_position():
    fcm("fit", tif(coloured(), names="abc"), "-k", 3, "-o", "run")
    for path in tif(coloured()[..., ::-1], "turned.tif", names="cba"), png(coloured()):
        rows = frame(fcm("assign", "run", path))
        assert np.array_equal(rows.cluster, read("run/labels.tif")[rows.row, rows.column])
    assert "has 1 band, and the model's image had 3" in refusal("assign", "run", tif(grey()))


def test_no_map_replaces_an_input_or_a_file_of_another_kind():
    fcm("fit", tif(grey()), "-k", 3, "--smooth", 0, "-o", "run")
    mask = tif(np.ones(TRUTH.shape), "mask.tif")
    for out in (mask, "run/labels.tif"):
        assert "would change the input" in refusal(
            "assign", "run", "image.tif", "--mask", mask, "-o", out
        )
    assert "would change the input" in refusal(
        "fit", "image.tif", "--mask", "run/labels.tif", "-k", 2, "-o", "run"
    )
    assert "will not write over" in refusal(
        "assign", "run", "image.tif", "-o", written("a", "a.tif")
    )
    assert "only an image's labels" in refusal(
        "assign", "run", saved({"band_1": [1]}), "-o", "b.tif"
    )
    assert (
        "own format"
        in fcm("fit", "image.tif", "-k", 3, "-o", "run", "--format", "csv", code=2).stderr
    )


def test_a_run_replaces_its_own_maps_and_nobody_else_s():
    fcm("fit", png(coloured()), "-k", 4, "-o", "run")
    own = [written("mine", f"run/{name}") for name in ("labels.tif", "memberships_9.png")]
    assert "labels.tif that is not part of a run" in refusal(
        "fit", tif(grey()), "-k", 3, "-o", "run"
    )
    own[1].unlink()
    fcm("fit", "image.png", "-k", 2, "-o", "run")
    assert sorted(p.name for p in Path("run").glob("*.png")) == [
        "labels.png",
        "memberships_0.png",
        "memberships_1.png",
    ]
    fcm("fit", IRIS, "-k", 2, "-o", "run")
    assert {name for name in contents("run") if name[-3:] in ("png", "npz", "tif")} == {
        "labels.tif"
    }
    assert own[0].read_text("utf-8") == "mine"


def test_the_maps_of_a_killed_job_are_replaced(monkeypatch):
    with monkeypatch.context() as patch:

        def killed(staged, target):
            if target.name == "memberships_1.png":
                raise KeyboardInterrupt
            if target.name != "summary.json":
                staged.replace(target)

        patch.setattr("fcm_cli.io.store.run_folder.move_into_place", killed)
        with pytest.raises(KeyboardInterrupt):
            fcm_cli.fit(png(coloured()), 3, out="run")
    assert Path("run/labels.png").exists()
    fcm("fit", "image.png", "-k", 3, "-o", "run")
    assert agreement(read("run/labels.png"), TRUTH) == 1


@pytest.mark.parametrize("save", [png, tif, npy, nii])
def test_a_run_in_memory_saves_what_the_command_writes(save):
    path = save(coloured(noise=30))
    fcm("fit", path, "-k", 3, "-o", "run")
    fcm_cli.fit(path, 3).save("held")
    fcm_cli.load("run").save("copy")
    assert contents("held", log=False) == contents("run", log=False) == contents("copy", log=False)


def test_arrays_in_python():
    picture = np.ma.masked_array(coloured())
    picture[0] = np.ma.masked
    run = fcm_cli.fit(picture, 3, mask=np.indices(TRUTH.shape)[1] > 0, band=[grey()])
    assert agreement(run.maps.labels[1:, 1:], TRUTH[1:, 1:]) == 1
    assert (run.maps.labels == run.maps.no_data).sum() == 24 + 36 - 1
    rows = run.memberships
    assert list(rows) == ["row", "column", "cluster", "membership", "u_0", "u_1", "u_2"]
    assert np.array_equal(rows.cluster, run.maps.labels[1:, 1:].ravel())
    assert np.array_equal(
        run.assign(picture, band=grey()).maps.labels[1:, 1:], run.maps.labels[1:, 1:]
    )
    with pytest.raises(fcm_cli.FcmError, match="only that of an image"):
        _ = fcm_cli.fit(IRIS, 3).maps


def test_noise_and_doubt_have_labels_of_their_own():
    picture = grey()
    picture[0, :2] = 5000, 150
    run = fcm_cli.fit(
        picture, 3, image=True, noise=200, wild="keep", min_membership=0.8, smooth=0, out="run"
    )
    assert run.maps.labels[0, :3].tolist() == [254, 255, 0]
    assert run.memberships.cluster[:3].tolist() == [-1, pd.NA, 0]
    assert run.maps.memberships.shape == (24, 36, 4)


@pytest.mark.parametrize("save", [png, tif])
def test_many_clusters_get_wider_labels(save):
    ramp = np.arange(255 * 2).reshape(30, 17) // 2
    start = saved({"grey" if save is png else "band_1": np.arange(255)}, "start.csv")
    fcm("fit", save(ramp.astype("uint8")), "--init", start, "-m", 1, "--smooth", 0, "-o", "run")
    assert np.array_equal(fcm_cli.load("run").maps.labels, ramp)
    assert summary()["image"]["no_data"] == 65535


def panels(run="run"):
    figure = Figure()
    maps.draw(view(run), figure.subplots())
    return {axes.get_title(): axes.images[0].get_array() for axes in figure.axes if axes.images}


def test_the_report_draws_every_pixel_without_the_input():
    picture = coloured()
    picture[0, 0] = 0
    fcm("fit", tif(picture, nodata=0), "-k", 3, "-o", "run")
    Path("image.tif").unlink()
    shown, labels = panels(), read("run/labels.tif")
    assert list(shown) == ["red, green, blue", "labels", *(f"membership in {n}" for n in range(3))]
    assert all(np.array_equal(each[..., 3] > 0, labels != 255) for each in shown.values())
    assert np.array_equal((shown["labels"] == [0, 114, 178, 255]).all(axis=-1), labels == 0)
    assert np.array_equal(shown["membership in 1"][..., 2] < 9, labels == 1)
    for band in range(3):
        drawn = shown["red, green, blue"][..., band].ravel()
        assert np.corrcoef(drawn, picture[..., band].ravel())[0, 1] > 0.999
    fcm("report", "run", "-o", "run.html")
    assert "The maps" in Path("run.html").read_text("utf-8")
    assert "keeps no columns" in refusal("explain", "run", "--by", "red")


def test_a_volume_shows_three_slices_through_what_it_holds():
    volume = np.pad(brain()[0], [(9, 9), (9, 9), (0, 12)])
    fcm("fit", nii(volume), "-k", 3, "-o", "run")
    shown = panels()
    assert [title for title in shown if "=" in title] == [f"z = {z}: band_1" for z in (4, 6, 8)]
    assert np.array_equal(shown["z = 6: band_1"][..., 3] > 0, np.rot90(volume[..., 6] > 0))


def test_a_table_of_pixels_is_drawn_without_holes():
    row, column = np.indices((400, 400)).reshape(2, -1)
    table = pd.DataFrame({"row": row, "column": column, "v": grey(squares((400, 400))).ravel()})
    fcm_cli.fit(table, 3, columns="v", out="run", format="parquet", stability=False)
    scatter.draw(view("run", axes=["column", "row"]), axes := Figure().subplots())
    assert (axes.images[0].get_array()[..., 3] > 0).all()


def test_a_run_that_has_lost_its_maps_says_so():
    fcm("fit", png(coloured()), "-k", 3, "-o", "run")
    shutil.move("run/memberships_1.png", ".")
    with pytest.raises(fcm_cli.FcmError, match="no longer has its memberships_1"):
        _ = fcm_cli.load("run").maps
    written("cut", "run/preview.npz")
    assert "damaged" in refusal("report", "run", "-o", "run.png")
