"""Values that the explanation, the summary and the drift gate must get right."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import blobs, customers, fcm, saved


def shop(seed=0):
    return pd.DataFrame(blobs([[20, 20], [35, 20]], 300, 2, seed)[0], columns=["price", "visits"])


def drift(feed, *options):
    """The share or mean in the feed, by each change's kind and subject."""
    fcm("assign", "run", saved(feed), "--summary", "s.json", *options)
    found = json.loads(Path("s.json").read_text("utf-8"))["drift"]
    return {(each["kind"], each["subject"]): each["after"] for each in found}


def clusters(*options):
    return json.loads(fcm("explain", "run", "--json", *options).stdout)["clusters"]


def test_values_far_below_the_range_are_broken():
    fcm("fit", saved(shop()), "-k", 2, "-o", "run")
    feed = shop(1)
    feed.loc[::20, "price"] *= -1
    assert drift(feed)["range", "price"] == pytest.approx(0.05)


def test_ignoring_what_moved_leaves_what_is_broken():
    fcm("fit", saved(shop()), "-k", 2, "-o", "run")
    feed = shop(1).assign(price=lambda rows: rows.price + 9, visits=20)
    assert drift(feed, "--drift-ignore", "moved") == {("constant", "visits"): 20}


def test_a_refit_in_which_just_half_of_the_clusters_match_does_not_replace_its_run():
    options = ("-k", 2, "--scale", "none", "-o", "run")
    fcm("fit", saved(blobs([[0, 0], [20, 0]], 100)[0]), *options)
    later = saved(blobs([[0, 0], [70, 0]], 100)[0])
    said = fcm("fit", later, "--init", "run", "-o", "run", code=1).stderr.splitlines()[-1]
    assert "no longer match the earlier run's: 1." in said


def test_a_wild_row_is_in_no_mean():
    table = shop()
    table.loc[len(table)] = [1e7, 20]
    fcm("fit", saved(table), "-k", 2, "-o", "run")
    means = sorted(each["means"]["price"] for each in clusters())
    assert means == pytest.approx([table.price[:300].mean(), table.price[300:600].mean()])


def test_a_level_is_a_trait_only_where_it_is_more_common():
    fcm("fit", saved(customers()), "-k", 3, "--columns", "plan,channel", "-o", "run")
    traits = {frozenset(trait["column"] for trait in each["traits"]) for each in clusters()}
    assert traits == {
        frozenset(["plan=basic", "channel=phone"]),
        frozenset(["plan=family", "channel=shop"]),
        frozenset(["plan=pro", "channel=web"]),
    }


def test_the_three_largest_overlaps_are_given_with_the_largest_first():
    rows = np.random.default_rng(0).uniform(size=(600, 2))
    fcm("fit", saved(rows), "-k", 5, "-m", 4, "-o", "run")
    means = pd.read_csv("run/memberships.csv").groupby("cluster").mean()
    for each in clusters():
        others = {at: means[f"u_{at}"][each["cluster"]] for at in range(5) if at != each["cluster"]}
        largest = sorted(others, key=others.get, reverse=True)[:3]
        assert [overlap["cluster"] for overlap in each["overlaps"]] == largest
