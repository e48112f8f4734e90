"""`fit_rules`, and the rules that it gives."""

import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fcm_cli.api.drift import DriftCheck
from fcm_cli.api.job import (
    Data,
    Destination,
    job,
    output_to,
    paths_among,
    source_of,
    table_output,
    takes_options,
    with_columns_of,
)
from fcm_cli.core import option_types
from fcm_cli.core.data.names import match_names
from fcm_cli.core.errors import FcmError, OptionError
from fcm_cli.core.events import OnEvent
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import FitRulesOptions, PredictOptions
from fcm_cli.core.rules.table import fitting
from fcm_cli.core.rules.table.screening import screened
from fcm_cli.core.rules.table.training_rows import training_rows
from fcm_cli.io.backends.backend import Backend, read_dataset
from fcm_cli.io.columns.features import features_of, find_features
from fcm_cli.io.columns.reader import FeatureReader, warnings_of
from fcm_cli.io.columns.select import select_for_rules
from fcm_cli.io.formats.streams import STDIN, display_name, read_bytes
from fcm_cli.io.results.inputs import HeldRows, KeptColumns
from fcm_cli.io.results.predictions import PredictionTally, write_predictions
from fcm_cli.io.store.json_file import to_json
from fcm_cli.io.store.rules_file import dump_rules, parse_rules
from fcm_cli.io.store.run_files import MODEL
from fcm_cli.io.tables.table import Table
from fcm_cli.report.rule_text import rule_figures, rule_lines
from fcm_cli.report.words import printable


class RuleModel:
    """Fuzzy IF/THEN rules that predict: the result of `fit_rules`, or what `load` has read.

    Printing it gives the rules as sentences.
    """

    def __init__(
        self,
        content: bytes,
        name: str = "rules",
        fit: fitting.RulesFit | None = None,
        inputs: Sequence[str] = (),
    ) -> None:
        self.predictor = fit.predictor if fit else parse_rules(name, content)
        self.fit = fit  # every stage of the fit; a file has only the answer
        self._content, self._inputs = content, inputs

    @classmethod
    def load(cls, source: str | PathLike[str]) -> "RuleModel":
        """From a file that `save` or `fcm rules fit` wrote."""
        path = os.path.expanduser(source)
        if path != STDIN and Path(path).is_dir():
            path = str(Path(path, MODEL))  # so that the error says it holds clusters, not rules
        return cls(read_bytes(path), display_name(path), inputs=paths_among(path))

    @property
    def validation(self) -> dict[str, Any]:
        """The held-out scores, by source, target and stage."""
        return dict(json.loads(self._content).get("validation") or {})

    @property
    def rules(self) -> list[dict[str, Any]]:
        """Each rule's `rule`, `share`, `then` and `conditions`, as `rules show --json` has them."""
        return list(json.loads(to_json(rule_figures(self.predictor))))

    @takes_options(PredictOptions)
    def predict(self, data: Data, **options: Any) -> pd.DataFrame:
        """The rows with their predictions, `outlier` and strongest `rule`."""
        rows = self._predicted(data, None, None, options)[1]
        assert rows is not None
        return rows.frame()

    @takes_options(PredictOptions)
    def write_predictions(
        self, data: Data, out: Destination, *, listen: OnEvent | None = None, **options: Any
    ) -> PredictionTally:
        """Stream the same table to a file or a binary stream, and count its rows."""
        return self._predicted(data, out, listen, options)[0]

    def _predicted(
        self, data: Data, out: Destination | None, on_event: OnEvent | None, given: Given
    ) -> tuple[PredictionTally, HeldRows | None]:
        inputs, options = self.predictor.inputs, PredictOptions.parse(given)
        if options.fail_on_drift and self.predictor.baseline is None:
            problem = "These rules are from a release that stored too little of the training rows."
            raise OptionError(problem, "Fit them again, for `fail_on_drift`.")
        source = with_columns_of(source_of(data), inputs.encoding.columns)
        with (
            job(options, on_event) as current,
            table_output(out, paths_among(source), self._inputs, options.format) as (sink, form),
        ):
            table = current.open_rows_to_label(source, form)
            wanted = features_of(inputs.encoding, self.predictor.reading)
            reader = FeatureReader.from_features(
                table, wanted, options.missing, na=inputs.codes.declared
            )
            kept = KeptColumns.from_table(table, options.keep)
            check = DriftCheck.from_options(self.predictor.detector, options, table)
            tally = write_predictions(
                sink, form, self.predictor, table, reader, kept, current.on_event
            )
            drift, alarms = check.judge(tally.statistics)
            for warning in (*warnings_of(table.name, tally.notes), *alarms):
                current.on_event(warning)
            check.spare(out, drift, current.on_event)
        rows = HeldRows.from_parts(sink, table, kept.names) if isinstance(sink, list) else None
        return tally, rows

    def save(self, out: Destination) -> None:
        """Write the file that `fcm rules predict` and `fcm rules show` take."""
        with output_to(out, "rules", ()) as file:
            file.write(self._content)

    def __repr__(self) -> str:
        return "\n".join(map(printable, rule_lines(self.predictor)))


@takes_options(FitRulesOptions)
def fit_rules(
    data: Data,
    target: str | Sequence[str],
    *,
    test: Data = None,
    out: Destination | None = None,
    listen: OnEvent | None = None,
    **options: Any,
) -> RuleModel:
    """Learn rules that predict the `target` from the other columns, as `fcm rules fit` does.

    Args:
        data: A path, a frame or an array.
        target: Columns of numbers, or one of classes.
        test: A table to score the rules on as well. It does not affect the fit.
        out: A file to save the rules to. It is checked before fitting starts.
        listen: As in `fit`.
        **options: Those of the command, as in `readable=True`.
    """
    parsed = FitRulesOptions.parse(options)
    source, tested = source_of(data), None if test is None else source_of(test, "test")
    inputs = paths_among(source, tested)
    saving = nullcontext() if out is None else output_to(out, "rules", inputs)
    with job(parsed, listen) as current, saving as file:
        backend = current.open_backend(source)
        held_out = None if tested is None else current.open_table(tested)
        result = _learned(backend, option_types.names(target), parsed, held_out, current.on_event)
        content = dump_rules(result.predictor, result.validation)
        if file:
            file.write(content)
    return RuleModel(content, fit=result, inputs=inputs)


def _learned(
    backend: Backend,
    targets: Sequence[str],
    options: FitRulesOptions,
    test: Table | None,
    on_event: OnEvent,
) -> fitting.RulesFit:
    table, missing = backend.table, options.missing
    targets = match_names(targets, table.names, table.name)
    selection = select_for_rules(table, options, targets, on_event)
    if test:
        find_features(test, selection.features)  # fail before the work
    in_reading = "error" if missing == "error" else "partial"  # the rows are counted later
    raw = read_dataset(backend, selection, in_reading, options.seed, on_event)
    rows = training_rows(raw, len(targets), missing, options.na, on_event, bool(selection.weights))
    rows = screened(rows, options, on_event)
    result = fitting.fit_rules(rows, options, on_event)
    stages = {n: replace(each, reading=selection.reading) for n, each in result.stages.items()}
    result = replace(result, stages=stages)
    if not test:
        return result
    wanted = [each for each in selection.features if each.name in rows.raw.columns]
    tested = FeatureReader.from_features(
        test, wanted, missing, selection.weights, rows.codes.declared
    )
    blocks = map(tested.points, test.batches())
    scores = fitting.scores_on(result, blocks, rows.codes, missing, on_event)
    if scores is None:
        raise FcmError(f"{test.name} has no row with inputs and a target to test on.")
    return replace(result, validation=result.validation | {"test": scores})
