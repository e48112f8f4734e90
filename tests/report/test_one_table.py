"""The summary, `explain` and `report` show one table of figures: a pivot of the memberships."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import (
    CASES,
    PENGUINS,
    PROGRAM,
    TRIANGLE,
    blobs,
    customers,
    fcm,
    refusal,
    saved,
    summary,
)


def explained(*options, run="run"):
    return json.loads(fcm("explain", run, "--json", *options).stdout)


def page(*options):
    fcm("report", "run", "-o", "run.html", *options)
    return Path("run.html").read_text("utf-8")


def on_a_terminal(*arguments):
    """What is left on a screen of 80 columns, once the progress line has been erased."""
    screen, terminal = pytest.importorskip("pty").openpty()
    env = os.environ | {"COLUMNS": "80", "TERM": "dumb", "NO_COLOR": "1"}
    with subprocess.Popen(
        [*PROGRAM, *map(str, arguments)], stdout=terminal, stderr=terminal, env=env
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which is how Linux ends a terminal
            while part := os.read(screen, 4096):
                shown += part
    os.close(screen)
    return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]|\r", "", shown.decode())


def opening_table(html):
    """The cells of the page's first table of figures, by the name of their row."""
    table = html.partition('<table class="figures">')[2].partition("</table>")[0]
    rows = (re.findall(r"<t[hd][^>]*>(?:<b>)?([^<]*)", row) for row in table.split("<tr")[1:])
    return {name: cells for name, *cells in rows}


def table_with_everything():
    rng, table = np.random.default_rng(1), customers(600)
    group = np.arange(600) % 3
    return table.assign(
        visits=np.where(rng.random(600) < 0.1, -999, rng.normal(10 + 4 * group).round(1)),
        hours=rng.normal(30 - 5 * group, 2).round(1),
        score=np.where(rng.random(600) < 0.1, -999, 2 + group + rng.integers(2, size=600)),
        w=rng.integers(1, 4, 600) * np.array([6, 1, 1])[group],
    )


@pytest.mark.parametrize("row_scale", ["none", "standard"])
@pytest.mark.parametrize("weights", ["", "w"])
def test_every_figure_is_that_of_a_pivot(weights, row_scale):
    options = ("--columns", "plan,channel,spend,visits,hours", "--row-scale", row_scale)
    fcm("fit", saved(table_with_everything()), "-k", 3, "--weights", weights, *options, "-o", "run")
    rows = pd.read_csv("run/memberships.csv").replace(-999, np.nan).dropna(subset="cluster")
    rows = rows.assign(w=rows.w if weights else 1.0, churn=1.0 * (rows.churn == "yes"))
    rows = rows.join(pd.get_dummies(rows[["plan", "channel"]], prefix_sep="=", dtype=float))

    def mean(part, column):
        part = part.dropna(subset=column)
        return np.average(part[column], weights=part.w)

    found = explained("--by", "churn,score,visits")
    for each, (_, own) in zip(found["clusters"], rows.groupby("cluster"), strict=True):
        assert (each["size"], each["share"]) == (
            len(own),
            pytest.approx(own.w.sum() / rows.w.sum()),
        )
        assert each["means"] == pytest.approx({name: mean(own, name) for name in each["means"]})
        assert each["membership"] == pytest.approx(mean(own, "membership"), abs=1e-6)
        others = {at: mean(own, f"u_{at}") for at in range(3) if at != each["cluster"]}
        overlaps = {overlap["cluster"]: overlap["share"] for overlap in each["overlaps"]}
        assert overlaps == pytest.approx({at: u for at, u in others.items() if u >= 0.1}, abs=1e-6)
        assert each["traits"]
        for said in each["traits"] + each["outcomes"]:
            expected = [mean(part, said["column"]) for part in (own, rows)]
            assert [said["value"], said["overall"]] == pytest.approx(expected)
            assert (said["deviations"] > 0) == (expected[0] > expected[1])
        assert all((t["level"] == "high") == (t["value"] > t["overall"]) for t in each["traits"])
    table = found["crosstabs"][1]
    assert table["counts"] == pd.crosstab(rows.cluster, rows.score).to_numpy().tolist()
    shares = pd.crosstab(rows.cluster, rows.score, rows.w, aggfunc="sum", normalize="index")
    assert np.array(table["shares"]) == pytest.approx(shares.to_numpy())


def test_the_summary_the_explanation_the_page_and_drift_print_the_same_number():
    table = customers(600)
    said = fcm("fit", saved(table), "-k", 3, "-o", "run", "-v").stderr
    [spend] = (line.split()[1:] for line in said.splitlines() if line.startswith(" spend"))
    rows = pd.read_csv("run/memberships.csv")
    assert spend == [f"{x:.0f}" for x in (*rows.groupby("cluster").spend.mean(), rows.spend.mean())]
    assert opening_table(page())["spend"] == spend
    assert f"spend {spend[2]} (all: {spend[3]})" in fcm("explain", "run", "--by", "spend").stdout
    feed = saved(table.assign(spend=table.spend / 3))
    assert f"from {spend[3]} in training" in fcm("assign", "run", feed, "-q").stderr


def test_weights_give_the_populations_shares_and_rates():
    said = fcm("fit", CASES / "watch/weights.csv", "-k", 2, "--weights", "wt", "-o", "run").stderr
    assert re.search(r"rows +200 +200 +400\n weighted share +90% +10%", said)
    text = fcm("explain", "run").stdout
    assert "200 rows, 90% of the weight" in text
    assert "buys yes 59% (all: 15%)" in text
    assert "wt " not in text
    assert opening_table(page())["Share of the weight"] == ["90%", "10%", "100%"]
    assert re.search(
        "share +90% +10%", fcm("fit", CASES / "watch/weights.csv", "--init", "run").stderr
    )


def test_outcomes_are_not_shown_unweighted_where_the_weights_were_not_kept():
    options = ("--weights", "wt", "--keep", "buys")
    fcm("fit", CASES / "watch/weights.csv", "-k", 2, *options, "-o", "run")
    assert [each["outcomes"] for each in explained()["clusters"]] == [[], []]
    assert "lack the weights" in refusal("explain", "run", "--by", "buys")


def test_a_code_in_an_outcome_is_counted_and_said():
    fcm("fit", CASES / "watch/codes.csv", "-k", 3, "--columns", "a,b", "-o", "run")
    n_codes = (pd.read_csv(CASES / "watch/codes.csv").score == -999).sum()
    said = fcm("explain", "run", "--by", "score", "-q").stderr
    assert f"Read {n_codes} cells as missing, for a code of no answer: -999 in score" in said
    fcm("fit", CASES / "watch/codes.csv", "-k", 3, "--columns", "b", "--na", "none", "-o", "run")
    assert explained("--by", "score")["clusters"][0]["outcomes"][0]["overall"] < 0


@pytest.mark.parametrize("options", ["-m 2", "-m 1", "-m 1.1", "--shape gaussian"])
def test_only_clusters_that_do_not_mix_stand_apart(options):
    rows = blobs([[0, 0], [3, 0], [40, 40]], 300)[0]
    fcm("fit", saved(rows), "-k", 3, "--scale", "none", *options.split(), "-o", "run")
    assert [each["stands_apart"] for each in explained()["clusters"]] == [False, False, True]
    assert fcm("explain", "run").stdout.count("stands apart") == 1


def test_the_mean_longitude_of_a_cluster_on_the_date_line_is_there():
    places = blobs([[-18, 180], [40, 20]], 200, 3)[0]
    table = {"lat": places[:, 0], "lon": (places[:, 1] + 180) % 360 - 180}
    fcm("fit", saved(table), "-k", 2, "-o", "run")
    longitudes = [abs(each["means"]["lon"]) for each in explained()["clusters"]]
    assert longitudes == pytest.approx([180, 20], abs=1)


def test_a_logarithm_that_was_asked_for_is_not_put_down_to_a_tail():
    table = customers().assign(age=np.arange(300) % 40 + 20)
    said = fcm("fit", saved(table), "-k", 2, "--transform", "age=log").stderr
    assert "age, as asked" in said
    assert "spend, for long tails" in said


def test_the_page_opens_with_what_differs_shaded_by_how_far():
    rng, (rows, group) = np.random.default_rng(0), blobs([[0, 0, 0], [12, 1, 0]], 2000)
    table = pd.DataFrame(rows, columns=["far", "near", "same"])
    table["bought"] = np.where(rng.random(4000) < 0.2 + 0.4 * group, "yes", "no")
    table["coin"] = rng.choice(["heads", "tails"], 4000)
    fcm("fit", saved(table), "-k", 2, "--columns", "far,near,same", "--scale", "none", "-o", "run")
    html = page("--title", "Q3 <b>plan</b>")
    assert list(opening_table(html))[1:6] == ["Share", "Rows", "far", "near", "bought=yes"]
    assert not {"same", "coin=heads", "coin=tails"} & opening_table(html).keys()
    shades = re.findall(r"rgba\((\d+), \d+, \d+, ([\d.]+)\)", html)[:4]
    assert [red for red, _ in shades] == ["0", "230", "0", "230"]
    assert float(shades[0][1]) > 2 * float(shades[2][1]) > 0
    assert "<h1>Q3 &lt;b&gt;plan&lt;/b&gt;</h1>" in html
    counts = pd.crosstab(group, table.bought)
    assert f"{counts.yes[1]:,} ({counts.yes[1] / 2000:.0%})" in page("--by", "bought")
    fcm("report", "run", "-o", "run.svg", "--title", "Q3 plan")
    assert ">Q3 plan<" in Path("run.svg").read_text("utf-8")


def test_an_outcome_that_does_not_differ_in_a_cluster_is_left_out_of_its_line():
    rows, group = blobs(TRIANGLE, 300)
    table = {"x": rows[:, 0], "y": rows[:, 1], "gain": np.array([0, 2, 1])[group] + rows[:, 1] % 1}
    fcm("fit", saved(table), "-k", 3, "--columns", "x,y", "-o", "run")
    assert fcm("explain", "run").stdout.count("  gain ") == 2


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_an_embedding_is_told_by_its_typical_texts(form):
    rows, group = blobs(np.random.default_rng(0).normal(size=(2, 40)), 30, 0.3)
    texts = [f"a long sentence about {('cats', 'taxes')[g]}, {n}" for n, g in enumerate(group)]
    pd.DataFrame({"id": [f"r{n}" for n in range(60)], "text": texts, "v": list(rows)}).to_parquet(
        "a.parquet"
    )
    said = fcm("fit", "a.parquet", "-k", 2, "--format", form, "-o", "run").stderr
    assert "v_" not in said.partition("2 clusters")[2]
    for shown in (fcm("explain", "run").stdout, page().partition("<details>")[0]):
        assert (shown.count("about cats"), shown.count("about taxes")) == (3, 3)
        assert not re.search(r"[ >]v_\d", shown)


def test_scaled_rows_are_told_by_where_they_peak():
    shapes = np.array([[5, 1, 2, 3], [2, 3, 1, 6]])
    rows = blobs(shapes, 100, 0.1)[0] * np.random.default_rng(0).uniform(1, 9, (200, 1))
    fcm("fit", saved(rows), "-k", 2, "--row-scale", "standard", "-o", "run")
    profiles = {each["profile"] for each in explained()["clusters"]}
    assert profiles == {"peaks at v0, lowest at v1", "peaks at v3, lowest at v2"}


def test_an_older_run_gets_the_figures_that_it_did_not_store():
    fcm("fit", CASES / "watch/weights.csv", "-k", 2, "--weights", "wt", "-o", "run")
    expected, stored = explained(), summary()
    stored["labelled"] = {"means": [[0, 0]] * 3, "borders": [], "decimal": ".", "thousands": ""}
    Path("run/summary.json").write_text(json.dumps(stored), encoding="utf-8")
    assert explained() == expected
    Path("run/memberships.csv").unlink()
    assert [each["share"] for each in explained()["clusters"]] == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize("command", ["fit -k 3", "fit -k 30", "auto-k", "auto-k --method sweep"])
def test_a_summary_fits_one_screen_and_shows_what_parts_the_clusters(command):
    rows, _ = blobs(np.pad(TRIANGLE, [(0, 0), (18, 0)]), 200)
    table = pd.DataFrame(rows + 50).add_prefix("a_rather_long_name_")
    table = table.assign(
        **{f"note_on_the_row_{n}": [f"r{i}" for i in range(600)] for n in range(6)}
    )
    name, *options = command.split()
    said = on_a_terminal(name, saved(table), *options, "-o", "run")
    assert len(said.splitlines()) <= 23
    assert max(map(len, said.splitlines())) <= 80
    [answer] = re.findall(r"(?ms)^30? clusters.*", said)
    assert set(re.findall(r"long_name_(\d+)", answer)[:2]) == {"18", "19"}
    assert "silhouette 0" not in said


def test_v_gives_the_search_the_indices_and_every_column():
    said = " ".join(on_a_terminal("auto-k", PENGUINS, "-v", "-o", "run").split())
    assert "explained smallest stability" in said
    assert "flipper_length_mm, body_mass_g [--columns]" in said
    assert f"xie beni {summary()['indices']['xie_beni']:.4g}" in said


def test_a_terminal_gets_an_explanation_wrapped_between_its_words():
    fcm("fit", PENGUINS, "-k", 3, "-o", "run")
    shown = on_a_terminal("explain", "run")
    assert max(map(len, shown.splitlines())) <= 80
    assert shown.split() == fcm("explain", "run").stdout.split()


def test_the_last_column_counts_just_the_rows_that_its_means_are_of():
    said = fcm("fit", PENGUINS, "-k", 3, "--min-membership", 0.8, "-o", "run").stderr
    rows = pd.read_csv("run/memberships.csv").dropna(subset="cluster")
    table = opening_table(page())
    shown = [table[name][-1] for name in ("", "Share", "Rows", "body_mass_g")]
    assert shown == [
        "All clusters",
        f"{len(rows) / 342:.0%}",
        str(len(rows)),
        f"{rows.body_mass_g.mean():,.0f}",
    ]
    assert re.search(rf"rows .* {len(rows)}\n", said)
