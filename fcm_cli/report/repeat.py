"""The command that repeats a run, with each choice spelled out that an option can make."""

import csv
import io
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import as_flag
from fcm_cli.core.machine import IS_WINDOWS
from fcm_cli.core.option_base import Given
from fcm_cli.core.option_types import NAMED_DELIMITERS
from fcm_cli.core.options import ModelOptions, ReadOptions

MOST_COLUMNS = 60  # that are listed. More are chosen again by the same rules
USUAL = ("missing", "tol", "max_iter", "seed")


def repeat_command(model: Model, command: str, arguments: Given) -> str:
    """`command` and `arguments` are those of the run's log. Outputs are left to the user."""
    known = {*ModelOptions.declared(), *ReadOptions.declared()}
    spelled = {name: value for name, value in arguments.items() if name in known - {"stability"}}
    if not arguments.get("is_refit"):  # whose choices are in its start
        spelled = _spelled_out(model, spelled, command == "fcm fit")
    return command_line(command, arguments.get("files", ["DATA"]), spelled)


def command_line(command: str, files: Sequence[str], given: Given) -> str:
    """As it is typed into a shell."""
    words = (word for name, value in given.items() for word in _words(name, value))
    paths = (f"./{path}" if path.startswith("-") and path != "-" else path for path in files)
    quoted = windows_quoted if IS_WINDOWS else shlex.quote
    return " ".join([command, *map(quoted, [*paths, *words])])


def windows_quoted(word: str) -> str:
    """For both PowerShell and cmd; or for PowerShell, if no quotes keep it as text in both."""
    if re.fullmatch(r"[\w./:=\\+-]+", word):
        return word
    if not re.search(r'[$`%!"“”„]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def _spelled_out(model: Model, given: Given, is_fit: bool) -> Given:
    """A choice stays `auto` where no value of its option would give the very same fit."""
    options = ModelOptions.from_given(given)
    method = options.method
    spelled: Given = {"k": model.k, "init": "auto"} if is_fit else {"method": method}
    if given.get("init") == "subtractive" and "k" not in given:
        del spelled["k"]  # Chiu's rule found it, at another radius than a given k would get
    # An explicit m drops a Gaussian's temperature, and a textbook count searches at another m.
    spelled["m"] = "auto" if model.clusters.usual_m or method != "auto" else model.m
    spelled["shape"] = "auto" if method == "auto" and not is_fit else "sphere"
    spelled |= {"scale": "auto", "wild": "drop" if options.drops_wild else "keep"}
    spelled |= {name: getattr(options, name) for name in USUAL} | given
    if len(model.columns) <= MOST_COLUMNS:
        spelled = {n: v for n, v in spelled.items() if n not in ("include", "exclude")}
        spelled["columns"] = model.table_columns
        spelled["transform"] = _transforms(model)
        if options.scale == "auto" and _has_a_plain_scale(model):
            spelled["scale"] = model.scaling.name
    if model.weights:
        spelled["weights"] = model.weights
    if model.bands or model.smoothing.coordinates:
        spelled["smooth"] = model.smoothing.smooth
    return spelled


def _transforms(model: Model) -> dict[str, str]:
    kinds = {at: kind for s in model.encoding.steps if (kind := s.as_option) for at in s.columns}
    by_name = {model.columns[index]: kind for index, kind in sorted(kinds.items())}
    return {"": "none"} | by_name | dict.fromkeys(model.options.split, "split")


def _has_a_plain_scale(model: Model) -> bool:
    """Would the scale's name alone give it? `auto` also heeds flags, breaks and files."""
    assert model.training is not None
    if model.scaling.name == "none":
        return not model.preparation.codes.found  # which `none` would keep as values
    measures = slice(len(model.encoding.measures))
    return np.array_equal(model.scaling.spread[measures], model.training.deviation[measures])


def _words(name: str, value: Any) -> Iterator[str]:
    """An option as it is typed. A flag that is off, and an empty list, are mostly left out."""
    flag = as_flag(name)
    if name == "noise" and isinstance(value, bool):
        yield f"{flag}={'auto' if value else 'none'}"
    elif isinstance(value, bool):
        if value or name == "header":
            yield as_flag(f"{name}={value}")
    elif name in ("band", "order") and value:
        yield from (word for each in value for word in (flag, _typed(each)))
    elif name == "delimiter":
        names = [word for word, mark in NAMED_DELIMITERS.items() if mark == value]
        yield from (flag, names[0] if names else value)
    elif value not in ([], ()) or name in ("na", "order", "coordinates"):
        yield from (flag, _typed(value))


def _typed(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{name}={kind}" if name else kind for name, kind in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        csv.writer(line := io.StringIO(), lineterminator="").writerow(map(_typed, value))
        return line.getvalue() or "none"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return re.sub(r"[\r\n\t]+", " ", str(value))  # to a column's name, any spacing is the same
