"""Stata and SAS files, read into memory by pandas."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import IO

import pandas as pd

from fcm_cli.core.errors import FcmError
from fcm_cli.io.formats.frame import Frame, as_frame
from fcm_cli.io.tables.source import SKIP_FOOTER

PROGRAMS = {"stata": "Stata", "sas7bdat": "SAS", "xport": "SAS"}  # by the kind of file
XPORT_ZERO = 16.0**-65  # pandas reads a 0 in these files as this, the smallest IBM float


def statistical_table(
    name: str, stream: IO[bytes], kind: str, encoding: str, skip_footer: int
) -> Frame:
    """The file's table. `encoding` is for SAS transport files, which do not name their own."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if kind == "stata":
                frame = _stata(stream)
            elif kind == "xport":
                frame = pd.read_sas(stream, format="xport", encoding=encoding)
                frame = frame.replace(XPORT_ZERO, 0.0)
            else:
                frame = pd.read_sas(stream, format="sas7bdat", encoding="infer")
                if not all(frame.columns):  # as in those that ReadStat writes
                    raise ValueError("its columns have no names")
    except UnicodeError as error:
        advice = "Name the file's encoding, such as `encoding=cp1252`."
        raise FcmError(f"{name} has text in another encoding.", advice) from error
    except (FcmError, MemoryError):
        raise
    except Exception as error:  # these readers fail on a damaged file in many ways
        problem = f"{name} cannot be read as a {PROGRAMS[kind]} file ({error})."
        raise FcmError(f"{problem} Save the table again, or as CSV.") from error
    return replace(
        as_frame(name, frame[: max(len(frame) - skip_footer, 0)]),
        original=None,
        skipping=SKIP_FOOTER,
    )


def _stata(stream: IO[bytes]) -> pd.DataFrame:
    """A column is a category only if all its values have labels. Often just a code has one."""
    frame = pd.read_stata(stream, convert_categoricals=False)
    stream.seek(0)
    with suppress(ValueError):  # labels that repeat
        labelled = pd.read_stata(stream, order_categoricals=False)
        for name, column in labelled.select_dtypes("category").items():
            if all(isinstance(level, str) for level in column.cat.categories):
                frame[name] = column
    return frame
