import numpy as np

from fcm_cli.core.events import Choice
from tests.helpers import blobs, fit


def test_a_core_within_its_halo_keeps_the_clusters_round():
    rows = np.vstack([blobs([[0, 0]], 150, 0.3)[0], blobs([[0, 0]], 150, 3, seed=1)[0]])
    events = []
    fit(rows, 2, shape="auto", m=2, listen=events.append)
    chosen = [e.text for e in events if isinstance(e, Choice) and e.topic == "shape"]
    assert chosen == ["sphere, as Gaussian clusters would lie inside each other"]
