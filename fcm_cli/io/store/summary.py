"""summary.json."""

from typing import Any

from fcm_cli.core.clustering.fit import Result


def summarise(result: Result, n_rows: int, memberships: str) -> dict[str, Any]:
    model, census = result.model, result.census
    return {
        "format": "fcm-summary",
        "k": model.k,
        "m": model.m,
        "scale": model.scaling.name,
        "shape": model.shape,
        "noise": model.noise,
        "columns": model.columns,
        "rows": n_rows,
        "rows_fitted": result.n_rows,
        "error": result.error,
        "iterations": result.fit.iterations,
        "converged": result.fit.stopped_by != "max-iter",
        "stopped_by": result.fit.stopped_by,
        "sizes": census.sizes,
        "noise_rows": result.n_rows - census.sizes.sum(),
        "outliers": census.outliers,
        "indices": result.indices,
        "warnings": result.doubts,
        "memberships": memberships,
    }
