"""A scikit-learn estimator with the command line's defaults and results."""

import io
import warnings
from contextlib import AbstractContextManager
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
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

from fcm_cli.core.arrays import Floats, Ints
from fcm_cli.core.clustering import fit as fitting
from fcm_cli.core.clustering.count import count_and_fit
from fcm_cli.core.clustering.model import NOISE, Model
from fcm_cli.core.cmeans.membership import center_weights
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import LocalRows, Points
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import ignore
from fcm_cli.core.limits import MAX_CLUSTERS, MAX_MAGNITUDE
from fcm_cli.core.parallel import threads
from fcm_cli.core.settings import (
    MISSING,
    SCALES,
    SHAPES,
    STARTS,
    CountSettings,
    FitSettings,
    ReadSettings,
    Stop,
)
from fcm_cli.io.store.model_file import dump_model
from fcm_cli.io.store.run_folder import load_model
from fcm_cli.io.store.staging import output
from fcm_cli.io.tables.features import match_names
from fcm_cli.io.tables.select import choose_features
from fcm_cli.io.tables.table import table_from

AUTO = StrOptions({"auto"})
FLOATS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class FuzzyCMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Fuzzy c-means, as `fcm fit` and, with `n_clusters="auto"`, as `fcm auto-k`.

    The parameters are the options of the same names; `random_state` is `--seed` and `n_jobs` is
    `--threads`. `noise` is False, True or a distance, and `init` may be an array of centers.
    A DataFrame's features are chosen as a file's are, and found again by name.

    A fitted estimator has `cluster_centers_`, `labels_`, `n_clusters_`, `m_`, `error_`,
    `n_iter_`, `indices_` and `model_`. A noise row, or one too empty to place, has label −1.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, MAX_CLUSTERS, closed="both"), AUTO],
        "m": [Interval(Real, 1, None, closed="left"), AUTO],
        "scale": [StrOptions(set(SCALES))],
        "init": [StrOptions(set(STARTS)), "array-like"],
        "shape": [StrOptions(set(SHAPES))],
        "noise": ["boolean", Interval(Real, 0, MAX_MAGNITUDE, closed="neither")],
        "missing": [StrOptions(set(MISSING))],
        "columns": ["array-like", None],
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
        shape: str = "sphere",
        noise: bool | float = False,
        missing: str = "partial",
        columns: list[str] | None = None,
        restarts: int | None = None,
        tol: float = Stop.tol,
        max_iter: int = Stop.max_iter,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.m, self.scale, self.init = n_clusters, m, scale, init
        self.shape, self.noise, self.missing, self.columns = shape, noise, missing, columns
        self.restarts, self.tol, self.max_iter = restarts, tol, max_iter
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._validate_params()
        if _is_named(X):
            X = X[self._chosen_columns(X)]
        elif self.columns is not None:
            raise FcmError("columns needs a DataFrame with named columns.")
        values = self._checked(validate_data(self, X, ensure_min_samples=2, **FLOATS))
        weights = _check_sample_weight(sample_weight, values, ensure_non_negative=True)
        names = _unnamed(values.shape[1])
        names = [name.strip() for name in getattr(self, "feature_names_in_", names)]
        blocks = Points.of(values, weights).blocks(self.missing)
        if not blocks:
            raise FcmError("No row to fit: each lacks its features or has a weight of zero.")

        settings = self._settings()
        with self._threads():
            result = self._result(Dataset.of(LocalRows(blocks), names, settings.seed), settings)
            self._adopt(result.model)
            self.labels_ = self._labels(values)
        self.error_, self.n_iter_, self.indices_ = (
            result.error,
            result.fit.iterations,
            result.indices,
        )
        for warning in result.doubts:
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Ints:
        return self._labels(self._values(X))

    def predict_proba(self, X: Any) -> Floats:
        """Memberships (n, k), with the noise cluster's in one more column."""
        values = self._values(X)
        with self._threads():
            labels = self.model_.label(values)
        return np.where(labels.placed, labels.memberships, np.nan).T

    def transform(self, X: Any) -> Floats:
        """Distances to the centers (n, k), in scaled units."""
        values = self._values(X)
        squared, placed = self.model_.distances(values)
        return np.where(placed, np.sqrt(squared[: self.n_clusters_]), np.nan).T

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """−E on these rows, so that more is better."""
        values = self._values(X)
        squared, placed = self.model_.distances(values)
        return -center_weights(
            squared, _check_sample_weight(sample_weight, values) * placed, self.m_
        )[1]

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
            shape=model.shape,
            noise=model.noise or False,
            missing=model.missing,
        )
        if list(model.columns) != _unnamed(len(model.columns)):
            loaded.feature_names_in_ = np.array(model.columns, dtype=object)
        loaded._adopt(model)
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop" or (self.missing, self.shape) == (
            "partial",
            "sphere",
        )
        return tags

    def _settings(self) -> FitSettings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(1 << 31)
        return FitSettings(
            k=None if self.n_clusters == "auto" else int(self.n_clusters),
            m=None if self.m == "auto" else float(self.m),
            scale=self.scale,
            missing=self.missing,
            init=self.init if isinstance(self.init, str) else "given",
            restarts=self.restarts,
            stop=Stop(self.tol, self.max_iter),
            shape=self.shape,
            noise=bool(self.noise),
            delta=None if isinstance(self.noise, bool | np.bool_) else float(self.noise),
            seed=int(seed),
        )

    def _result(self, dataset: Dataset, settings: FitSettings) -> fitting.Clustering:
        if settings.init == "given":
            init = self.init
            if _is_named(init) and hasattr(self, "feature_names_in_"):
                init = init[match_names(dataset.columns, list(init), "init")]
            centers = check_array(init, dtype=np.float64)
            if centers.shape != (settings.k or len(centers), len(dataset.columns)):
                raise FcmError("init needs a row for each cluster and a column for each feature.")
            return fitting.fit(dataset, settings, start=fitting.Start(centers))
        if settings.k is not None or settings.init == "subtractive":
            return fitting.fit(dataset, settings)
        if settings.init != "auto":
            raise FcmError(f"init={self.init!r} needs a number for n_clusters.")
        return count_and_fit(dataset, CountSettings(), settings)[0]

    def _adopt(self, model: Model) -> None:
        self.model_, self.cluster_centers_ = model, model.centers
        self.n_clusters_, self.m_ = model.k, model.m
        self.n_features_in_, self._n_features_out = len(model.columns), model.k

    def _chosen_columns(self, frame: pd.DataFrame) -> list[str]:
        mixed = {name: "str" for name in frame.columns if frame[name].dtype == object}
        frame.astype(mixed).to_parquet(file := io.BytesIO(), index=False, compression=None)
        table = table_from("X", file, "parquet", ReadSettings())
        return match_names(
            choose_features(table, self.columns, (), ignore), list(frame.columns), "X"
        )

    def _values(self, X: Any) -> Floats:
        check_is_fitted(self)
        if _is_named(X) and hasattr(self, "feature_names_in_"):
            X = X[match_names(self.model_.columns, list(X), "X")].set_axis(
                self.feature_names_in_, axis=1
            )
        return self._checked(validate_data(self, X, reset=False, **FLOATS))

    def _checked(self, values: Floats) -> Floats:
        if self.missing == "error" and np.isnan(values).any():
            raise FcmError("X has NaN cells, and missing='error'.")
        if (np.abs(values) > MAX_MAGNITUDE).any():
            raise FcmError(f"X has a value past the limit of {MAX_MAGNITUDE:g}.")
        return values

    def _labels(self, values: Floats) -> Ints:
        squared, placed = self.model_.distances(values)
        return np.where(placed, self.model_.classify(squared)[0], NOISE)

    def _threads(self) -> AbstractContextManager[None]:
        return threads(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None)


def _unnamed(n_columns: int) -> list[str]:
    return [f"x{index + 1}" for index in range(n_columns)]


def _is_named(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
