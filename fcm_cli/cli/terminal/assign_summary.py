"""The summary that `assign` ends with."""

from fcm_cli.cli.terminal.console import Screen
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import counted
from fcm_cli.io.results.memberships import Tally
from fcm_cli.report.drift_text import training_shares
from fcm_cli.report.words import percent


def show_assignment(screen: Screen, model: Model, tally: Tally) -> None:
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
        screen.say(f"{counted(tally.wild, 'row')} far from all training rows got no cluster.")
