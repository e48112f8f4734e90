"""The command that repeats a run, with each choice spelled out that an option can make."""

import csv
import io
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import as_flag
from fcm_cli.core.option_types import NAMED_DELIMITERS
from fcm_cli.core.options import Options, declared_in
from fcm_cli.core.settings import MODEL_SETTINGS, CountSettings, FitSettings, ReadSettings

MOST_COLUMNS = 60  # that are listed. More are chosen again by the same rules
USUAL = ("missing", "tol", "max_iter", "seed")


def repeat_command(model: Model, command: str, arguments: Options) -> str:
    """`command` and `arguments` are those of the run's log. Outputs are left to the user."""
    known = declared_in(*MODEL_SETTINGS, ReadSettings).keys()
    options = {name: value for name, value in arguments.items() if name in known - {"stability"}}
    if not arguments.get("is_refit"):  # whose choices are in its start
        options = _spelled_out(model, options, command == "fcm fit")
    files = arguments.get("files", ["DATA"])
    words = (word for name, value in options.items() for word in _words(name, value))
    return f"{command} {shlex.join([*files, *words])}"


def _spelled_out(model: Model, asked: Options, is_fit: bool) -> Options:
    """A choice stays `auto` where no value of its option would give the very same fit."""
    settings, method = FitSettings.of(asked), CountSettings.of(asked).method
    options: Options = {"k": model.k, "init": "auto"} if is_fit else {"method": method}
    if asked.get("init") == "subtractive" and "k" not in asked:
        del options["k"]  # Chiu's rule found it, at another radius than a given k would get
    # An explicit m drops a Gaussian's temperature, and a textbook count searches at another m.
    options["m"] = "auto" if model.clusters.usual_m or method != "auto" else model.m
    options["shape"] = "auto" if method == "auto" and not is_fit else "sphere"
    options |= {"scale": "auto", "wild": "drop" if settings.drops_wild else "keep"}
    options |= {name: getattr(settings, name) for name in USUAL} | asked
    if len(model.columns) <= MOST_COLUMNS:
        options = {n: v for n, v in options.items() if n not in ("include", "exclude")}
        options["columns"] = model.columns
        options["transform"] = _transforms(model)
        if settings.scale == "auto" and _has_a_plain_scale(model):
            options["scale"] = model.scaling.name
    if model.weights:
        options["weights"] = model.weights
    if model.bands or model.smoothing.coordinates:
        options["smooth"] = model.smoothing.smooth
    return options


def _transforms(model: Model) -> dict[str, str]:
    """Only `auto` makes a place of two columns, so it is then the setting of those."""
    encoding = model.encoding
    kinds = dict.fromkeys(encoding.transforms, "log")
    kinds |= {index: "auto" for place in encoding.places for index in place}
    kinds |= {step.columns[0]: f"cycle:{step.period!r}" for step, _ in encoding.cycles.values()}
    return {"": "none"} | {model.columns[index]: kind for index, kind in sorted(kinds.items())}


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
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
