"""What `explain` and `report` say of a run, held to pivot tables of the labelled file."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sklearn.metrics import adjusted_rand_score

from fcm_cli.report.figures import figures_of
from fcm_cli.report.figures.style import cluster_styles
from tests.helpers import (
    CASES,
    IS_ROOT,
    PENGUINS,
    blobs,
    customers,
    fcm,
    frame,
    grid,
    refusal,
    saved,
    summary,
    view,
)


def explained(*options):
    return json.loads(fcm("explain", "run", "--json", *options).stdout)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_figures_are_those_of_the_labelled_rows(form):
    data = saved(customers().assign(age=np.arange(300) % 3 * 10 + np.arange(300) % 7))
    options = ("--exclude", "age", "--min-membership", 0.6, "--print", "memberships")
    fcm("fit", data, "-k", 3, "-o", "run", "--format", form, *options)
    table = getattr(pd, f"read_{form}")(f"run/memberships.{form}").dropna(subset="cluster")
    table = table.astype({"spend": float, "age": float})
    assert summary()["weak_rows"] == 300 - len(table) > 0
    for each, (_, rows) in zip(explained()["clusters"], table.groupby("cluster"), strict=True):
        assert each["size"] == len(rows)
        assert each["means"]["spend"] == pytest.approx(rows.spend.mean())
        assert each["means"]["channel=web"] == pytest.approx(np.mean(rows.channel == "web"))
        churn, age = ((found["value"], found["overall"]) for found in each["outcomes"])
        assert churn == pytest.approx([np.mean(part.churn == "yes") for part in (rows, table)])
        assert age == pytest.approx([rows.age.mean(), table.age.mean()])
        assert each["typical"] == [f"customer {row - 1}" for row in each["typical_rows"]]


def test_species_shows_by_default_and_by_gives_its_crosstab():
    fcm("fit", PENGUINS, "-k", 3, "-o", "run")
    assert "species Gentoo 100% (all: 36%)" in fcm("explain", "run").stdout
    table = pd.read_csv("run/memberships.csv").dropna(subset="cluster")
    [found] = explained("--by", "species,body_mass_g")["crosstabs"]
    assert found["counts"] == pd.crosstab(table.cluster, table.species).to_numpy().tolist()
    assert found["ari"] == pytest.approx(adjusted_rand_score(table.cluster, table.species))
    assert f"ARI {found['ari']:.3f}" in fcm("explain", "run", "--by", "species").stdout

    before = explained()["clusters"][0]
    Path("run/memberships.csv").unlink()
    assert "memberships are gone" in fcm("explain", "run").stderr
    assert explained()["clusters"][0] == before | {"outcomes": []}
    assert "no longer has" in refusal("explain", "run", "--by", "species")


def test_outcomes_that_were_typed_with_decimal_commas():
    Path("data.csv").write_text(
        "a;b\n" + "1,5;2,5\n9,5;7,25\n1;3,5\n9;7,75\n" * 5, encoding="utf-8"
    )
    fcm("fit", "data.csv", "-k", 2, "--columns", "a", "-o", "run")
    assert [each["outcomes"][0]["value"] for each in explained()["clusters"]] == [3, 7.5]


def test_borders_are_counted_on_all_rows():
    rows, _ = blobs(grid(6, step=4), 400)
    fcm("fit", saved(rows), "-k", 36, "-o", "run")
    distances = np.linalg.norm(
        rows[:, None] - pd.read_csv("run/centers.csv").to_numpy()[:, 1:], axis=2
    )
    (own, other), (first, second) = (f(distances, axis=1).T[:2] for f in (np.argsort, np.sort))
    near = (first / second) ** (2 / (summary()["m"] - 1)) >= 0.25
    assert (near >= (second <= np.sqrt(2) * first)).all()
    expected = pd.Series(1, [own[near], other[near]]).groupby(level=[0, 1]).sum()
    assert {(a, b): n for a, b, n in summary()["labelled"]["borders"]} == expected.to_dict()


def test_stability_tells_blobs_from_cuts_of_one_cloud():
    assert "solid" in fcm("fit", saved(blobs(grid(4), 100)[0]), "-k", 16, "-o", "run").stderr
    assert min(summary()["stability"]) > 0.9
    cloud = saved(np.random.default_rng(0).normal(size=(1000, 10)))
    assert "dissolves" in fcm("fit", cloud, "-k", 4, "-o", "run").stderr.lower()
    assert max(summary()["stability"]) < 0.65
    fcm("fit", PENGUINS, "-k", 3, "--shape", "gaussian", "-o", "run")
    assert min(summary()["stability"]) > 0.9


def test_names_show_everywhere_and_survive_a_refit():
    fcm("fit", PENGUINS, "-k", 3, "-o", "run")
    fcm("name", "run", "0=Big, <b>heavy</b>", "2=Long bills")
    assert "Cluster 2 Long bills: " in fcm("explain", "run").stdout
    labelled = frame(fcm("assign", "run", PENGUINS))
    assert (
        labelled.groupby("cluster").cluster_name.first().fillna("").tolist() == summary()["names"]
    )
    fcm("report", "run", "-o", "run.html")
    assert "Big, &lt;b&gt;heavy" in Path("run.html").read_text("utf-8")
    assert len(frame(fcm("fit", PENGUINS, "--init", "run/centers.csv"))) == 3
    assert "Long bills" in fcm("fit", PENGUINS, "--init", "run", "-o", "run").stderr
    assert summary()["names"] == ["Big, <b>heavy</b>", "", "Long bills"]
    for wrong, said in (
        ("1==SUM(A1)", "formula"),
        ("3=x", "no cluster 3"),
        ("1=Long bills", "both"),
    ):
        assert said in refusal("name", "run", wrong)


@pytest.mark.parametrize("change", [("-k", 4), ("-k", 2), ("--exclude", "bill_depth_mm")])
def test_a_refit_with_another_k_or_other_columns_keeps_what_matches(change):
    fcm("fit", PENGUINS, "-k", 3, "-o", "old")
    fcm("name", "old", "0=Gentoo")
    assert "earlier cluster" in fcm("fit", PENGUINS, "--init", "old", *change, "-o", "run").stderr
    before, after = (pd.read_csv(f"{run}/memberships.csv") for run in ("old", "run"))
    moved = pd.crosstab(before.cluster, after.cluster).to_numpy()
    assert summary()["moved_rows"] == moved.tolist()
    assert (moved[0].argmax(), moved[1].argmax(), summary()["names"][0]) == (0, 1, "Gentoo")


def test_ordered_columns_get_profiles_and_any_figure_can_be_asked_for():
    fcm("fit", CASES / "expression-shapes.csv", "-k", 3, "--row-scale", "standard", "-o", "run")
    assert next(iter(figures_of(view(Path("run"))))) == "profiles"
    fcm("report", "run", "-o", "first.svg")
    assert all(f">t{index}<" in Path("first.svg").read_text("utf-8") for index in range(4))
    fcm("report", "run", "-o", "error.svg", "--figure", "error")
    assert ">iteration<" in Path("error.svg").read_text("utf-8")
    assert "no figure 'count'" in refusal("report", "run", "-o", "a.png", "--figure", "count")


def test_pixel_coordinates_give_a_label_image_and_many_clusters_their_own_colours():
    row, col = np.mgrid[:30, :30].reshape(2, -1)
    data = saved({"row": row, "col": col, "shade": 9.0 * (row >= 15) + col % 2})
    fcm("fit", data, "-k", 2, "--columns", "shade", "-o", "run")
    fcm("report", "run", "-o", "map.png", "--x", "col", "--y", "row")
    image = imread("map.png")
    top, bottom = (image[int(share * len(image)), image.shape[1] // 2] for share in (0.25, 0.7))
    assert (top[2] > top[0], bottom[0] > bottom[2]) == (True, True)  # blue above orange
    fcm("fit", saved(blobs(grid(5), 9)[0]), "-k", 25, "-o", "run")
    assert len({colour for colour, _ in cluster_styles(view(Path("run")))}) == 25


@pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium")
def test_the_page_opens_in_a_browser_with_the_search_closed():
    fcm("auto-k", PENGUINS, "-o", "run")
    fcm("report", "run", "-o", "run.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --user-data-dir=profile --dump-dom"
    flags += " --no-sandbox" if IS_ROOT else ""
    command = [
        "chromium",
        *flags.split(),
        "--enable-logging=stderr",
        Path("run.html").absolute().as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    opening, _, closed = done.stdout.partition("<details>")
    assert "species=Gentoo" in opening
    assert "xie beni" in closed
    assert "Content Security Policy" not in done.stderr


def test_stability_is_that_of_a_plain_bootstrap():
    """Every start cuts an even line in the middle. Only other rows can move the cut."""
    x, rng, jaccards = np.linspace(0, 1, 20), np.random.default_rng(0), []
    for _ in range(200):
        drawn = rng.choice(x, len(x))
        rows = np.unique(drawn)
        errors = [
            sum(len(part) * part.var() for part in (drawn[drawn < cut], drawn[drawn >= cut]))
            for cut in rows[1:]
        ]
        old, new = rows < 0.5, rows < rows[1 + np.argmin(errors)]
        jaccards += [(a & b).sum() / (a | b).sum() for a, b in ((old, new), (~old, ~new))]
    found = []
    for seed in range(5):
        fcm("fit", saved({"x": x}), "-k", 2, "-m", 1, "--seed", seed, "-o", "run")
        found += summary()["stability"]
    assert np.mean(found) == pytest.approx(np.mean(jaccards), abs=0.025)


@pytest.mark.parametrize(
    ("sizes", "name"),
    [((40, 30, 30), ""), ((50, 25, 25), ""), ((52, 24, 24), "Ash"), ((24, 52, 24), "Birch")],
)
def test_a_merged_cluster_takes_a_name_only_from_most_of_its_rows(sizes, name):
    data = saved(blobs([[0, 0], [10, 0], [20, 0], [200, 0]], [*sizes, 60])[0])
    fcm("fit", data, "-k", 4, "--scale", "none", "-o", "old")
    assert summary("old")["sizes"] == [*sizes, 60]
    fcm("name", "old", "0=Ash", "1=Birch", "2=Cedar", "3=Far")
    fcm("fit", data, "--init", "old", "-k", 2, "-o", "run")
    assert dict(zip(summary()["sizes"], summary()["names"], strict=True)) == {100: name, 60: "Far"}


def test_the_larger_part_of_a_split_cluster_keeps_its_number_and_name():
    data = saved(blobs([[0, 0], [15, 0], [200, 0]], [30, 70, 60])[0])
    fcm("fit", data, "-k", 2, "--scale", "none", "-o", "old")
    fcm("name", "old", "0=Near", "1=Far")
    fcm("fit", data, "--init", "old", "-k", 3, "-o", "run")
    assert (summary()["sizes"], summary()["names"]) == ([70, 60, 30], ["Near", "Far", ""])


def test_labels_come_first_and_then_the_outcomes_that_the_clusters_explain_best():
    rng, (rows, group) = np.random.default_rng(0), blobs([[0, 0], [20, 0]], 200)
    table = pd.DataFrame(rows, columns=["x", "y"])
    for name, shift, unit in (
        ("a", 1, 1e3),
        ("b", 4, 0.1),
        ("c", 0, 1),
        ("d", 0.6, 1),
        ("e", 2, 9),
    ):
        table[name] = unit * (shift * group + rng.normal(size=400))
    table["label"] = rng.choice(["p", "q"], 400)

    def shown(*columns):
        fcm("fit", saved(table[["x", "y", *columns]]), "-k", 2, "--columns", "x,y", "-o", "run")
        return [each["column"] for each in explained()["clusters"][0]["outcomes"]]

    numbers = table[list("abcde")]
    shares = numbers.groupby(group).transform("mean").var() / numbers.var()
    best = list(shares.nlargest(3).index)
    assert shown(*numbers) == best
    assert shown(*numbers, "label") == ["label", *best[:2]]
    assert shown("c", "d") == ["d"]
