"""A scikit-learn estimator with the command line's defaults and results."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fcm_cli import api
from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.centers import Centers
from fcm_cli.core.clustering.describe import Clustering
from fcm_cli.core.clustering.model import NOISE, Labels, Model
from fcm_cli.core.data.names import match_names, unnamed
from fcm_cli.core.errors import FcmError, as_parameter
from fcm_cli.core.events import ignore
from fcm_cli.core.limits import MAX_CLUSTERS, MAX_MAGNITUDE
from fcm_cli.core.parallel import threads
from fcm_cli.core.settings import (
    MISSING,
    ROW_SCALES,
    SCALES,
    SHAPES,
    STARTS,
    TRANSFORMS,
    WILD,
    ColumnSettings,
    CountSettings,
    FitSettings,
    ReadSettings,
    Stop,
)
from fcm_cli.core.shapes import shape_type
from fcm_cli.io.backends.local import LocalBackend
from fcm_cli.io.store.model_file import dump_model
from fcm_cli.io.store.run_folder import load_model
from fcm_cli.io.store.staging import output
from fcm_cli.io.tables.features import Features
from fcm_cli.io.tables.formats.frame import Frame, column_names
from fcm_cli.io.tables.select import select
from fcm_cli.io.tables.table import Table

AUTO = StrOptions({"auto"})
FLOATS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
WEIGHTS = "<sample_weight>"  # the column that carries them
PARAMETERS = {"k": "n_clusters", "transform": "column_transform", "weights": "sample_weight"}
NEW_ROWS = ReadSettings(skip_footer=0)  # a total among rows to label harms no other row


class FuzzyCMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Fuzzy c-means, as `fcm fit` and, with `n_clusters="auto"`, as `fcm auto-k`.

    The parameters are the options of the same names; `random_state` is `--seed` and `n_jobs` is
    `--threads`. `noise` is False, True or a distance, and `init` may be an array of centers.
    A DataFrame's features are chosen as a file's are, and found again by name.

    A fitted estimator has `cluster_centers_`, `labels_`, `n_clusters_`, `m_`, `error_`,
    `n_iter_`, `indices_`, `skipped_` and `model_`. A noise row, or one too empty to place, has
    label −1.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, MAX_CLUSTERS, closed="both"), AUTO],
        "m": [Interval(Real, 1, None, closed="left"), AUTO],
        "scale": [StrOptions(set(SCALES))],
        "init": [StrOptions(set(STARTS)), "array-like"],
        "shape": [StrOptions(set(SHAPES)), None],
        "noise": ["boolean", Interval(Real, 0, MAX_MAGNITUDE, closed="neither")],
        "missing": [StrOptions(set(MISSING))],
        "columns": ["array-like", None],
        "include": ["array-like", None],
        "exclude": ["array-like", None],
        "column_transform": [StrOptions(set(TRANSFORMS)), dict, None],
        "row_scale": [StrOptions(set(ROW_SCALES))],
        "wild": [StrOptions(set(WILD)), None],
        "na": ["array-like", None],
        "restarts": [Interval(Integral, 1, None, closed="left"), None],
        "tol": [Interval(Real, 0, 1, closed="both")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        m: float | str = "auto",
        scale: str = "auto",
        init: Any = "auto",
        shape: str | None = None,
        noise: bool | float = False,
        missing: str = "partial",
        columns: list[str] | None = None,
        include: list[str] | None = None,
        exclude: list[str] | None = None,
        column_transform: str | dict[str, str] | None = None,
        row_scale: str = "none",
        wild: str | None = None,
        na: list[str | float] | None = None,
        restarts: int | None = None,
        tol: float = Stop.tol,
        max_iter: int = Stop.max_iter,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.m, self.scale, self.init = n_clusters, m, scale, init
        self.shape, self.noise, self.missing, self.columns = shape, noise, missing, columns
        self.include, self.exclude, self.column_transform = include, exclude, column_transform
        self.row_scale, self.wild, self.na = row_scale, wild, na
        self.restarts, self.tol, self.max_iter = restarts, tol, max_iter
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._validate_params()
        named = column_names(X) is not None
        if named:
            frame, columns = Frame.of("X", X), self.columns
        elif self.columns is self.include is self.exclude is None:
            frame = Frame.of_array("X", validate_data(self, X, ensure_min_samples=2, **FLOATS))
            columns = frame.names
        else:
            raise FcmError("columns, include and exclude need a DataFrame with named columns.")
        asked = ColumnSettings(_names(columns) or None, _names(self.include), _names(self.exclude))
        if sample_weight is not None:
            rows = np.empty((frame.n_rows, 0))
            weights = _check_sample_weight(sample_weight, rows, ensure_non_negative=True)
            frame = Frame("X", [*frame.names, WEIGHTS], [*frame.columns, pa.array(weights)])
            asked = replace(asked, weights=WEIGHTS)

        with self._threads(), _in_own_words():
            result = self._clustering(
                Table(frame, ReadSettings(na=None if self.na is None else _names(self.na))), asked
            )
        self._adopt(replace(result.model, weights=None, named=named))
        self.labels_, self.skipped_ = self.predict(X), result.skipped
        self.error_, self.indices_ = result.error, result.indices
        self.n_iter_ = result.solution.iterations
        for doubt in result.doubts:
            warnings.warn(doubt.worded(_spelled), ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Ints:
        labels = self._labels(X)
        return np.where(labels.assigned, labels.cluster, NOISE)

    def predict_proba(self, X: Any) -> Floats:
        """Memberships (n, k), with the noise cluster's in one more column."""
        labels = self._labels(X)
        return np.where(labels.rows.placed, labels.memberships, np.nan).T

    def transform(self, X: Any) -> Floats:
        """Distances to the centers (n, k), in the prepared space."""
        labels = self._labels(X)
        return np.where(labels.rows.placed, np.sqrt(labels.squared[: self.n_clusters_]), np.nan).T

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """−E on these rows, so that more is better."""
        labels = self._labels(X)
        weights = _check_sample_weight(sample_weight, labels.rows.values) * labels.assigned
        return -self.model_.clusters.center_weights(labels.costs, weights)[1]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """`input_features` may hold columns that are no features, as X may."""
        check_is_fitted(self)
        if input_features is not None and set(self.model_.columns) < set(input_features):
            input_features = None
        return super().get_feature_names_out(input_features)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the `model.json` that `fcm assign` takes."""
        check_is_fitted(self)
        with output(Path(path)) as file:
            file.write(dump_model(self.model_))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """From a `model.json` or a run folder."""
        model = load_model(Path(path))
        loaded = cls(
            model.k,
            m=model.m,
            scale=model.scaling.name,
            row_scale=model.encoding.row_scale,
            shape=model.shape,
            noise=model.noise or False,
            missing=model.missing,
        )
        loaded._adopt(model)
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes_partial_rows = (
            self.missing == "partial" and shape_type(self.shape).takes_missing_cells
        )
        tags.input_tags.allow_nan = self.missing == "drop" or takes_partial_rows
        return tags

    def _settings(self) -> FitSettings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(1 << 31)
        transform = self.column_transform or {}
        transform = {"": transform} if isinstance(transform, str) else transform
        if not set(transform.values()) <= set(TRANSFORMS):
            raise FcmError(f"Each column_transform must be one of {', '.join(TRANSFORMS)}.")
        return FitSettings(
            k=None if self.n_clusters == "auto" else int(self.n_clusters),
            m=None if self.m == "auto" else float(self.m),
            scale=self.scale,
            transform=tuple(transform.items()),
            row_scale=self.row_scale,
            wild=self.wild,
            missing=self.missing,
            init=self.init if isinstance(self.init, str) else "given",
            restarts=self.restarts,
            stop=Stop(self.tol, self.max_iter),
            shape=self.shape,
            noise=bool(self.noise),
            delta=None if isinstance(self.noise, bool | np.bool_) else float(self.noise),
            seed=int(seed),
        )

    def _clustering(self, table: Table, columns: ColumnSettings) -> Clustering:
        backend, settings = LocalBackend(table), self._settings()
        if settings.init == "given":
            selection = select(table, columns, self.missing, ignore)
            start = self._start(selection.features)
            return replace(api.fit(backend, columns, settings, start), skipped=selection.skipped)
        if settings.k is not None or settings.init == "subtractive":
            return api.fit(backend, columns, settings)
        if settings.init != "auto":
            raise FcmError(f"init={self.init!r} needs a number for n_clusters.")
        return api.auto_k(backend, columns, settings, CountSettings())

    def _start(self, features: Features) -> Centers:
        init, names = self.init, column_names(self.init)
        if features.categories and names is not None:
            return Centers(tuple(names), check_array(init, dtype=np.float64))
        if names is not None and list(features.names) != unnamed(len(features.names)):
            init = init[match_names(features.names, names, "init")]
        centers = check_array(init, dtype=np.float64)
        if centers.shape[1] != len(features.names) or features.categories:
            raise FcmError(
                "init needs a row for each cluster and a column for each number or level."
            )
        return Centers(features.names, centers)

    def _adopt(self, model: Model) -> None:
        self.model_, self.cluster_centers_ = model, model.centers
        self.center_names_ = np.array(model.encoding.readable_names, dtype=object)
        self.n_clusters_, self.m_ = model.k, model.m
        self.n_features_in_, self._n_features_out = len(model.columns), model.k
        if model.named:
            self.feature_names_in_ = np.array(model.columns, dtype=object)

    def _labels(self, X: Any) -> Labels:
        """The model's features are found by name in a frame, and by position in an array."""
        check_is_fitted(self)
        model, names = self.model_, column_names(X)
        if names is not None and (model.named or set(model.columns) <= set(names)):
            frame = Frame.of("X", X)
        else:
            values = validate_data(self, X, reset=False, **FLOATS)
            frame = Frame.of_array("X", values, list(model.columns))
        with self._threads(), _in_own_words():
            table = Table(frame, NEW_ROWS)
            features = Features.of_model(table, model)
            labels = model.label(np.vstack([features.values(batch) for batch in table.batches()]))
        for problem in model.encoding.unfamiliar_problems(labels.rows.unfamiliar.sum(axis=0)):
            warnings.warn(problem, stacklevel=3)
        return labels

    def _threads(self) -> AbstractContextManager[None]:
        return threads(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None)


def _names(values: Any) -> tuple[str, ...]:
    return () if values is None else tuple(map(str, values))


def _spelled(setting: str) -> str:
    name, mark, value = setting.partition("=")
    return as_parameter(PARAMETERS.get(name, name) + mark + value)


@contextmanager
def _in_own_words() -> Iterator[None]:
    try:
        yield
    except FcmError as error:
        raise type(error)(error.message.worded(_spelled)) from None
