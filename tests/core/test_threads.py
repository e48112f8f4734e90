"""Threads share blocks or tiles, keep to their number, and change no result."""

import threading
import time

import numpy as np
import pytest

from fcm_cli.core.arrays import as_slice
from fcm_cli.core.cmeans.sphere import Spheres
from fcm_cli.core.data.rows import Block
from fcm_cli.core.parallel import ordered_sum, threads


def worker(_):
    time.sleep(0.01)  # so that no thread can take every term
    return [threading.get_ident()]


@pytest.mark.parametrize("n_blocks", [1, 4])
def test_nested_sums_use_as_many_threads_as_were_asked_for(n_blocks):
    with threads(2):
        for _ in range(2):
            assert len(set(ordered_sum(lambda _: ordered_sum(worker, 8), n_blocks))) == 2


def test_the_tiles_of_a_lone_block_add_up_alike_on_any_number_of_threads():
    rows = np.random.default_rng(0).normal(size=(9_001, 3))
    block, clusters, found = Block.from_values(rows), Spheres(rows[:200] + 0.1, 1.7), []
    for count in 1, 2, 5:
        with threads(count):
            tiles = clusters.over_tiles(lambda tile: [tile.positions], block)
            sums = clusters.sums(block)
        assert len(tiles) > count
        assert np.concatenate(tiles).tolist() == list(range(len(rows)))
        found.append((sums.error, sums.moments.tobytes()))
    assert len(set(found)) == 1


@pytest.mark.parametrize(
    ("indices", "is_slice"), [([], False), ([4], True), ([2, 3, 4], True), ([2, 3, 5], False)]
)
def test_indices_become_a_slice_only_without_a_gap(indices, is_slice):
    found = as_slice(np.array(indices, int))
    assert np.arange(9)[found].tolist() == indices
    assert isinstance(found, slice) == is_slice
