"""Weka's ARFF as CSV, line for line, with the types and weights that it declares."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from fcm_cli.core.errors import FcmError
from fcm_cli.io.tables.source import Column

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S*)")
TOKEN = re.compile(rf"{_QUOTED}|%.*|,|[^\s,%]+")
WEIGHT = re.compile(r"\{([-+.\deE]+)\}")
WEIGHED_ROW = re.compile(r"(?m)^[^@%\n].*\{[-+.\deE]+\}[ \t]*(%.*)?\r?$")
WEIGHTS = "instance_weight"


def is_arff(lines: Iterable[str]) -> bool:
    """Does the first line that is neither blank nor a comment start with `@relation`?"""
    first = next((line for line in map(str.strip, lines) if line and line[0] != "%"), "")
    return first.lower().startswith("@relation")


@dataclass
class Arff:
    """Turns a file's lines into rows, and notes its attributes as it passes them."""

    name: str
    has_weights: bool
    names: list[str] = field(default_factory=list)
    nominal: set[str] = field(default_factory=set)

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """The names take the place of `@data`, and any other line without a row is blank."""
        in_data = False
        for number, line in enumerate(map(str.strip, lines), 1):
            if not line or line.startswith("%"):
                yield []
            elif in_data:
                yield self._row(line, number)
            else:
                if found := ATTRIBUTE.match(line):
                    self.names.append(_unquoted(found[1]))
                    if found[2].startswith("{") or found[2].lower() == "string":
                        self.nominal.add(self.names[-1])
                in_data = line.lower().startswith("@data")
                yield self._header() if in_data else []

    def declared(self, column: Column) -> Column:
        """A column of those rows, with what the file says of it."""
        if column.name in self.nominal:
            return replace(column, is_category=True, is_untyped=False)
        return (
            replace(column, role="weight")
            if column.name == WEIGHTS and self.has_weights
            else column
        )

    def _header(self) -> list[str]:
        return [*self.names, WEIGHTS] if self.has_weights else self.names

    def _row(self, line: str, number: int) -> list[str]:
        where = f"{self.name}, line {number}"
        if line.startswith("{"):
            raise FcmError(f"{where}: sparse ARFF is not read. Save it dense, or as CSV.")
        tokens = [token for token in TOKEN.findall(line) if token[0] != "%"]
        weight = WEIGHT.fullmatch(tokens[-1])
        if weight and not self.has_weights:
            raise FcmError(
                f"{where} has a weight, unlike the first rows. Give the first one {{1}}."
            )
        cells = _cells(tokens[:-1] if weight else tokens, len(self.names))
        return [*cells, weight[1] if weight else "1"] if self.has_weights else cells


def _cells(tokens: list[str], n_names: int) -> list[str]:
    """Commas or blanks separate values. Between commas, some writers leave a text unquoted."""
    values = [token for token in tokens if token != ","]
    if len(values) == n_names or len(values) == len(tokens):
        return list(map(_unquoted, values))
    cells: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            cells.append([])
        else:
            cells[-1].append(_unquoted(token))
    if len(cells) > n_names and not cells[-1]:
        cells.pop()
    return list(map(" ".join, cells))


def _unquoted(token: str) -> str:
    """An escaped line break stays as it is written, so that a row stays on its line."""
    if len(token) < 2 or token[0] not in "'\"" or token[0] != token[-1]:
        return token
    return re.sub(r"\\([^nrt])", r"\1", token[1:-1])
