import numpy as np
import pandas as pd
import pytest

import fcm_cli
from tests.images.scenes import brain, coloured, nii, tif
from tests.images.test_runs import panels


@pytest.mark.parametrize("row", [0, -1])
@pytest.mark.parametrize("columns", [np.s_[:9], np.s_[-9:]])
def test_a_border_at_any_corner_must_be_constant_in_every_band(row, columns):
    scene = coloured()
    scene[row, columns, :2] = 0
    assert fcm_cli.fit(tif(scene), 3, smooth=0).summary["image"]["left_out"] == 0
    scene[row, columns] = 0
    assert fcm_cli.fit(tif(scene), 3, smooth=0).summary["image"]["left_out"] == 9


def test_a_point_without_values_has_no_say():
    points = pd.DataFrame({"x": np.arange(8), "y": 0, "crop": [100, 200] * 4})
    run = fcm_cli.fit(points, 2, coordinates="x,y", smooth=1, listen=id)
    new = pd.DataFrame({"x": [0, 1, 2, 3], "y": 0, "crop": [100, np.nan, 100, 200]})
    u = run.assign(new).memberships.u_0
    assert u.tolist() == pytest.approx([2 / 3, np.nan, 2 / 3, 2 / 3], abs=1e-4, nan_ok=True)


def test_a_volume_s_slices_are_drawn_with_y_upward():
    volume = np.pad(brain()[0], [(0, 5), (0, 7), (0, 0)])  # off the center, so that a flip shows
    fcm_cli.fit(nii(volume), 3, out="run")
    assert np.array_equal(panels()["z = 6: band_1"][..., 3] > 0, np.rot90(volume[..., 6] > 0))
