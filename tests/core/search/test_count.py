from dataclasses import replace

import numpy as np
import pytest

from fcm_cli.core.clustering.fit import count_and_cluster
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import Move
from fcm_cli.core.options import INDICES, ModelOptions
from fcm_cli.core.search.count.grouping import GaussianScore
from tests.helpers import IRIS_ROWS, TRIANGLE, blobs, dataset, grid
from tests.mixtures import mixture, parallel_ellipses, structureless

HARD = ModelOptions(m=1, scale="none")


def count(rows, fitting=ModelOptions(), weights=None, **settings):  # noqa: B008
    events = []
    found = count_and_cluster(dataset(rows, weights), replace(fitting, **settings), events.append)
    return found.count, [e for e in events if isinstance(e, Move) and e.action != "swap"]


def story(moves):
    return [(move.action, move.accepted, move.k) for move in moves]


@pytest.mark.parametrize("seed", range(200, 206))
def test_mixtures(seed):
    rows, labels = mixture(seed)
    assert count(rows)[0].k == labels.max() + 1


@pytest.mark.parametrize("name", structureless(0))
def test_no_structure_is_one_cluster(name):
    assert count(structureless(20, 1000)[name])[0].k == 1


@pytest.mark.parametrize(
    ("rows", "k"),
    [
        ([[1], [2], [9], [10]], 2),
        ([[0], [0], [10], [10]], 2),
        ([[0, 1], [3, 2]], 1),
        (np.repeat([[0, 0], [10, 10], [20, 0]], 50, axis=0), 3),
        (np.repeat(np.random.default_rng(0).normal(size=(200, 2)), 5, axis=0), 1),
        (np.random.default_rng(0).integers(1, 6, (500, 4)), 1),
        (np.random.default_rng(0).standard_t(3, (1000, 3)), 1),
        (np.c_[blobs(TRIANGLE, 50)[0], np.ones(150), np.arange(150) % 2], 3),
        (blobs(9 * np.eye(3, 300), 200)[0], 3),
        (parallel_ellipses(0)[0], 3),
    ],
    ids=[
        "tiny",
        "twins",
        "two rows",
        "three points",
        "repeated",
        "scale of 5",
        "heavy tails",
        "constant and 0/1",
        "wide",
        "long",
    ],
)
def test_awkward_tables(rows, k):
    assert count(rows)[0].k == k


@pytest.mark.parametrize("seed", range(4))
def test_missing_cells_make_no_cluster_of_their_own(seed):
    rows, _ = blobs(9 * np.eye(3, 4), 200, seed=seed)
    rows[np.random.default_rng(seed).random(rows.shape) < 0.2] = np.nan
    assert count(rows)[0].k == 3


def test_large_weights_make_no_structure():
    rng = np.random.default_rng(0)
    assert count(rng.normal(size=(400, 2)), weights=rng.uniform(500, 2000, 400))[0].k == 1


def test_a_wild_row_takes_no_center():
    rows = np.vstack([blobs(TRIANGLE, 100)[0], [1e6, 0]])
    result = count_and_cluster(dataset(rows), ModelOptions())
    assert np.allclose(result.model.centers, sorted(TRIANGLE), atol=0.5)
    assert result.model.label(rows).outlier[-1]


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_not_counted(seed):
    scatter = np.random.default_rng(seed).uniform(-60, 60, (30 + 40 * seed, 2))
    rows = np.vstack([blobs(TRIANGLE, 200, seed=seed)[0], scatter])
    assert count(rows, ModelOptions(noise=True))[0].k == 3


def test_limits_on_k():
    rows, _ = blobs(grid(3), 50)
    answers = [count(rows, **limit)[0] for limit in ({}, {"max_k": 4}, {"min_k": 11})]
    assert [(found.k, found.at_max_k) for found in answers] == [(9, False), (4, True), (11, False)]


def test_gaps_beyond_doubt_have_no_rival_and_show_a_coarser_level():
    found, _ = count(blobs([*TRIANGLE, *np.add(TRIANGLE, [100, 0])], 60)[0])
    assert (found.k, found.groups) == (6, [[0, 1, 2], [3, 4, 5]])
    assert (found.runner_up, found.plausible) == (None, [6])
    assert count(blobs(grid(3), 50)[0])[0].groups is None


def test_the_score_is_its_formula():
    rows, labels = blobs(TRIANGLE, [20, 30, 40])
    classes = [np.flatnonzero(labels == label) for label in range(3)]
    scatters = [np.cov(rows[own].T, ddof=0) * len(own) for own in classes]
    expected = -3 * (1 + 2 + 3) * np.log(90) / 2
    for own, scatter in zip(classes, scatters, strict=True):
        shape = (scatter + 4 * sum(scatters) / 90) / (len(own) + 4)
        expected += len(own) * np.log(len(own) / 90)
        expected -= (
            len(own) * np.log(np.linalg.det(shape)) + np.trace(np.linalg.inv(shape) @ scatter)
        ) / 2
    assert GaussianScore.from_partition(Points.from_values(rows), classes).score == pytest.approx(
        expected
    )


def run_of(first, length=10):
    return list(range(first, first + length))


def test_density_move_by_move():
    """Halving a run of 9 gives 4 rows in a radius of 1.5 and 5 in 2: too few for --min-size."""
    rows = np.c_[run_of(0, 9) + run_of(100, 9) + run_of(1000, 9)]
    found, moves = count(rows, HARD, method="density", min_size=6)
    kept = [move.accepted for move in moves].index(True)
    assert story(moves[kept:]) == [("split", True, 3)] + [("split", False, 4)] * 3
    assert [move.figures["cluster"] for move in moves] == [*range(kept + 1), 0, 1, 2]
    assert moves[kept].figures["parent"] == pytest.approx(np.log(18 / 54))
    assert moves[kept].figures["children"] == pytest.approx([np.log(9 / 4)] * 2)
    assert found.k == 3


def test_density_restores_a_split_with_a_thinner_child():
    rows = np.c_[[-10, -6, *np.linspace(-1, 1, 20), 6, 10]]
    found, moves = count(rows, HARD, method="density", start_k=1, min_size=1)
    assert story(moves) == [("split", False, 2)]
    assert (
        min(moves[0].figures["children"]) < moves[0].figures["parent"] == pytest.approx(np.log(2.4))
    )
    assert found.k == 1


def test_anneal_splits_a_class_that_is_not_uniform():
    rows = np.c_[list(np.linspace(0, 1, 40)) + list(np.linspace(100, 101, 4))]
    found, moves = count(rows, HARD, method="anneal", start_k=1, min_size=2)
    assert story(moves) == [("split", True, 2)]
    distances = np.abs(rows - rows.mean())
    assert moves[0].figures["uniformity"] == pytest.approx(distances.mean() / distances.max())
    assert found.k == 2


def test_anneal_deletes_a_small_class():
    rows = np.c_[[*run_of(0), *run_of(1000), 60]]
    found, moves = count(rows, HARD, method="anneal", start_k=3, min_size=3, uniformity=0)
    assert story(moves) == [("delete", True, 2)]
    assert (moves[0].figures["rows"], found.k) == (1, 2)


def test_anneal_ends_when_its_rules_undo_each_other():
    rows = np.c_[[*run_of(0), *run_of(1000), 60]]
    _, moves = count(rows, HARD, method="anneal", start_k=3, min_size=3)
    assert story(moves) == [("delete", True, 2), ("split", True, 3)]


@pytest.mark.parametrize(
    ("hull", "expected"), [("sphere", [("merge", True, 1)]), ("ellipsoid", [])]
)
def test_anneal_merges_classes_whose_hulls_overlap(hull, expected):
    """Two bars side by side. Most rows are at their middles, so c-means keeps them apart."""
    heights = [-8, 8, *np.linspace(-1, 1, 60)]
    rows = [[x + 0.1 * (i % 2), y] for x in (0, 10) for i, y in enumerate(heights)]
    _, moves = count(rows, HARD, method="anneal", start_k=2, uniformity=0, separability=hull)
    assert story(moves) == expected


@pytest.mark.parametrize("index", INDICES)
def test_sweep_chooses_by_its_index(index):
    found, moves = count(IRIS_ROWS, method="sweep", max_k=5, index=index)
    assert [move.k for move in moves] == [2, 3, 4, 5]
    assert found.k == (max if INDICES[index] else min)(found.by_k, key=lambda row: row[index])["k"]
    assert found.by_k[1]["xie_beni"] == pytest.approx(0.136908, abs=1e-4)


def test_a_short_table_of_counts_is_the_rows_that_it_counts():
    assert count([[0, 0], [10, 10], [20, 0]], weights=np.full(3, 100.0))[0].k == 3
