"""What every call runs inside: its threads, its open inputs and outputs, and its warnings."""

import inspect
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import numpy as np

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import (
    FcmError,
    FcmWarning,
    Message,
    OptionError,
    counted,
    how_to_add,
    listed,
)
from fcm_cli.core.events import Choice, Event, OnEvent, WarningEvent
from fcm_cli.core.machine import usable_cores
from fcm_cli.core.option_base import Options
from fcm_cli.core.options import FitOptions, JobOptions, ReadOptions
from fcm_cli.core.parallel import threads
from fcm_cli.core.prepare.preparation import Preparation
from fcm_cli.io.backends.backend import Backend, LocalBackend
from fcm_cli.io.formats.frame import Frame, as_frame
from fcm_cli.io.formats.open import Input, open_table
from fcm_cli.io.formats.pixels import Pixels
from fcm_cli.io.formats.streams import STDIN
from fcm_cli.io.images.arrays import is_image
from fcm_cli.io.results.traces import Trace
from fcm_cli.io.results.write import Sink, write_pieces
from fcm_cli.io.results.xlsx import check_fits_a_sheet
from fcm_cli.io.store.destinations import TABLES, checked_output, table_format
from fcm_cli.io.store.run_files import is_named_as_in_a_run
from fcm_cli.io.store.staging import output
from fcm_cli.io.tables.table import Table

Data = Any  # a path, a list of paths, a frame or an array
Destination = str | PathLike[str] | IO[bytes]
F = TypeVar("F", bound=Callable[..., Any])

PICTURES = ("png", "svg")

WriteTrace = Callable[[Trace, Preparation], None]


def takes_options(group: type[Options]) -> Callable[[F], F]:
    """Show the group's options in place of `**options`, for `help` and for completion."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        options = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in group.declared()
            if name not in signature.parameters
        ]
        cast(Any, function).__signature__ = signature.replace(parameters=own + options)
        return function

    return decorate


def source_of(data: Data, name: str = "data", as_image: bool = False) -> Input:
    """A path as text, several as a tuple, an image's array as it is, and all else as a frame."""
    if isinstance(data, str | PathLike):
        return os.path.expanduser(data)
    if isinstance(data, list | tuple) and data and all(isinstance(p, str | PathLike) for p in data):
        return tuple(map(os.path.expanduser, data)) if len(data) > 1 else source_of(data[0])
    if isinstance(data, np.ndarray) and is_image(data, as_image):
        return data
    return data if isinstance(data, Frame) else as_frame(name, data)


def with_columns_of(source: Input, columns: Sequence[str], named: bool = True) -> Input:
    """Where the frame's columns or the model's are not `named`, they match by position."""
    if not isinstance(source, Frame) or set(columns) <= set(source.names):
        return source
    own = [each.name for each in source.columns if each.role != "index"]
    if named and not source.is_array and own != list(map(str, range(len(own)))):
        return source
    if len(own) != len(columns):
        found = counted(len(own), "column")
        raise FcmError(
            f"{source.name} has {found}, which go by position, and the model has {len(columns)}."
        )
    return source.renamed(columns)


def _as_in_fit(table: Table, bands: Sequence[str], has_bias: bool, on_event: OnEvent) -> Table:
    """An image with a model's names for its bands, and less its bias field."""
    if not isinstance(pixels := table.source, Pixels):
        if has_bias:
            problem = f"{table.name} is not an image, so no bias field is taken out of it."
            on_event(WarningEvent(problem))
        return table
    if bands and len(bands) != len(pixels.bands):
        raise FcmError(
            f"{table.name} has {counted(len(pixels.bands), 'band')}, and the model's image had "
            f"{len(bands)} ({listed(bands, 6)}).",
            "`band` adds those of another file." if len(bands) > len(pixels.bands) else "",
        )
    is_named_alike = set(map(str.casefold, bands)) == set(map(str.casefold, pixels.bands))
    if not is_named_alike and pixels.first.order_of(bands):
        on_event(
            Choice("bands", f"{listed(pixels.bands, 6)} as {listed(bands, 6)}, by position", "")
        )
        pixels = replace(pixels, bands=bands)
    if has_bias:
        pixels = pixels.corrected(on_event)
    if pixels is table.source:
        return table
    changed = Table(pixels, table.options)
    changed.files = table.files
    return changed


def path_of(path: str | PathLike[str]) -> Path:
    """With `~` expanded, as a shell would have."""
    return Path(os.path.expanduser(path))


def paths_among(*sources: object) -> list[str]:
    """The inputs that are files, which no output may replace, whatever the folder is by then."""
    given = chain.from_iterable(each if isinstance(each, tuple) else [each] for each in sources)
    paths = (os.path.expanduser(each) for each in given if isinstance(each, str | PathLike))
    return [path if path == STDIN else os.path.abspath(path) for path in paths]


def layers_of(options: ReadOptions) -> tuple[object, ...]:
    """The mask and the further bands of an image, which are inputs too."""
    return options.mask, *options.band


@dataclass(frozen=True)
class Job:
    """One API call's options and callback. Whatever it opens stays open until the call ends."""

    options: JobOptions
    on_event: OnEvent
    stack: ExitStack

    def open_table(self, source: Input, reread: bool = False, model: Model | None = None) -> Table:
        """Open a table, and report what was detected in it. For a model, read it as its own was."""
        options = self.options
        if model:
            source = with_columns_of(source, model.table_columns, model.named)
            if options.na is None:
                options = replace(options, na=model.preparation.codes.declared)
        table = self.stack.enter_context(open_table(source, options, reread))
        for choice in table.choices:
            self.on_event(choice)
        if options.given.get("bias_field") and not table.is_image:
            raise OptionError(f"{table.name} is read as a table.", "`bias_field` is for images.")
        has_bias = options.given.get("bias_field", model and model.options.bias_field)
        return _as_in_fit(table, model.bands if model else (), bool(has_bias), self.on_event)

    def open_backend(self, source: Input, earlier: Model | None = None) -> Backend:
        """A table to fit, wherever the options put its rows."""
        table, options = self.open_table(source, True, earlier), self.options
        if not isinstance(options, FitOptions):
            return LocalBackend(table, None, self.on_event)
        if options.scheduler is None:
            return LocalBackend(table, options.memory, self.on_event)
        try:
            from fcm_cli.io.backends.dask import dask_backend
        except ImportError as error:
            advice = f"`scheduler` needs the extra 'dask'. {how_to_add('dask')}"
            raise FcmError("", advice) from error
        n_threads = options.threads or usable_cores()
        return self.stack.enter_context(
            dask_backend(table, options.scheduler, n_threads, self.on_event)
        )

    def open_rows_to_label(self, source: Input, form: str, model: Model | None = None) -> Table:
        """A table whose rows will be written again, in this format."""
        reread = form == "xlsx" or bool(model and model.smoothing.smooth)
        table = self.open_table(source, reread, model)
        if form == "xlsx":
            check_fits_a_sheet(table)
        return table


@contextmanager
def job(options: JobOptions, on_event: OnEvent | None) -> Iterator[Job]:
    """Set up one call's threads. Without a callback, warnings become Python's own at the end."""
    heard: list[Message] = []

    def collect(event: Event) -> None:
        if isinstance(event, WarningEvent):
            heard.append(event)

    with threads(options.threads), ExitStack() as stack:
        yield Job(options, on_event or collect, stack)
    for message in heard:
        warnings.warn(message.worded(), FcmWarning, stacklevel=_outside_fcm())


def _outside_fcm() -> int:
    """The stack level of the user's own call."""
    frames = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1))
    )
    return next(
        (n for n, name in enumerate(frames, 1) if not name.startswith(("fcm_cli", "contextlib"))), 1
    )


def output_to(
    out: Destination, form: str, inputs: Sequence[str], rows_from: Sequence[str] = ()
) -> AbstractContextManager[IO[bytes]]:
    """A stream as it is, or a file that may be written in this form."""
    return (
        checked_output(path_of(out), form, inputs, rows_from)
        if isinstance(out, str | PathLike)
        else output(out)
    )


@contextmanager
def table_output(
    out: Destination | None,
    rows_from: Sequence[str],
    other_inputs: Sequence[str] = (),
    wanted: str | None = None,
) -> Iterator[tuple[Sink, str]]:
    """Where a table goes, and its format: that `wanted`, or a file's by its ending, or CSV."""
    if out is None:
        yield [], "memory"
        return
    form = wanted or (table_format(path_of(out)) if isinstance(out, str | PathLike) else "csv")
    with output_to(out, form, [*rows_from, *other_inputs], rows_from) as file:
        yield file, form


@contextmanager
def trace_output(
    target: str | PathLike[str], inputs: Sequence[str | Path], out: Path | None
) -> Iterator[WriteTrace]:
    """Check the file before the work. It appears when the block succeeds."""
    form = table_format(path := path_of(target), (*TABLES, *PICTURES))
    is_in_out = out is not None and path.resolve().parent == out.resolve()
    if out and (path.resolve() == out.resolve() or (is_in_out and is_named_as_in_a_run(path.name))):
        raise OptionError("", "`trace` needs a file of its own: `out` would replace this one.")
    with checked_output(path, form, inputs, rows_from=inputs) as file:

        def write(trace: Trace, preparation: Preparation) -> None:
            if form in PICTURES:
                from fcm_cli.report.figures import steps  # Matplotlib is slow to import

                file.write(steps.picture(trace, preparation, form))
            else:
                write_pieces(file, trace.tables(preparation), form)

        yield write
