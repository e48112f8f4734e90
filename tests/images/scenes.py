"""Small generated images whose right labels are known, saved by each format's own library."""

from pathlib import Path

import nibabel
import numpy as np
import rasterio
from PIL import Image

TRANSFORM = rasterio.Affine(30, 0, 360_000, 0, -30, 6_400_000)
AFFINE = np.array([[0, -2, 0, 90], [1.5, 0, 0, -120], [0, 0, 3, -70], [0, 0, 0, 1]], float)
COLOURS = np.array([[30, 40, 50], [120, 200, 60], [220, 90, 210]])


def squares(shape=(24, 36), side=6):
    """Three classes, of which each touches both others."""
    return (np.indices(shape) // side).sum(axis=0) % 3


TRUTH = squares()


def coloured(truth=TRUTH, noise=1.0, seed=0):
    grain = np.random.default_rng(seed).normal(0, noise, (*truth.shape, 3))
    return (COLOURS[truth] + grain).round().clip(1, 255).astype("uint8")


def grey(truth=TRUTH, noise=1.0, seed=0):
    return 100.0 * (1 + truth) + np.random.default_rng(seed).normal(0, noise, truth.shape)


def png(array, name="image.png", **options):
    Image.fromarray(array).save(name, **options)
    return Path(name)


def tif(array, name="image.tif", names=None, **profile):
    bands = np.moveaxis(np.atleast_3d(array), -1, 0)
    profile = {"crs": "EPSG:2154", "transform": TRANSFORM, "dtype": bands.dtype} | profile
    count, height, width = bands.shape
    with rasterio.open(name, "w", "GTiff", width, height, count, **profile) as file:
        file.write(bands)
        if names:
            file.descriptions = names
    return Path(name)


def nii(array, name="image.nii.gz", affine=AFFINE, kind=nibabel.Nifti1Image):
    nibabel.save(kind(array, affine), name)
    return Path(name)


def npy(array, name="image.npy"):
    np.save(name, array)
    return Path(name)


def read(path):
    """With any bands last."""
    if str(path).endswith(".tif"):
        with rasterio.open(path) as file:
            return np.moveaxis(file.read(), 0, -1).squeeze()
    if ".nii" in str(path):
        return np.asarray(nibabel.load(path).dataobj)
    return np.load(path) if str(path).endswith(".npy") else np.asarray(Image.open(path))


def brain(noise=1.0):
    """A box of three tissues amid zeros, and its labels with 255 outside."""
    truth = squares((18, 12, 9), 3)
    volume = np.pad(grey(truth, noise), 2).astype("float32")
    return volume, np.pad(truth, 2, constant_values=255)


def agreement(labels, truth):
    """The share of pixels that are right, with each cluster named by its commonest class."""
    counts = np.zeros((256, 256))
    np.add.at(counts, (labels.ravel(), truth.ravel()), 1)
    return counts.max(axis=1).sum() / labels.size
