"""The ladder of `auto-k`, its elbow, and the command that takes another rung."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color
from sklearn.cluster import KMeans

import fcm_cli
from fcm_cli.core.clustering.ladder import AS_GOOD, Rung, by_elbow
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Points
from fcm_cli.core.options import CountOptions
from fcm_cli.core.search.count.cuts import steadiness_of
from fcm_cli.core.search.count.k_search import KSearch, Limits
from fcm_cli.report.figures import ladder
from fcm_cli.report.figures.style import render
from tests.core.search.test_structure import banana, cuts
from tests.helpers import IRIS, blobs, customers, fcm, saved, summary, view, words_of


@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_are_those_of_k_means(weighted):
    rows, weights = banana(900), 1 + weighted * (np.arange(900) % 3) * (banana(900)[:, 0] > 0)
    table = pd.DataFrame(rows, columns=["a", "b"]).assign(w=weights)
    fcm("auto-k", saved(table), "--weights", "w", "--scale", "none", "-o", "run")
    whole = KMeans(1).fit(rows, sample_weight=weights).inertia_
    assert list(cuts().index) == list(range(2, 9))
    for k, rung in cuts().iterrows():
        peer = KMeans(k, n_init=20, random_state=0).fit(rows, sample_weight=weights)
        assert rung.explained == pytest.approx(1 - peer.inertia_ / whole, abs=0.004)
        if k < 5:
            shares = np.bincount(peer.labels_, weights) / weights.sum()
            assert rung.smallest == pytest.approx(shares.min(), abs=0.03)


def test_segments_are_at_the_point_farthest_from_the_chord():
    said = fcm("auto-k", saved(banana(1500)), "-o", "run").stderr
    explained = cuts().explained
    heights = explained - explained[8] * (explained.index - 1) / 7
    assert (summary()["k"], summary()["structure"]) == (heights.idxmax(), "segments")
    assert f"k = {summary()['k']}, at the elbow of the variance explained" in said
    assert "elbow of the variance" in fcm("explain", "run", "--methods").stdout
    said = fcm("auto-k", "data.csv", "--min-k", 6, "-o", "run").stderr
    assert "k = 6, the allowed one nearest to the elbow" in said
    assert "ruled out the elbow" in fcm("explain", "run", "--methods").stdout


def elbow(explained, smallest=(), min_size=None, min_k=1, max_k=200):
    smallest = dict(smallest)
    rungs = [Rung(k, x, smallest.get(k, 0.1), 1, [], 0, []) for k, x in enumerate(explained, 2)]
    sample = Sample(Points.from_values(np.zeros((1000, 1))))
    limits = Limits(min_k, max_k, 200, min_size or 5)
    search = KSearch(sample, sample.points, "none", CountOptions(min_size=min_size), limits)
    return by_elbow(rungs, search, [])


FLAT_TOP = [0.29, 0.395, 0.497, 0.6, 0.699, 0.7, 0.7]  # 0.19 to 0.2 above the chord, up to k = 6


def test_the_plausible_counts_are_the_best_and_not_the_lowest():
    found = elbow(FLAT_TOP)
    assert (found.k, found.runner_up, found.plausible) == (5, 6, [4, 5, 6])
    assert elbow([0.3, 0.65, 0.66, 0.67, 0.68, 0.69, 0.7]).plausible == [3]


@pytest.mark.parametrize(("margin", "plausible"), [(0.001, [2, 3]), (-0.001, [2])])
def test_a_rival_is_judged_by_its_height_above_the_chord_from_one_cluster(margin, plausible):
    heights = np.array([0.1, 0.1 * AS_GOOD + margin, 0, 0, 0, 0, 0])
    assert elbow(0.125 * np.arange(1, 8) + heights).plausible == plausible


def test_limits_give_the_best_rung_that_they_allow():
    assert (elbow(FLAT_TOP, max_k=3).k, elbow(FLAT_TOP, min_k=7).k) == (3, 7)
    assert elbow(FLAT_TOP, max_k=3).elbow == 5


def test_a_tiny_segment_is_passed_over_unless_it_is_allowed_or_unavoidable():
    assert elbow(FLAT_TOP, {5: 0.01}).k == 6
    assert elbow(FLAT_TOP, {5: 0.01}, min_size=10).k == 5
    assert elbow(FLAT_TOP, {5: 0.01}, min_size=11).k == 6
    assert elbow(FLAT_TOP, dict.fromkeys(range(9), 0.01)).k == 5
    assert elbow(FLAT_TOP, dict.fromkeys(range(9), 0.004)).criterion == "smallest"


def test_each_rung_says_what_splits_off():
    rows, group = blobs([[0, 0, 0], [60, 0, 0], [0, -25, 0]], [300, 200, 100])
    table = pd.DataFrame(rows, columns=["age", "debt", "idle"])
    said = fcm("auto-k", saved(table), "--scale", "none", "-o", "run").stderr
    assert re.search(r"^ 2 +\d+% +33% +1.00  33%: higher age$", said, re.MULTILINE)
    assert re.search(r"^>3 .* 17% +1.00  17%: lower debt$", said, re.MULTILINE)
    flows = sorted(share for _, _, share in cuts().flows[3])
    assert flows == pytest.approx(sorted(np.bincount(group) / 600))


def test_a_column_that_the_new_cluster_lacks_is_not_its_trait():
    rows, group = blobs([[0, 0], [100, 200], [130, 200]], [300, 200, 100])
    rows[group == 2, 1] = np.nan
    table = pd.DataFrame(rows, columns=["age", "debt"])
    fcm("auto-k", saved(table), "--scale", "none", "-o", "run")
    assert cuts().new_traits[3] == ["higher age"]


def test_stability_follows_the_weights():
    """Any corner of a triangle can be cut off, unless one of them weighs next to nothing."""
    rows, group = blobs([[0, 0], [20, 0], [10, 17.3]], 200)
    even, uneven = (
        steadiness_of(Points(rows, weights, np.arange(600)), {2: group % 2}, seed=0)[2]
        for weights in (np.ones(600), np.where(group == 2, 1e-6, 1))
    )
    assert even < 0.8 < 0.99 < uneven


def test_a_level_splits_off_by_its_name_and_a_cycle_without_a_direction():
    noise = np.random.default_rng(0).normal(size=300)
    table = pd.DataFrame({"plan": ["basic", "basic", "pro"] * 100, "kind": ["a", "a", "b"] * 100})
    fcm("auto-k", saved(table.assign(x=noise)), "-o", "run")
    assert sorted(cuts().new_traits[2]) == ["more kind=b", "more plan=pro"]
    hours = saved({"hour": (np.resize([0, 0, 12], 300) + noise) % 24})
    fcm("auto-k", hours, "--transform", "hour=cycle:24", "-o", "run")
    assert cuts().new_traits[2] == ["another hour"]


def test_the_printed_command_keeps_every_option():
    table = customers().assign(age=np.arange(300) % 50 + 20.5, visits=np.arange(300) % 7, w=2)
    table.to_csv("my data.csv", index=False, sep=";")
    options = ("--columns", "spend,age,visits", "--weights", "w", "--row-scale", "unit")
    options += ("--delimiter", ";", "--min-k", 2, "--keep", "name", "-o", "run")
    said = fcm("auto-k", "my data.csv", *options, env={"FCM_AUTO_K_SEED": "7"}).stderr
    before = json.loads(Path("run/model.json").read_text("utf-8"))["settings"]
    [command] = re.findall(r"^For another k: fcm (.*)$", said, re.MULTILINE)
    k = summary()["auto_k"]["runner_up"]
    fcm(*words_of(command))
    del before["min_k"]
    assert json.loads(Path("run/model.json").read_text("utf-8"))["settings"] == before | {"k": k}
    assert before["seed"] == 7
    assert list(pd.read_csv("run/memberships.csv"))[:2] == ["name", "cluster"]


def test_without_a_runner_up_the_printed_command_takes_the_next_finer_rung():
    rows, _ = blobs([[0, 0], [60, 0], [0, 25]], 50)
    said = fcm("auto-k", saved(rows), "-o", "run").stderr
    assert (summary()["k"], summary()["auto_k"]["runner_up"]) == (3, None)
    assert "For another k: fcm fit data.csv -k 4 " in said


def test_the_tree_has_a_bar_for_each_cluster_that_is_as_wide_as_its_share():
    fcm("auto-k", IRIS, "-o", "run")
    bars = []

    def draw(run, axes):
        ladder.draw(run, axes)
        bars.extend(np.array([bar.get_width() for bar in each]) for each in axes.containers)

    render(draw, view("run"), (9, 4))
    assert list(map(len, bars)) == list(range(1, 9))
    assert [min(each) / sum(each) for each in bars[1:]] == pytest.approx(cuts().smallest.tolist())
    fcm("report", "run", "-o", "run.html")
    assert "Fewer or more clusters" in Path("run.html").read_text("utf-8")


def test_the_tree_marks_the_cluster_that_splits_off():
    fcm("auto-k", IRIS, "-o", "run")
    marked = []

    def draw(run, axes):
        ladder.draw(run, axes)
        for bars in axes.containers[1:]:
            marked.append([same_color(bar.get_facecolor(), ladder.NEW) for bar in bars])

    render(draw, view("run"), (9, 4))
    assert marked == [[at == new for at in range(k)] for k, new in cuts().new_cluster.items()]


def test_a_count_by_merit_is_still_described_and_repeated():
    fcm_cli.auto_k(saved(banana(500)), min_k=5, out="run", listen=print)
    stored = summary()
    by_k = [{"k": 5, "m": 1.0, "steadiness": 0.8, "gain": 0.1, "smallest": 0.1, "merit": 0.8}]
    stored["auto_k"] |= {"criterion": "merit", "by_k": by_k}
    Path("run/summary.json").write_text(json.dumps(stored), encoding="utf-8")
    assert "--max-k 5" in fcm("explain", "run", "--methods").stdout
    fcm("report", "run", "-o", "run.html")
