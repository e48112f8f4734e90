"""What is taken out of the rows before the steps are chosen: no-answer codes, and wild rows."""

from dataclasses import dataclass
from functools import partial

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points, placeable
from fcm_cli.core.events import Listener
from fcm_cli.core.options import PrepareOptions
from fcm_cli.core.prepare.steps.codes import Codes
from fcm_cli.core.prepare.steps.transforms import given_periods
from fcm_cli.core.prepare.steps.wild import Fences
from fcm_cli.core.prepare.survey import Survey


@dataclass(frozen=True)
class Cleaned:
    """The rows that take part in a fit, and what was taken out of them."""

    survey: Survey
    codes: Codes
    fences: Fences | None
    wild_rows: Floats  # raw


def clean(
    raw: Dataset, options: PrepareOptions, listen: Listener, earlier: Codes | None
) -> Cleaned:
    """The `earlier` codes of a refit still count, unless the options name others."""
    survey = Survey(raw)
    codes = Codes.choose(survey, options, listen)
    if earlier and options.na is None:
        codes = Codes({**earlier.found, **codes.found})
    if codes.found:
        survey = Survey(raw.changed(partial(_without_codes, codes, options.missing)))
    if not options.drops_wild or options.row_scale != "none":
        return Cleaned(survey, codes, None, survey.sample[:0])
    fences = Fences.choose(survey, given_periods(survey, options))
    if len(wild_rows := fences.wild_rows(survey, listen)):
        survey = Survey(survey.dataset.changed(partial(_inside, fences)))
    return Cleaned(survey, codes, fences, wild_rows)


def _without_codes(codes: Codes, missing: str, points: Points) -> Points:
    values = codes.apply(points.values)
    return points.with_values(values).where(placeable(values, missing))


def _inside(fences: Fences, points: Points) -> Points:
    return points.where(~fences.outside(points.values))
