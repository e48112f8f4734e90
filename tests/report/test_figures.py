from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import fcm_cli
from fcm_cli.report.figures.scatter import plane
from tests.helpers import IRIS, IRIS_ROWS, fcm, view


def test_the_main_figure_is_on_the_two_leading_principal_components():
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    rows, centers, titles = plane(view(Path("run")))
    components = PCA(2).fit(IRIS_ROWS)
    signs = np.sign(rows[0] / components.transform(IRIS_ROWS)[0])
    assert_allclose(rows * signs, components.transform(IRIS_ROWS), atol=1e-9)
    fitted = pd.read_csv("run/centers.csv").to_numpy()[:, 1:]
    assert_allclose(centers * signs, components.transform(fitted), atol=1e-9)
    assert titles == [
        "principal component 1 (92%; led by petal_length)",
        "principal component 2 (5.3%; led by sepal_width)",
    ]


def test_reports_from_several_threads_leave_matplotlib_s_settings_as_they_were():
    run = fcm_cli.fit(IRIS, 3)
    run.report("alone.svg")
    with matplotlib.rc_context({"font.size": 23, "svg.fonttype": "path"}):
        before = [*dict.items(matplotlib.rcParams)]  # plain reading would choose a backend
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(run.report, [f"{number}.svg" for number in range(8)]))
        assert [*dict.items(matplotlib.rcParams)] == before
    assert len({path.read_bytes() for path in Path().glob("*.svg")}) == 1
