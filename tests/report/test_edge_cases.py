"""Words and figures for runs that are unusually wide, small or empty in places."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fcm_cli
from fcm_cli.core.errors import FcmError
from fcm_cli.core.events import ignore
from fcm_cli.report.count_text import count_lines
from fcm_cli.report.figures import diagnostics, figure_named, profiles, scatter
from fcm_cli.report.order import positions
from fcm_cli.report.words import percent
from tests.helpers import TRIANGLE, blobs, grid, view

ROWS, GROUPS = blobs(TRIANGLE, 40)
TABLE = pd.DataFrame(ROWS, columns=["x", "y"])
PLAIN = {"columns": "x,y", "scale": "none"}


def viewed(table, k, axes=(), **options):
    options = {"columns": list(table), "scale": "none", **options}
    fcm_cli.fit(table, k, out="run", stability=False, listen=ignore, **options)
    return view("run", axes=axes)


def drawn(draw, run):
    figure = Figure()
    draw(run, figure.add_subplot())
    return figure.axes


def test_past_eight_columns_that_drift_the_rest_are_only_listed():
    table = pd.DataFrame(blobs(np.zeros((1, 10)), 200)[0], columns=list("abcdefghij"))
    run = fcm_cli.fit(table, 1, columns=list(table), scale="none")
    lines = run.assign(table + 1.5, listen=ignore).warnings
    named = [line[0] for line in lines if "has moved" in line]
    [rest] = [line for line in lines if line.startswith("The same goes for ")]
    assert len(named) == 8
    assert sorted(named + rest.removeprefix("The same goes for ")[:-1].split(", ")) == list(table)


def test_a_crosstab_shows_its_twelve_commonest_levels():
    shops = np.repeat(list("abcdefghijklmno"), range(1, 16))  # 120 rows, and o is the commonest
    lines = repr(fcm_cli.fit(TABLE.assign(shop=shops), 3, **PLAIN).explain("shop")).splitlines()
    end = lines.index("  (the commonest 12 of 15 levels)")
    header, *rows = (line.split() for line in lines[end - 4 : end])
    assert header == ["cluster", *"defghijklmno"]
    assert np.array(rows)[:, 1::2].astype(int).sum(axis=0).tolist() == list(range(4, 16))


def test_a_constant_column_says_nothing_of_the_clusters():
    table = TABLE.assign(rate=0.5, region="north", fee=(GROUPS == 0) + 0.25)
    text = repr(fcm_cli.fit(table, 3, **PLAIN).explain())
    assert text.count("  fee ") == 3
    assert "rate 0.5" not in text
    assert "north" not in text


def test_a_sweep_of_one_k_has_no_runner_up():
    run = fcm_cli.auto_k(TABLE, method="sweep", min_k=3, max_k=3, listen=ignore, **PLAIN)
    assert count_lines(run.figures.auto_k) == ["k = 3, by fuzzy_silhouette."]


def test_a_search_without_moves_is_drawn_without_a_legend():
    fcm_cli.auto_k(TABLE, method="anneal", start_k=3, out="run", **PLAIN)
    [axes] = drawn(diagnostics.draw_moves, view("run"))
    assert (len(axes.lines), axes.get_legend()) == (0, None)


def test_the_heat_map_of_a_wide_table_shows_the_most_telling_columns():
    apart = np.r_[0, 0, np.full(16, 8.0)]
    run = viewed(pd.DataFrame(blobs([0 * apart, apart], 30)[0], columns=[*"abcdefghijklmnopqr"]), 2)
    assert profiles.heat_map_cells(run) == ([0, 1], list(range(2, 18)))


def test_categories_alone_have_no_profiles():
    table = pd.DataFrame({"plan": ["basic", "pro"] * 20, "shop": ["north", "south"] * 20})
    with pytest.raises(FcmError, match=r"no figure 'profiles'\. It has: scatter, memberships, err"):
        figure_named(viewed(table, 2), "profiles")


@pytest.mark.parametrize(
    ("hours", "row_scale", "expected"),
    [
        ((8, 4, 2, 1), "none", [8, 4, 2, 1]),
        ((1, 4, 2, 8), "none", None),
        ((1, 4, 2, 8), "standard", [0, 1, 2, 3]),
    ],
)
def test_numbers_in_names_place_the_columns_only_if_they_are_in_order(hours, row_scale, expected):
    table = pd.DataFrame(blobs([[0, 5, 0, 5], [5, 0, 5, 0]], 20)[0], columns=hours).add_prefix("h")
    assert positions(viewed(table, 2, row_scale=row_scale).model) == expected


def test_profiles_have_a_panel_for_each_cluster_and_no_empty_one():
    run = viewed(pd.DataFrame(blobs(grid(3, 12)[:7], 10)[0], columns=["x", "y"]), 7)
    assert np.prod(profiles.grid(run)) > 7
    *panels, _colour_bar = drawn(profiles.draw_lines, run)
    assert [panel.get_title() for panel in panels] == [f"{at} (10)" for at in range(7)]
    assert_allclose([panel.lines[0].get_ydata() for panel in panels], run.model.centers)


def test_places_are_drawn_as_a_map_in_degrees():
    table = pd.DataFrame(blobs([[48, 2], [40, -74]], 20)[0], columns=["lat", "lon"])
    run = viewed(table, 2, scale="standard", transform="auto")
    assert run.model.encoding.places
    rows, middles, titles = scatter.plane(run)
    assert titles == ["lon", "lat"]
    assert_allclose(rows, table[["lon", "lat"]])
    assert_allclose(sorted(middles.tolist()), [[-74, 40], [2, 48]], atol=0.5)


def test_a_cluster_without_values_on_the_chosen_axes_has_no_mark():
    table = TABLE.assign(age=np.where(GROUPS == 1, np.nan, 30.5 + ROWS[:, 0]))
    run = viewed(table, 3, axes=["age", "y"], columns="x,y")
    [axes] = drawn(scatter.draw, run)
    means = table.groupby(run.labels.cluster)[["age", "y"]].mean().dropna()
    assert [text.get_text() for text in axes.texts] == list(map(str, means.index))
    assert_allclose([text.get_position() for text in axes.texts], means)


@pytest.mark.parametrize("axis", ["x", "depth"])
def test_a_code_on_a_chosen_axis_is_not_drawn(axis):
    table = TABLE.assign(depth=ROWS[:, 0] + 50)
    table.loc[:4, axis] = -999
    run = viewed(table, 3, axes=[axis, "y"], columns="x,y", scale="standard")
    assert_allclose(np.sort(run.drawn.places[:, 0]), np.sort(table[axis][5:]))


def test_crosses_on_chosen_axes_are_rows_without_a_cluster():
    [axes] = drawn(scatter.draw, viewed(TABLE, 3, axes=["x", "y"], min_membership=0.95))
    assert [text.get_text() for text in axes.get_legend().texts] == ["no cluster"]


def test_a_row_under_the_least_membership_is_no_example_of_a_cluster():
    run = viewed(TABLE, 3, min_membership=0.95)
    cluster = pd.read_csv("run/memberships.csv").cluster
    assert cluster.isna().any()
    for index, rows in enumerate(run.ranked):
        assert sorted(run.rows[rows] - 1) == cluster.index[cluster == index].tolist()


def test_a_rule_for_most_levels_names_those_that_it_is_not_for():
    shops = np.repeat(list("abcde"), [30, 20, 20, 20, 20])
    table = pd.DataFrame({"shop": shops, "y": np.where(shops == "e", 9.5, 0.5)})
    text = repr(fcm_cli.fit_rules(table, "y", columns="shop", readable=True, k=2, classify=False))
    conditions = [line.split(" (")[0] for line in text.splitlines() if line.startswith("  IF")]
    assert sorted(conditions) == ["  IF   shop is e", "  IF   shop is not e"]


def test_a_share_that_rounds_to_a_whole_10_or_99_percent_has_no_decimal():
    shares = (0.0994, 0.0999, 0.1001, 0.9904, 0.9906)
    assert list(map(percent, shares)) == ["9.9%", "10%", "10%", "99%", "99.1%"]


def test_a_code_that_is_kept_is_drawn_on_an_axis_that_is_no_feature():
    table = TABLE.assign(depth=ROWS[:, 0] + 50)
    table.loc[:4, "depth"] = -999
    run = viewed(table, 3, axes=["depth", "y"], columns="x,y", na="none")
    assert_allclose(np.sort(run.drawn.places[:, 0]), np.sort(table.depth))
