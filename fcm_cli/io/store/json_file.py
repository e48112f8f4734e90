"""Versioned JSON files, and reading their fields with checks."""

import dataclasses
import json
from typing import Any

import numpy as np

from fcm_cli.core.errors import FcmError
from fcm_cli.core.fields import Fields

VERSIONS = {"fcm-model": 4, "fcm-rules": 4}  # the newest of each kind, which is the one written
KINDS = {
    "fcm-model": "a cluster model, which `fcm assign` takes",
    "fcm-rules": "a rules model, which `fcm rules predict` and `fcm rules show` take",
}


def plain(value: Any) -> object:
    """An array, a NumPy number or a dataclass, as what JSON can hold."""
    return vars(value) if dataclasses.is_dataclass(value) else value.tolist()


def to_json(content: object) -> bytes:
    """Indented, with each array of numbers on one line."""
    return f"{_written(content, '')}\n".encode()


def _written(value: Any, indent: str) -> str:
    value = vars(value) if dataclasses.is_dataclass(value) else value
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = (
            f"{inner}{json.dumps(str(key))}: {_written(each, inner)}" for key, each in value.items()
        )
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    is_list = isinstance(value, list | tuple | np.ndarray) and len(value)
    if is_list and not isinstance(value[0], int | float | str | np.generic | None):
        return "[\n" + ",\n".join(inner + _written(each, inner) for each in value) + f"\n{indent}]"
    return json.dumps(value, default=plain, allow_nan=False)


def versioned(kind: str, content: dict[str, object]) -> bytes:
    """The content as JSON, headed by its `format` and the newest `format_version` of that kind."""
    return to_json({"format": kind, "format_version": VERSIONS[kind], **content})


def parse_versioned(kind: str, name: str, data: bytes) -> Fields:
    """The fields of a file of this kind, unless it is another kind or from a newer release."""
    fields = Fields.parse(name, data)
    found, version = fields.content.get("format"), fields.content.get("format_version")
    if found != kind:
        what = KINDS.get(str(found), "not a model of fcm")
        raise FcmError(f"{name} is {what}. This command needs {KINDS[kind].split(',')[0]}.")
    if type(version) is not int or version < 1:
        raise fields.damaged("format_version must be a whole number from 1")
    if version > VERSIONS[kind]:
        raise FcmError(
            f"{name} has format version {version}, from a newer fcm; this one reads up to "
            f"version {VERSIONS[kind]}. Upgrade fcm."
        )
    return fields
