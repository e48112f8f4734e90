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
from fcm_cli.core.options import ClusterOptions, ModelOptions
from fcm_cli.core.prepare.preparation import Prepared, prepare
from fcm_cli.core.search.count.answer import coarser_level


def cluster(
    dataset: Dataset,
    options: ClusterOptions,
    start: Centers | Memberships | None = None,
    listen: Listener = ignore,
) -> Clustering:
    """Prepare, fit and describe the rows, with a given k or from given centers."""
    prepared = prepare(dataset, options, listen)
    return _carry_out(prepared, plan_fit(prepared, options, start, listen), options, listen)


def count_and_cluster(
    dataset: Dataset,
    options: ModelOptions,
    listen: Listener = ignore,
    ms: Sequence[float] = (),
    local_means: LocalMeans = None,
) -> Clustering:
    """Find the number of clusters, and fit them. A sweep chooses among the `ms` too."""
    prepared = prepare(dataset, options, listen)
    if options.shape is None:  # the textbook methods count round clusters
        options = replace(options, shape="auto" if options.method == "auto" else "sphere")
    refused: list[int] = []
    while True:  # only the fit of all rows shows how small a cluster is
        plan, answer = count(prepared, options, listen, refused, ms, local_means)
        result = _carry_out(prepared, plan, replace(options, m=answer.m or options.m), listen)
        if options.method != "auto" or result.counts.sizes[:-1].min() >= (options.min_size or 0):
            break
        if answer.k in (1, *refused):
            problem = f"No k was found whose clusters all have {options.min_size:,} rows."
            raise FcmError(problem, "Lower `min_size` or `min_k`.")
        refused.append(answer.k)
    if answer.structure == "clusters":
        answer = replace(answer, groups=coarser_level(result.model.clusters.centers))
    return replace(result, count=answer)


def _carry_out(
    prepared: Prepared, plan: Plan, options: ClusterOptions, listen: Listener
) -> Clustering:
    return describe(prepared, plan, fit_all_rows(prepared, plan, options, listen), options)
