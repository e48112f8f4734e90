"""Starting centers, as `fcm init` finds them."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from fcm_cli.api.job import (
    Data,
    Destination,
    job,
    layers_of,
    path_of,
    paths_among,
    source_of,
    table_output,
    trace_output,
)
from fcm_cli.core.clustering.plan import Centers, peak_centers
from fcm_cli.core.events import Choice, Event, OnEvent, Peak
from fcm_cli.core.options import InitOptions, PrepareOptions
from fcm_cli.core.prepare.preparation import Prepared, prepare
from fcm_cli.io.backends.backend import read_dataset
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.select import select
from fcm_cli.io.results.centers import centers_table
from fcm_cli.io.results.traces import Trace
from fcm_cli.io.results.write import write_table


@dataclass(frozen=True)
class Peaks:
    """The centers in the order found, with their potentials."""

    prepared: Prepared
    centers: Centers
    peaks: list[Peak]


def find_centers(
    data: Data,
    method: str,
    *,
    out: Destination,
    on_event: OnEvent,
    trace: Path | None = None,
    **given: Any,
) -> Peaks:
    """Find centers by mountain or subtractive grouping, and write their table to `out`."""
    options = InitOptions.parse(given)
    preparing = PrepareOptions.from_given(options.given)  # whose scale is `auto` by default
    source = source_of(data, as_image=options.image)
    inputs = paths_among(source, layers_of(options))
    peaks, steps = list[Peak](), Trace(method)

    def collect(event: Event) -> None:
        steps(event)
        if not (isinstance(event, Choice) and event.topic == "scale"):  # peaks have their own
            on_event(event)
        if isinstance(event, Peak):
            peaks.append(event)

    with job(options, on_event) as current, table_output(out, inputs) as (file, form):
        beside = path_of(out) if isinstance(out, str | PathLike) else None
        write_trace = trace and current.stack.enter_context(trace_output(trace, inputs, beside))
        backend = current.open_backend(source)
        selection = select(backend.table, options, Ranking(options.order), on_event)
        dataset = read_dataset(backend, selection, options.missing, options.seed, on_event)
        prepared = prepare(dataset, preparing, collect)
        if "scale" not in options.given:
            on_event(Choice("scale", f"{options.scale}, in which the widths are measured", "scale"))
        centers = peak_centers(prepared, method, options, collect)
        write_table(file, centers_table(centers.columns, centers.values), form)
        if write_trace:
            write_trace(steps, prepared.preparation)
    return Peaks(prepared, centers, peaks)
