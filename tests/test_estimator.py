import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

from fcm_cli import FuzzyCMeans
from tests.helpers import IRIS_CENTERS, IRIS_ROWS, PENGUINS, fcm


@parametrize_with_checks([FuzzyCMeans(2), FuzzyCMeans()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (FuzzyCMeans(), ["auto-k"]),
        (
            FuzzyCMeans(3, shape="ellipsoid", noise=True),
            ["fit", "-k", 3, "--shape", "ellipsoid", "--noise"],
        ),
    ],
)
def test_a_frame_gives_the_command_lines_model(estimator, arguments):
    table = pd.read_csv(PENGUINS)
    estimator.fit(table).save("model.json")
    fcm(arguments[0], PENGUINS, *arguments[1:], "-o", "run")
    assert Path("model.json").read_bytes() == Path("run/model.json").read_bytes()

    labelled, loaded = pd.read_csv("run/memberships.csv"), FuzzyCMeans.load("run")
    reversed_columns = table[table.columns[::-1]]
    assert loaded.predict(reversed_columns).tolist() == labelled.cluster.fillna(-1).tolist()
    assert_allclose(loaded.predict_proba(table), labelled.filter(regex="^u_"), atol=1e-6)


def test_distances_score_and_weights():
    model = FuzzyCMeans(3).fit(IRIS_ROWS)
    expected = np.linalg.norm(IRIS_ROWS[:, None] - np.array(IRIS_CENTERS), axis=2)
    assert_allclose(model.transform(IRIS_ROWS), expected, atol=1e-5)
    assert model.score(IRIS_ROWS) == pytest.approx(-60.505711)
    setosa = FuzzyCMeans(1).fit(IRIS_ROWS, sample_weight=np.arange(150) < 50)
    assert_allclose(setosa.cluster_centers_, [IRIS_ROWS[:50].mean(axis=0)])


def test_a_model_from_arrays_loads_for_arrays():
    model = FuzzyCMeans(3, init=IRIS_CENTERS[::-1]).fit(IRIS_ROWS)
    model.save("model.json")
    assert model.labels_[0] == 2
    assert (FuzzyCMeans.load("model.json").predict(IRIS_ROWS) == model.labels_).all()


def test_scikit_learn_is_imported_only_on_use():
    code = "import sys, fcm_cli.cli.run; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_frame_of_centers_is_matched_by_name_beside_a_column_of_mixed_types():
    table = pd.DataFrame({"a": [0, 1, 9, 11], "b": [9, 8, 0, 2], "note": ["x", 1, "y", "z"]})
    model = FuzzyCMeans(2, init=pd.DataFrame({"b": [9, 0], "a": [0, 9]})).fit(table)
    assert model.labels_.tolist() == [0, 0, 1, 1]
