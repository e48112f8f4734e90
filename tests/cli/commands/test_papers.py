import hashlib
import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fcm_cli
from tests.helpers import (
    FIXTURES,
    IRIS,
    PENGUINS,
    ROOT,
    TRIANGLE,
    blobs,
    contents,
    customers,
    fcm,
    program,
    refusal,
    saved,
    summary,
    words_of,
    written,
)

CELLS = ROOT / "sample_data/cells.png"
SWEEP = ("auto-k", IRIS, "--method", "sweep", "--max-k", 4, "--scale", "none")


def test_a_sweep_over_m_has_the_figures_of_each_fit_by_itself():
    result = fcm(*SWEEP, "-m", "2,1.3,1.5", "--index", "xie_beni", "-o", "run")
    rows = pd.DataFrame(summary()["auto_k"]["by_k"])
    assert rows[["k", "m"]].values.tolist() == [[k, m] for k in (2, 3, 4) for m in (1.3, 1.5, 2)]
    for row in rows.itertuples():
        u = fcm_cli.fit(IRIS, row.k, m=row.m, scale="none").memberships.filter(like="u_").to_numpy()
        coefficient, entropy = np.mean((u**2).sum(axis=1)), -np.mean((u * np.log(u)).sum(axis=1))
        assert row.fpi == pytest.approx(1 - (row.k * coefficient - 1) / (row.k - 1), abs=1e-3)
        assert row.nce == pytest.approx(entropy / np.log(row.k), abs=1e-3)
    best = rows.loc[rows.query("m == 2").xie_beni.idxmin()]
    assert (summary()["k"], summary()["m"]) == (best.k, best.m) == (2, 2)
    assert "k = 2, by xie_beni at m = 2." in result.stderr
    lines = [line.split() for line in result.stderr.splitlines()]
    table = lines[next(at for at, line in enumerate(lines) if line[:1] == ["NCE"]) :]
    assert table[2] == ["k", "=", "3", *(f"{each:.4g}" for each in rows.query("k == 3").nce)]
    fcm("report", "run", "-o", "run.html")
    assert fcm_cli.fit(IRIS, init="run").model.m == 2


def test_the_lowest_fpi_is_the_best_and_every_count_s_rows_have_their_m():
    count = fcm_cli.auto_k(IRIS, method="sweep", max_k=4, m=[1.5, 2], index="fpi").summary["auto_k"]
    best = min((row for row in count["by_k"] if row["m"] == 2), key=lambda row: row["fpi"])
    assert (count["k"], count["m"]) == (best["k"], best["m"])
    for method, m in (("sweep", 1.7), ("density", 1.7), ("auto", 1)):
        rows = fcm_cli.auto_k(IRIS, method=method, max_k=3, m=1.7, listen=id).summary["auto_k"][
            "by_k"
        ]
        assert {row["m"] for row in rows} == {m}


@pytest.mark.parametrize("index", ["fuzzy_silhouette", "xie_beni", "fpi"])
def test_a_sweep_takes_the_highest_m_that_keeps_the_clusters_whatever_the_index(index):
    def swept(data, *ms):
        return fcm_cli.auto_k(data, method="sweep", max_k=4, index=index, m=ms, listen=id)

    run = swept(IRIS, 1.2, 1.5, 5)
    assert run.model.m == run.summary["auto_k"]["m"] == 1.5
    assert "at m = 1.5. Of m = 1.2, 1.5, 5, we took" in run.methods()
    assert swept(IRIS, 3, 5).model.m == 3
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(400, 30)) + np.repeat([0, 0.75], 200)[:, None]
    assert swept(wide, 1.05, 1.1, 1.45).model.m == 1.1


def test_several_values_of_m_need_the_sweep():
    assert "need --method sweep" in fcm("auto-k", IRIS, "-m", "1.5,2", code=2).stderr
    assert "not a finite number" in fcm("fit", IRIS, "-k", 2, "-m", "1.5,2", code=2).stderr
    assert "not a finite number" in fcm(*SWEEP, "-m", "0.5,2", code=2).stderr


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_the_summary_has_the_seed_the_versions_and_the_checksum():
    fcm("fit", IRIS, "-k", 3, "--seed", 7, "-o", "run")
    assert (summary()["seed"], summary()["input_sha256"]) == (7, sha256(IRIS))
    assert summary()["versions"]["numpy"] == version("numpy")
    piped = program("fit", "-", "-k", 3, "--print", "summary", input=IRIS.read_bytes())
    assert json.loads(piped.stdout)["input_sha256"] == sha256(IRIS)
    other = saved(pd.read_csv(IRIS)[:50])
    assert fcm_cli.fit([IRIS, other], 3).summary["input_sha256"] == [sha256(IRIS), sha256(other)]
    assert "input_sha256" not in fcm_cli.fit(pd.read_csv(IRIS), 3).summary


def test_both_the_search_s_and_the_fit_s_iterations_are_told():
    result = fcm("fit", PENGUINS, "-k", 3, "-o", "run", "-v")
    events = [
        json.loads(line)["event"] for line in Path("run/log.jsonl").read_text("utf-8").splitlines()
    ]
    searched = events.count("search")
    assert summary()["search_iterations"] == searched > 10
    assert f"Converged in 1 iteration; the search before took {searched}." in result.stderr
    assert (
        "search before" not in fcm("fit", IRIS, "-k", 3, "-m", 2, "--init", "random", "-v").stderr
    )


def test_fits_that_only_look_for_advice_are_not_counted_as_the_search():
    noise = saved(np.random.default_rng(0).normal(size=(200, 20)))
    result = fcm("fit", noise, "-k", 3, "-m", 2, "--init", "random", "-o", "run", code=3)
    assert "keeps them apart" in result.stderr
    assert summary()["search_iterations"] == 0


def messy():
    """With a logarithm, a flag, a code, a wild row, a place, a cycle, ranks and awkward names."""
    table, rng = customers(), np.random.default_rng(0)
    table["it's a, b"] = np.where(rng.random(300) < 0.05, -999, rng.normal(50, 5, 300).round(1))
    table["lat"], table["lon"] = rng.normal([[45], [7]], 1, (2, 300)).round(3)
    table["hour"], table["w"] = rng.integers(24, size=300), rng.integers(1, 4, 300)
    table.loc[0, "it's a, b"] = 4000
    return saved(table, "my table.csv")


def points():
    x, y = np.indices((15, 15)).reshape(2, -1) + 0.5
    return saved({"x": x, "y": y, "v": blobs([[0], [3], [6]], 75)[0][:, 0]})


RUNS = {
    "default": lambda: ("fit", PENGUINS, "-k", 3),
    "as typed": lambda: (
        "fit",
        IRIS,
        "-k",
        4,
        "--scale",
        "none",
        "--init",
        "random",
        "--seed",
        5,
        "--tol",
        0,
        "--max-iter",
        3,
    ),
    "messy": lambda: ("fit", messy(), "-k", 5, "--include", "plan,paperless", "--weights", "w"),
    "asked": lambda: (
        "fit",
        messy(),
        "-k",
        3,
        "--include",
        "plan",
        "--order",
        "basic,family,pro",
        "--transform",
        "hour=cycle:24",
        "--noise",
        "--na",
        "-999",
    ),
    "gaussian": lambda: ("fit", PENGUINS, "-k", 3, "--shape", "auto"),
    "ellipsoid": lambda: ("fit", IRIS, "-k", 3, "--shape", "ellipsoid"),
    "peaks": lambda: ("fit", IRIS, "--init", "subtractive", "--row-scale", "unit"),
    "text": lambda: (
        "fit",
        written("title\n1,5\t2\n2,5\t3\n9\t7\n8\t9\n"),
        "-k",
        2,
        "--delimiter",
        "tab",
        "--decimal",
        ",",
        "--no-header",
        "--skip-rows",
        1,
    ),
    "wide": lambda: ("fit", saved(blobs(8 * np.eye(70)[:3], 20)[0]), "-k", 3, "--exclude", "v1"),
    "counted": lambda: ("auto-k", PENGUINS),
    "segments": lambda: ("auto-k", messy(), "--min-k", 3),
    "swept": lambda: (*SWEEP, "-m", "1.5,2"),
    "annealed": lambda: ("auto-k", saved(blobs(TRIANGLE, 30)[0]), "--method", "anneal"),
    "image": lambda: ("fit", CELLS, "-k", 3),
    "points": lambda: ("fit", points(), "-k", 3, "--coordinates", "x,y"),
    "refit": lambda: (
        fcm("fit", IRIS, "-k", 3, "-o", "old") and "fit",
        IRIS,
        "--init",
        "old",
        "-k",
        4,
    ),
    "from centers": lambda: (
        fcm("init", "mountain", IRIS, "-k", 3, "-o", "c.csv") and "fit",
        IRIS,
        "--init",
        "c.csv",
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_the_last_line_repeats_the_run_to_the_byte(name):
    fcm(*RUNS[name](), "-o", "run")
    first, *arguments = words_of(fcm("explain", "run", "--methods").stdout.splitlines()[-1])
    fcm(*arguments, "-o", "again")
    assert first == "fcm"
    for file, content in contents("run").items():
        if file.startswith(("centers", "memberships", "labels")):
            assert contents("again")[file] == content, file


def test_the_paragraph_tells_what_was_done_and_cites_only_what_it_uses():
    fcm(
        "fit",
        PENGUINS,
        "-k",
        3,
        "--init",
        "kmeans++",
        "--seed",
        4,
        "--transform",
        "body_mass_g=log",
        "-o",
        "run",
    )
    told, figures = json.loads(fcm("explain", "run", "--methods", "--json").stdout), summary()
    for phrase in (
        "342 of 344 rows by 4 features",
        "We used ln(body_mass_g).",
        "Each feature was divided by its standard deviation",
        f"k = 3 clusters and the fuzziness m = {figures['m']:g}.",
        "by k-means++ (Arthur and Vassilvitskii 2007), with the random seed 4.",
        f"after {figures['iterations']} iterations over all rows",
        f"a tolerance of 1e-09 of E, at E = {figures['error']:.6g}.",
        f"fcm {version('fcm-cli')} (",
        sha256(PENGUINS),
    ):
        assert phrase in told["methods"]
    assert [each.split(" (")[0] for each in told["references"]] == [
        "Arthur and Vassilvitskii",
        "Bezdek",
    ]
    for words in (
        f"-m {figures['m']:g}",
        "--scale standard",
        "--transform none,body_mass_g=log",
        "--columns bill_length_mm,",
        "--shape sphere",
        "--tol 1e-09",
    ):
        assert words in " ".join(words_of(told["command"]))


def test_a_column_with_a_divisor_of_its_own_is_named():
    run = fcm_cli.fit(customers(), 3, columns="paperless,spend,plan")
    assert "by their standard deviation (over n), but paperless by 0.5." in run.methods()
    assert "measured by the others" not in run.methods()
    assert (
        "measured by the others (Hathaway"
        in fcm_cli.fit(ROOT / "sample_data/customers.csv", 3).methods()
    )
    assert run.methods().figures["command"].startswith("fcm fit DATA -k 3")


def test_methods_need_a_run_of_this_release():
    shutil.copytree(next((FIXTURES / "v2").rglob("log.jsonl")).parent, "old")
    assert "earlier release" in refusal("explain", "old", "--methods")
    fcm_cli.fit(IRIS, 3).save("model.json")
    assert "a model by itself lacks" in refusal("explain", "model.json", "--methods")


def test_the_paragraph_names_only_the_searches_that_ran():
    sure = fcm_cli.auto_k(blobs(TRIANGLE, 60)[0])
    assert sure.summary["auto_k"]["criterion"] == "valley"
    assert "k was chosen by the valleys in density between the clusters." in sure.methods()
    earlier = fcm_cli.fit(customers(), 3, columns="spend,paperless", transform="spend=log")
    again, anew = (fcm_cli.fit(customers()[:200], k, init=earlier).methods() for k in (3, 4))
    assert "started from the clusters of an earlier run, with" in again
    assert "started from the result of a search by k-means++" in anew
    assert "We divided ln(spend) by" in again
    gaussians = fcm_cli.auto_k(PENGUINS)
    form = gaussians.model.clusters.parameters()["form"]
    assert (
        f"chosen from the data. The covariance matrices had the form '{form}'."
        in gaussians.methods()
    )


def test_the_paragraph_tells_the_kind_of_a_given_start_even_from_stdin():
    fcm("fit", IRIS, "-k", 3, "-o", "first")
    starts = {
        "model.json": "the clusters of an earlier run",
        "centers.csv": "given centers",
        "memberships.csv": "given memberships",
    }
    for file, start in starts.items():
        fcm("fit", IRIS, "--init", f"first/{file}", "-o", "run")
        assert f"started from {start} (first/{file})," in fcm_cli.load("run").methods()
        program("fit", IRIS, "--init", "-", "-o", "run", input=Path("first", file).read_bytes())
        assert f"started from {start}, with" in fcm_cli.load("run").methods()


@pytest.mark.parametrize(
    ("index", "authors"),
    [("fuzzy_silhouette", "Campello"), ("xie_beni", "Xie and Beni"), ("fpi", "Odeh")],
)
def test_a_sweep_cites_the_index_that_decided(index, authors):
    told = fcm_cli.auto_k(IRIS, method="sweep", max_k=4, m=2, index=index).methods()
    others = [each for each in told.figures["references"] if not each.startswith("Bezdek")]
    assert [each[: len(authors)] for each in others] == [authors]


def cloud(n_columns=2):
    return saved(np.random.default_rng(0).normal(size=(300, n_columns)))


TOLD = {
    "No structure was found, so": lambda: ("auto-k", cloud(), "--min-k", 3),
    "We asked for at least 3 clusters.": lambda: ("auto-k", cloud(), "--min-k", 3),
    "A valley in density separated each": lambda: ("auto-k", PENGUINS),
    "may be only a lower bound": lambda: ("auto-k", IRIS, "--method", "density", "--max-k", 4),
    "We lowered m in steps from 2": lambda: ("fit", cloud(20), "-k", 3),
    "Its radius was 0.5, with each column scaled to a range of 1. Chiu's rule gave k.": lambda: (
        ("fit", IRIS, "--init", "subtractive")
    ),
    "the best of 3 trial fits, each from random memberships,": lambda: (
        ("fit", IRIS, "-k", 3, "--init", "random", "--restarts", 3)
    ),
    "was constant when the scale was set: same.": lambda: (
        "fit",
        saved(pd.read_csv(IRIS).assign(same=1)),
        "-k",
        3,
    ),
    "whose largest membership was under 0.7.": lambda: (
        ("fit", IRIS, "-k", 3, "--min-membership", 0.7)
    ),
}


@pytest.mark.parametrize("sentence", TOLD)
def test_the_paragraph_has_what_a_reader_must_know_and_only_where_it_holds(sentence):
    fcm(*TOLD[sentence](), "-o", "run")
    assert sentence in fcm_cli.load("run").methods()
    assert sentence not in fcm_cli.fit(IRIS, 3).methods()


def test_the_paragraph_tells_a_run_that_is_in_doubt():
    fcm("fit", cloud(20), "-k", 3, "-m", 10, "-o", "run", code=3)
    told = fcm_cli.load("run").methods()
    assert "a warning: Some centers coincide at m = 10, so labels mean little. We used" in told


def test_a_refit_tells_of_restarts_only_if_it_searched():
    earlier = fcm_cli.fit(IRIS, 3, restarts=5)
    runs = earlier, fcm_cli.fit(IRIS, init=earlier), fcm_cli.fit(IRIS, 4, init=earlier)
    assert ["best of 5 starts" in run.methods() for run in runs] == [True, False, True]


def test_the_paragraph_has_a_long_code_and_a_short_ladder_as_they_were():
    rows = np.random.default_rng(0).random((50, 2)) + 1
    rows[0, 0] = -9999999
    fcm("auto-k", saved(rows), "--min-k", 2, "-o", "run")
    highest, told = summary()["auto_k"]["by_k"][-1]["k"], fcm("explain", "run", "--methods").stdout
    assert highest < 8
    assert f"for k up to {highest}" in told
    assert "-9999999 in v0" in told
