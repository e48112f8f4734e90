"""A whole clustering of rows that have been read: prepare, plan, fit and describe."""

from collections.abc import Sequence
from dataclasses import replace

from fcm_cli.core.clustering.count import LocalMeans, count
from fcm_cli.core.clustering.describe import Clustering, describe
from fcm_cli.core.clustering.fit import fit_all_rows
from fcm_cli.core.clustering.plan import Centers, Memberships, Plan, plan_fit
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Listener, ignore
from fcm_cli.core.prepare.preparation import Prepared, prepare
from fcm_cli.core.search.count.answer import coarser_level
from fcm_cli.core.settings import CountSettings, FitSettings


def cluster(
    dataset: Dataset,
    settings: FitSettings,
    start: Centers | Memberships | None = None,
    listen: Listener = ignore,
) -> Clustering:
    """Prepare, fit and describe the rows, with a given k or from given centers."""
    prepared = prepare(dataset, settings, listen)
    return _carry_out(prepared, plan_fit(prepared, settings, start, listen), settings, listen)


def count_and_cluster(
    dataset: Dataset,
    counting: CountSettings,
    settings: FitSettings,
    listen: Listener = ignore,
    ms: Sequence[float] = (),
    local_means: LocalMeans = None,
) -> Clustering:
    """Find the number of clusters, and fit them. A sweep chooses among the `ms` too."""
    prepared = prepare(dataset, settings, listen)
    if settings.shape is None:  # the textbook methods count round clusters
        settings = replace(settings, shape="auto" if counting.method == "auto" else "sphere")
    refused: list[int] = []
    while True:  # only the fit of all rows shows how small a cluster is
        plan, answer = count(prepared, counting, settings, listen, refused, ms, local_means)
        result = _carry_out(prepared, plan, replace(settings, m=answer.m or settings.m), listen)
        if counting.method != "auto" or result.members.sizes.min() >= (counting.min_size or 0):
            break
        if answer.k in (1, *refused):
            problem = f"No k was found whose clusters all have {counting.min_size:,} rows."
            raise FcmError(problem, "Lower `min_size` or `min_k`.")
        refused.append(answer.k)
    if answer.structure == "clusters":
        answer = replace(answer, groups=coarser_level(result.model.clusters.centers))
    return replace(result, count=answer)


def _carry_out(
    prepared: Prepared, plan: Plan, settings: FitSettings, listen: Listener
) -> Clustering:
    return describe(prepared, plan, fit_all_rows(prepared, plan, settings, listen), settings)
