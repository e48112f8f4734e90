import tracemalloc

import numpy as np

from fcm_cli.core.clustering.fit import cluster
from fcm_cli.core.options import ClusterOptions
from tests.helpers import IRIS_ROWS, blobs, dataset, fit


def test_a_dataset_can_be_fitted_again_in_another_scale():
    rows = dataset(IRIS_ROWS)
    for k, scale in ((3, "range"), (2, "none"), (3, "range")):
        again = cluster(rows, ClusterOptions(k=k, scale=scale)).model.centers
        assert np.array_equal(again, fit(IRIS_ROWS, k, scale=scale).model.centers)


def test_fits_hold_one_copy_of_the_rows():
    values = blobs(9 * np.eye(2, 20), 300_000)[0]
    tracemalloc.start()
    rows = dataset(values)
    for _ in range(2):
        cluster(rows, ClusterOptions(k=2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values.nbytes < peak < 1.7 * values.nbytes
