"""`fit --init` with centers or an earlier run: what the new fit takes over from them."""

from dataclasses import replace

import click
import numpy as np

from fcm_cli.cli.loading import load
from fcm_cli.cli.run import Outcome
from fcm_cli.cli.session import Session
from fcm_cli.core.arrays import neighbour_gaps
from fcm_cli.core.clustering import fit as fitting
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import listed
from fcm_cli.core.events import Choice
from fcm_cli.core.settings import FitSettings
from fcm_cli.io.store.sources import read_clusters


def fit_from(source: str, job: Session, settings: FitSettings) -> Outcome:
    given = read_clusters(source)
    if settings.k not in (None, k := len(given.centers)):
        raise click.UsageError(f"-k is {settings.k}, but --init gives {k} centers. Leave -k out.")
    settings = replace(settings, k=k, init="given")
    if isinstance(given, Model):
        return _refit(given, job, settings)
    loaded = load(job, settings, given.columns, job.options["weights"] or None)
    return (
        loaded,
        fitting.fit(loaded.dataset, settings, job.listen, fitting.Start(given.centers)),
        {},
    )


def _refit(earlier: Model, job: Session, settings: FitSettings) -> Outcome:
    """The earlier run supplies whatever the options leave open."""
    left_open = {name for name, value in job.options.items() if value is None}
    kept, start = ["the columns", "the cluster numbers"], fitting.Start(earlier.centers)
    if job.options["scale"] in (None, earlier.scaling.name):
        kept.append("the scaling")
        start = fitting.Start(earlier.centers, earlier.scaling, earlier.shapes)
    for name in sorted(left_open & {"m", "missing", "shape"}):
        settings = replace(settings, **{name: getattr(earlier, name)})
        kept.append(f"{name} {getattr(earlier, name)}")
    if "noise" in left_open and earlier.noise is not None:
        settings = replace(settings, noise=True, delta=earlier.noise if start.scaling else None)
        kept.append("the noise cluster")
    weights = earlier.weights if "weights" in left_open else job.options["weights"] or None
    if "weights" in left_open and weights:
        kept.append(f"the weights in {weights}")
    job.listen(Choice("kept", ", ".join(kept), "init"))

    loaded = load(job, settings, earlier.columns, weights)
    ignored = np.flatnonzero(loaded.dataset.statistics.varies & ~earlier.scaling.used)
    if start.scaling and len(ignored):
        job.screen.warn(
            f"Constant in the earlier run, and so still left out: "
            f"{listed([earlier.columns[index] for index in ignored])}. Add --scale auto to use it."
        )
    result = fitting.fit(loaded.dataset, settings, job.listen, start)
    before = result.model.scaling.apply(earlier.centers)
    moved = np.linalg.norm(result.model.clusters.centers - before, axis=1)
    if strayed := [str(index) for index in np.flatnonzero(moved > neighbour_gaps(before) / 2)]:
        job.screen.warn(
            f"Moved over half the way to a neighbour, and may now mean something else: "
            f"cluster {listed(strayed)}."
        )
    return loaded, result, {"moved": moved}
