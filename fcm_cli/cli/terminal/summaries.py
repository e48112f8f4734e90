"""The summaries that the clustering commands end with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.errors import counted, listed
from fcm_cli.core.events import Peak
from fcm_cli.io.results.memberships import Tally
from fcm_cli.report.words import figure, percent

STOPPED = {
    "tol": "The final fit converged in {}",
    "stop-below": "Stopped after {}: E is under --stop-below",
    "max-iter": "Stopped after {}, at --max-iter",
}
LONE_ROWS, USUAL_ROWS = 2, 20  # in a cluster that far rows have taken, and in the mean cluster
FAR_MEAN = 0.5  # training deviations
SURE_MEAN = 4  # standard errors
DRIFTS_SHOWN = 5


def _show_centers(
    screen: Screen,
    leading: Mapping[str, Sequence[str]],
    names: Sequence[str],
    centers: Floats,
    spreads: Floats,
) -> None:
    apart = np.ptp(centers, axis=0)  # one wild value must not round the centers together
    spreads = np.where(apart > 0, np.clip(apart, spreads / 1000, spreads), spreads)
    rows = [
        [
            str(index),
            *cells,
            *(figure(*pair, digits=3) for pair in zip(center, spreads, strict=True)),
        ]
        for index, (center, *cells) in enumerate(zip(centers, *leading.values(), strict=True))
    ]
    screen.table(["cluster", *leading, *names], rows)


def show_peaks(screen: Screen, peaks: Sequence[Peak], centers: Floats, dataset: Dataset) -> None:
    leading = {"potential": [f"{peak.potential:.8g}" for peak in peaks]}
    if peaks[0].row is not None:
        leading["row"] = [str(peak.row) for peak in peaks]
    screen.say()
    screen.say(
        (
            f"{counted(len(peaks), 'center')} from {counted(dataset.statistics.n_rows, 'row')}",
            "bold",
        )
    )
    _show_centers(screen, leading, dataset.columns, centers, dataset.statistics.deviation)


def show_run(screen: Screen, model: Model, summary: Mapping[str, Any], folder: Path | None) -> None:
    assert model.training is not None
    fitted, left_out = summary["rows_fitted"], summary["rows"] - summary["rows_fitted"]
    screen.say()
    screen.say(
        (f"{counted(model.k, 'cluster')} in {counted(fitted, 'row')}", "bold"),
        f"; m = {model.m:g}, scale {model.scaling.name}",
        ", ellipsoids" * (model.shapes is not None),
    )
    leading = {"rows": [f"{size:,}" for size in summary["sizes"]]}
    if "moved" in summary:
        leading["moved"] = [f"{distance:.3g}" for distance in summary["moved"]]
    _show_centers(screen, leading, model.columns, model.centers, model.training.deviation)
    screen.say()

    if constant := [
        n for n, used in zip(model.columns, model.scaling.used, strict=True) if not used
    ]:
        screen.say(f"Constant, so left out of the distances: {listed(constant)}.")
    if left_out:
        screen.say(
            f"Left out of the fit, for missing cells or a weight of 0: {counted(left_out, 'row')}."
        )
    if summary["outliers"]:
        noise = f", {summary['noise_rows']:,} of them noise" * (model.noise is not None)
        screen.say(f"{counted(summary['outliers'], 'outlier')}{noise}.")
    lone = [str(index) for index, size in enumerate(summary["sizes"]) if size <= LONE_ROWS]
    if lone and model.noise is None and fitted >= USUAL_ROWS * model.k:
        screen.warn(
            f"Cluster {listed(lone)} holds {LONE_ROWS} rows or fewer. "
            "If those are mistakes, mend them or add --noise."
        )
    stopped = STOPPED[summary["stopped_by"]].format(counted(summary["iterations"], "iteration"))
    screen.say(f"{stopped}. E = {summary['error']:.6g}.")
    indices = {
        "Fuzzy silhouette": "fuzzy_silhouette",
        "partition coefficient": "partition_coefficient",
    }
    if summary["indices"]["fuzzy_silhouette"] is not None:
        figures = ", ".join(
            f"{label} {summary['indices'][key]:.2f}" for label, key in indices.items()
        )
        screen.say(f"{figures} (1 is best).")
    if folder:
        screen.say("Wrote ", (f"{folder}/", "bold"), (f"  Next: fcm explain {folder}", "dim"))


def show_assignment(screen: Screen, model: Model, tally: Tally) -> None:
    placed = int(tally.sizes.sum())
    unplaced = f"; {tally.n_rows - placed:,} unassigned for missing cells" * (placed < tally.n_rows)
    screen.say((f"{counted(tally.n_rows, 'row')}", "bold"), unplaced)
    if tally.n_rows and (empty := np.flatnonzero(tally.statistics.seen == 0).tolist()):
        screen.warn(f"Empty in every row: {listed([model.columns[index] for index in empty])}.")
    elif not tally.n_rows:
        screen.warn("The table has no rows.")
    elif 2 * placed <= tally.n_rows:
        screen.warn(f"Only {placed:,} of {counted(tally.n_rows, 'row')} could be assigned.")
    if not placed:
        return
    names = [*map(str, range(model.k)), *["noise"] * (model.noise is not None)]
    columns = {
        "cluster": names,
        "rows": [f"{size:,}" for size in tally.sizes],
        "share": [percent(size / placed) for size in tally.sizes],
    }
    if model.training is not None:
        shares = model.training.shares
        columns["in training"] = [*map(percent, shares), percent(max(0, 1 - shares.sum()))]
    screen.table(list(columns), list(zip(*columns.values(), strict=False)))
    if tally.weak:
        screen.say(f"{counted(tally.weak, 'row')} under --min-membership, left without a cluster.")
    if model.training is not None:
        screen.say(f"{counted(tally.outliers, 'outlier')} ({percent(tally.outliers / placed)}).")
        _show_drift(screen, model, tally)


def _show_drift(screen: Screen, model: Model, tally: Tally) -> None:
    """Name the columns whose mean has moved far, and by more than chance would move it."""
    assert model.training is not None
    then, now = model.training, tally.statistics
    allowed = then.deviation * np.maximum(FAR_MEAN, SURE_MEAN / np.sqrt(np.maximum(now.seen, 1)))
    moved = np.abs(now.mean - then.mean)
    drifted = np.flatnonzero((now.seen > 0) & (moved > allowed + 1e-12 * np.abs(then.mean)))
    drifted = drifted[np.argsort(allowed[drifted] / moved[drifted])]
    for index in drifted[:DRIFTS_SHOWN]:
        before = figure(then.mean[index], then.deviation[index], 3)
        after = figure(now.mean[index], now.deviation[index] or then.deviation[index], 3)
        screen.warn(
            f"The mean of {model.columns[index]} has moved far: {after}, from {before} in training."
        )
    if len(drifted) > DRIFTS_SHOWN:
        screen.warn(f"So have the means of {counted(len(drifted) - DRIFTS_SHOWN, 'more column')}.")
