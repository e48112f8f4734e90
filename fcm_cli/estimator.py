"""A scikit-learn estimator with the command line's defaults and results."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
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
from fcm_cli.core.arrays import Floats, Ints, spans
from fcm_cli.core.clustering.model import NOISE, Labels, Measured, Model
from fcm_cli.core.data.names import match_names
from fcm_cli.core.data.rows import BLOCK_ROWS, total
from fcm_cli.core.errors import FcmError, FcmWarning, OptionError, as_parameter
from fcm_cli.core.events import Event, WarningEvent, ignore
from fcm_cli.core.limits import MAX_MAGNITUDE
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import SHAPES, STARTS, ColumnOptions, ModelOptions, ReadOptions, Stop
from fcm_cli.core.parallel import ordered_map, threads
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
FEW_ROWS = 64
NEW_ROWS = ReadOptions(skip_footer=0)  # keep any totals row, so that every row gets a label

M = TypeVar("M", bound=Measured)
A = TypeVar("A", bound=NDArray[Any])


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

        def nearest(labels: Labels) -> Floats:
            squared = labels.squared[: self.n_clusters_].min(axis=0)
            return np.array([_clusters(labels), np.where(labels.rows.placed, squared, 0)])

        found = self._by_row(X, Model.label, nearest)
        self.inertia_ = float(found[1] @ _check_sample_weight(sample_weight, found.T))
        self.labels_, self.skipped_ = found[0].astype(int), summary.skipped
        self.error_, self.indices_ = summary.error, summary.indices
        self.n_iter_ = summary.iterations
        for event in heard:
            category = ConvergenceWarning if event.is_serious else FcmWarning
            warnings.warn(event.worded(_as_estimator_parameter), category, stacklevel=2)
        return self

    def predict(self, X: Any) -> Ints:
        """Each row's cluster, (n,); −1 for noise, or a row too empty to place."""
        return self._by_row(X, Model.label, _clusters)

    def predict_proba(self, X: Any) -> Floats:
        """Memberships (n, k), with the noise cluster's in one more column."""
        return self._by_row(X, Model.measure, lambda found: _placed(found, found.memberships)).T

    def transform(self, X: Any) -> Floats:
        """Distances to the centers (n, k), in the prepared space."""

        def distances(found: Measured) -> Floats:
            return _placed(found, np.sqrt(found.squared[: self.n_clusters_]))

        return self._by_row(X, Model.measure, distances).T

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """−E on these rows, so that more is better."""

        def costs(labels: Labels) -> Floats:
            return np.vstack([labels.costs, labels.assigned & ~labels.rows.wild])

        found = self._by_row(X, Model.label, costs)
        weights = _check_sample_weight(sample_weight, found.T) * found[-1]
        return -self.model_.clusters.center_weights(found[:-1], weights)[1]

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

    def _by_row(self, X: Any, judge: Callable[[Model, Floats], M], result: Callable[[M], A]) -> A:
        """A `result` with the rows along its last axis, worked out a block at a time."""
        check_is_fitted(self, "model_")
        model = self.model_
        with _errors_naming_parameters():
            values = self._values(X)
        first = judge(model, values[:FEW_ROWS])  # so few are not worth starting the threads
        whole, unfamiliar = result(first), first.rows.unfamiliar.sum(axis=0)
        if len(values) > FEW_ROWS:
            whole = cast(A, np.empty((*whole.shape[:-1], len(values)), whole.dtype))

            def fill(span: slice) -> Ints:
                whole[..., span] = result(found := judge(model, np.asfortranarray(values[span])))
                return np.asarray(found.rows.unfamiliar.sum(axis=0))

            with threads(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None):
                unfamiliar = total(ordered_map(fill, spans(len(values), BLOCK_ROWS)))
        for problem in model.encoding.unfamiliar_problems(unfamiliar):
            warnings.warn(problem, FcmWarning, stacklevel=3)
        return whole

    def _values(self, X: Any) -> Floats:
        """The model's features are found by name in a frame, and by position in an array."""
        model, names = self.model_, column_names(X)
        if names is not None and (model.named or set(model.table_columns) <= set(names)):
            is_as_fitted = isinstance(X, pd.DataFrame) and tuple(names) == model.columns
            if is_as_fitted and _need_no_reader(values := X.to_numpy(), model):
                return np.asarray(values, float)
            frame = _frame_of(X)
        else:
            values = validate_data(self, unmasked(X), reset=False, **FLOATS)
            if _need_no_reader(values, model):
                return np.asarray(values)
            frame = as_frame("X", values).renamed(model.table_columns)
        table = Table(frame, NEW_ROWS)
        reader = FeatureReader.from_model(table, model)
        return np.vstack([reader.values(batch) for batch in table.batches()])


def _need_no_reader(values: NDArray[Any], model: Model) -> bool:
    """Are they sound numbers, for a model that takes numbers as they are?"""
    is_plain = not (model.encoding.categories or model.encoding.ranks or model.reading.stored())
    if values.dtype.kind not in "fiu" or not values.size or not is_plain:
        return False
    is_sound = (
        float(values.min()) >= -MAX_MAGNITUDE and float(values.max()) <= MAX_MAGNITUDE
    )  # and none is NaN
    return is_sound and not model.preparation.codes.declared


def _placed(found: Measured, values: Floats) -> Floats:
    values[:, ~found.rows.placed] = np.nan
    return values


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
        kind = OptionError if isinstance(error, OptionError) else FcmError
        raise kind(error.message.worded(_as_estimator_parameter)) from None
