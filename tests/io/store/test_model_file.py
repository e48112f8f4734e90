import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fcm_cli.core.errors import FcmError
from fcm_cli.io.store.json_file import VERSIONS
from fcm_cli.io.store.model_file import dump_model, parse_model
from fcm_cli.io.store.rules_file import parse_rules
from fcm_cli.report.rule_text import rule_lines
from tests.helpers import (
    FIXTURES,
    IRIS,
    IRIS_ROWS,
    TEST,
    fcm,
    fit,
    frame,
    refusal,
    succeeds_at_least,
    written,
)

MODEL, RULES = FIXTURES / "v1/run/model.json", FIXTURES / "v1/rules.json"


def test_stored_files_of_version_1_still_work():
    run = FIXTURES / "v1/run"
    assert (
        fcm("assign", run, IRIS, "--keep", "none").stdout.splitlines()[1].startswith("0,0.996624,")
    )
    assert "Cluster 0: 50 rows, 33%; low petal_length" in fcm("explain", run).stdout
    fcm("report", run, "-o", "run.html")
    assert (
        frame(fcm("assign", FIXTURES / "v1/ellipsoids.json", IRIS)).cluster[:50].tolist()
        == [0] * 50
    )
    predicted = frame(fcm("rules", "predict", RULES, TEST))
    assert_allclose(predicted.y_predicted, predicted.y, atol=0.15)


@pytest.mark.parametrize(
    ("version", "data"),
    [("v1", IRIS), *((v, FIXTURES / "v2/table.csv") for v in ("v2", "v3", "v4"))],
)
def test_a_stored_run_labels_and_refits_as_it_did(version, data):
    run = FIXTURES / version / "run"
    labelled = frame(fcm("assign", run, data, "--keep", "none"))
    pd.testing.assert_frame_equal(labelled, pd.read_csv(run / "memberships.csv"))
    centers = frame(fcm("fit", data, "--init", run))
    # Gaussians stop at a fall of 1e-5 for each row, so one more step still moves them a little.
    close = {"rtol": 1e-2} if version == "v3" else {"atol": 1e-4}
    pd.testing.assert_frame_equal(centers, pd.read_csv(run / "centers.csv"), **close)
    assert "Cluster 2" in fcm("explain", run).stdout


def test_each_kind_has_its_own_version():
    rules = written(
        json.dumps(json.loads(RULES.read_text("utf-8")) | {"format_version": 9}), "r.json"
    )
    assert f"reads up to version {VERSIONS['fcm-rules']}" in refusal("rules", "show", rules)
    assert json.loads(fcm("fit", IRIS, "-k", 2, "--print", "model").stdout)["format_version"] == 4


@pytest.mark.parametrize("options", [{}, {"shape": "ellipsoid", "noise": True, "scale": "range"}])
def test_a_model_survives_its_file_exactly(options):
    model = fit(IRIS_ROWS, 3, **options).model
    loaded = parse_model("model.json", dump_model(model))
    assert np.array_equal(loaded.label(IRIS_ROWS).memberships, model.label(IRIS_ROWS).memberships)
    assert dump_model(loaded) == dump_model(model)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format_version": 5}, "newer fcm"),
        ({"format": "other"}, "not a model of fcm"),
        ({"m": 0.5}, "'m' must be a finite number from 1"),
        ({"m": "2"}, "'m' must be"),
        ({"centers": [[1, 2]]}, "'centers' must be k x 4"),
        ({"centers": [[1, 2, 3, float("nan")]] * 3}, "'centers' must be"),
        ({"columns": ["a", "a", "b", "c"]}, "distinct"),
        ({"named": "no"}, "'named' must be true or false"),
        ({"shape": "ellipsoid"}, "'shapes' must be"),
        ({"scaling": {"name": "none", "offset": [0] * 4, "spread": [-1] * 4}}, "'scaling.spread'"),
    ],
)
def test_nonsense_is_refused_with_the_reason(change, reason):
    model = written(json.dumps(json.loads(MODEL.read_text("utf-8")) | change), "edited.json")
    assert reason in refusal("assign", model, IRIS)


def test_a_cut_file_and_the_wrong_kind_are_refused():
    assert "not valid JSON" in refusal("assign", written(MODEL.read_bytes()[:99], "m.json"), IRIS)
    assert "is a rules model" in refusal("assign", RULES, IRIS)
    assert "is a cluster model" in refusal("rules", "show", MODEL)
    assert "is a cluster model" in refusal("rules", "predict", MODEL.parent, IRIS)


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=5,
)


def edited(data, node):
    """`node` with one part, at any depth, replaced by junk."""
    if not isinstance(node, dict | list) or not node or data.draw(st.integers(0, 9)) == 9:
        return data.draw(JUNK)
    key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    node[key] = edited(data, node[key])
    return node


@succeeds_at_least(0.02)
@settings(max_examples=400)
@given(
    st.data(),
    st.sampled_from(
        [MODEL, FIXTURES / "v1/ellipsoids.json", *sorted(FIXTURES.glob("v[234]/run/model.json"))]
    ),
)
def test_any_edit_of_a_model_is_refused_or_gives_memberships(count, data, source):
    try:
        model = parse_model(
            "m", json.dumps(edited(data, json.loads(source.read_text("utf-8")))).encode()
        )
    except FcmError:
        count(False)
        return
    count(True)
    rows = np.resize(IRIS_ROWS, (150, len(model.columns)))
    assert_allclose(model.label(rows).memberships.sum(axis=0), 1)


@succeeds_at_least(0.02)
@settings(max_examples=400)
@given(st.data())
def test_any_edit_of_rules_is_refused_or_gives_finite_predictions(count, data):
    path = data.draw(st.sampled_from([RULES, FIXTURES / "v2/rules.json"]))
    try:
        rules = parse_rules(
            "r", json.dumps(edited(data, json.loads(path.read_text("utf-8")))).encode()
        )
    except FcmError:
        count(False)
        return
    count(True)
    rows = np.tile(IRIS_ROWS, 2)[:, : len(rules.inputs.encoding.columns)]
    assert np.isfinite(rules.predict(rows).values).all()
    assert list(rule_lines(rules))
