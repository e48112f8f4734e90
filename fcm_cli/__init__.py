"""Fuzzy clustering for tables. docs/python.md shows the API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fcm_cli.api.assignment import Assignment
    from fcm_cli.api.clustering import auto_k, fit
    from fcm_cli.api.comparison import compare
    from fcm_cli.api.pivot import pivot
    from fcm_cli.api.rules import RuleModel, fit_rules
    from fcm_cli.api.run import Run, load
    from fcm_cli.core.errors import FcmError, FcmWarning
    from fcm_cli.estimator import FuzzyCMeans as FuzzyCMeans

__all__ = [
    "Assignment",
    "FcmError",
    "FcmWarning",
    "RuleModel",
    "Run",
    "auto_k",
    "compare",
    "fit",
    "fit_rules",
    "load",
    "pivot",
]

# Each is imported on first use, so that `fcm --help` is instant and scikit-learn is optional.
_MODULES = {
    "fit": "api.clustering",
    "auto_k": "api.clustering",
    "compare": "api.comparison",
    "fit_rules": "api.rules",
    "load": "api.run",
    "pivot": "api.pivot",
    "Run": "api.run",
    "Assignment": "api.assignment",
    "RuleModel": "api.rules",
    "FcmError": "core.errors",
    "FcmWarning": "core.errors",
    "FuzzyCMeans": "estimator",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    except ImportError as error:
        if name != "FuzzyCMeans":
            raise
        raise ImportError(
            "FuzzyCMeans needs scikit-learn. In fcm's source folder: pip install '.[sklearn]'"
        ) from error


def __dir__() -> list[str]:
    return __all__
