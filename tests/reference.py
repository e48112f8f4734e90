"""The formulas as plain loops. Nothing here imports the product."""

import math

import numpy as np


def squared_distance(row, center):
    """The partial distance: over the observed cells, scaled up to all columns."""
    terms = [(x - c) ** 2 for x, c in zip(row, center, strict=True) if not math.isnan(x)]
    return sum(terms) * len(center) / len(terms)


def memberships(distances, m):
    if m == 1 or min(distances) == 0:
        return [(d == min(distances)) / distances.count(min(distances)) for d in distances]
    return [1 / sum((d / other) ** (1 / (m - 1)) for other in distances) for d in distances]


def all_distances(row, centers, noise=None, norms=None):
    if norms is None:
        distances = [squared_distance(row, center) for center in centers]
    else:
        distances = [(row - c) @ a @ (row - c) for c, a in zip(centers, norms, strict=True)]
    return distances + [noise**2] * bool(noise) if noise else distances


def step(rows, weights, centers, m, noise=None, norms=None):
    """E at `centers`, the next centers, and the next Gustafson-Kessel norm matrices."""
    k, d = centers.shape
    error, pulls = 0.0, []
    for row, weight in zip(rows, weights, strict=True):
        distances = all_distances(row, centers, noise, norms)
        pulls.append([weight * u**m for u in memberships(distances, m)])
        error += sum(p * distance for p, distance in zip(pulls[-1], distances, strict=True))

    moved = np.zeros((k, d))
    for i in range(k):
        for column in range(d):
            top = bottom = 0.0
            for row, pull in zip(rows, pulls, strict=True):
                if not math.isnan(row[column]):
                    share = pull[i] / sum(not math.isnan(x) for x in row)
                    top, bottom = top + share * row[column], bottom + share
            moved[i, column] = top / bottom
    if norms is None:
        return error, moved, None

    new_norms = []
    for i in range(k):
        pairs = zip(rows - moved[i], pulls, strict=True)
        covariance = sum(pull[i] * np.outer(x, x) for x, pull in pairs) / sum(p[i] for p in pulls)
        new_norms.append(np.linalg.det(covariance) ** (1 / d) * np.linalg.inv(covariance))
    return error, moved, np.array(new_norms)


def gaussian_step(rows, weights, centers, covariances, shares, m):
    """E, and the next centers, covariances and shares. Missing cells go by EM."""
    error, parts = 0.0, [[] for _ in centers]
    for row, weight in zip(rows, weights, strict=True):
        seen, costs, completed = ~np.isnan(row), [], []
        for center, covariance, share in zip(centers, covariances, shares, strict=True):
            own, offset = covariance[np.ix_(seen, seen)], (row - center)[seen]
            inverse = np.linalg.inv(own)
            costs.append(offset @ inverse @ offset + math.log(np.linalg.det(own) / share**2))
            slopes = covariance[:, seen] @ inverse
            completed.append((center + slopes @ offset, covariance - slopes @ covariance[seen]))
        odds = [math.exp((min(costs) - cost) / (2 * (m - 1))) for cost in costs]
        for part, cost, odd, (x, left) in zip(parts, costs, odds, completed, strict=True):
            u = odd / sum(odds)
            error += weight * u * (cost + 2 * (m - 1) * math.log(u)) if u else 0
            part.append((weight * u, x, left))

    sizes = [sum(w for w, _, _ in part) for part in parts]
    means = [sum(w * x for w, x, _ in part) / n for part, n in zip(parts, sizes, strict=True)]
    spreads = [
        sum(w * (np.outer(x - mean, x - mean) + left) for w, x, left in part) / n
        for part, mean, n in zip(parts, means, sizes, strict=True)
    ]
    return error, np.array(means), np.array(spreads), np.array(sizes) / sum(sizes)


def peaks(rows, weights, candidates, k, width, wider, b):
    """(candidate, potential) in the order found, for the kernel exp(−d^(2b) / width)."""

    def kernel(row, place, width):
        return math.exp(-(squared_distance(row, place) ** b) / width)

    heights = [
        sum(w * kernel(row, place, width) for row, w in zip(rows, weights, strict=True))
        for place in candidates
    ]
    found = []
    for _ in range(k):
        top = heights.index(max(heights))
        found.append((top, heights[top]))
        heights = [
            height - heights[top] * kernel(place, candidates[top], wider)
            for height, place in zip(heights, candidates, strict=True)
        ]
    return found


def chiu(rows, radius, squash, accept, reject):
    heights = [sum(math.exp(-4 * squared_distance(x, y) / radius**2) for x in rows) for y in rows]
    first, chosen = max(heights), []
    while (q := max(heights) / first) > reject:
        top = heights.index(max(heights))
        nearest = min((math.dist(rows[top], rows[other]) for other in chosen), default=0)
        if chosen and q <= accept and q + nearest / radius < 1:
            heights[top] = 0
            continue
        chosen.append(top)
        wider = (squash * radius) ** 2 / 4
        heights = [
            max(0, height - heights[top] * math.exp(-squared_distance(row, rows[top]) / wider))
            for height, row in zip(heights, rows, strict=True)
        ]
    return chosen


def wang_mendel(x, inputs, outputs, widths, b=1):
    strengths = [
        math.prod(
            math.exp(-(abs((v - p) / s) ** (2 * b)))
            for v, p, s in zip(x, center, widths, strict=True)
        )
        for center in inputs
    ]
    return sum(g * q for g, q in zip(strengths, outputs, strict=True)) / sum(strengths)
