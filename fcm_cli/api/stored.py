"""`load`: whatever fcm has saved."""

from os import PathLike
from pathlib import Path

from fcm_cli.api.rules import RuleModel
from fcm_cli.api.run import Run
from fcm_cli.io.store.destinations import holds


def load(source: str | PathLike[str]) -> Run | RuleModel:
    """A run folder or a cluster model as a `Run`, and rules as a `RuleModel`."""
    return RuleModel.load(source) if holds(Path(source), "rules") else Run.load(source)
