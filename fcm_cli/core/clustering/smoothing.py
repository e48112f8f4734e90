"""Smoothing: neighbours outvote a row as far as noise makes its own value doubtful.

This is a Potts prior, solved by mean field. Its strength is estimated by pseudo-likelihood
(Besag 1986). docs/images.md gives the method. Arrays are (clusters, rows).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fcm_cli.core.arrays import Floats, Ints, first_least, members, picked
from fcm_cli.core.cmeans.clusters import Clusters
from fcm_cli.core.data.neighbours import Neighbours, Values, neighbour_means
from fcm_cli.core.data.rows import Block
from fcm_cli.core.fields import Fields
from fcm_cli.core.limits import MAX_ROUNDS

# Set on two brains at four levels of noise, two scenes, and generated lines, spots and textures.
STRONGEST = 8  # all neighbours together then outvote four deviations of noise, and no more
VOTING_ROUNDS, MEASURING_ROUNDS = 5, 16
FLATTEST, FEWEST_FLAT = 0.03, 20  # the share and the number of the rows that show the noise

MEDIAN_OF_NOISE = 0.6745  # the median size of normal noise, in deviations
HOPELESS = 5 * STRONGEST  # log odds past this change nothing, and would only underflow
MAJORITY = 0.51  # of an outvoted row's memberships, which goes to its new cluster


@dataclass(frozen=True)
class Smoothing:
    """Which rows are neighbours, and what they do to a row. A model stores it."""

    smooth: int | str = 0  # "auto" for the vote, or the rounds of averaging
    coordinates: tuple[str, ...] = ()  # the columns that place a table's points
    radius: float = 0.0  # within which a point's nearest others count

    @classmethod
    def parse(cls, model: Fields) -> Self:
        """From a model file, if it has any."""
        if not model.has("smoothing"):
            return cls()
        part = model.part("smoothing")
        is_auto = part.content.get("smooth") == "auto"
        smooth = "auto" if is_auto else int(part.number("smooth", 0, MAX_ROUNDS))
        return cls(smooth, part.texts("coordinates"), part.number("radius", 0))


@dataclass(frozen=True)
class Vote:
    """How a row's own value weighs against its neighbours, in one image or table."""

    noise: Floats | float = 0.0  # its deviation as a distance, (k, 1) for each cluster
    strength: float = 0.0  # the log odds that a full set of neighbours gives to their cluster

    @classmethod
    def measured(cls, clusters: Clusters, values: Floats, neighbours: Neighbours) -> Self:
        """From scaled rows (n, d)."""
        if len(clusters) < 2 or not len(values):
            return cls()
        costs = clusters.costs_and_distances(Block.from_values(values))[0]
        vote = cls(_noise(clusters, costs, values, neighbours))
        if not np.any(vote.noise):
            return vote
        odds = evidence = vote._evidence(costs)
        # Noise hides how well neighbours agree, and each round's labels show it better.
        for _ in range(MEASURING_ROUNDS):
            votes = neighbours.votes(_softmax(odds))
            strength = _better_strength(vote.strength, first_least(-odds), votes)
            if strength == vote.strength:  # it stays at a bound
                break
            vote = cls(vote.noise, strength)
            odds = evidence + vote.strength * votes
        return vote

    def memberships(self, own: Floats, costs: Floats, neighbours: Neighbours) -> Floats:
        """The `own` memberships, except for the rows whose cluster the neighbours change."""
        if not self.strength:
            return own
        odds = evidence = self._evidence(costs)
        for _ in range(VOTING_ROUNDS):
            odds = neighbours.votes(_softmax(odds))
            odds *= self.strength
            odds += evidence
        winners = first_least(-odds)
        outvoted = np.flatnonzero(winners != first_least(costs))
        memberships = own.copy()
        memberships[:, outvoted] *= 1 - MAJORITY
        memberships[winners[outvoted], outvoted] += MAJORITY
        return memberships

    def _evidence(self, costs: Floats) -> Values:
        """Each cluster's log odds against the row's best, by its value alone."""
        odds = costs.min(axis=0) - costs
        with np.errstate(over="ignore"):  # a cluster may have no noise
            odds *= 1 / (2 * self.noise**2 + np.finfo(float).tiny)
        return np.asarray(odds.clip(-HOPELESS, 0, out=odds), np.float32)


def _noise(
    clusters: Clusters, costs: Floats, values: Floats, neighbours: Neighbours
) -> Floats | float:
    """Told by how far rows lie from their neighbours' mean, where those agree on a cluster.

    The rows are chosen by their neighbours alone, so that the choice cannot favour small noise.
    """
    votes = neighbours.votes(1.0 * (costs == costs.min(axis=0)))
    agreement = votes.max(axis=0).round(6)
    share = np.clip(FEWEST_FLAT / len(values), FLATTEST, 0.5)
    is_flat = (agreement >= np.quantile(agreement, 1 - share)) & (agreement > 0)
    if not is_flat.any():
        return 0.0
    offsets = np.nan_to_num(values - neighbour_means(neighbours, values.T).T)[is_flat]
    sizes = _toward_rival(clusters, costs[:, is_flat], offsets)
    # Among counts, dim areas are calmer. An area that is rougher may well be so by its detail.
    areas = members(votes.argmax(axis=0)[is_flat], len(costs))
    own = [np.median(sizes[rows]) if len(rows) >= FEWEST_FLAT else np.inf for rows in areas]
    return np.asarray(np.minimum(own, np.median(sizes))[:, None] / MEDIAN_OF_NOISE)


def _toward_rival(clusters: Clusters, costs: Floats, offsets: Floats) -> Floats:
    """Each offset's size along the line from its row's cluster to the next best one.

    No other direction can change a label. It is measured in the cluster's own metric.
    """
    own, rival = np.argsort(costs[: len(clusters)], axis=0, kind="stable")[:2]

    def squared_gaps(shifts: Floats | float) -> Floats:
        block = Block.from_values(clusters.centers[rival] + shifts)
        return picked(clusters.costs_and_distances(block)[1], own)

    # |gap + offset|² − |gap − offset|² = 4 gap · offset
    products = np.abs(squared_gaps(offsets) - squared_gaps(-offsets)) / 4
    gaps = np.sqrt(squared_gaps(0))
    sizes: Floats = products / np.where(gaps > 0, gaps, np.inf)
    return sizes


def _better_strength(strength: float, labels: Ints, votes: Values) -> float:
    """A Newton step toward the strength at which the votes best predict the labels.

    It is 0 for a fine texture, where neighbours tell nothing.
    """
    chances = _softmax(strength * votes)
    expected = (chances * votes).sum(axis=0)
    slope = np.sum(picked(votes, labels) - expected, dtype=float)
    curvature = np.sum(chances * (votes - expected) ** 2, dtype=float)
    return float(np.clip(strength + slope / (curvature or np.inf), 0, STRONGEST))


def _softmax(odds: Values) -> Values:
    chances: Values = np.exp(odds)
    chances /= chances.sum(axis=0)
    return chances
