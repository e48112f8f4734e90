"""A TIFF leads to its own sidecars, and to no other file or server."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import rasterio

import fcm_cli
from tests.helpers import program, refusal, written
from tests.images.scenes import TRUTH, coloured, grey, png, tif

MASK = np.where(np.indices(TRUTH.shape)[0] < 4, 0, 255).astype("uint8")
WITH_ALPHA = np.dstack([coloured(), MASK])  # for which a reduced copy is read, as from an overview


@pytest.fixture
def server(monkeypatch):
    """Its address on loopback, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"/vsicurl/http://127.0.0.1:{running.server_port}/other.tif", asked
        running.shutdown()


def pointer_to(source, name, n_bands=1, shrink=1):
    flags = "".join(f'<MDI key="INTERNAL_MASK_FLAGS_{band}">2</MDI>' for band in (1, 2, 3))
    link = f"<SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>"
    bands = f'<VRTRasterBand dataType="Byte">{link}</VRTRasterBand>' * n_bands
    size = f'rasterXSize="{360 // shrink}" rasterYSize="{240 // shrink}"'
    written(f"<VRTDataset {size}><Metadata>{flags}</Metadata>{bands}</VRTDataset>", name)


def large(array):
    return tif(array.repeat(10, axis=0).repeat(10, axis=1))


def by_a_mask(url):
    large(coloured())
    pointer_to(url, "image.tif.msk")


def by_a_mask_in_capitals(url):
    large(coloured())
    pointer_to(url, "image.tif.MSK")


def by_an_overview(url):
    large(WITH_ALPHA)
    pointer_to(url, "image.tif.ovr", n_bands=4, shrink=2)


def by_a_tag(url):
    with rasterio.open(large(WITH_ALPHA), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=url)


def by_its_metadata(url):
    large(WITH_ALPHA)
    item = f'<Metadata domain="overviews"><MDI key="OVERVIEW_FILE">{url}</MDI></Metadata>'
    written(f"<PAMDataset>{item}</PAMDataset>", "image.tif.aux.xml")


@pytest.mark.parametrize(
    ("link", "code"),
    [
        (by_a_mask, 1),
        (by_a_mask_in_capitals, 1),
        (by_an_overview, 0),
        (by_a_tag, 1),
        (by_its_metadata, 1),
    ],
)
def test_no_input_causes_a_request(link, code, server):
    url, asked = server
    link(url)
    # In a process of its own, since GDAL would hold the GIL while it waits for the server.
    program("fit", "image.tif", "-k", 3, "--smooth", 0, code=code, timeout=60)
    assert asked == []


def test_a_mask_that_names_another_file_is_refused_by_name():
    by_a_mask(png(MASK, "other.png"))
    assert "image.tif.msk, the mask of image.tif," in refusal("fit", "image.tif", "-k", 3).lower()


@pytest.mark.parametrize("is_internal", [False, True])
@pytest.mark.parametrize("name", ["image.tif", "Scène [1] 100%.TIF"])
def test_its_own_mask_and_metadata_count(is_internal, name):
    tif(grey(), name)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal), rasterio.open(name, "r+") as file:
        file.write_mask(MASK)
    band = '<PAMRasterBand band="1"><Description>height</Description></PAMRasterBand>'
    written(f"<PAMDataset>{band}</PAMDataset>", f"{name}.aux.xml")
    assert Path(f"{name}.msk").exists() != is_internal
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(fcm_cli.fit, name, 3, threads=2).result()
    assert np.array_equal(run.maps.labels == 255, MASK == 0)
    assert run.summary["columns"] == ["height"]
