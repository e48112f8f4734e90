"""A refit: what a new fit takes over from an earlier model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, first_least
from fcm_cli.core.clustering.describe import Clustering, FinalFit, describe
from fcm_cli.core.clustering.fit import fit_all_rows
from fcm_cli.core.clustering.matching import (
    emptied,
    named_where,
    pair_counts,
    paired,
    renumbered,
    still_matching,
    without_crept_names,
)
from fcm_cli.core.clustering.model import Model
from fcm_cli.core.clustering.plan import Centers, plan_fit
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.levels import UNRANKED, Order
from fcm_cli.core.data.names import expand_names
from fcm_cli.core.data.rows import Block, Points
from fcm_cli.core.errors import FcmError, Message, listed
from fcm_cli.core.events import Choice, OnEvent, WarningEvent
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import CountOptions, ModelOptions, PrepareOptions
from fcm_cli.core.prepare.preparation import Preparation, prepare

FEATURE_OPTIONS = ("columns", "include", "exclude")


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
    model, moved = fitted.model, None
    if again.searches_anew:
        model, moved_rows = renumbered(earlier, model, count_moves(model))
        stayed = moved_rows[paired(moved_rows)].sum()
        if mismatch := emptied(earlier, moved_rows):
            model = replace(model, names=())
    has_same_features = not (again.other_columns or again.ranks_anew)
    if has_same_features and model.k == earlier.k:
        before = start.centers if isinstance(start, Clusters) else start.prepared(model.preparation)
        moved = np.linalg.norm(model.clusters.centers - before, axis=1)
    if not again.searches_anew:
        wild = prepared.wild_rows
        moved_rows = (
            _moves_among(fitted, earlier, wild) if again.keeps_preparation else count_moves(model)
        )
        matches = still_matching(earlier, model, before, plan.sample, moved_rows)
        model, mismatch = named_where(matches, earlier, model, on_event)
        stayed = moved_rows.trace()
    if has_same_features and model.encoding.readable_names == centers.columns:
        model = without_crept_names(earlier, model, plan.sample, on_event)
    result = describe(prepared, plan, replace(fitted, model=model), options)
    warnings = [Message(mismatch, "Check the table's units.")] if mismatch else []
    return replace(
        result,
        warnings=[*result.warnings, *warnings],
        moved=moved,
        moved_rows=moved_rows if again.searches_anew else None,
        changed=float(1 - stayed / moved_rows.sum()) if moved_rows.any() else None,
        mismatch=mismatch,
    )


def _moves_among(fitted: FinalFit, earlier: Model, wild_rows: Floats) -> Ints:
    """The rows by their earlier cluster and their new one, without reading the table again."""
    before, after = (each.label(wild_rows).cluster for each in (earlier, fitted.model))
    in_blocks = fitted.rows.reduce(
        partial(_moves_in, earlier.clusters, fitted.model.clusters, fitted.are_counted)
    )
    return np.asarray(in_blocks + pair_counts(before, after, earlier.k, earlier.k))


def _moves_in(earlier: Clusters, later: Clusters, are_counted: bool, block: Block) -> Ints:
    def of_tile(tile: Block) -> Ints:
        before, after = (
            first_least(each.costs_and_distances(tile)[0]) for each in (earlier, later)
        )
        return pair_counts(
            before, after, len(earlier), len(later), tile.weights if are_counted else None
        )

    return later.over_tiles(of_tile, block)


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
