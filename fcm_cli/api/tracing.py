"""Writing a trace, as a table or as a picture."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from fcm_cli.api.job import path_of
from fcm_cli.core.errors import OptionError
from fcm_cli.core.prepare.preparation import Preparation
from fcm_cli.io.results.traces import Trace
from fcm_cli.io.results.write import write_pieces
from fcm_cli.io.store.destinations import TABLES, checked_output, table_format
from fcm_cli.io.store.run_files import is_named_as_in_a_run

PICTURES = ("png", "svg")

WriteTrace = Callable[[Trace, Preparation], None]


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
