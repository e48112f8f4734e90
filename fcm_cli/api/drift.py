"""The drift check that `assign` and `rules predict` run on new rows."""

from dataclasses import dataclass, replace
from os import PathLike

from fcm_cli.api.job import Destination, path_of
from fcm_cli.core.data.names import expand_names
from fcm_cli.core.drift.baseline import BatchStatistics
from fcm_cli.core.drift.detector import Change, DriftDetector
from fcm_cli.core.errors import FcmError, OptionError
from fcm_cli.core.events import OnEvent, WarningEvent
from fcm_cli.core.options import BROKEN, MOVED, NewRowOptions
from fcm_cli.io.store.staging import KeepEarlierFile, is_appended_to
from fcm_cli.io.tables.table import Table
from fcm_cli.report.drift_text import drift_lines

KINDS = {kind: (kind,) for kind in (*BROKEN, *MOVED)} | {"broken": BROKEN, "moved": MOVED}
STRAY_LINES = 10  # a spreadsheet may leave a few lines of bare separators under its table


@dataclass(frozen=True)
class DriftCheck:
    """A drift detector with the user's options, on one table."""

    detector: DriftDetector
    options: NewRowOptions
    table: Table
    ignored_kinds: list[str]
    ignored_columns: list[str]

    @classmethod
    def from_options(
        cls, detector: DriftDetector, options: NewRowOptions, table: Table
    ) -> "DriftCheck":
        """Resolve `drift_ignore` before any row is read, so that a mistyped name fails early."""
        features, ignored = detector.encoding.columns, options.drift_ignore
        known = {name.casefold(): name for name in (*table.names, *features)}
        names = [name for name in ignored if name not in KINDS or name in features]
        try:
            columns = expand_names(names, list(known.values()), table.name)
        except FcmError as error:
            advice = f"`drift_ignore` takes columns, and these kinds: {', '.join(KINDS)}."
            raise OptionError(error.message.problem, advice) from None
        kinds = [kind for name in ignored for kind in KINDS.get(name, ())]
        return cls(detector, options, table, kinds, columns)

    def judge(self, statistics: BatchStatistics) -> tuple[list[Change], list[WarningEvent]]:
        """The changes in the rows that were read, and the warnings to give."""
        warnings = []
        if (n_blank := self.table.source.n_blank_tail) >= STRAY_LINES:
            statistics = replace(
                statistics, counts=replace(statistics.counts, rows=statistics.counts.rows + n_blank)
            )
            problem = f"{self.table.name} ends in {n_blank:,} lines of bare separators."
            warnings.append(WarningEvent(problem, "They count as empty rows, and are left out."))
        changes = self.detector.changes(
            statistics, self.options.drift_threshold, self.ignored_kinds, self.ignored_columns
        )
        lines = drift_lines(self.detector, changes)
        warnings += [WarningEvent(line, is_serious=self.options.fail_on_drift) for line in lines]
        return changes, warnings

    def spare(self, out: Destination | None, changes: list[Change], on_event: OnEvent) -> None:
        """Last in an output's block: with `fail_on_drift`, broken rows replace no earlier file."""
        is_broken = any(each.broken for each in changes)
        if is_broken and self.options.fail_on_drift and isinstance(out, str | PathLike):
            path = path_of(out)
            if path.is_file() and not is_appended_to(path):
                problem = f"{path} is left as it was, as the new rows are broken."
                on_event(WarningEvent(problem, is_serious=True))
                raise KeepEarlierFile
