"""How a table's rows move from one model's clusters to another's."""

from dataclasses import replace

import numpy as np

from fcm_cli.core.arrays import Ints
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.data.rows import total
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import Listener
from fcm_cli.core.parallel import ordered_map
from fcm_cli.io.tables.batch import Batch
from fcm_cli.io.tables.features import Features, fields_of
from fcm_cli.io.tables.table import Table


def moved_rows(table: Table, earlier: Model, model: Model, listen: Listener) -> Ints:
    """Counts (earlier k, k). The earlier model goes by those of its columns that remain."""
    known = {name.casefold() for name in fields_of(table)}
    present = [index for index, name in enumerate(earlier.columns) if name.casefold() in known]
    if not present:
        raise FcmError(f"{table.name} has none of the earlier run's columns, so nothing can match.")
    categories = [at for at, index in enumerate(present) if index in earlier.encoding.categories]
    names = [earlier.columns[index] for index in present]
    old = Features.named(
        table, names, "partial", None, categories, earlier.preparation.codes.declared
    )
    new, earlier = Features.of_model(table, model), replace(earlier, missing="partial")

    def count(batch: Batch) -> Ints:
        values = np.full((len(batch), len(earlier.columns)), np.nan)
        values[:, present] = old.values(batch)
        before, after = earlier.label(values), model.label(new.values(batch))
        both = before.assigned & after.assigned & (before.cluster >= 0) & (after.cluster >= 0)
        pairs = before.cluster[both] * model.k + after.cluster[both]
        return np.bincount(pairs, minlength=earlier.k * model.k).reshape(earlier.k, model.k)

    return total(ordered_map(count, table.reported_batches("Matching clusters", listen)))
