"""The summaries that `init` and `assign` end with."""

from collections.abc import Mapping, Sequence

import numpy as np

from fcm_cli.api.peaks import Peaks
from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.arrays import Floats
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import counted
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.io.results.memberships import Tally
from fcm_cli.report.drift_text import training_shares
from fcm_cli.report.explanation import relabelled_line
from fcm_cli.report.words import figure, percent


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
    for at, index in enumerate(encoding.numbers):
        header.append(encoding.columns[index])
        cells.append([figure(value, spreads[at], digits=3) for value in centers[:, at]])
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


def show_assignment(screen: Screen, model: Model, tally: Tally) -> None:
    """Print each cluster's share of the new rows beside that in training, and the outliers."""
    counts, unplaced = tally.counts, tally.n_rows - tally.placed
    note = f"; {unplaced:,} unassigned for missing cells" if unplaced else ""
    screen.say((counted(tally.n_rows, "row"), "bold"), note)
    if not tally.placed:
        return
    names = list(map(model.title, range(model.k)))
    if model.noise is not None:
        names.append("noise")
    columns = {
        "cluster": names,
        "rows": [f"{size:,}" for size in counts.sizes],
        "share of rows": [percent(size / max(1, counts.sizes.sum())) for size in counts.sizes],
    }
    if before := training_shares(model):
        columns["in training"] = list(map(percent, before))
    screen.table(list(columns), list(zip(*columns.values(), strict=False)))
    if model.smoothing.smooth:
        screen.say(relabelled_line(tally.relabelled, tally.placed))
    if counts.weak:
        screen.say(f"{counted(counts.weak, 'row')} under --min-membership, left without a cluster.")
    if model.training is not None:
        screen.say(
            f"{counted(counts.outliers, 'outlier')} ({percent(counts.outliers / tally.placed)})."
        )
    if tally.wild:
        given = "the nearest" if model.labels_wild else "no"
        screen.say(f"{counted(tally.wild, 'row')} far from all training rows got {given} cluster.")
