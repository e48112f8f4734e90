"""`fit` and `auto_k`: from a table to clusters."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import IO, Any

from fcm_cli.api.fitting import Start, cluster_table
from fcm_cli.api.job import (
    Data,
    WriteTrace,
    job,
    layers_of,
    path_of,
    paths_among,
    source_of,
    takes_options,
    trace_output,
)
from fcm_cli.api.recorder import Recorder
from fcm_cli.api.run import Run
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import StartMemberships
from fcm_cli.core.errors import FcmError, OptionError
from fcm_cli.core.events import OnEvent, to_both
from fcm_cli.core.limits import MAX_CLUSTERS
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import STARTS, AutoKOptions, FitOptions, ReadOptions
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.backends.backend import Backend
from fcm_cli.io.formats.frame import Frame
from fcm_cli.io.formats.open import Input
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.formats.streams import STDIN, sha256_of
from fcm_cli.io.results.areas import ImageFigures
from fcm_cli.io.results.centers import read_centers, read_start
from fcm_cli.io.results.inputs import KeptColumns
from fcm_cli.io.results.maps import Legend
from fcm_cli.io.results.memberships import MembershipsWriter
from fcm_cli.io.results.traces import Trace
from fcm_cli.io.store.run_files import AREAS, PREVIEW, files_of, is_in_run
from fcm_cli.io.store.run_folder import new_run, refuse_foreign_maps
from fcm_cli.io.store.run_reader import read_clusters
from fcm_cli.io.store.staging import output
from fcm_cli.io.tables.table import Table


@takes_options(FitOptions)
def fit(
    data: Data,
    k: int | None = None,
    *,
    init: Any = "auto",
    out: str | PathLike[str] | None = None,
    memberships: bool | IO[bytes] = True,
    trace: str | PathLike[str] | None = None,
    listen: OnEvent | None = None,
    **options: Any,
) -> Run:
    """Cluster a table by fuzzy c-means, as `fcm fit` does.

    Args:
        data: A path or a list of them, a pandas, Polars or Arrow frame, or an array of numbers.
            An array of three or four axes is an image, with its bands last.
        k: The number of clusters. `auto_k` finds it.
        init: The name of a start; centers, as a frame, an array or a path; a frame or a path
            of memberships; or an earlier run, which is then refitted with its own options.
        out: A run folder to write. The memberships then stream into it, and are not held.
        memberships: False skips labelling the rows, unless there is an `out`. A binary stream
            gets them as a table.
        trace: A file for the steps: a table, or a .png or .svg picture.
        listen: Hears each choice, step and warning. By default only warnings are shown.
        **options: Those of the command, as in `max_iter=50` or `exclude=["id"]`.
    """
    is_named = isinstance(init, str) and init in STARTS
    parsed = FitOptions.parse(
        options | {"k": k, "init": init if is_named and init != "auto" else None}
    )
    if is_named and init != "subtractive" and k is None:
        raise OptionError("", "Give the number of clusters with `k`, or let auto-k find it.")
    start = None if is_named else init
    return _run("fcm fit", data, start, parsed, out, memberships, trace, listen)


@takes_options(AutoKOptions)
def auto_k(
    data: Data,
    *,
    out: str | PathLike[str] | None = None,
    memberships: bool | IO[bytes] = True,
    trace: str | PathLike[str] | None = None,
    listen: OnEvent | None = None,
    **options: Any,
) -> Run:
    """Find the number of clusters and fit them, as `fcm auto-k` does.

    The arguments are those of `fit`, without `k` and `init`. `run.summary["auto_k"]` has the
    reasons for the count.
    """
    if {"k", "init"} & options.keys():
        raise TypeError("auto_k finds k and the start by itself. To give them, use fit.")
    parsed = AutoKOptions.parse(options)
    if isinstance(parsed.m, tuple) and parsed.method != "sweep":
        raise OptionError("", "Several values of `m` need `method=sweep`.")
    if trace and parsed.method not in ("anneal", "density"):
        raise OptionError("", "Here `trace` needs `method=anneal` or `method=density`.")
    return _run("fcm auto-k", data, None, parsed, out, memberships, trace, listen)


def _run(
    command: str,
    data: Data,
    init: Any,
    options: FitOptions,
    out: str | PathLike[str] | None,
    memberships: bool | IO[bytes],
    trace: str | PathLike[str] | None,
    on_event: OnEvent | None,
) -> Run:
    """Check the outputs, fit, put the run in place, and only then write to any stream."""
    source = source_of(data, as_image=options.image)
    stream = None if isinstance(memberships, bool) else memberships
    form, folder = _format(options, stream), None if out is None else path_of(out)
    inputs = paths_among(source, layers_of(options))
    steps = Trace(options.given.get("method", "fit"))
    with job(options, on_event) as current:
        with _outputs(folder, form, trace, inputs, init) as (stage, write_trace):
            start = None if init is None else _start(init)  # only now, so that no name is lost
            heard = to_both(steps, current.on_event) if trace else current.on_event
            is_stored = bool(folder) or memberships is True
            recorder = Recorder(command, _arguments(source, init, start, options), heard, is_stored)

            earlier = start if isinstance(start, Model) else None
            backend = replace(current, on_event=recorder.on_event).open_backend(source, earlier)
            KeptColumns.from_table(backend.table, options.keep)  # fail before the work
            if stage:
                _check_output(backend, stage, options)
            files = backend.table.files if options.checksum and not options.scheduler else ()

            result = cluster_table(backend, options, start, recorder.on_event)
            if result.mismatch and folder and folder.resolve() == _folder_of(init):
                advice = "Check the table's units. To keep the result, give another `out`."
                raise FcmError(f"{result.mismatch} {folder} is left as it was.", advice)

            writer = MembershipsWriter.from_model(result.model, backend.table, options.keep)
            checksums = list(ordered_map(sha256_of, files))
            model, run_files = recorder.record(result, backend, writer, options, stage, checksums)
            if write_trace:
                if steps.method == "fit":
                    steps.renumber(result.model.clusters.centers)
                write_trace(steps, result.model.preparation)
        if stream:
            with output(stream) as file:
                form = "csv" if stream.isatty() else form
                writer.write_table(file, form, backend.table, current.on_event)
    inputs += paths_among(*files_of(str(folder))) if folder else []
    return Run(model, replace(run_files, folder=folder and folder.absolute()), inputs)


@contextmanager
def _outputs(
    folder: Path | None, form: str, trace: str | PathLike[str] | None, inputs: list[str], init: Any
) -> Iterator[tuple[Path | None, WriteTrace | None]]:
    """The run's staging folder and the trace's writer, for whichever of the two is asked for."""
    with ExitStack() as stack:
        stage, write_trace = None, None
        if folder:
            guarded = inputs if _is_a_run(init) else [*inputs, *paths_among(init)]
            stage = stack.enter_context(new_run(folder, f"memberships.{form}", guarded))
        if trace:
            earlier = [each for path in paths_among(init) for each in files_of(path)]
            write_trace = stack.enter_context(trace_output(trace, [*inputs, *earlier], folder))
        yield stage, write_trace


def _arguments(source: Input, init: Any, start: Start, options: FitOptions) -> Given:
    """For the log, from which `explain` later spells the command. The log leaves out None."""
    described = {"data": _described(source), "init": _described(init), **options.given}
    if isinstance(source, str | tuple):
        described["files"] = [source] if isinstance(source, str) else source
    return described | {
        "is_refit": isinstance(start, Model) or None,
        "is_from_memberships": isinstance(start, StartMemberships) or None,
        "mask": _described(options.mask),
        "band": list(map(_described, options.band)) or None,
    }


def _check_output(backend: Backend, stage: Path, options: FitOptions) -> None:
    backend.check_output(stage)
    if isinstance(pixels := backend.table.source, Pixels):
        if options.format:
            advice = "Leave out `format`. For a table of the pixels, use `print=memberships`."
            raise OptionError("An image's run has maps in the image's own format.", advice)
        # Any k may come. A set would have too many such names, and is checked again at the end.
        k = (options.k or 1) if pixels.is_set else MAX_CLUSTERS
        legend = Legend(k, not pixels.is_set, has_field=options.bias_field)
        names = ImageFigures.from_pixels(pixels, legend, 0, []).files
        refuse_foreign_maps(stage.parent, [*names, PREVIEW, AREAS])


def _described(source: object) -> str | None:
    """For the log: a path as it was given, and anything else by its kind."""
    if isinstance(source, str | PathLike):
        return os.fspath(source)
    if isinstance(source, tuple):
        return shlex.join(source)
    return None if source is None else f"<{type(source).__name__}>"


def _format(options: FitOptions, stream: object) -> str:
    form = options.memberships_form
    if options.scheduler and (form != "parquet" or stream):
        raise OptionError(
            "",
            "With `scheduler` the workers write memberships.parquet into `out`. "
            "Leave out `format` and `print=memberships`.",
        )
    return form


def _is_a_run(init: Any) -> bool:
    """A refit may replace its own run, but no other start: that could be centers set by hand."""
    return isinstance(init, str | PathLike) and (path_of(init).is_dir() or is_in_run(path_of(init)))


def _folder_of(init: Any) -> Path | None:
    """Where the earlier run of a refit lies."""
    if isinstance(init, Run):
        return init.folder and init.folder.resolve()
    path = path_of(init).resolve()
    return path if path.is_dir() else path.parent


def _start(init: Any) -> Start:
    if isinstance(init, Run):
        return init.model
    source = source_of(init, "init")
    if isinstance(source, Frame):
        table = Table(source, ReadOptions(skip_footer=0))
        return replace(read_centers(table), columns=()) if source.is_array else read_start(table)
    if not isinstance(source, str):
        raise OptionError("", "`init` takes one file, or an array of two axes.")
    if source != STDIN and not os.path.exists(source):
        raise OptionError(
            f"{source} is neither a file nor one of {', '.join(STARTS)}.", "Check `init`."
        )
    return read_clusters(source)[0]
