"""The header again among the rows, as `cat *.csv` leaves it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.cells import is_missing, looks_numeric
from fcm_cli.io.tables.source import Origin, arrays_of, is_packed


def without_headers(frame: pd.DataFrame, header: list[str], origin: Origin) -> pd.DataFrame:
    """Drop the rows that repeat the header. One with its names in another order is refused."""
    words = [at for at, name in enumerate(header) if not (looks_numeric(name) or is_missing(name))]
    if not words or not len(frame):
        return frame
    columns, is_wide = arrays_of(frame), is_packed(frame)
    probed = pc.list_element(columns[0], words[-1]) if is_wide else columns[words[-1]]
    names = pa.array([header[at] for at in words], pa.string())
    suspects = np.flatnonzero(pc.is_in(pc.ascii_trim_whitespace(probed), names).to_numpy())
    if not len(suspects):
        return frame
    cells = [column.take(suspects).to_pylist() for column in columns]
    is_row, sorted_header = np.ones(len(frame), bool), sorted(header)
    for at, row in zip(suspects, cells[0] if is_wide else zip(*cells, strict=True), strict=True):
        if (found := [cell.strip() for cell in row]) == header:
            is_row[at] = False
        elif sorted(found) == sorted_header:
            raise FcmError(
                f"{origin.of(frame.index[int(at)])}: a second header, with the columns in another "
                "order. Give the files by name, and their columns will be matched."
            )
    return frame[is_row]
