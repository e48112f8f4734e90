"""Reading what a fit has left: a model or bare centers, and the rest of a run."""

import io
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.members import EXAMPLES, by_distance_ratio, distance_ratios
from fcm_cli.core.clustering.model import NOISE, Labels, Model
from fcm_cli.core.clustering.plan import Centers, Memberships
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Event, Move
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.columns.features import Feature, Selection, features_of
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.formats.frame import as_frame
from fcm_cli.io.formats.open import open_table, table_from
from fcm_cli.io.formats.streams import STDIN, Stamp, display_name, open_data, read_bytes, stamp_of
from fcm_cli.io.results.centers import read_start
from fcm_cli.io.results.frames import HeldRows
from fcm_cli.io.results.inputs import Kept
from fcm_cli.io.results.maps import Legend, Maps
from fcm_cli.io.results.memberships import with_names
from fcm_cli.io.results.preview import Preview
from fcm_cli.io.results.write import write_table
from fcm_cli.io.store.log import parse_log, parse_start
from fcm_cli.io.store.map_files import ImageFigures, new_files, read_maps
from fcm_cli.io.store.memberships_reader import OWN_CSV, Streamed, stream_memberships
from fcm_cli.io.store.model_file import parse_model
from fcm_cli.io.store.run_files import LOG, MODEL, PREVIEW, SAMPLE, SUMMARY, is_in_run
from fcm_cli.io.store.run_folder import whole_run
from fcm_cli.io.store.staging import durable
from fcm_cli.io.store.summary import Summary, parse_summary
from fcm_cli.io.store.upgrades import upgraded_summary
from fcm_cli.io.tables.cells import NumberFormat
from fcm_cli.io.tables.table import Table

JSON_PEEK = 64


@dataclass(frozen=True)
class RunView:
    """A run as `explain` and `report` see it."""

    name: str
    model: Model
    summary: Summary
    rows: Ints  # of the sample, counted from 1
    values: Floats  # of the sample, raw
    events: list[Event]
    streamed: Streamed | None = None  # None if the memberships are gone
    by: Sequence[str] = ()  # the columns that were asked for
    smoothed: Floats | None = None  # the sample's memberships, if the run was smoothed
    preview: Preview | None = None  # of an image

    @property
    def moves(self) -> list[Move]:
        """The moves of the search for k, in the scale that was chosen."""
        moves = (event for event in self.events if isinstance(event, Move))
        return [move for move in moves if move.figures.get("scale") == self.summary.scale]

    @cached_property
    def labels(self) -> Labels:
        """What the model says of each row in the run's sample."""
        labels = self.model.label(self.values)
        return labels if self.smoothed is None else self.model.relabelled(labels, self.smoothed)

    @cached_property
    def ranked(self) -> list[Ints]:
        """Each cluster's rows in the sample, from the most typical to the most borderline."""
        is_sure = self.labels.reaching(self.model.options.min_membership)
        cluster = np.where(is_sure, self.labels.cluster, NOISE)
        ratios = distance_ratios(self.model.clusters, self.labels.costs, self.labels.cluster)
        return by_distance_ratio(cluster, ratios, self.model.k)

    @property
    def examples(self) -> Ints:
        """The numbers of each cluster's most typical and most borderline rows."""
        ends = [end for rows in self.ranked for end in (rows[:EXAMPLES], rows[-EXAMPLES:])]
        return np.unique(self.rows[np.concatenate(ends)])


@dataclass(frozen=True)
class RunRecord:
    """What a run has beside its model. The small files are held, and the memberships may be."""

    files: Mapping[str, bytes]  # those of the summary, the sample and the log that there are
    folder: Path | None = None
    rows: HeldRows | None = None  # the memberships, unless they are in the folder
    stamp: Stamp = None  # of the folder's log, which every fit replaces
    maps: Maps | None = None  # in the place of `rows`, for an image

    def summary(self, k: int) -> Summary:
        """The summary as it was written, checked against the model's k."""
        return parse_summary(self._path(SUMMARY), self._file(SUMMARY), k)

    def start(self) -> tuple[str, dict[str, Any]]:
        """The command that made the run, and its arguments."""
        return parse_start(self._path(LOG), self._file(LOG))

    def events(self) -> list[Event]:
        """The choices, moves and iterations in the log."""
        return parse_log(self._path(LOG), self._file(LOG))

    def _path(self, name: str) -> str:
        return str(Path(self.folder or "", name))

    def _file(self, name: str) -> bytes:
        if name not in self.files:
            raise FcmError(f"{self.folder} is incomplete: it has no {name}. Fit again.")
        return self.files[name]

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
            kept = Kept.of(table, ["all"])
            parts = [kept.beside(batch, {}) for batch in table.batches()]
        rows, at = pa.concat_tables(parts), table.names.index("cluster")
        if rows["cluster"].type != pa.int64():
            cluster = pa.array(NumberFormat().parse(rows["cluster"]), from_pandas=True)
            rows = rows.set_column(at, "cluster", cluster.cast(pa.int64()))
        return HeldRows(rows, table.names[:at], summary.numbers)

    def read_maps(self, summary: Summary, model: Model) -> Maps:
        """An image's maps, from memory or the folder."""
        if summary.image is None:
            raise FcmError("This run is of a table, and only that of an image has maps.")
        with self.stored_memberships(summary):
            return self.maps or read_maps(Path(self.folder or ""), summary.image, Legend.of(model))

    def _copy_maps(self, names: list[str], stage: Path) -> None:
        if self.maps:
            with new_files(stage, names) as files:
                self.maps.write(files)
        elif self.folder:
            for path in filter(Path.exists, (self.folder / Path(name).name for name in names)):
                shutil.copyfile(path, stage / path.name)

    def copy_memberships(self, summary: Summary, names: Sequence[str], stage: Path) -> None:
        """Put the memberships into another run's staging folder. A file is copied as it is."""
        target = stage / Path(summary.memberships).name
        with self.stored_memberships(summary) as path:
            if summary.image:
                self._copy_maps(summary.image.files, stage)
            elif self.rows:
                with durable(target) as file:
                    write_table(file, with_names(self.rows.table, names), target.suffix[1:])
            elif path:
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, target)

    def view(
        self, model: Model, by: Sequence[str] = (), axes: Sequence[str] | None = None
    ) -> RunView:
        """Gather what `explain` and `report` show. `by` and `axes` name input columns.

        `axes` is None where no rows are drawn. If it is empty, a table of points gets its map.
        """
        summary, (numbers, values) = self.summary(model.k), self._sample(model)
        name = self.folder.resolve().name if self.folder else "run"
        values, smoothed = np.hsplit(values, [len(model.columns)])
        run = RunView(name, model, summary, numbers, values, self.events(), by=by)
        run = replace(run, smoothed=smoothed.T if smoothed.size else None)
        if summary.image:
            return self._of_image(run, summary.image, bool(by or axes))
        with self.memberships(summary) as table:
            run = replace(run, summary=upgraded_summary(summary, model, values, table))
            if table is not None:
                return replace(run, streamed=self._streamed(run, table, axes))
        if by or axes:
            problem = f"{self.folder} no longer has its {summary.memberships}"
            raise FcmError(f"{problem}, which holds those columns.")
        return run

    def _streamed(self, run: RunView, table: Table, axes: Sequence[str] | None) -> Streamed:
        coordinates, examples = run.model.smoothing.coordinates[:2], run.examples
        has_map = len(coordinates) == 2 and set(coordinates) <= set(table.names)
        if axes is not None and has_map:
            axes = axes or coordinates
        found = stream_memberships(table, run.model, run.summary, examples, run.by, axes or ())
        if found.identifiers or not self.rows or self.rows.original is None:
            return found
        labels = map(str, self.rows.original.index[examples - 1])  # what `.loc` takes
        return replace(found, identifiers=dict(zip(examples.tolist(), labels, strict=True)))

    def _of_image(self, run: RunView, image: ImageFigures, names_columns: bool) -> RunView:
        if names_columns:
            raise FcmError("The run of an image keeps no columns.", "Leave out `by`, `x` and `y`.")
        places = {number: image.place(number) for number in run.rows.tolist()}
        stored = self.files.get(PREVIEW)
        preview = Preview.parse(self._path(PREVIEW), stored) if stored else None
        return replace(run, streamed=Streamed([], places, None), preview=preview)

    def _sample(self, model: Model) -> tuple[Ints, Floats]:
        table = table_from(self._path(SAMPLE), io.BytesIO(self._file(SAMPLE)), "text", OWN_CSV)
        n_smoothed = len(table.names) - 1 - len(model.columns)
        if n_smoothed not in (0, len(Legend.of(model).clusters)) or not len(table.head):
            raise FcmError(f"{table.name} is damaged: it does not match the model. Fit again.")
        features = [Feature(name, name) for name in table.names]
        for at, own in enumerate(features_of(model.encoding, {}), 1):  # some have been renamed
            features[at] = replace(own, column=table.names[at])
        reader = FeatureReader.from_selection(table, Selection(features), "partial")
        sample = np.vstack(list(map(reader.values, table.batches())))
        return sample[:, 0].astype(int), sample[:, 1:]


def read_run(folder: Path) -> tuple[Model, RunRecord]:
    """A run's model, summary, sample and log, read while no fit can replace them."""
    with whole_run(folder):
        paths = {name: folder / name for name in (SUMMARY, SAMPLE, LOG, PREVIEW)}
        # A job that only labels rows may not be allowed to read the others.
        files = {
            n: p.read_bytes() for n, p in paths.items() if p.is_file() and os.access(p, os.R_OK)
        }
        model = parse_model(
            str(folder / MODEL), read_bytes(str(folder / MODEL)), files.get(LOG, b"")
        )
        stamp = stamp_of(folder / LOG) if LOG in files else None
    return model, RunRecord(files, folder.absolute(), stamp=stamp)


def read_clusters(source: str) -> tuple[Model | Centers | Memberships, RunRecord | None]:
    """Read a run folder, a model, or a table of centers or memberships. Only a run has a record."""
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
