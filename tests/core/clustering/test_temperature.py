import json
from pathlib import Path

import numpy as np
import pytest

import fcm_cli
from tests.helpers import PENGUINS, memberships, written


def test_a_tight_cluster_beside_a_wide_one_stays_sure():
    rng = np.random.default_rng(0)
    sea, land = rng.normal(0, 0.02, (400, 2)), rng.normal(6, 1, (600, 2))
    largest = memberships(np.vstack([sea, land]), 2, shape="gaussian").max(axis=0)
    assert 0.74 < np.quantile(largest, 0.25) < 0.76
    assert largest[:400].min() > 0.7


@pytest.mark.parametrize("options", [{}, {"scale": "auto"}])
@pytest.mark.parametrize("m", [None, 2])
def test_a_refit_of_the_same_rows_gives_the_same_memberships(m, options):
    earlier = fcm_cli.fit(PENGUINS, 3, shape="gaussian", m=m)
    again = fcm_cli.fit(PENGUINS, init=earlier, **options)
    before, after = (run.memberships.membership.dropna().to_numpy() for run in (earlier, again))
    assert after == pytest.approx(before, abs=0.01)
    assert (before.mean() < 0.95) == (m is None)


def test_an_m_that_is_given_to_a_refit_switches_the_temperature_off():
    earlier = fcm_cli.fit(PENGUINS, 3, shape="gaussian")
    assert fcm_cli.fit(PENGUINS, init=earlier, m=2).memberships.membership.mean() > 0.98


def test_a_refit_keeps_the_m_of_gaussians_whose_settings_lack_it():
    """An older model does not show that its m was asked for."""
    fcm_cli.fit(PENGUINS, 3, shape="gaussian", m=1.5, out="run")
    model = json.loads(Path("run/model.json").read_text("utf-8"))
    del model["settings"]["m"]
    assert fcm_cli.fit(PENGUINS, init=written(json.dumps(model), "older.json")).model.m == 1.5


def test_a_refit_that_needed_no_temperature_does_not_switch_it_off():
    noise, sides = np.random.default_rng(0).normal(size=(600, 2)), np.repeat([[-1], [1]], 300, 0)
    far, near = noise + sides * [3, 0], noise + sides * [0.9, 0]
    between = fcm_cli.fit(near, init=fcm_cli.fit(far, 2, shape="gaussian"), listen=id)
    assert between.model.clusters.temperature == 1
    assert fcm_cli.fit(far, init=between, listen=id).model.clusters.temperature > 2
