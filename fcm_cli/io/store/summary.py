"""summary.json."""

from typing import Any

from fcm_cli.core.clustering.fit import Clustering


def summarise(result: Clustering, n_rows: int, memberships: str) -> dict[str, Any]:
    model, members = result.model, result.members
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
        "sizes": members.sizes,
        "noise_rows": result.n_rows - members.sizes.sum(),
        "outliers": members.outliers,
        "indices": result.indices,
        "warnings": result.doubts,
        "memberships": memberships,
    }
