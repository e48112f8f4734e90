"""Fuzzy clustering for tables."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fcm_cli.estimator import FuzzyCMeans as FuzzyCMeans


def __getattr__(name: str) -> Any:
    """Import scikit-learn only for those who use the estimator."""
    if name != "FuzzyCMeans":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from fcm_cli.estimator import FuzzyCMeans
    except ImportError as error:
        raise ImportError(
            "FuzzyCMeans needs scikit-learn. In fcm's source folder: pip install '.[sklearn]'"
        ) from error
    return FuzzyCMeans
