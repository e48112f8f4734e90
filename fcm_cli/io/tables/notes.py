"""Telling the user what reading found in the cells."""

from collections.abc import Mapping

from fcm_cli.core.data.rows import Notes
from fcm_cli.core.errors import FcmError, Message, counted, listed
from fcm_cli.core.events import Caution
from fcm_cli.io.tables.features import ONE_UNIT


def cautions_of(name: str, notes: Notes) -> list[Caution]:
    """Warnings of the cells that were not read as typed. Refuses a column of two currencies."""
    units: dict[str, str] = {}
    for column, sign in sorted(notes.signs):
        if units.setdefault(column, sign) != sign:
            problem = f"{name}: column '{column}' has both {units[column]} and {sign}."
            raise FcmError(problem, ONE_UNIT)
    messages = []
    if notes.halved:
        cells, columns = _counted(notes.halved)
        problem = f"Read {cells} under a limit as half of it (<4 as 2), in {columns}."
        messages.append(Message(problem, "Type other values, or `exclude` the column."))
    if notes.errors:
        cells, columns = _counted(notes.errors)
        messages.append(
            Message(f"Read {cells} with an error such as #DIV/0! as missing, in {columns}.")
        )
    return list(map(Caution, messages))


def _counted(counts: Mapping[tuple[str, int], int]) -> tuple[str, str]:
    return counted(sum(counts.values()), "cell"), listed(sorted({column for column, _ in counts}))
