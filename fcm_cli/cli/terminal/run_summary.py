"""The summary that `fit` and `auto-k` end with. Without -v, it fits on one screen."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from rich.cells import cell_len, set_cell_size

from fcm_cli.cli.terminal.console import Part, Screen
from fcm_cli.core.clustering.ladder import Rung
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.stability import SOLID
from fcm_cli.core.errors import counted, listed
from fcm_cli.core.options import INDICES
from fcm_cli.core.search.count.answer import KChoice
from fcm_cli.io.store.summary import Summary
from fcm_cli.report.count_text import chart_rows, coarser_lines, count_lines, ladder_of, split_text
from fcm_cli.report.explanation import (
    method_line,
    outliers_line,
    relabelled_line,
    stability_line,
    why_left_out,
)
from fcm_cli.report.measures import DIFFERS, NOTABLE, FeatureTable, Measure
from fcm_cli.report.words import amount, percent, printable, shortened, shortened_name

STOPPED = {
    "tol": "Converged in {}",
    "stop-below": "Stopped after {}: E is under --stop-below",
    "max-iter": "Stopped after {}, at --max-iter",
}
FEWEST_LINES, MOST_FEATURES, MOST_VERBOSE = 4, 8, 200  # of the table
NAME_CHARS = 30

BAR_WIDTH = 20
SHORT_NAMES = dict(
    zip(
        INDICES,
        ("PC", "MPC", "entropy", "Xie-Beni", "Fukuyama", "silhouette", "FPI", "NCE"),
        strict=True,
    )
)


def show_run(screen: Screen, model: Model, summary: Summary, folder: Path | None) -> None:
    """Print a fit's clusters by their most telling columns, and any doubts about them."""
    table = FeatureTable.from_model(model, summary)
    notes = list(_notes(model, summary, screen.verbose))
    ending: list[Part] = [
        "Wrote ",
        (f"{folder}/", "bold"),
        (f"  Next: fcm explain {folder}", "dim"),
    ]
    answer = f"{counted(model.k, 'cluster')} in {counted(summary.rows_labelled, summary.noun)}"
    method = f"; {method_line(model)}" if screen.verbose else ""
    columns = _columns(table, screen.verbose)
    what = f". Their {table.meaning}" if columns else ""
    what += "" if screen.verbose else " (-v shows more)"
    screen.say((answer, "bold"), f"{method}{what}:")

    below = [*notes, *(f"Warning: {warning}" for warning in summary.warnings)]
    room = screen.lines_left - sum(map(screen.height, below))
    if folder:
        room -= screen.height(*ending)
    room = MOST_VERBOSE if screen.verbose else max(room, FEWEST_LINES)
    _show_clusters(screen, _leading(table, summary), list(map(table.measure, columns)), room)
    for note in notes:
        screen.say(note)
    if summary.moved_rows and screen.verbose:
        screen.say("Rows by their earlier cluster, and their new one:")
        rows = [[str(old), *(f"{n:,}" for n in row)] for old, row in enumerate(summary.moved_rows)]
        screen.table(["earlier", *map(model.title, range(model.k))], rows)
    if folder:
        screen.say(*ending)


def _columns(table: FeatureTable, verbose: bool) -> list[int]:
    """The readable columns to show, the most telling first."""
    every = range(table.means.shape[1])
    if verbose:
        return list(dict.fromkeys([*(() if table.is_series else table.telling()), *every]))[
            :MOST_VERBOSE
        ]
    columns = [] if table.model.is_embedding else (table.telling() or list(every))[:MOST_FEATURES]
    return sorted(columns) if table.is_series else columns


def _leading(table: FeatureTable, summary: Summary) -> list[list[Part]]:
    """The lines above the features: each has its name, and a cell for each cluster and for all."""
    model = table.model
    titles = (shortened(model.title(cluster), NAME_CHARS) for cluster in range(model.k))
    lines: list[list[Part]] = [
        ["cluster", *titles, "all"],
        [f"{summary.noun}s", *(f"{size:,}" for size in (*summary.sizes, sum(summary.sizes)))],
        ["weighted share" if model.weights else "share", *map(percent, table.shares), ""],
    ]
    if summary.image and summary.image.unit:
        sizes = summary.image.sizes[: model.k]
        lines.insert(2, [summary.image.unit, *map(amount, [*sizes, sum(sizes)])])
    if summary.moved_rows:
        rows = np.transpose(summary.moved_rows)
        sources = (f"{n.argmax()} ({percent(n.max() / n.sum())})" if n.any() else "-" for n in rows)
        lines.append(["earlier cluster", *sources, ""])
    return lines


def _show_clusters(
    screen: Screen, leading: list[list[Part]], measures: Sequence[Measure], room: int
) -> None:
    """A column for each cluster, or a line if that shows more of them. `room` counts lines."""
    lines = leading + [_cells(measure) for measure in measures]
    turned = [list(line) for line in zip(*lines, strict=True)]
    n_columns, shown = max(2, screen.columns_that_fit(turned)), lines[: max(room, len(leading) + 1)]
    is_turned_fuller = len(turned) <= room and n_columns > len(shown)
    if screen.columns_that_fit(shown) == len(lines[0]) and not is_turned_fuller:
        width = max(cell_len(str(line[0])) for line in shown)
        header, *rows = ([set_cell_size(str(line[0]), width), *line[1:]] for line in shown)
        screen.table(header, rows, most_rows=len(rows))
        return
    header, *rows = (line[:n_columns] for line in turned)
    if len(rows) < room:
        screen.table(header, rows, most_rows=room)
    else:
        screen.table(header, rows[: room - 2], most_rows=room)
        screen.say((f" and {counted(len(rows) - room + 1, 'more cluster')}", "dim"))


def _cells(measure: Measure) -> list[Part]:
    def style(score: float) -> str:
        if abs(score) < DIFFERS or not measure.is_signed:
            return ""
        colour = "yellow" if score > 0 else "blue"
        return f"{colour} bold" if abs(score) >= NOTABLE else colour

    cells = ((measure.brief(at), style(score)) for at, score in enumerate(measure.scores.tolist()))
    return [shortened_name(printable(measure.name), NAME_CHARS), *cells, measure.brief(-1)]


def _notes(model: Model, summary: Summary, verbose: bool) -> Iterator[str]:
    if rows := " ".join(_rows_set_aside(model, summary)):
        yield rows
    if summary.changed is not None:
        share = percent(summary.changed) if summary.changed else "None"
        yield f"{share} of the {summary.noun}s changed cluster."
    if summary.relabelled_rows is not None:
        yield relabelled_line(summary.relabelled_rows, summary.rows_labelled)
    if summary.stability and model.k > 1 and summary.structure != "none":
        has_ladder = summary.auto_k and ladder_of(summary.auto_k)  # which gives the stability
        if verbose or not has_ladder or min(summary.stability) < SOLID:
            yield stability_line(summary.stability, model, verbose)
    stopped = STOPPED[summary.stopped_by].format(counted(summary.iterations, "iteration"))
    if summary.search_iterations:
        stopped += f"; the search before took {summary.search_iterations:,}"
    if verbose or summary.stopped_by != "tol":
        yield f"{stopped}. E = {summary.error:.6g}."
    indices = (
        f"{name.replace('_', ' ')} {value:.4g}"
        for name, value in summary.indices.items()
        if value is not None
    )
    if verbose and (text := ", ".join(indices)):
        yield f"Indices: {text}."


def _rows_set_aside(model: Model, summary: Summary) -> Iterator[str]:
    if summary.image and summary.image.left_out:
        pixels = counted(summary.image.left_out, "pixel")
        yield f"Left out, as masked or without data: {pixels}, labelled {summary.image.no_data}."
    if constant := list(compress(model.encoding.encoded_names, ~model.scaling.used)):
        yield f"Constant, so left out of the distances: {listed(constant, 3)}."
    if summary.mostly_empty:
        yield f"Mostly empty: {listed(summary.mostly_empty, 3)}."
    if left_out := summary.rows - summary.rows_fitted - summary.wild_rows:
        yield f"Left out of the fit, for {why_left_out(model)}: {counted(left_out, summary.noun)}."
    if summary.outliers:
        yield f"{outliers_line(summary)}."
    if summary.weak_rows:
        weak = counted(summary.weak_rows, summary.noun)
        yield f"{weak} under --min-membership, left without a cluster."


def show_count(screen: Screen, count: KChoice, model: Model, command: Callable[[int], str]) -> None:
    """Print the answer and the other values of k. `command` spells the fit of one of those."""
    first_line, *others = count_lines(count)
    screen.say((first_line, "bold"))
    if count.m:
        _show_k_by_m(screen, count)
        screen.new_screen()
    elif ladder := ladder_of(count):
        _show_ladder(screen, ladder, count, model)
        ks = [rung.k for rung in ladder if rung.k != count.k]
        if other := count.runner_up or next((k for k in ks if k > count.k), None):
            screen.say_unbroken(("For another k: ", "dim"), command(other))
    elif count.method == "sweep" or (screen.verbose and count.method != "auto"):
        header, rows = _sweep_table(count) if count.method == "sweep" else _chart(screen, count)
        if not screen.verbose:
            rows = [row for row in rows if abs(int(row[0]) - count.k) <= 1]
        chosen = next((at for at, row in enumerate(rows) if row[0] == str(count.k)), None)
        screen.table(header, rows, chosen, most_rows=len(rows))
    for line in others if screen.verbose else coarser_lines(count):
        screen.say(line)


def _show_ladder(screen: Screen, ladder: list[Rung], count: KChoice, model: Model) -> None:
    header = ["k", "explained", "smallest", "stability", "what splits off"]
    rows = [
        [
            str(rung.k),
            percent(rung.explained),
            percent(rung.smallest),
            "-" if rung.steadiness is None else f"{rung.steadiness:z.2f}",
            printable(split_text(rung, model)),
        ]
        for rung in ladder
    ]
    chosen = next((at for at, rung in enumerate(ladder) if rung.k == count.k), None)
    screen.table(header, rows, chosen, ends_in_words=True)


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def _sweep_table(count: KChoice) -> tuple[list[str], list[list[str]]]:
    """The index that decided comes first, so that a narrow screen shows it."""
    names = list(dict.fromkeys([count.criterion, *INDICES]))
    rows = [[str(row["k"]), *(_cell(row[name]) for name in names)] for row in count.by_k]
    return ["k", *map(SHORT_NAMES.__getitem__, names)], rows


def _show_k_by_m(screen: Screen, count: KChoice) -> None:
    """A table for the index that decided, for FPI and NCE, and with -v for all others."""
    figures = {(row["k"], row["m"]): row for row in count.by_k}
    ks, ms = (sorted(set(each)) for each in zip(*figures, strict=True))
    for name in dict.fromkeys(
        [count.criterion, "fpi", "nce", *(INDICES if screen.verbose else ())]
    ):
        header = [SHORT_NAMES[name], *(f"m = {m:g}" for m in ms)]
        rows = [[f"k = {k}", *(_cell(figures[k, m][name]) for m in ms)] for k in ks]
        is_decisive = name == count.criterion and count.k in ks
        screen.table(header, rows, ks.index(count.k) if is_decisive else None, most_rows=len(rows))


def _chart(screen: Screen, count: KChoice) -> tuple[list[str], list[list[str]]]:
    """The scores of a textbook method, against that of its answer."""
    scores = dict(chart_rows(count))
    low, high = min(scores.values()), max(scores.values())
    mark, rows = "#" if screen.console.options.ascii_only else "▇", []
    for k, score in scores.items():
        bar = mark * round(BAR_WIDTH * (score - low) / (high - low or 1))
        rows.append([str(k), bar.ljust(BAR_WIDTH), f"{score - scores.get(count.k, 0):+,.0f}"])
    return ["k", "", "score"], rows
