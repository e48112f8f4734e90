"""Choosing a table's preparation from its rows. It does not depend on the number of clusters."""

from dataclasses import dataclass
from functools import partial

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.dataset import SEARCH_ROWS, Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.prepare.choose_cleaning import count_wild, find_codes, find_fences
from fcm_cli.core.prepare.choose_encoding import announce, as_asked, natural_encoding
from fcm_cli.core.prepare.choose_scaling import choose_scaling
from fcm_cli.core.prepare.columns import even_sample
from fcm_cli.core.prepare.encoding import Encoding
from fcm_cli.core.prepare.preparation import Codes, Preparation, usable, without_codes
from fcm_cli.core.prepare.steps.row_scale import differ_mostly_in_level
from fcm_cli.core.prepare.steps.wild import Fences
from fcm_cli.core.settings import PrepareSettings


@dataclass(frozen=True)
class Prepared:
    preparation: Preparation
    dataset: Dataset  # encoded, and without the wild rows
    n_wild: int
    usable_share: float  # of the table's rows
    raw_sample: Floats  # drawn evenly, whatever the weights


def prepare(
    raw: Dataset, settings: PrepareSettings, listen: Listener, earlier: Preparation | None = None
) -> Prepared:
    """An `earlier` preparation keeps its encoding and scaling. Cleaning is always chosen anew."""
    usable_share = raw.statistics.n_rows / max(raw.statistics.n_rows, raw.n_table_rows)
    raw_sample = raw.draw_evenly(raw.affordable(SEARCH_ROWS) / 2)
    as_typed = settings.scale == "none"
    sample, codes = even_sample(raw), dict(earlier.codes if earlier else {})
    if settings.na is not None:
        codes = {}
    elif not as_typed:
        codes |= find_codes(raw, sample, settings.missing, listen)
    if codes:
        raw = raw.changed(partial(_decoded, codes, settings.missing))
        sample = even_sample(raw)

    natural, alike = natural_encoding(raw, sample)
    if earlier:
        encoding = earlier.encoding
    else:
        encoding = as_asked(natural, raw, sample, settings)
        announce(encoding, listen)

    fences, n_wild = None, 0
    drops_wild = settings.wild == "drop" if settings.wild else not as_typed
    if drops_wild and encoding.row_scale == "none":
        fences = find_fences(raw, sample, natural, alike)
        n_wild = count_wild(raw, fences, listen)
    encoded = raw
    if n_wild or not encoding.changes_nothing:
        change = partial(_encoded, encoding, fences, settings.missing)
        encoded = raw.changed(change, encoding.encoded_names)

    if earlier:
        scaling = earlier.scaling
    else:
        one_unit = _share_a_unit(encoding, alike, int(raw.statistics.varies.sum()))
        scaling = choose_scaling(encoded, encoding, settings.scale, one_unit, listen)
        if one_unit and encoding.row_scale == "none" and not encoding.places:
            _hint_at_row_scale(encoding.encode(sample), listen)
    return Prepared(
        Preparation(encoding, scaling, fences, codes, settings.na),
        encoded,
        n_wild,
        usable_share,
        raw_sample,
    )


def _decoded(codes: Codes, missing: str, points: Points) -> Points:
    return usable(points, without_codes(codes, points.values), missing)


def _encoded(encoding: Encoding, fences: Fences | None, missing: str, points: Points) -> Points:
    tame = fences is None or ~fences.outside(points.values)
    return usable(points, encoding.encode(points.values), missing, tame)


def _share_a_unit(encoding: Encoding, alike: bool, varying: int) -> bool:
    if encoding.categories or encoding.places:
        return not encoding.categories and not encoding.measures and len(encoding.places) == 1
    if encoding.row_scale != "none":
        return True
    some_are_transformed = 0 < len(encoding.transforms) < varying
    return alike and not some_are_transformed


def _hint_at_row_scale(sample: Floats, listen: Listener) -> None:
    if differ_mostly_in_level(sample):
        text = "rows differ mostly in their overall level; scale each to cluster their shapes"
        listen(Choice("hint", text, "row_scale=standard"))
