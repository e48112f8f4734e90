"""Images, rasters and tables of points, with default options."""

import nibabel
import numpy as np
import pandas as pd
import rasterio
import tifffile
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score

import fcm_cli
from benchmarks.doubt import QUIET
from benchmarks.harness import Figure, absent, fcm

TISSUE_TARGETS = {  # by the noise, in percent
    "person": {0: 0.94, 3: 0.925, 5: 0.91, 9: 0.875},
    "brain": {0: 0.855, 5: 0.87, 9: 0.87, 15: 0.82},
}


def accuracy(labels, truth):
    """The share of pixels that are right, once clusters are matched to classes one to one."""
    counts = pd.crosstab(labels, truth).to_numpy()
    return counts[linear_sum_assignment(-counts)].sum() / len(labels)


def with_and_without(score, path, truth, k, **options):
    """The score of a default fit and of plain c-means, on the pixels whose truth is known."""
    runs = (fcm_cli.fit(path, k, smooth=smooth, **options, **QUIET) for smooth in ("auto", 0))
    return [score(each.maps.labels[truth > 0], truth[truth > 0]) for each in runs]


def count_patches(rows):
    """Points touch if they are within 1.5 steps of the grid, as diagonal ones are."""
    tree = KDTree(places := rows[["x", "y"]].to_numpy())
    pairs = tree.query_pairs(1.5 * np.median(tree.query(places, 2)[0][:, 1]), output_type="ndarray")
    labels = rows.cluster.to_numpy(int)
    pairs = pairs[labels[pairs[:, 0]] == labels[pairs[:, 1]]]
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[0]


def plate(bench, n_rows=25):
    """A folder of noisy images, 20 to a row, and one image of the same pixels."""
    rng, folder = np.random.default_rng(0), bench.scratch / f"plate-{n_rows}"
    folder.mkdir()
    whole = tifffile.memmap(
        bench.scratch / "mosaic.tif", shape=(n_rows * 512, 20 * 512), dtype="uint16"
    )
    for row, column in np.ndindex(n_rows, 20):
        classes = np.kron(rng.integers(3, size=(32, 32)), np.ones((16, 16)))
        image = rng.normal(400 + 300 * classes, 90).clip(0).astype("uint16")
        tifffile.imwrite(folder / f"{row}-{column}.tif", image)
        whole[512 * row : 512 * (row + 1), 512 * column : 512 * (column + 1)] = image
    whole.flush()
    return folder, bench.scratch / "mosaic.tif"


def measure(bench):
    if not bench.tables:
        yield absent("Images", "their folder")
        return
    for scan, targets in TISSUE_TARGETS.items():
        tissues = nibabel.load(bench.real(f"images/{scan}-tissues")).get_fdata()
        for noise, least in targets.items():
            path = bench.real(f"images/{scan}-noise{noise}")
            ours, plain = with_and_without(accuracy, path, tissues, 3)
            text = f"{ours:.3f} (`--smooth 0`: {plain:.3f})"
            work = f"Tissue accuracy, {scan} at {noise}% noise"
            yield Figure(work, text, f"≥ {least}", ours >= least)

    tissues = nibabel.load(bench.real("images/person-tissues")).get_fdata()
    for name, least in ("shaded", 0.9), ("noise0", 0.92):
        path = bench.real(f"images/person-{name}")
        ours, plain = (
            with_and_without(accuracy, path, tissues, 3, bias_field=each)[0]
            for each in (True, False)
        )
        work, text = (
            f"Tissue accuracy, person-{name} with `--bias-field`",
            f"{ours:.3f} (without: {plain:.3f})",
        )
        yield Figure(work, text, f"≥ {least}", ours >= least)

    first, *others = sorted(bench.tables.glob("images/landsat/*.tif"))
    with rasterio.open(bench.real("images/landsat-cover")) as cover:
        ours, plain = with_and_without(adjusted_rand_score, first, cover.read(1), 4, band=others)
    text = f"{ours:.3f} (`--smooth 0`: {plain:.3f})"
    yield Figure("ARI on landsat as six files, k = 4", text, "≥ 0.8", ours >= 0.8)

    fields, crops = bench.real("images/fields"), np.load(bench.real("images/fields-crops"))
    ours, plain = with_and_without(adjusted_rand_score, fields, crops, 16)
    text = f"{ours:.3f} (`--smooth 0`: {plain:.3f})"
    yield Figure("ARI on fields, k = 16", text, "≥ 0.24", ours >= 0.24)

    fcm("fit", path := bench.real("images/littoral"), "-k", 4, "-o", out := bench.scratch / "coast")
    with rasterio.open(path) as scene, rasterio.open(out / "labels.tif") as labels:
        is_placed = (labels.crs, labels.transform) == (scene.crs, scene.transform)
        is_left_out = np.array_equal(labels.dataset_mask(), scene.dataset_mask())
    text = f"border left out: {is_left_out}; same place: {is_placed}"
    yield Figure("littoral.tif, read back by rasterio", text, "both", is_left_out and is_placed)

    wheat = bench.real("work/wheat")
    runs = (fcm_cli.fit(wheat, 3, coordinates="x,y", smooth=each, **QUIET) for each in ("auto", 0))
    ours, plain = (count_patches(each.memberships) for each in runs)
    text = f"{ours} (`--smooth 0`: {plain})"
    yield Figure("Patches in wheat, k = 3", text)

    ours, one = (fcm("fit", path, "-k", 3, "-o", out) for path in plate(bench))
    yield Figure(
        "500 images of 512 × 512, file to maps",
        f"{ours.seconds / one.seconds:.2f}× one image of as many pixels ({ours} against {one})",
        "≤ 1.5×, < 1 GB",
        ours.seconds <= 1.5 * one.seconds and ours.megabytes < 1000,
    )
