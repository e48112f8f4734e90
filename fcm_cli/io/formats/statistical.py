"""Stata, SAS and SPSS files, read into memory with what they declare of each column."""

import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import IO, Any

import pandas as pd
from pandas.io.sas.sas_constants import sas_date_formats, sas_datetime_formats

from fcm_cli.core.errors import FcmError, how_to_add
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.formats.codebook import Codebook
from fcm_cli.io.formats.frame import Frame, as_frame
from fcm_cli.io.tables.source import SKIP_FOOTER

PROGRAMS = {"stata": "Stata", "sas7bdat": "SAS", "xport": "SAS", "sav": "SPSS"}  # by kind of file
XPORT_ZERO = 16.0**-65  # pandas reads a 0 in these files as this, the smallest IBM float


def statistical_table(name: str, stream: IO[bytes], kind: str, options: ReadOptions) -> Frame:
    """The file's table. Only a SAS transport file does not name its own encoding."""
    if kind == "sav" and not find_spec("pyreadstat"):
        advice = how_to_add("spss")
        raise FcmError(f"{name} is an SPSS file, which needs the extra 'spss'.", advice)
    try:
        with warnings.catch_warnings(action="ignore"):
            if kind == "xport":
                frame, book = _xport(stream, options.encoding)
            else:
                frame, book = {"stata": _stata, "sas7bdat": _sas, "sav": _spss}[kind](stream)
    except UnicodeError as error:
        advice = "Name the file's encoding, such as `encoding=cp1252`."
        raise FcmError(f"{name} has text in another encoding.", advice) from error
    except (FcmError, MemoryError):
        raise
    except Exception as error:  # these readers fail on a damaged file in many ways
        problem = f"{name} cannot be read as a {PROGRAMS[kind]} file ({error})."
        raise FcmError(f"{problem} Save the table again, or as CSV.") from error
    frame, choices = book.decoded(
        frame[: max(len(frame) - (options.skip_footer or 0), 0)], options.na == ()
    )
    source = replace(as_frame(name, frame), original=None, skipping=SKIP_FOOTER)
    source.columns = [replace(c, question=book.questions.get(c.name) or "") for c in source.columns]
    source.choices = choices
    return source


def _stata(stream: IO[bytes]) -> tuple[pd.DataFrame, Codebook]:
    reader: Any = pd.read_stata(stream, iterator=True, convert_categoricals=False)
    with reader:
        frame, sets = reader.read(), reader.value_labels()
        own_sets = zip(frame, reader._lbllist, strict=True)  # pandas has no public form of it
        labels = {str(name): sets[own] for name, own in own_sets if own in sets}
        return frame, Codebook(reader.variable_labels(), labels)


def _spss(stream: IO[bytes]) -> tuple[pd.DataFrame, Codebook]:
    import pyreadstat

    frame, declared = pyreadstat.read_sav(stream)  # its missing codes become empty cells
    questions, labels = declared.column_names_to_labels, declared.variable_value_labels
    return frame, Codebook(questions, labels, declared.variable_measure)


def _sas(stream: IO[bytes]) -> tuple[pd.DataFrame, Codebook]:
    reader: Any = pd.read_sas(stream, format="sas7bdat", encoding="infer", iterator=True)
    frame = reader.read()
    if not all(frame.columns):  # as in those that ReadStat writes
        raise ValueError("its columns have no names")
    return frame, Codebook({column.name: column.label for column in reader.columns})


def _xport(stream: IO[bytes], encoding: str) -> tuple[pd.DataFrame, Codebook]:
    reader: Any = pd.read_sas(stream, format="xport", encoding=encoding, iterator=True)
    frame, questions = reader.read().replace(XPORT_ZERO, 0.0), {}
    for name, field in zip(frame, reader.fields, strict=True):
        questions[name], shown_as = field["label"].decode(encoding), field["nform"].decode()
        if shown_as in (*sas_date_formats, *sas_datetime_formats):
            unit: Any = "D" if shown_as in sas_date_formats else "s"
            frame[name] = pd.to_datetime(frame[name], unit=unit, origin="1960-01-01")
    return frame, Codebook(questions)
