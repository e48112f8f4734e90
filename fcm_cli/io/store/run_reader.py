"""Reading what a fit has left: a model or bare centers, and the rest of a run."""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from fcm_cli.core.clustering.describe import SlowFigures
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers, StartMemberships
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Event
from fcm_cli.core.options import ReadOptions
from fcm_cli.core.parallel import threads
from fcm_cli.io.formats.frame import as_frame
from fcm_cli.io.formats.open import open_table, table_from
from fcm_cli.io.formats.streams import STDIN, Stamp, display_name, open_data, read_bytes, stamp_of
from fcm_cli.io.results.areas import ImageFigures, folder_of
from fcm_cli.io.results.centers import read_start
from fcm_cli.io.results.inputs import HeldRows, KeptColumns
from fcm_cli.io.results.maps import HeldMaps, Legend, Maps
from fcm_cli.io.results.memberships import with_names
from fcm_cli.io.results.write import write_table
from fcm_cli.io.store.log import parse_log, parse_start
from fcm_cli.io.store.map_files import rename_maps, stored_maps, written_maps
from fcm_cli.io.store.model_file import parse_model
from fcm_cli.io.store.other_columns import OWN_CSV
from fcm_cli.io.store.run_files import LOG, MODEL, PREVIEW, SAMPLE, SUMMARY, is_in_run, own_maps
from fcm_cli.io.store.run_folder import whole_run
from fcm_cli.io.store.staging import durable
from fcm_cli.io.store.summary import Summary, parse_summary
from fcm_cli.io.tables.cells import NumberFormat
from fcm_cli.io.tables.table import Table

JSON_PEEK = 64


@dataclass(frozen=True)
class RunFiles:
    """What a run has beside its model. The small files are held, and the memberships may be."""

    contents: Mapping[str, bytes]  # those of the summary, the sample and the log that there are
    folder: Path | None = None
    rows: HeldRows | None = None  # the memberships, unless they are in the folder
    stamp: Stamp = None  # of the folder's log, which every fit replaces
    maps: HeldMaps | None = None  # in the place of `rows`, for images
    slow: SlowFigures | None = None  # that the summary among the `contents` still lacks

    def summary(self, k: int) -> Summary:
        """The summary as it was written, checked against the model's k."""
        summary = parse_summary(self.path(SUMMARY), self.read(SUMMARY), k)
        if self.slow is None:
            return summary
        with threads(1):  # as a fit holds BLAS, so that the bytes are the same
            return summary.completed(self.slow)

    def start(self) -> tuple[str, dict[str, Any]]:
        """The command that made the run, and its arguments."""
        return parse_start(self.path(LOG), self.read(LOG))

    def events(self) -> list[Event]:
        """The choices, moves and iterations in the log."""
        return parse_log(self.path(LOG), self.read(LOG))

    def path(self, name: str) -> str:
        """What messages call one of the files."""
        return str(Path(self.folder or "", name))

    def read(self, name: str) -> bytes:
        """One of the small files."""
        if name not in self.contents:
            raise FcmError(f"{self.folder} is incomplete: it has no {name}. Fit again.")
        return self.contents[name]

    def check_is_current(self) -> None:
        """Refuse a folder that no longer holds the run which was read from it."""
        if self.folder and self.stamp and stamp_of(self.folder / LOG) != self.stamp:
            raise FcmError(f"Another fit has replaced {self.folder}. Load it again.")

    @contextmanager
    def stored_memberships(self, summary: Summary) -> Iterator[Path | None]:
        """The memberships' path, locked against other fits. None if they are not in a folder."""
        if self.folder is None:
            yield None
            return
        with whole_run(self.folder):
            self.check_is_current()
            path = self.folder / Path(summary.memberships).name
            yield path if path.exists() else None

    @contextmanager
    def memberships(self, summary: Summary) -> Iterator[Table | None]:
        """The memberships as an open table, from memory or the folder. None if they are gone."""
        with self.stored_memberships(summary) as path:
            data = as_frame("memberships", self.rows.table) if self.rows else path and str(path)
            with open_table(data, OWN_CSV, reread=True) if data else nullcontext() as table:
                yield table

    def read_rows(self, summary: Summary) -> HeldRows:
        """The memberships in the folder, read into memory."""
        with self.memberships(summary) as table:
            if table is None:
                raise FcmError(f"{self.folder} no longer has its {summary.memberships}.")
            kept = KeptColumns.from_table(table, ["all"])
            parts = [kept.beside(batch, {}) for batch in table.batches()]
        rows, at = pa.concat_tables(parts), table.names.index("cluster")
        if rows["cluster"].type != pa.int64():
            cluster = pa.array(NumberFormat().parse(rows["cluster"]), from_pandas=True)
            rows = rows.set_column(at, "cluster", cluster.cast(pa.int64()))
        return HeldRows(rows, table.names[:at], summary.numbers)

    def read_maps(self, summary: Summary, model: Model) -> Maps | Mapping[str, Maps]:
        """From memory or the folder. Those of a set are read as they are asked for."""
        if (figures := summary.image) is None:
            raise FcmError("This run is of a table, and only that of an image has maps.")
        grids = {each.name: each.grid for each in figures.images}

        def read(name: str) -> Maps:
            folder = Path(self.folder or "", folder_of(name, figures.is_set))
            with self.stored_memberships(summary):
                return stored_maps(folder, grids[name], Legend.from_model(model))

        maps = self.maps or _Lazy(list(grids), read)
        return maps if figures.is_set else maps[figures.images[0].name]

    def _copy_maps(self, figures: ImageFigures, legend: Legend, stage: Path) -> None:
        for name, maps in (self.maps or {}).items():
            maps.send(partial(written_maps, stage / folder_of(name, figures.is_set), legend))
        if self.folder:
            rename_maps(self.folder, stage, figures, legend)
            for name in own_maps(self.folder):
                is_renamed = Path(name).name.startswith("labels") and not name.endswith(".npy")
                if not is_renamed:
                    (stage / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.folder / name, stage / name)

    def copy_memberships(self, summary: Summary, model: Model, stage: Path) -> None:
        """Put the memberships into another run's staging folder. A file is copied as it is."""
        target = stage / Path(summary.memberships).name
        with self.stored_memberships(summary) as path:
            if summary.image:
                self._copy_maps(summary.image, Legend.from_model(model), stage)
            elif self.rows:
                with durable(target) as file:
                    write_table(file, with_names(self.rows.table, model.names), target.suffix[1:])
            elif path:
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, target)


@dataclass(frozen=True)
class _Lazy(Mapping[str, Maps]):
    names: Collection[str]
    read: Callable[[str], Maps] = field(repr=False)

    def __getitem__(self, name: str) -> Maps:
        return self.read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def read_run(folder: Path) -> tuple[Model, RunFiles]:
    """A run's model, summary, sample and log, read while no fit can replace them."""
    with whole_run(folder):
        files: dict[str, bytes] = {}
        for name in SUMMARY, SAMPLE, LOG, PREVIEW:
            # A job that only labels rows may not be allowed to read the others.
            with suppress(PermissionError):
                if (folder / name).is_file():
                    files[name] = (folder / name).read_bytes()
        model = parse_model(
            str(folder / MODEL), read_bytes(str(folder / MODEL)), files.get(LOG, b"")
        )
        stamp = stamp_of(folder / LOG) if LOG in files else None
    return model, RunFiles(files, folder.absolute(), stamp=stamp)


def read_clusters(source: str) -> tuple[Model | Centers | StartMemberships, RunFiles | None]:
    """A run folder, a model, or a table of centers or memberships. Only a run has more files."""
    path, name = Path(source), display_name(source)
    if source != STDIN and (path.is_dir() or is_in_run(path)):
        return read_run(path if path.is_dir() else path.parent)
    with open_data(source, reread=True) as (stream, kind):
        start = stream.read(JSON_PEEK).lstrip(b"\xef\xbb\xbf \t\r\n")
        stream.seek(0)
        if path.suffix.lower() == ".json" or start.startswith(b"{"):
            return parse_model(name, stream.read()), None
        if not start:
            raise FcmError(f"{name} is empty, where a model or centers were expected.")
        try:
            return read_start(table_from(name, stream, kind, ReadOptions())), None
        except FcmError as error:
            if not error.message.options:
                raise
            # Its advice names options, and those apply to the data alone.
            advice = "Save the centers as plain UTF-8 CSV, under a header."
            raise FcmError(error.message.problem, advice) from error
