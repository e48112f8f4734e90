import pandas as pd
from numpy.testing import assert_allclose

import fcm_cli
from fcm_cli.core.clustering import plan
from fcm_cli.core.events import ignore
from fcm_cli.estimator import FuzzyCMeans
from tests.helpers import TRIANGLE, blobs

ROWS, GROUPS = blobs(TRIANGLE, 40)
TABLE = pd.DataFrame(ROWS, columns=["x", "y"])
PLAIN = {"columns": "x,y", "scale": "none", "stability": False, "listen": ignore}


def test_a_refit_in_other_units_keeps_only_a_threshold_that_is_asked_for_again():
    earlier = fcm_cli.fit(TABLE, 3, m=2, stop_below=1e-3, **PLAIN)
    options = {"init": earlier, "scale": "range", "listen": ignore}
    assert fcm_cli.fit(TABLE, stop_below=1e-5, **options).settings["stop_below"] == 1e-5
    assert "stop_below" not in fcm_cli.fit(TABLE, **options).settings


def test_gaussians_from_a_random_start_keep_their_own_m(monkeypatch):
    monkeypatch.setattr(plan, "chosen_m", lambda *_: 1.3)  # what spheres would get
    run = fcm_cli.fit(TABLE, 3, shape="gaussian", init="kmeans++", **PLAIN)
    assert run.model.m == 2
    means = TABLE.groupby(GROUPS).mean()
    assert_allclose(run.centers.sort_values("x"), means.sort_values("x"), atol=1e-6)


def test_the_estimator_starts_from_centers_with_a_category():
    table = TABLE.assign(kind=pd.Series(GROUPS).map(dict(enumerate("abc"))))
    options = {"columns": "x,y,kind", "scale": "standard", "m": 2}
    centers = fcm_cli.fit(table, 3, listen=ignore, **options).centers.sort_values("x")
    fitted = FuzzyCMeans(init=centers.reset_index(drop=True), **options).fit(table)
    assert fitted.labels_.tolist() == [0] * 40 + [2] * 40 + [1] * 40
