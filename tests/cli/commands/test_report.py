import base64
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.helpers import (
    FIXTURES,
    IRIS,
    IRIS_CENTERS,
    IRIS_ROWS,
    PENGUINS,
    TRIANGLE,
    blobs,
    fcm,
    grid,
    program,
    refusal,
    saved,
    written,
)


def test_explain_says_what_sets_a_cluster_apart():
    fcm("fit", PENGUINS, "-k", 3, "-o", "run")
    expected = (
        "123 rows, 36%; high flipper_length_mm (217), low bill_depth_mm (15.0), high body_mass_g"
    )
    assert expected in fcm("explain", "run").stdout
    clusters = json.loads(fcm("explain", "run", "--json").stdout)["clusters"]
    assert [[overlap["cluster"] for overlap in each["overlaps"]] for each in clusters] == [
        [],
        [2],
        [1],
    ]


def test_examples_come_from_all_rows_and_the_sample_is_bounded():
    fcm("fit", saved(blobs(TRIANGLE, 12_000, 3)[0]), "-k", 3, "-o", "run", "--format", "parquet")
    labelled = pd.read_parquet("run/memberships.parquet")
    second, first = np.sort(labelled.filter(like="u_"), axis=1).T[-2:]
    labelled["doubt"] = second / first
    for each in json.loads(fcm("explain", "run", "--json").stdout)["clusters"]:
        ranked = labelled[labelled.cluster == each["cluster"]].sort_values("doubt").index + 1
        assert (each["typical_rows"], each["borderline_rows"]) == (
            list(ranked[:3]),
            list(ranked[:-4:-1]),
        )
    assert len(pd.read_csv("run/sample.csv")) <= 5000


def test_users_text_stays_text_and_the_page_asks_for_nothing():
    names = ["<script>alert(1)</script>", r"$\bad{x}$", "東京", "a&b"]
    fcm("auto-k", saved(pd.DataFrame(IRIS_ROWS, columns=names)), "-o", "run", "--keep", "none")
    Path("data.csv").unlink()
    Path("run/memberships.csv").unlink()
    fcm("report", "run", "-o", "run.html")
    page = Path("run.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(link.startswith("data:") for link in links)
    drawings = [ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in links[1:]]
    assert len(drawings) == 6
    fcm("report", "run", "-o", "centers.svg", "--figure", "centers")
    assert set(names) <= set(ElementTree.parse("centers.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (IRIS_ROWS[:, :1], "-k 1"),
        (blobs(grid(7), 9)[0], "-k 49"),
        (IRIS_ROWS, "-k 2 --noise --shape ellipsoid"),
    ],
)
def test_pictures(rows, options):
    fcm("fit", saved(rows), *options.split(), "-o", "run")
    for name, start in (("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.html", b"<!doctype")):
        fcm("report", "run", "-o", name)
        assert Path(name).read_bytes().startswith(start)


def test_what_is_no_run_is_refused():
    assert "not a run folder" in refusal("explain", ".")
    fcm("report", FIXTURES / "v2/run", "-o", "run.pdf", code=2)


def test_noise_does_not_hide_what_sets_clusters_apart():
    fcm(
        "fit",
        saved(np.vstack([blobs(TRIANGLE, 100)[0], [9999, 0]])),
        "-k",
        3,
        "--noise",
        "-o",
        "run",
    )
    assert "high v0 (1" in fcm("explain", "run").stdout


def test_an_overlap_is_the_rows_mean_membership_in_the_other_cluster():
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    distances = np.linalg.norm(IRIS_ROWS[:, None] - np.array(IRIS_CENTERS), axis=2)
    clusters = json.loads(fcm("explain", "run", "--json").stdout)["clusters"]
    for own, other in ((1, 2), (2, 1)):
        rows = distances[distances.argmin(axis=1) == own]
        share = np.mean(rows[:, other] ** -2 / (rows**-2).sum(axis=1))
        assert clusters[own]["overlaps"] == [
            {"cluster": other, "share": pytest.approx(share, abs=1e-4)}
        ]
        assert f"overlaps {other} ({share:.0%})" in fcm("explain", "run").stdout


def test_the_users_own_matplotlib_settings_change_nothing():
    fcm(
        "fit", saved(pd.DataFrame(IRIS_ROWS[:, :2], columns=["a\ufffe", "b"])), "-k", 2, "-o", "run"
    )
    program("report", "run", "-o", "plain.svg")
    written("text.usetex: True\nfigure.facecolor: black\nfont.size: 40\nbogus: 1\n", "matplotlibrc")
    jupyter = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    assert program("report", "run", "-o", "other.svg", "-q", env=jupyter).stderr == b""
    assert Path("other.svg").read_bytes() == Path("plain.svg").read_bytes()
    ElementTree.parse("plain.svg")


def test_the_page_names_typical_rows_by_their_identifiers():
    fcm("fit", PENGUINS.with_name("customers.csv"), "-k", 3, "-o", "run")
    typical = json.loads(fcm("explain", "run", "--json").stdout)["clusters"][0]["typical"]
    fcm("report", "run", "-o", "page.html")
    assert ", ".join(typical) in Path("page.html").read_text("utf-8")
