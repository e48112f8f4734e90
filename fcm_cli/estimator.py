"""A scikit-learn estimator with the command line's defaults and results."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fcm_cli.api import clustering
from fcm_cli.api.run import Run
from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering.model import NOISE, Labels, Model
from fcm_cli.core.data.names import match_names
from fcm_cli.core.errors import FcmError, FcmWarning, as_parameter
from fcm_cli.core.events import Event, WarningEvent, ignore
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import SHAPES, STARTS, ColumnOptions, ModelOptions, ReadOptions, Stop
from fcm_cli.core.parallel import threads
from fcm_cli.core.shapes import shape_type
from fcm_cli.io.columns.ranks import Ranking
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.columns.select import select
from fcm_cli.io.formats.frame import Frame, as_frame, column_names, unmasked
from fcm_cli.io.store.run_folder import save_model
from fcm_cli.io.tables.source import Column
from fcm_cli.io.tables.table import Table

FLOATS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
WEIGHTS = "<sample_weight>"  # the column that carries them
PARAMETERS = {  # those that are not named as their options are
    "k": "n_clusters",
    "transform": "column_transform",
    "seed": "random_state",
    "threads": "n_jobs",
}
NEW_ROWS = ReadOptions(skip_footer=0)  # keep any totals row, so that every row gets a label


class FuzzyCMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Fuzzy c-means, as `fcm fit` and, with `n_clusters="auto"`, as `fcm auto-k`.

    The parameters are the options of the same names; `random_state` is `--seed` and `n_jobs` is
    `--threads`. `noise` is False, True or a distance, and `init` may be an array of centers.
    A DataFrame's features are chosen as a file's are, and found again by name.

    A fitted estimator has `cluster_centers_`, `labels_`, `n_clusters_`, `m_`, `error_`,
    `inertia_`, `n_iter_`, `indices_`, `skipped_` and `model_`. A noise row, or one too empty to
    place, has label −1.
    """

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
        order: str | list[str] | list[list[str]] | None = None,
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
        self.order, self.row_scale, self.wild, self.na = order, row_scale, wild, na
        self.restarts, self.tol, self.max_iter = restarts, tol, max_iter
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of a frame or an array. `y` is ignored."""
        if column_names(X) is not None:
            frame = _frame_of(X)
        elif self.columns is None and self.include is None and self.exclude is None:
            frame = as_frame("X", validate_data(self, unmasked(X), ensure_min_samples=2, **FLOATS))
        else:
            raise FcmError("columns, include and exclude need a DataFrame with named columns.")
        options, heard = self._options(frame), list[WarningEvent]()
        if sample_weight is not None:
            rows = np.empty((frame.n_rows, 0))
            weights = pa.array(_check_sample_weight(sample_weight, rows, ensure_non_negative=True))
            columns = [*frame.columns, Column(WEIGHTS, weights.type)]
            frame = replace(frame, columns=columns, cells=[*frame.cells, weights])
            options["weights"] = WEIGHTS

        def on_event(event: Event) -> None:
            if isinstance(event, WarningEvent):
                heard.append(event)

        has_k = "k" in options or "init" in options
        fit = clustering.fit if has_k else clustering.auto_k
        with _errors_naming_parameters():
            run = fit(frame, memberships=False, stability=False, listen=on_event, **options)
        stored = ModelOptions.parse(run.settings | {"weights": None})
        self._adopt(replace(run.model, weights=None, options=stored))
        summary = run.figures
        labels = self._labels(X)
        nearest = np.where(labels.rows.placed, labels.squared[: self.n_clusters_].min(axis=0), 0)
        self.inertia_ = float(nearest @ _check_sample_weight(sample_weight, labels.rows.values))
        self.labels_, self.skipped_ = _clusters(labels), summary.skipped
        self.error_, self.indices_ = summary.error, summary.indices
        self.n_iter_ = summary.iterations
        for event in heard:
            category = ConvergenceWarning if event.is_serious else FcmWarning
            warnings.warn(event.worded(_as_estimator_parameter), category, stacklevel=2)
        return self

    def predict(self, X: Any) -> Ints:
        """Each row's cluster, (n,); −1 for noise, or a row too empty to place."""
        return _clusters(self._labels(X))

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
        weights = _check_sample_weight(sample_weight, labels.rows.values) * (
            labels.assigned & ~labels.rows.wild
        )
        return -self.model_.clusters.center_weights(labels.costs, weights)[1]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of `transform`'s columns. Like X, `input_features` may hold extra columns."""
        check_is_fitted(self)
        if input_features is not None and set(self.model_.columns) < set(input_features):
            input_features = None
        return super().get_feature_names_out(input_features)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the `model.json` that `fcm assign`, `fcm explain` and a refit take."""
        check_is_fitted(self)
        save_model(self.model_, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """From a `model.json` or a run folder, with the parameters that it was fitted with."""
        model, loaded = Run.load(path).model, cls()
        given = {"k": model.k, "shape": model.shape} | model.options.given
        parameters = {PARAMETERS.get(name, name): value for name, value in given.items()}
        loaded.set_params(**{n: v for n, v in parameters.items() if n in loaded.get_params()})
        loaded._adopt(model)
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes_partial_rows = self.missing == "partial" and (
            self.shape not in SHAPES or shape_type(self.shape).takes_missing_cells
        )
        tags.input_tags.allow_nan = self.missing == "drop" or takes_partial_rows
        return tags

    def _options(self, frame: Frame) -> Given:
        """The parameters that differ from their defaults, under the options' names."""
        names = {parameter: option for option, parameter in PARAMETERS.items()}
        defaults = type(self)().get_params()
        options = {
            names.get(name, name): value
            for name, value in self.get_params().items()
            if type(value) is not type(defaults[name]) or value != defaults[name]
        }
        if not isinstance(self.random_state, Integral):
            options["seed"] = check_random_state(self.random_state).randint(1 << 31)
        if self.n_jobs is not None and self.n_jobs < 1:
            del options["threads"]
        if not isinstance(self.init, str):
            options["init"] = self._centers(frame, options)
        elif self.init == "k-means++":  # as scikit-learn spells it
            options["init"] = "kmeans++"
        elif self.init not in STARTS:
            raise FcmError(f"init must be an array of centers, or one of {', '.join(STARTS)}.")
        return options

    def _centers(self, frame: Frame, options: Given) -> Any:
        """`init`, in the order of the features. Unlike a centers table, it does not choose them."""
        names = column_names(self.init)
        if names is None or frame.is_array:
            return np.asarray(self.init)
        given = {name: options.get(name) for name in (*ColumnOptions.declared(), "order")}
        parsed = ModelOptions.parse(given)
        selection = select(Table(frame, NEW_ROWS), parsed, Ranking(parsed.order), ignore)
        if any(each.is_category for each in selection.features):
            return self.init.reset_index(drop=True) if hasattr(self.init, "index") else self.init
        return np.asarray(self.init[match_names(selection.names, names, "init")])

    def _adopt(self, model: Model) -> None:
        self.model_, self.cluster_centers_ = model, model.centers
        self.center_names_ = np.array(model.encoding.readable_names, dtype=object)
        self.n_clusters_, self.m_ = model.k, model.m
        self.n_features_in_, self._n_features_out = len(model.table_columns), model.k
        if model.named:
            self.feature_names_in_ = np.array(model.table_columns, dtype=object)

    def _labels(self, X: Any) -> Labels:
        """The model's features are found by name in a frame, and by position in an array."""
        check_is_fitted(self)
        model, names = self.model_, column_names(X)
        if names is not None and (model.named or set(model.table_columns) <= set(names)):
            frame = _frame_of(X)
        else:
            values = validate_data(self, unmasked(X), reset=False, **FLOATS)
            frame = as_frame("X", values).renamed(model.table_columns)
        with self._threads(), _errors_naming_parameters():
            table = Table(frame, NEW_ROWS)
            reader = FeatureReader.from_model(table, model)
            labels = model.label(np.vstack([reader.values(batch) for batch in table.batches()]))
        for problem in model.encoding.unfamiliar_problems(labels.rows.unfamiliar.sum(axis=0)):
            warnings.warn(problem, FcmWarning, stacklevel=3)
        return labels

    def _threads(self) -> AbstractContextManager[None]:
        return threads(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None)


def _clusters(labels: Labels) -> Ints:
    return np.where(labels.assigned, labels.cluster, NOISE)


def _frame_of(X: Any) -> Frame:
    """X as a frame without its index, which scikit-learn does not treat as a column."""
    return as_frame("X", X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X)


def _as_estimator_parameter(option: str) -> str:
    name, mark, value = option.partition("=")
    return as_parameter((PARAMETERS | {"weights": "sample_weight"}).get(name, name) + mark + value)


@contextmanager
def _errors_naming_parameters() -> Iterator[None]:
    try:
        yield
    except FcmError as error:
        raise type(error)(error.message.worded(_as_estimator_parameter)) from None
