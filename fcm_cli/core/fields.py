"""A stored JSON object, whose every field is checked as it is taken."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fcm_cli.core.arrays import Floats
from fcm_cli.core.errors import FcmError
from fcm_cli.core.limits import MAX_COLUMNS, MAX_STORED

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

D = TypeVar("D", bound="DataclassInstance")


class Fields:
    """An object in a file. Each method takes a field of one kind, or calls the file damaged."""

    def __init__(self, name: str, content: object, path: str = "") -> None:
        self.name, self.path = name, path
        if not isinstance(content, dict):
            raise self.damaged(f"{path.rstrip('.') or 'the file'} must be a JSON object")
        self.content: dict[str, Any] = content

    @classmethod
    def parse(cls, name: str, data: bytes) -> "Fields":
        """The top object of a JSON file. `name` is what errors call the file."""
        try:
            content = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise FcmError(f"{name} is damaged: it is not valid JSON ({error}).") from error
        return cls(name, content)

    def updated(self, changes: Mapping[str, object]) -> "Fields":
        """A copy with some fields added or replaced."""
        return Fields(self.name, {**self.content, **changes}, self.path)

    def damaged(self, problem: str) -> FcmError:
        """The error to raise for a problem in this file. It names the file."""
        return FcmError(f"{self.name} is damaged: {problem}. Restore it, or fit again.")

    def _wrong(self, key: str, wanted: str) -> FcmError:
        problem = f"must be {wanted}" if key in self.content else "is missing"
        return self.damaged(f"'{self.path}{key}' {problem}")

    def has(self, key: str) -> bool:
        """Is the field there, and not null?"""
        return self.content.get(key) is not None

    def is_null(self, key: str) -> bool:
        """Is the field there, and null?"""
        return key in self.content and self.content[key] is None

    def part(self, key: str) -> "Fields":
        """A field that must be an object. Its errors give the full path, as in 'training.mean'."""
        return Fields(self.name, self.content.get(key), f"{self.path}{key}.")

    def optional_part(self, key: str) -> "Fields":
        """As `part`, and empty if there is none."""
        return self.part(key) if self.has(key) else Fields(self.name, {})

    def parts(self, key: str, may_be_empty: bool = False) -> list["Fields"]:
        """A field that must be a list of objects, with at least one unless `may_be_empty`."""
        items = self.content.get(key)
        if not isinstance(items, list) or not (items or may_be_empty):
            raise self._wrong(key, "a list" if may_be_empty else "a list that is not empty")
        return [Fields(self.name, item, f"{self.path}{key}[{i}].") for i, item in enumerate(items)]

    def record(self, kind: type[D], **parsed: object) -> D:
        """The dataclass whose fields have these keys, taken as they are unless `parsed`."""
        values = self.content | parsed
        for field in dataclasses.fields(kind):
            if field.name not in values and field.default is field.default_factory:
                raise self._wrong(field.name, "there")
        names = {field.name for field in dataclasses.fields(kind)}
        return kind(**{name: value for name, value in values.items() if name in names})

    def choice(self, key: str, options: Iterable[str]) -> str:
        """A field that must be one of the `options`."""
        value = self.content.get(key)
        if not isinstance(value, str) or value not in options:
            raise self._wrong(key, f"one of {', '.join(options)}")
        return value

    def text(self, key: str) -> str:
        """A field that must be a string, which may be empty."""
        if not isinstance(value := self.content.get(key), str):
            raise self._wrong(key, "text")
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        """A field that must be true or false, if it is there."""
        if not isinstance(value := self.content.get(key, default), bool):
            raise self._wrong(key, "true or false")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        """A field that must be a list of strings, which may be empty."""
        texts = self.content.get(key)
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise self._wrong(key, "a list of texts")
        return tuple(texts)

    def names(self, key: str) -> tuple[str, ...]:
        """A field that must be a list of distinct strings: at least 1, at most `MAX_COLUMNS`."""
        names = self.texts(key)
        if not 0 < len(set(names)) == len(names) <= MAX_COLUMNS:
            raise self._wrong(key, "a list of distinct names")
        return names

    def array(
        self,
        key: str,
        *shape: int | None,
        low: float | None = None,
        high: float = MAX_STORED,
    ) -> Floats:
        """Numbers within [low, high]. None in `shape` is any length but 0."""
        low = -high if low is None else low
        sizes = " x ".join(str(size or "k") for size in shape)
        bound = "" if low == -high else f" from {low:g}"
        wrong = self._wrong(
            key, f"{sizes} finite numbers{bound}" if shape else f"a finite number{bound}"
        )
        try:
            cells = np.array(self.content.get(key), dtype=object)
            values = cells.astype(float)
        except (TypeError, ValueError, OverflowError):
            raise wrong from None
        fits = values.ndim == len(shape) and all(
            found == (size or found) > 0 for found, size in zip(values.shape, shape, strict=True)
        )
        if not fits or not set(map(type, cells.flat)) <= {int, float}:
            raise wrong
        if not np.all((low <= values) & (values <= high)):
            raise wrong
        return values

    def number(self, key: str, low: float, high: float = np.finfo(float).max) -> float:
        """A field that must be one finite number within [low, high]."""
        return float(self.array(key, low=low, high=high))
