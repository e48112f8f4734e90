"""Centers as users see and give them: in the data's units, with a share for each level."""

from dataclasses import dataclass

from fcm_cli.core.arrays import Floats


@dataclass(frozen=True)
class Centers:
    columns: tuple[str, ...]
    values: Floats  # (k, columns)
