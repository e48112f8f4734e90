"""Restarts, on a table with many minima: an even square."""

import numpy as np
import pytest

from fcm_cli.core.events import Search
from tests.helpers import fit

SQUARE = np.random.default_rng(0).random((300, 2))


def trial_errors(events, stages):
    """The last E of each trial fit in these stages."""
    errors = []
    for event in events:
        if isinstance(event, Search) and event.stage in stages:
            if event.iteration == 1:
                errors.append(None)
            errors[-1] = event.error
    return errors


@pytest.mark.parametrize("init", ["kmeans++", "random", "uniform"])
def test_the_best_of_the_restarts_is_kept(init):
    events = []
    result = fit(SQUARE, 9, m=1, init=init, restarts=7, listen=events.append)
    errors = trial_errors(events, ["restart"])
    assert len(errors) == 7
    assert max(errors) > 1.02 * min(errors)
    assert result.error == pytest.approx(min(errors))


@pytest.mark.parametrize("restarts", [2, 11])
def test_the_default_search_makes_as_many_starts_as_asked_and_keeps_the_best(restarts):
    events = []
    result = fit(SQUARE, 12, m=1, restarts=restarts, listen=events.append)
    assert len(trial_errors(events, ["start"])) == restarts
    assert result.error == pytest.approx(min(trial_errors(events, ["start", "swap"])), rel=1e-3)
