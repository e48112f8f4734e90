"""`fit --init` with centers or an earlier run: what the new fit takes over from them."""

from dataclasses import dataclass, replace

import click
import numpy as np

from fcm_cli.cli.options import Options
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Choice, Listener
from fcm_cli.core.fitting import Result, Start
from fcm_cli.core.model import Model
from fcm_cli.core.settings import FitSettings
from fcm_cli.io.sources import BareCenters, read_clusters


@dataclass(frozen=True)
class Earlier:
    given: Model | BareCenters

    @classmethod
    def read(cls, source: str) -> "Earlier":
        return cls(read_clusters(source))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.given.columns

    def _keeps_scaling(self, options: Options) -> bool:
        return isinstance(self.given, Model) and options["scale"] in (None, self.given.scaling.name)

    def settings(self, asked: FitSettings, options: Options, listen: Listener) -> FitSettings:
        """A run supplies whatever the options leave open."""
        given, k = self.given, len(self.given.centers)
        if asked.k not in (None, k):
            raise click.UsageError(f"-k is {asked.k}, but --init gives {k} centers. Leave -k out.")
        if not isinstance(given, Model):
            if len(np.unique(given.centers, axis=0)) < k:
                raise FcmError("--init repeats a center, and equal centers can never part.")
            return replace(asked, k=k, init="given")

        kept = f"m = {given.m:g}" * (asked.m is None), "the scaling" * self._keeps_scaling(options)
        text = ", ".join(["the columns", *filter(None, kept), "the cluster numbers"])
        listen(Choice("kept", f"from the earlier run: {text}", "-m, --scale"))
        same_noise = not asked.noise and self._keeps_scaling(options)
        return replace(
            asked,
            k=k,
            init="given",
            m=asked.m or given.m,
            missing=options["missing"] or given.missing,
            shape=options["shape"] or given.shape,
            noise=asked.noise or given.noise is not None,
            delta=given.noise if same_noise else asked.delta,
        )

    def start(self, options: Options) -> Start:
        if isinstance(self.given, Model) and self._keeps_scaling(options):
            return Start(self.given.centers, self.given.scaling, self.given.shapes)
        return Start(self.given.centers)

    def movement(self, result: Result) -> dict[str, object]:
        """For the summary: how far each center of a run has moved, in scaled units."""
        if not isinstance(self.given, Model):
            return {}
        before = result.model.scaling.apply(self.given.centers)
        return {"moved": np.linalg.norm(result.model.clusters.centers - before, axis=1)}
