"""Weka's ARFF as CSV, line for line."""

import csv
import re
from collections.abc import Iterable, Iterator

from fcm_cli.core.errors import FcmError

ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))""")


def is_arff(lines: Iterable[str]) -> bool:
    """Does the first line that is neither blank nor a comment start with `@relation`?"""
    first = next((line for line in map(str.strip, lines) if line and line[0] != "%"), "")
    return first.lower().startswith("@relation")


def arff_rows(name: str, lines: Iterable[str]) -> Iterator[list[str]]:
    """The names take the place of `@data`, and every other line that is no row comes out blank."""
    names, in_data = [], False
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("%"):
            yield []
        elif in_data and line.startswith("{"):
            raise FcmError(
                f"{name}, line {number}: sparse ARFF is not read. Save it dense, or as CSV."
            )
        elif in_data:
            quote = '"' if '"' in line and "'" not in line else "'"
            yield next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))
        else:
            if found := ATTRIBUTE.match(line):
                names.append(found[1] or found[2] or found[3])
            in_data = line.lower().startswith("@data")
            yield names if in_data else []
