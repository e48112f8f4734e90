import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import TRIANGLE, blobs, fcm, refusal, saved


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model["steps"].append(model["steps"][0]), "a column has two steps"),
        (lambda model: model["scaling"].update(spread=[0, 0]), "'scaling.spread' must be at least"),
        (lambda model: model["scaling"].update(spread=[1, 1e-300]), "must be at least"),
    ],
    ids=["two steps", "no spread", "tiny spread"],
)
def test_a_preparation_that_cannot_be_applied_is_refused(damage, message):
    data = saved(np.exp(blobs(TRIANGLE, 10)[0] / 4))
    fcm("fit", data, "-k", 3, "--transform", "log", "-o", "run")
    path = Path("run/model.json")
    model = json.loads(path.read_text("utf-8"))
    damage(model)
    path.write_text(json.dumps(model), encoding="utf-8")
    assert message in refusal("assign", "run", data)


def test_rules_with_a_term_that_no_input_gives_are_refused():
    data = saved(blobs(TRIANGLE, 10)[0])
    fcm("rules", "fit", data, "--target", "v1", "-k", 1, "--tune", 0, "-o", "rules.json")
    path = Path("rules.json")
    path.write_text(
        json.dumps(json.loads(path.read_text("utf-8")) | {"terms": ["other"]}), encoding="utf-8"
    )
    assert "'terms' must follow from 'inputs' and 'steps'" in refusal("rules", "show", path)
