"""A refit: what a new fit takes over from an earlier model, and which clusters keep their names."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fcm_cli.core.arrays import Bools, Floats, Ints, separations
from fcm_cli.core.clustering.describe import Clustering, describe
from fcm_cli.core.clustering.fit import fit_all_rows
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers, plan_fit
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.cmeans.sample import Sample
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.levels import UNRANKED, Order
from fcm_cli.core.data.names import expand_names
from fcm_cli.core.data.rows import Points
from fcm_cli.core.errors import FcmError, Message, listed
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import CountOptions, ModelOptions, PrepareOptions
from fcm_cli.core.prepare.preparation import Preparation, prepare

FEATURE_OPTIONS = ("columns", "include", "exclude")

EMPTIED = 0.1  # a cluster counts as empty below this fraction of its share in training


@dataclass(frozen=True)
class Refit:
    """An earlier model's options with new ones laid over them, and what follows from that."""

    earlier: Model
    given: Given  # for this fit
    other_columns: tuple[str, ...] = ()  # the features, if they are not the earlier ones

    @cached_property
    def _merged(self) -> Given:
        """The new options over the earlier ones. The features are settled apart from them."""
        stored = self.earlier.options.given
        merged = {n: v for n, v in stored.items() if n not in ("init", *CountOptions.declared())}
        merged |= {"k": self.earlier.k}
        merged |= {n: v for n, v in self.given.items() if n not in FEATURE_OPTIONS}
        transforms = dict(stored.get("transform", {}))
        if self.other_columns:
            merged = {n: v for n, v in merged.items() if n not in FEATURE_OPTIONS}
            merged["columns"] = self.other_columns
            transforms = {n: v for n, v in transforms.items() if _names_any(n, self.other_columns)}
        if transforms and "" not in self.given.get("transform", {}):  # those by column add up
            merged["transform"] = transforms | self.given.get("transform", {})
        elif "transform" not in self.given:
            merged.pop("transform", None)
        return merged

    @cached_property
    def stored(self) -> Given:
        """The options that the new model stores."""
        stored = dict(self._merged)
        if not self.keeps_preparation:  # distances were in the units of the earlier one
            if "stop_below" not in self.given:
                stored.pop("stop_below", None)
            if "noise" not in self.given and stored.get("noise"):
                stored["noise"] = True
        return stored

    @cached_property
    def _is_another_space(self) -> bool:
        def space(given: Given) -> PrepareOptions:
            options = PrepareOptions.from_given(given)
            return replace(options, missing="", wild="drop" if options.drops_wild else "keep")

        stored = self.earlier.options.given
        if self.given.get("scale") == "standard" and _is_standardised(self.earlier):
            stored = stored | {"scale": "standard"}
        return bool(self.other_columns) or space(stored) != space(self._merged)

    @property
    def keeps_preparation(self) -> bool:
        """Is the earlier preparation reused? Not if its options change, or with `scale=auto`."""
        return not self._is_another_space and self.given.get("scale") != "auto"

    @property
    def ranks_anew(self) -> bool:
        """Is another `order` asked for?"""
        return self._merged.get("order") != self.earlier.options.order

    @property
    def kept_orders(self) -> dict[str, Order]:
        """Those of the earlier ranked columns, less any that came from a replaced `order`."""
        replaced = (self.earlier.options.order or ()) if self.ranks_anew else ()
        orders = self.earlier.encoding.orders
        return {name: order for name, order in orders.items() if order not in replaced}

    @property
    def searches_anew(self) -> bool:
        """Does the fit search for a new start? It does if k or the preparation options change."""
        shapes = self.earlier.shape, self.earlier.options.shape
        is_another_shape = self.given.get("shape", self.earlier.shape) not in shapes
        return self._is_another_space or is_another_shape or self.stored["k"] != self.earlier.k

    @cached_property
    def _chosen_before(self) -> Given:
        """What the earlier fit chose by itself and still suits, unless it is asked for again."""
        earlier, chosen = self.earlier, Given()
        if not self.searches_anew or "shape" not in self.stored:
            chosen["shape"] = earlier.shape
        # A kept m counts as a given one, which would switch a Gaussian's temperature off.
        if not self.searches_anew and earlier.m != earlier.clusters.usual_m:
            chosen["m"] = earlier.m
        if self.keeps_preparation and earlier.noise is not None:
            chosen["noise"] = earlier.noise
        reopened = self.given.keys() - ({"shape"} if not self.searches_anew else set())
        return {name: value for name, value in chosen.items() if name not in reopened}

    @property
    def options(self) -> ModelOptions:
        """The fit's options, with the shape, m and δ that are kept from the earlier fit."""
        options = ModelOptions.from_given(self.stored | self._chosen_before)
        return replace(options, init="auto" if self.searches_anew else "given")

    def announce(self, on_event: OnEvent) -> None:
        """Tell the user all that is taken over."""
        kept = [] if self.other_columns else ["the columns"]
        kept.append("the cluster numbers")
        if self.keeps_preparation:
            kept.append("the preparation")
        for name, value in (self.stored | self._chosen_before).items():
            if name not in (*self.given, "k", *FEATURE_OPTIONS):
                kept.append(f"{name.replace('_', '-')} {_as_typed(value)}")
        on_event(Choice("kept", ", ".join(kept), "init"))


def _names_any(pattern: str, columns: Sequence[str]) -> bool:
    with suppress(FcmError):
        return not pattern or bool(expand_names([pattern], columns, ""))
    return False


def _is_standardised(model: Model) -> bool:
    """Has it just the preparation that `scale=standard` gives, whether or not that was asked?"""
    assert model.training is not None
    measures, encoding = slice(len(model.encoding.measures)), model.encoding
    is_plain = not (encoding.transforms or encoding.places) and model.scaling.name == "standard"
    return is_plain and np.allclose(
        model.scaling.spread[measures], model.training.deviation[measures], atol=0
    )


def _as_typed(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}={kind}".removeprefix("=") for name, kind in value.items())
    if isinstance(value, tuple) and value and isinstance(value[0], tuple):
        return " and ".join(map(_as_typed, value))
    if isinstance(value, tuple):
        return ",".join(value) or "none"
    if isinstance(value, bool):
        return "auto" if value else "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def refit(
    again: Refit, dataset: Dataset, count_moves: Callable[[Model], Ints], on_event: OnEvent
) -> Clustering:
    """Fit the new rows. `count_moves` gives the rows by their earlier cluster and by a model's."""
    earlier, options = again.earlier, again.options
    centers = Centers(earlier.encoding.readable_names, earlier.centers)
    if again.keeps_preparation:
        _warn_of_unfamiliar_cells(earlier, dataset, on_event)
        prepared = prepare(dataset, options, on_event, earlier.preparation)
        _warn_of_ignored_columns(earlier, prepared.dataset, on_event)
    else:
        _refuse_unranked_levels(dataset)
        prepared = prepare(dataset, options, on_event)
    start = earlier.clusters if again.keeps_preparation else centers
    plan = plan_fit(prepared, options, None if again.searches_anew else start, on_event)
    fitted = fit_all_rows(prepared, plan, options, on_event)
    model, moved, moved_rows, mismatch = fitted.model, None, None, None
    if again.searches_anew:
        model, moved_rows = renumbered(earlier, model, count_moves(model))
        if mismatch := emptied(earlier, moved_rows):
            model = replace(model, names=())
    if model.k == earlier.k and not (again.other_columns or again.ranks_anew):
        before = start.centers if isinstance(start, Clusters) else start.prepared(model.preparation)
        moved = np.linalg.norm(model.clusters.centers - before, axis=1)
        if not again.searches_anew:
            matches = still_matching(
                earlier, model, before, plan.sample, partial(count_moves, model)
            )
            model, mismatch = named_where(matches, earlier, model, on_event)
    result = describe(prepared, plan, replace(fitted, model=model), options)
    warnings = [Message(mismatch, "Check the table's units.")] if mismatch else []
    result = replace(result, warnings=[*result.warnings, *warnings])
    return replace(result, moved=moved, moved_rows=moved_rows, mismatch=mismatch)


def _warn_of_unfamiliar_cells(earlier: Model, raw: Dataset, on_event: OnEvent) -> None:
    if earlier.encoding.transforms or earlier.encoding.categories or earlier.encoding.ranks:
        counts = raw.rows.reduce(partial(_count_unfamiliar, earlier.preparation))
        for problem in earlier.encoding.unfamiliar_problems(counts):
            on_event(WarningEvent(problem, "Add `scale=auto` to prepare the table anew."))


def _refuse_unranked_levels(raw: Dataset) -> None:
    """A new preparation must know every level, and only the user can say where one ranks."""
    for index, order in raw.ranks.items():
        if raw.statistics.low[index] == UNRANKED:
            raise FcmError(
                f"Column '{raw.columns[index]}' has a level besides {listed(order)}.",
                "Give all levels in `order`, name that one in `na`, or pass `order=none`.",
            )


def _count_unfamiliar(preparation: Preparation, points: Points) -> Ints:
    counts: Ints = preparation.encode(points.values, "partial").unfamiliar.sum(axis=0)
    return counts


def _warn_of_ignored_columns(earlier: Model, encoded: Dataset, on_event: OnEvent) -> None:
    ignored = np.flatnonzero(encoded.statistics.varies & ~earlier.scaling.used)
    if len(ignored):
        names = listed([encoded.columns[index] for index in ignored])
        problem = f"Constant in the earlier run, and so still left out: {names}."
        on_event(WarningEvent(problem, "Add `scale=auto` to use it."))


def still_matching(
    earlier: Model, model: Model, before: Floats, sample: Sample, count_moves: Callable[[], Ints]
) -> Bools:
    """Which clusters are still the same, after a refit that started at the centers `before`.

    One that went over half the way to a neighbour must have kept most of its rows, and have moved
    by under half the table's radius. In many columns, chance alone moves a center that far.
    """
    moved = np.linalg.norm(model.clusters.centers - before, axis=1)
    has_rows = ~_are_emptied(earlier, sample.partition(model.clusters).sizes(sample.weights))
    if (stayed := moved <= separations(before) / 2).all():
        return has_rows
    rows = count_moves()
    kept_rows = 2 * rows.diagonal() > np.maximum(rows.sum(axis=0), rows.sum(axis=1))
    is_near = moved <= np.sqrt(sample.filled.var(axis=0).sum()) / 2
    return np.asarray(has_rows & (stayed | (kept_rows & is_near)))


def _are_emptied(earlier: Model, sizes: Floats) -> Bools:
    assert earlier.training is not None
    return np.asarray(sizes[: earlier.k] < EMPTIED * earlier.training.shares * sizes.sum())


def named_where(
    matches: Bools, earlier: Model, model: Model, on_event: OnEvent
) -> tuple[Model, str | None]:
    """The model with the names of the clusters that match, and the problem if few do."""
    model = model.renamed({at: name for at, name in enumerate(earlier.names) if matches[at]})
    if matches.all():
        return model, None
    others = listed([earlier.title(at) for at in np.flatnonzero(~matches).tolist()])
    if 2 * matches.sum() < len(matches) or matches.sum() == 1:
        return model, f"These clusters no longer match the earlier run's: {others}."
    problem = "Moved far or lost its rows, and may now mean something else"
    advice = "It keeps no name." if earlier.names else ""
    on_event(WarningEvent(f"{problem}: cluster {others}.", advice))
    return model, None


def emptied(earlier: Model, moved_rows: Ints) -> str | None:
    """The problem, if half of the earlier clusters or more get next to none of the new rows."""
    is_empty = _are_emptied(earlier, 1.0 * moved_rows.sum(axis=1))
    if 2 * is_empty.sum() < earlier.k:
        return None
    names = listed([earlier.title(at) for at in np.flatnonzero(is_empty).tolist()])
    return (
        f"The clusters no longer match the earlier run's, of which these lose their rows: {names}."
    )


def renumbered(earlier: Model, model: Model, moved_rows: Ints) -> tuple[Model, Ints]:
    """The model numbered and named after the earlier one, and `moved_rows` in its new order.

    Clusters are paired so that the most rows stay (Kuhn 1955). A pair matches if most of the new
    cluster's rows come from the old one.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    order, names = np.full(model.k, -1), [""] * model.k
    for old, new in zip(*linear_sum_assignment(moved_rows, maximize=True), strict=True):
        if old < model.k and moved_rows[old, new]:
            order[old] = new
        if earlier.names and 2 * moved_rows[old, new] > moved_rows[:, new].sum():
            names[new] = earlier.names[old]
    order[order < 0] = np.setdiff1d(np.arange(model.k), order)
    kept_names = tuple(names[index] for index in order) if any(names) else ()
    return replace(model, clusters=model.clusters[order], names=kept_names), moved_rows[:, order]
