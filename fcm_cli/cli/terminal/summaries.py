"""The summaries that `init`, `fit` and `assign` end with."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fcm_cli.api.peaks import Peaks
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import counted, listed
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.io.results.memberships import Tally
from fcm_cli.io.store.summary import Summary
from fcm_cli.report.drift_text import training_shares
from fcm_cli.report.explanation import outliers_line, settings_line, stability_line
from fcm_cli.report.words import figure, percent

STOPPED = {
    "tol": "The final fit converged in {}",
    "stop-below": "Stopped after {}: E is under --stop-below",
    "max-iter": "Stopped after {}, at --max-iter",
}


def _show_centers(
    screen: Screen,
    leading: Mapping[str, Sequence[str]],
    encoding: Encoding,
    centers: Floats,
    spreads: Floats,
) -> None:
    """Print the centers after the `leading` columns. A category shows its commonest level."""
    header, cells = ["cluster", *leading], [list(map(str, range(len(centers)))), *leading.values()]
    apart = np.ptp(centers, axis=0)  # one wild value must not round the centers together
    spreads = np.where(apart > 0, np.clip(apart, spreads / 1000, spreads), spreads)
    for place, index in enumerate(encoding.numbers):
        header.append(encoding.columns[index])
        cells.append([figure(value, spreads[place], digits=3) for value in centers[:, place]])
    end = len(encoding.numbers)
    for index, category in encoding.categories.items():
        shares = centers[:, end : end + len(category.names)]
        end += len(category.names)
        header.append(encoding.columns[index])
        cells.append([f"{category.names[row.argmax()]} {row.max():.0%}" for row in shares])
    screen.table(header, list(zip(*cells, strict=True)))


def show_peaks(screen: Screen, found: Peaks) -> None:
    """Print the centers that `init` found, with each one's potential and any row number."""
    peaks, statistics = found.peaks, found.prepared.dataset.statistics
    leading = {"potential": [f"{peak.potential:.8g}" for peak in peaks]}
    if peaks[0].row is not None:
        leading["row"] = [str(peak.row) for peak in peaks]
    screen.say()
    screen.say(
        (f"{counted(len(peaks), 'center')} from {counted(statistics.n_rows, 'row')}", "bold")
    )
    encoding = found.prepared.preparation.encoding
    spreads = encoding.readable_spreads(statistics.mean, statistics.deviation)
    _show_centers(screen, leading, encoding, found.centers.values, spreads)


def show_run(screen: Screen, model: Model, summary: Summary, folder: Path | None) -> None:
    """Print a fit's centers and sizes, the rows left out, its quality and where it was written."""
    assert model.training is not None
    left_out = summary.rows - summary.rows_fitted - summary.wild_rows
    screen.say()
    screen.say(
        (f"{counted(model.k, 'cluster')} in {counted(summary.rows_labelled, 'row')}", "bold"),
        f"; {settings_line(model)}. Their centers:",
    )
    leading = {"name": list(model.names)} if model.names else {}
    leading["rows"] = [f"{size:,}" for size in summary.sizes]
    if summary.moved:
        leading["moved"] = [f"{distance:.3g}" for distance in summary.moved]
    spreads = model.encoding.readable_spreads(model.training.mean, model.training.deviation)
    _show_centers(screen, leading, model.encoding, model.centers, spreads)
    screen.say()

    if constant := [
        n
        for n, used in zip(model.encoding.encoded_names, model.scaling.used, strict=True)
        if not used
    ]:
        screen.say(f"Constant, so left out of the distances: {listed(constant)}.")
    if left_out:
        why = "missing cells" if model.encoding.row_scale == "none" else "flat rows, missing cells"
        screen.say(f"Left out of the fit, for {why} or a weight of 0: {counted(left_out, 'row')}.")
    if summary.outliers:
        screen.say(f"{outliers_line(summary)}.")
    if summary.weak_rows:
        screen.say(
            f"{counted(summary.weak_rows, 'row')} under --min-membership, left without a cluster."
        )
    if summary.moved_rows:
        _show_moved_rows(screen, model, summary.moved_rows)
    if summary.stability and model.k > 1:
        screen.say(stability_line(summary.stability))
    stopped = STOPPED[summary.stopped_by].format(counted(summary.iterations, "iteration"))
    screen.say(f"{stopped}. E = {summary.error:.6g}.")
    indices = {
        "Fuzzy silhouette": "fuzzy_silhouette",
        "partition coefficient": "partition_coefficient",
    }
    if summary.indices["fuzzy_silhouette"] is not None:
        figures = ", ".join(f"{label} {summary.indices[key]:.2f}" for label, key in indices.items())
        screen.say(f"{figures} (1 is best).")
    if folder:
        screen.say("Wrote ", (f"{folder}/", "bold"), (f"  Next: fcm explain {folder}", "dim"))


def _show_moved_rows(screen: Screen, model: Model, moved_rows: list[list[int]]) -> None:
    screen.say("Rows by their earlier cluster, and their new one:")
    rows = [[str(old), *(f"{n:,}" for n in counts)] for old, counts in enumerate(moved_rows)]
    screen.table(["earlier", *map(model.title, range(model.k))], rows)


def show_assignment(screen: Screen, model: Model, tally: Tally) -> None:
    """Print each cluster's share of the new rows beside that in training, and the outliers."""
    unplaced = tally.n_rows - tally.placed
    note = f"; {unplaced:,} unassigned for missing cells" if unplaced else ""
    screen.say((counted(tally.n_rows, "row"), "bold"), note)
    if not tally.placed:
        return
    names = list(map(model.title, range(model.k)))
    if model.noise is not None:
        names.append("noise")
    columns = {
        "cluster": names,
        "rows": [f"{size:,}" for size in tally.sizes],
        "share": [percent(size / max(1, tally.sizes.sum())) for size in tally.sizes],
    }
    if before := training_shares(model):
        columns["in training"] = list(map(percent, before))
    screen.table(list(columns), list(zip(*columns.values(), strict=False)))
    if tally.weak:
        screen.say(f"{counted(tally.weak, 'row')} under --min-membership, left without a cluster.")
    if model.training is not None:
        screen.say(
            f"{counted(tally.outliers, 'outlier')} ({percent(tally.outliers / tally.placed)})."
        )
    if tally.wild:
        given = "the nearest" if model.labels_wild else "no"
        screen.say(f"{counted(tally.wild, 'row')} far from all training rows got {given} cluster.")
