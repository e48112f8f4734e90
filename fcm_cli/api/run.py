"""A run: fitted clusters, and all that can be done with them."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self, cast

import pandas as pd

from fcm_cli.api import assignment
from fcm_cli.api.assignment import Assignment
from fcm_cli.api.job import (
    Data,
    Destination,
    job,
    path_of,
    paths_among,
    source_of,
    table_output,
    takes_options,
)
from fcm_cli.api.rules import RuleModel
from fcm_cli.core import option_types
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import StartMemberships
from fcm_cli.core.errors import FcmError, OptionError, counted, listed
from fcm_cli.core.events import OnEvent, Progress, WarningEvent, ignore
from fcm_cli.core.option_base import Given
from fcm_cli.core.option_types import Number
from fcm_cli.core.options import AssignOptions, JobOptions
from fcm_cli.core.prepare.steps.codes import read_as_missing
from fcm_cli.io.formats.streams import sha256_of
from fcm_cli.io.results.inputs import unclashed
from fcm_cli.io.results.maps import Maps, pixel_frame
from fcm_cli.io.results.memberships import with_names
from fcm_cli.io.store.destinations import checked_output, holds
from fcm_cli.io.store.run_files import LOG, SUMMARY, files_of
from fcm_cli.io.store.run_folder import model_files, name_clusters, new_run, save_model, write_files
from fcm_cli.io.store.run_reader import RunFiles, read_clusters
from fcm_cli.io.store.run_view import RunView, view_of
from fcm_cli.io.store.summary import Summary, dump_summary
from fcm_cli.io.tables.table import Table
from fcm_cli.report.count_text import count_lines
from fcm_cli.report.explanation import GONE, Explanation, explain_model, explain_run, method_line
from fcm_cli.report.methods import describe_methods
from fcm_cli.report.outcomes import shown_outcomes
from fcm_cli.report.profile import profile_frame, profile_lines, write_profile
from fcm_cli.report.words import paragraphs, printable

Names = str | Sequence[str]

REPORT_FORMS = {".html": "html", ".htm": "html", ".png": "png", ".svg": "svg"}
_TABLE_STYLE: dict[str, Any] = {"max_rows": 30, "max_cols": 14, "float_format": "{:,.6g}".format}


class Run:
    """The result of `fit` or `auto_k`, or what `load` has read.

    A run from a model file alone has its `centers`, and can `assign`, `name` and `explain`.
    """

    def __init__(
        self, model: Model, files: RunFiles | None = None, inputs: Sequence[str] = ()
    ) -> None:
        self.model, self._files = model, files
        self._inputs = inputs  # the files that it came from, which no output may replace
        self._new_names: dict[int, str] = {}  # that its folder does not have yet

    @classmethod
    def load(
        cls, source: str | PathLike[str], m: float | None = None, scale: str | None = None
    ) -> "Run":
        """From a run folder or a model file. Bare centers need `m` and `scale="none"`."""
        clusters, files = read_clusters(path := os.path.expanduser(source))
        if isinstance(clusters, Model):
            if m or scale:
                raise OptionError(
                    "", "`m` and `scale` are for bare centers; a model carries its own."
                )
        elif isinstance(clusters, StartMemberships):
            raise FcmError(
                f"{path} holds memberships, and new rows need a run, a model or centers."
            )
        elif m is None or scale != "none":
            raise FcmError(
                "A centers table carries neither m nor scaling, and guessing them mislabels rows.",
                "Give a run folder, or a model (`print=model`); or, for centers fitted unscaled, "
                "pass both `m` and `scale=none`.",
            )
        else:
            clusters = Model.unscaled(clusters.columns, clusters.values, Number(1)(m))
        return cls(clusters, files, paths_among(*files_of(path)))

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self.model.k

    @property
    def folder(self) -> Path | None:
        """The run folder that it was read from or fitted into, if any."""
        return self._files.folder if self._files else None

    @property
    def settings(self) -> Given:
        """The options that were asked for. A refit starts from them."""
        return dict(self.model.options.given)

    @property
    def centers(self) -> pd.DataFrame:
        """A row for each cluster, in the data's units. A category has a share for each level."""
        model, index = self.model, pd.RangeIndex(self.k, name="cluster")
        columns = unclashed(model.encoding.readable_names, ["cluster"]).values()
        centers = pd.DataFrame(model.centers, index, list(columns), copy=True)
        return centers.assign(cluster_name=list(model.names)) if model.names else centers

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """The input's rows with `cluster`, `membership`, `distance`, `outlier` and each `u_`."""
        files = self._whole_files()
        if not files.rows and self.figures.image:
            return pixel_frame(self.maps)
        rows = files.rows or files.read_rows(self.figures)
        return replace(rows, table=with_names(rows.table, self.model.names)).frame()

    @cached_property
    def maps(self) -> Maps | Mapping[str, Maps]:
        """An image's `labels` and `memberships`, as arrays. A set has them by each image's name."""
        return self._whole_files().read_maps(self.figures, self.model)

    @property
    def areas(self) -> pd.DataFrame:
        """How much of each image each cluster covers, as in areas.csv."""
        return assignment.areas_frame(self.model, self.figures.image)

    @property
    def figures(self) -> Summary:
        """The summary, with its fields as attributes."""
        return replace(self._stored_summary, names=list(self.model.names) or None)

    @property
    def summary(self) -> dict[str, Any]:
        """The figures of the fit, as in summary.json."""
        return dict(json.loads(dump_summary(self.figures)))

    def explain(
        self, by: Names = (), total: Names = (), *, listen: OnEvent | None = None
    ) -> Explanation:
        """Each cluster in words. `by` names other columns, and `total` some to add up."""
        with job(JobOptions(), listen) as current:
            view = self._view_if_any(by, total, current.on_event)
            return explain_run(view) if view else explain_model(self.model)

    def profile(
        self,
        by: Names = (),
        total: Names = (),
        *,
        out: str | PathLike[str] | None = None,
        listen: OnEvent | None = None,
    ) -> pd.DataFrame:
        """The figures of `explain` as a table, with their bases. `out` is such as profile.xlsx."""
        with job(JobOptions(), listen) as current:
            lines = profile_lines(self.model, self._view_if_any(by, total, current.on_event))
        if out is not None:
            with table_output(out, self._inputs) as (file, form):
                write_profile(cast(IO[bytes], file), form, self.model, lines)
        return profile_frame(self.model, lines)

    def methods(self) -> Explanation:
        """A paragraph for a paper, its references, and a command that repeats the run."""
        if self._files is None or LOG not in self._files.contents:
            raise FcmError("The methods need the run's log, which a model by itself lacks.")
        return describe_methods(
            self.model, self.figures, *self._files.start(), self._files.events()
        )

    def report(
        self,
        path: str | PathLike[str],
        by: Names = (),
        x: str | None = None,
        y: str | None = None,
        figure: str | None = None,
        title: str | None = None,
        total: Names = (),
        *,
        listen: OnEvent | None = None,
    ) -> None:
        """Draw the run: a whole page as .html, or one `figure` as .png or .svg.

        `by` and `total` are as in `explain`. `x` and `y` name the axes of the main figure. The
        `title` heads the page or the figure.
        """
        from fcm_cli.report import page  # Matplotlib is slow to import

        form = REPORT_FORMS.get(path_of(path).suffix.lower())
        if form is None:
            raise OptionError("", "The report's name must end in .html, .png or .svg.")
        if (x is None) != (y is None) or (x is not None and x == y):
            raise OptionError("", "`x` and `y` go together, and name two columns.")
        if figure and form == "html":
            raise OptionError("", "`figure` is for a PNG or SVG; the page holds every figure.")
        if total and form != "html":
            raise OptionError("", "`total` is for the page; no figure shows it.")
        self._refuse_own_image(path)
        drawing = checked_output(path_of(path), form, self._inputs, rows_from=self._inputs)
        with job(JobOptions(), listen) as current, drawing as file:
            warn = current.on_event if form == "html" else ignore
            view = self._view(by, total, [x, y] if x and y else [], warn)
            current.on_event(Progress("Drawing rows", len(view.rows)))
            file.write(page.report(view, form, figure, title))

    def name(self, *names: str | Sequence[str] | Mapping[int, str]) -> Self:
        """Name the clusters, as `name("small", "large")` or `name({1: "large"})`.

        An empty name takes one away. Nothing on disk changes until `save`.
        """
        given = names[0] if len(names) == 1 and not isinstance(names[0], str) else names
        pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
        new_names = {int(number): option_types.text(name).strip() for number, name in pairs}
        self.model = self.model.renamed(new_names)
        self._new_names |= new_names
        vars(self).pop("memberships", None)
        return self

    @takes_options(AssignOptions)
    def assign(
        self,
        data: Data,
        *,
        out: Destination | None = None,
        listen: OnEvent | None = None,
        **options: Any,
    ) -> Assignment:
        """Label new rows, and tell whether they have drifted, as `fcm assign` does.

        Args:
            data: A path or a frame with the model's columns, or an array with them in order.
            out: A file, whose ending gives the format, or a binary stream. The rows then stream
                through in constant memory.
            listen: As in `fit`.
            **options: Those of the command, as in `min_membership=0.6`.
        """
        self._refuse_own_image(out)
        parsed = AssignOptions.parse(options)
        source = source_of(data, as_image=parsed.image)
        with job(parsed, listen) as current:
            return assignment.assign(self.model, parsed, current, source, out, self._inputs)

    def _open_memberships(self) -> AbstractContextManager[Table | None]:
        """For `compare`: its labelled table, or None if it has none."""
        if self._files is None or not self._has_rows or self.figures.image:
            return nullcontext()
        return self._files.memberships(self.figures)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a run folder that every command takes. A name in .json gets the model alone."""
        path = path_of(path)
        self._refuse_bare_centers()
        if path.suffix.lower() == ".json" and not path.is_dir():
            save_model(self.model, path)
            return
        files, summary = self._whole_files(), self.figures
        if files.folder and path.resolve() == files.folder.resolve():
            # Only names can have changed. Those that another job has given meanwhile stay.
            files.check_is_current()
            self.model, self._new_names = name_clusters(path, self._new_names), {}
            return
        contents = {
            **files.contents,
            **model_files(self.model, summary.image),
            SUMMARY: dump_summary(summary),
        }
        with new_run(path, Path(summary.memberships).name, self._inputs) as stage:
            files.copy_memberships(summary, self.model, stage)
            write_files(stage, contents)

    @cached_property
    def _stored_summary(self) -> Summary:
        if self._files is None:
            raise FcmError("A model by itself has no summary. Load the run folder of its fit.")
        return self._files.summary(self.k)

    @property
    def _has_rows(self) -> bool:
        files = self._files
        return files is not None and bool(files.folder or files.rows or files.maps)

    def _whole_files(self) -> RunFiles:
        if self._files is None or not self._has_rows:
            raise FcmError(
                "This is a model without its rows.",
                "That needs a whole run folder. The model alone can be saved as .json.",
            )
        return self._files

    def _refuse_bare_centers(self) -> None:
        if self.model.training is None:
            raise FcmError("Bare centers know nothing of their rows. Give a run folder or a model.")

    def _refuse_own_image(self, out: Destination | None) -> None:
        """A picture may replace another, but not the one that was clustered, wherever it lies."""
        has_summary = self._files is not None and SUMMARY in self._files.contents
        if self.model.bands and has_summary and isinstance(out, str | PathLike):
            path, checksums = path_of(out), self.figures.input_sha256 or ""
            if path.is_file() and sha256_of(str(path)) in checksums:
                raise FcmError(f"{path} is the image of this run. Choose another name.")

    def _view_if_any(self, by: Names, total: Names, on_event: OnEvent) -> RunView | None:
        """None for a model by itself, unless columns are asked for."""
        self._refuse_bare_centers()
        return self._view(by, total, None, on_event) if self._has_rows or by or total else None

    def _view(
        self, by: Names, total: Names, axes: Sequence[str] | None, on_event: OnEvent
    ) -> RunView:
        by, total = option_types.names(by), option_types.names(total)
        view = view_of(self._whole_files(), self.model, by, axes, total)
        if not view.has_memberships:
            on_event(WarningEvent(GONE))
        for outcome in {
            e.column: e for e in (*shown_outcomes(view), *view.totals) if e.n_coded
        }.values():
            problem = read_as_missing(outcome.n_coded, {0: outcome.codes}, [outcome.column])
            on_event(WarningEvent(problem))
        return view

    def _overview(self) -> tuple[list[str], pd.DataFrame]:
        """Some sentences, and the centers beside their clusters' names and sizes."""
        centers = self.centers.drop(columns=["cluster_name"] if self.model.names else [])
        leading: dict[str, Any] = {"name": list(self.model.names)} if self.model.names else {}
        heading, notes = counted(self.k, "cluster"), []
        if self._files and SUMMARY in self._files.contents:
            summary = self.figures
            heading += f" in {counted(summary.rows_labelled, summary.noun)}"
            leading[f"{summary.noun}s"] = summary.sizes
            notes += count_lines(summary.auto_k)[:1] if summary.auto_k else []
            if skipped := [f"{name} ({why})" for name, why in summary.skipped.items()]:
                notes.append(f"Not features: {listed(skipped)}.")
            notes += [f"Warning: {warning}" for warning in summary.warnings]
        table = pd.concat([pd.DataFrame(leading, centers.index), centers], axis=1)
        heading += f"; {method_line(self.model)}. Their centers:"
        return [heading, *notes], table.rename(columns=printable)

    def __repr__(self) -> str:
        lines, table = self._overview()
        return "\n".join([*map(printable, lines), table.to_string(**_TABLE_STYLE)])

    def _repr_html_(self) -> str:
        lines, table = self._overview()
        return paragraphs(lines) + str(table.to_html(**_TABLE_STYLE))


def load(source: str | PathLike[str]) -> Run | RuleModel:
    """A run folder or a cluster model as a `Run`, and rules as a `RuleModel`."""
    return RuleModel.load(source) if holds(path_of(source), "rules") else Run.load(source)
