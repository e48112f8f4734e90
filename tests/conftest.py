import os

import pytest
from hypothesis import HealthCheck, settings

from fcm_cli.core.parallel import threads

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test has a folder of its own, and none of the user's FCM_ variables."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("FCM_")]:
        monkeypatch.delenv(name)
    with threads(1):
        yield
