"""Cells as the levels of a category."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcm_cli.core.arrays import Floats
from fcm_cli.core.data.levels import level_number
from fcm_cli.io.tables.numbers import filled_cells


def level_cells(column: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """As trimmed text, with null for a missing cell. "None" is a level, as of a contract."""
    return filled_cells(column.cast(pa.string()), [code for code in missing if code != "none"])


def level_numbers(
    column: pa.ChunkedArray, missing: Sequence[str]
) -> tuple[Floats, dict[float, str]]:
    """Each cell's number, NaN for a missing one, and each number's text."""
    encoded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
    cells = level_cells(encoded.dictionary, missing)
    # pandas writes 1 as 1.0 once a column has a missing cell.
    texts = pc.replace_substring_regex(cells, r"^(-?\d+)\.0$", r"\1").to_pylist()
    numbers = [np.nan if text is None else level_number(text) for text in texts]
    first_spellings = zip(reversed(numbers), reversed(texts), strict=True)
    names = {number: text for number, text in first_spellings if text is not None}
    return np.array(numbers, float)[encoded.indices.to_numpy()], names
