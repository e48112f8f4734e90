"""Signs that the default features are not what the user is after, each with its remedy."""

import re
from collections.abc import Mapping
from itertools import islice

import pyarrow.compute as pc

from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.io.columns.profile import NUMBER, TEXT, ColumnProfile
from fcm_cli.io.columns.reader import MOST_WORDS, NOTED
from fcm_cli.io.columns.roles import IDENTIFIER, SEVERAL_ANSWERS, role_of
from fcm_cli.io.tables.cells import level_cells, looks_numeric

WEIGHT = re.compile(r"((survey|sample|sampling|design|final|case|person|p) ?)?(weights?|wt|wgt)")
PLACE = re.compile(r"zip.*|post.*")

# Set by hand.
COLUMNS_JUDGED, VALUES_JUDGED = 60, 200
ROWS_OF_A_THING = 3
SHARE_REPEATED = 0.01  # of the first batch; with fewer repeats, no further row is read


def hint_at_weights(profiles: list[ColumnProfile], on_event: OnEvent) -> None:
    """Among answers on short scales, `weight` is more likely the survey's than a body's."""
    for profile in profiles:
        if WEIGHT.fullmatch(profile.words) and profile.values.lies_in(0, float("inf")):
            others = [each.values for each in profiles[:COLUMNS_JUDGED] if each is not profile]
            answers = [each for each in others if each.is_few and (each.is_whole or each.n_worded)]
            if len(answers) > max(2, 0.75 * len(others)):
                text = f"{profile.name} is a feature, but it may be the survey's weights"
                on_event(Choice("hint", text, f"weights={profile.name}"))


def advise_on_skipped(skipped: Mapping[ColumnProfile, str], on_event: OnEvent) -> None:
    """Warn of the columns that are likely to matter, though they cannot be features as they are."""
    for profile, reason in islice(skipped.items(), COLUMNS_JUDGED):
        name = profile.name
        if reason == SEVERAL_ANSWERS:
            problem = f"Column '{name}' is skipped, as its cells hold several answers."
            on_event(
                WarningEvent(problem, "To use them, give it the `transform` split, as COL=split.")
            )
        elif profile.kind == TEXT and (notes := _notes_after_numbers(profile)):
            problem = f"Column '{name}' is skipped as text, as its numbers have a unit or a note."
            on_event(WarningEvent(problem, f"Pass `strip='{','.join(notes)}'` to use them."))
    if key := next((each.name for each in skipped if _names_things_of_many_rows(each)), None):
        problem = f"Many rows have the same {key}, and it is the rows that are clustered."
        on_event(WarningEvent(problem, f"To get one row for each {key}, run fcm pivot first."))


def _notes_after_numbers(profile: ColumnProfile) -> list[str]:
    """Such as `mm`, if all the words are numbers with one of a few such notes, as in `39.1 mm`."""
    is_an_id = IDENTIFIER.fullmatch(profile.words) or 2 * profile.n_numbers >= profile.n_filled
    if is_an_id or role_of(profile) == "dates" or profile.values.is_few:  # as in 135, 136, 136A
        return []
    found = [NOTED.fullmatch(word) for word in profile.values.words[:VALUES_JUDGED].to_pylist()]
    notes = {each[2] for each in found if each and looks_numeric(each[1])}
    is_all_noted = all(each and each[2] in notes for each in found)
    return sorted(notes) if is_all_noted and len(notes) <= MOST_WORDS else []


def _names_things_of_many_rows(profile: ColumnProfile) -> bool:
    """Is it an identifier by its name, whose first values have several rows each?"""
    if not IDENTIFIER.fullmatch(profile.words) or PLACE.fullmatch(profile.words):
        return False
    if profile.kind not in (NUMBER, TEXT) or profile.is_element:
        return False
    filled = level_cells(profile.cells, profile.table.numbers.missing).drop_null()
    if not 1 < len(distinct := filled.unique()) < (1 - SHARE_REPEATED) * len(filled):
        return False
    first, n_rows = distinct[:VALUES_JUDGED], 0
    for batch in profile.table.batches():
        n_rows += (
            pc.sum(pc.is_in(level_cells(batch.column(profile.name), [""]), first)).as_py() or 0
        )
        if n_rows >= ROWS_OF_A_THING * len(first):
            return True
    return False
