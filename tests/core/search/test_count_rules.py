"""Which counts `auto-k` rules out or holds to, and which valley it blames."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.clustering.count import count as count_only
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import ignore
from fcm_cli.core.options import CountOptions, ModelOptions
from fcm_cli.core.prepare.preparation import prepare
from fcm_cli.core.search.count.auto import has_real_valleys
from fcm_cli.core.search.count.grouping import Grouping
from fcm_cli.core.search.count.k_search import KSearch, Limits
from tests.core.search.test_count import count
from tests.core.search.test_verdict import triangle
from tests.helpers import blobs, dataset

ROUND = ModelOptions(shape="sphere", scale="none")


def test_a_refused_count_gives_way_to_the_best_of_the_rest():
    prepared = prepare(dataset(triangle(2.3)), ROUND, ignore)
    first, second = (
        count_only(prepared, replace(ROUND, min_k=2, max_k=5), ignore, refused)[1]
        for refused in ([], [3])
    )
    assert (first.k, second.elbow) == (3, 3)
    assert second.k == first.runner_up


def test_a_count_can_be_refused_though_clear_valleys_give_it():
    prepared = prepare(dataset(triangle(12)), ROUND, ignore)
    first, second = (count_only(prepared, ROUND, ignore, refused)[1] for refused in ([], [3]))
    assert (first.k, first.criterion) == (3, "valley")
    assert second.k != 3


def test_the_weakest_valley_is_one_that_is_not_real_though_a_real_one_is_shallower():
    """Many rows make a slight dip deep in standard errors, and few make an empty gap shallow."""
    rows, labels = blobs([[0], [2.7], [40], [50]], [40_000, 40_000, 20, 20])
    labels[labels < 2] = rows[labels < 2, 0] > 1.35
    sample = Sample(Points.from_values(rows))
    search = KSearch(sample, sample.points, "none", CountOptions(), Limits(1, 8, 8, 5))
    grouping = Grouping.from_labels(sample, labels)
    slight, empty = grouping.valleys[0, 1], grouping.valleys[2, 3]
    assert slight.dip < 0.3 < empty.dip
    assert slight.depth > empty.depth > 1.64
    assert not has_real_valleys(search, grouping)
    assert (search.seen[4]["valley"], search.seen[4]["dip"]) == slight


def test_valleys_beyond_doubt_keep_their_count_though_the_fit_cuts_across_them():
    """Two bars with an empty gap between them, and a far blob."""
    rng = np.random.default_rng(0)
    bars = rng.normal(size=(600, 2)) * [3, 0.15] + np.outer(np.arange(600) % 2, [0, 1.4])
    found, _ = count(np.vstack([bars, 1.5 * rng.normal(size=(300, 2)) + 15]), ROUND)
    assert (found.k, found.criterion, found.structure) == (3, "valley", "segments")
