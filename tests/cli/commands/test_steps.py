import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skfuzzy
from PIL import Image

import fcm_cli
from tests.helpers import (
    IRIS,
    IRIS_ROWS,
    PENGUINS,
    TRIANGLE,
    blobs,
    centers_of,
    contents,
    fcm,
    frame,
    posix_only,
    refusal,
    saved,
    summary,
    written,
)

TEXTBOOK = ("-m", 2, "--scale", "none")


def start_of(u, name="start.csv"):
    return saved(pd.DataFrame(u).add_prefix("u_"), name)


def drawn_memberships(n_rows=150, k=3):
    return np.random.default_rng(0).dirichlet(np.ones(k), n_rows)


@pytest.mark.parametrize("m", [1.5, 2])
def test_the_trace_from_memberships_is_the_textbook_s_steps(m):
    u = drawn_memberships()
    steps = "-m", m, "--scale", "none", "--tol", 0, "--max-iter", 4
    result = fcm("fit", IRIS, "--init", start_of(u), *steps, "--trace", "trace.csv")
    trace = pd.read_csv("trace.csv")
    assert list(trace)[:3] == ["iteration", "cluster", "error"]
    assert trace.iteration.tolist() == np.repeat(range(5), 3).tolist()
    peer = skfuzzy.cmeans(IRIS_ROWS.T, 3, m, 0, 5, init=u.T.copy())[0]
    for _, step in trace.groupby("iteration"):
        centers = (u**m).T @ IRIS_ROWS / (u**m).sum(axis=0)[:, None]
        squared = ((IRIS_ROWS[:, None] - centers) ** 2).sum(axis=2)
        u = squared ** (-1 / (m - 1))
        u /= u.sum(axis=1, keepdims=True)
        assert step.iloc[:, 3:].to_numpy() == pytest.approx(centers)
        assert step.error.to_numpy() == pytest.approx(np.sum(u**m * squared))
    assert centers_of(result) == pytest.approx(centers)
    assert centers == pytest.approx(peer)


def test_a_start_heeds_weights_missing_cells_and_rows_that_are_left_out():
    table = pd.DataFrame(
        {"a": [0, np.nan, 4, 9, 10], "b": [0, np.nan, np.nan, 8, 12], "w": [1, 1, 2, 3, 1]}
    )
    u = pd.DataFrame({"u_0": [1, 0.5, 0.5, np.nan, 0], "u_1": [0, 0.5, 0.5, np.nan, 1]})
    fcm_cli.fit(table, init=u, columns="a,b", weights="w", m=2, scale="none", trace="trace.csv")
    first = pd.read_csv("trace.csv").query("iteration == 0")[["a", "b"]].to_numpy()
    # The third row has half of its cells, and so counts double, as it does in every step.
    assert first == pytest.approx(np.array([[4 / 2, 0], [14 / 2, 12]]))


def test_a_run_s_memberships_start_where_it_ended():
    fcm("fit", PENGUINS, "-k", 3, "--noise", "-o", "run")
    fcm("fit", PENGUINS, "--init", "run/memberships.csv", "--noise", "-o", "again")
    assert summary("again")["sizes"] == summary()["sizes"]


def test_centers_whose_features_are_called_like_memberships_stay_centers():
    path = saved(pd.DataFrame(blobs(TRIANGLE, 20)[0]).add_prefix("u_"))
    fcm("fit", path, "-k", 3, "-o", "run")
    assert len(frame(fcm("fit", path, "--init", "run/centers.csv"))) == 3


def test_bad_memberships_are_refused():
    u = drawn_memberships()
    cases = {
        "memberships for 149 rows": u[1:],
        "line 2: a row's memberships": u * 1.1,
        "line 2: a row's memberships must": np.tile([1.5, -0.5], (150, 1)),
        "repeats a center": np.full((150, 2), 0.5),
        "has a membership in u_1": np.tile([1.0, 0], (150, 1)),
    }
    for why, start in cases.items():
        assert why in refusal("fit", IRIS, "--init", start_of(start))
    assert "3 clusters, not 2" in fcm("fit", IRIS, "--init", start_of(u), "-k", 2, code=2).stderr
    from_1 = saved(pd.DataFrame(u, columns=["u_1", "u_2", "u_3"]), "from_1.csv")
    assert "memberships u_0, u_1 and so on" in refusal("fit", IRIS, "--init", from_1)
    assert "holds memberships" in refusal("assign", "start.csv", IRIS)


@pytest.mark.parametrize("options", [("--init", "random"), ("--shape", "gaussian"), ()])
def test_a_trace_ends_at_the_run_s_centers_under_their_numbers(options):
    fcm("fit", PENGUINS, "-k", 4, *options, "-o", "run", "--trace", "run/trace.parquet")
    trace = pd.read_parquet("run/trace.parquet")
    last = trace[trace.iteration == summary()["iterations"]].drop(columns="iteration")
    assert last.pop("error").to_numpy() == pytest.approx(summary()["error"])
    assert last.to_numpy() == pytest.approx(pd.read_csv("run/centers.csv").to_numpy())
    fcm("fit", PENGUINS, "-k", 4, *options, "-o", "untraced")
    assert contents("untraced", log=False).items() <= contents("run").items()


def test_a_long_table_s_trace_has_each_pass():
    run = fcm_cli.fit(
        np.random.default_rng(0).normal(size=(90_000, 2)), 4, memberships=False, trace="trace.csv"
    )
    errors = pd.read_csv("trace.csv").groupby("iteration").error.first()
    assert len(errors) == run.summary["iterations"] + 1
    assert errors.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("method", "width", "first", "later"),
    [("subtractive", "--radius", 4**2 / 4, 5**2 / 4), ("mountain", "--sigma", 2 * 4**2, 2 * 4**2)],
)
def test_the_potentials_follow_their_formula(method, width, first, later):
    rows = blobs(TRIANGLE, [12, 9, 6])[0]
    found = fcm(
        "init", method, saved(rows), "-k", 3, width, 4, "--scale", "none", "--trace", "trace.csv"
    )
    trace = pd.read_csv("trace.csv")
    assert list(trace) == ["step", "v0", "v1", "potential"]
    places = trace.query("step == 0")[["v0", "v1"]].to_numpy()
    potentials = np.exp(-((places[:, None] - rows) ** 2).sum(axis=2) / first).sum(axis=1)
    for center, (_, step) in zip(centers_of(found), trace.groupby("step"), strict=True):
        assert step.potential.to_numpy() == pytest.approx(potentials, abs=1e-9)
        assert places[potentials.argmax()] == pytest.approx(center)
        fall = potentials.max() * np.exp(-((places - center) ** 2).sum(axis=1) / later)
        potentials = np.maximum(potentials - fall, 0)


def test_under_chiu_s_rule_the_highest_candidate_of_each_step_is_the_center():
    found = fcm(
        "init", "subtractive", IRIS, "--radius", 0.3, "--accept", 0.9, "--trace", "trace.csv"
    )
    trace = pd.read_csv("trace.csv")
    highest = trace.loc[trace.groupby("step").potential.idxmax()]
    assert highest.iloc[:, 1:-1].to_numpy() == pytest.approx(centers_of(found))


def test_each_trial_split_has_its_densities_and_is_told():
    rows, labels = blobs([[0, 0], [30, 0], [30, 12]], 40)
    result = fcm(
        "auto-k",
        saved(rows),
        "--method",
        "density",
        "-m",
        1,
        "--scale",
        "none",
        "--trace",
        "moves.csv",
        "-o",
        "run",
    )
    moves = pd.read_csv("moves.csv")

    def density(own):
        return len(own) / ((own - own.mean(axis=0)) ** 2).sum(axis=1).max()

    kept = moves[moves.kept].iloc[0]
    assert kept.density == pytest.approx(density(rows[labels > 0]))
    halves = sorted(density(rows[labels == each]) for each in (1, 2))
    assert sorted([kept.first_density, kept.second_density]) == pytest.approx(halves)
    least = moves[["first_density", "second_density"]].min(axis=1)
    assert moves.kept.equals((least >= moves.density) & (moves.rows >= 5))
    assert moves.reason.str.contains("neither is thinner").equals(least >= moves.density)
    assert moves.kept.sum() == summary()["k"] - 2
    told = [line for line in result.stderr.splitlines() if line.startswith("split ")]
    for line, move in zip(told, moves.itertuples(), strict=True):
        assert line.endswith(
            f"{move.reason}; " + (f"kept, so k = {move.k}" if move.kept else "undone")
        )


def test_annealing_s_moves_fail_the_rules_that_they_name():
    rows = np.vstack([blobs(TRIANGLE, 40)[0], [[6, 25]]])
    fcm(
        "auto-k",
        saved(rows),
        "--method",
        "anneal",
        "--start-k",
        20,
        *TEXTBOOK,
        "--trace",
        "moves.csv",
        "-o",
        "run",
    )
    moves = pd.read_csv("moves.csv")
    assert set(moves.action) == {"delete", "split", "merge"}
    assert (moves.query("action == 'delete'").rows < 5).all()
    assert (moves.query("action == 'split'").uniformity < 1 / 3).all()
    assert moves.query("action == 'merge'").eval("radii >= distance and cluster < other").all()
    assert moves.k.tolist() == (20 + np.where(moves.action == "split", 1, -1).cumsum()).tolist()
    logged = [
        json.loads(line).get("reason")
        for line in Path("run/log.jsonl").read_text("utf-8").splitlines()
    ]
    assert set(moves.reason) <= set(logged)


@pytest.mark.parametrize(
    "columns", ["petal_length", "petal_length,petal_width", "sepal_length:petal_width"]
)
@pytest.mark.parametrize(
    ("command", "text"),
    [
        (("fit", "-k", 3, "--init", "random"), "from the start (squares)"),
        (("init", "mountain", "-k", 3), "step 2: "),
        (("auto-k", "--method", "density"), "1. split 0: "),
    ],
)
def test_a_trace_can_be_a_picture(command, text, columns):
    fcm(*command, IRIS, "--columns", columns, "--trace", "steps.svg")
    assert text in Path("steps.svg").read_text("utf-8")


def test_a_count_without_a_move_has_an_empty_trace():
    options = "--method", "density", "--max-k", 2
    for name in ("moves.csv", "moves.png"):
        fcm("auto-k", IRIS, *options, "--trace", name)
    assert pd.read_csv("moves.csv").empty
    assert Image.open("moves.png").width > 500


def test_a_trace_replaces_nothing_that_matters_and_a_failure_leaves_none():
    path = saved(IRIS_ROWS)
    fcm("fit", path, "-k", 3, "-o", "run")
    start = start_of(drawn_memberships())
    for target, init in ((path, "auto"), (start, start), ("run/centers.csv", "run")):
        assert "would change the input" in refusal(
            "fit", path, "-k", 3, "--init", init, "--trace", target
        )
    for options in (("-o", "run", "--trace", "run/centers.csv"), ("--log", "a", "--trace", "a")):
        assert "of its own" in fcm("fit", path, "-k", 3, *options, code=2).stderr.replace(
            "their", "its"
        )
    assert (
        "of its own"
        in fcm("init", "mountain", path, "-k", 3, "-o", "a", "--trace", "a", code=2).stderr
    )
    assert "needs --method anneal" in fcm("auto-k", path, "--trace", "t.csv", code=2).stderr
    refusal("fit", written("a\n1\n", "one.csv"), "-k", 3, "--trace", "t.csv")
    assert not Path("t.csv").exists()


@posix_only
def test_no_output_replaces_a_file_of_another_run():
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    fcm("fit", IRIS, "-k", 2, "-o", "other")
    before = contents("run")
    Path("link.csv").symlink_to("run/sample.csv")
    for command in (
        ("fit", IRIS, "-k", 3, "--trace", "run/centers.csv"),
        ("init", "mountain", IRIS, "-k", 3, "-o", "link.csv"),
        ("assign", "other", IRIS, "-o", "run/memberships.csv"),
        ("fit", IRIS, "-k", 3, "--log", "run/log.jsonl"),
    ):
        assert "is part of a run" in refusal(*command)
    assert contents("run") == before
    for _ in range(2):
        fcm("init", "mountain", IRIS, "-k", 3, "-o", "centers.csv")
        fcm("assign", "other", IRIS, "-o", "run/memberships.parquet")


def test_no_output_replaces_a_map_of_another_run():
    grey = np.random.default_rng(0).integers(50, size=(12, 12)) + 150 * (np.arange(12) > 5)
    Image.fromarray(grey.astype(np.uint8)).save("image.png")
    fcm("fit", "image.png", "-k", 2, "-o", "run")
    before = contents("run")
    assert "is part of a run" in refusal("fit", IRIS, "-k", 3, "--trace", "run/labels.png")
    assert contents("run") == before


def test_a_trace_can_be_a_workbook_that_holds_it(monkeypatch):
    command = ("fit", IRIS, "-k", 3, "--init", "random", "--tol", 0, "--max-iter", 2, "--trace")
    fcm(*command, "t.csv")
    fcm(*command, "t.xlsx")
    pd.testing.assert_frame_equal(pd.read_excel("t.xlsx", engine="openpyxl"), pd.read_csv("t.csv"))
    monkeypatch.setattr("fcm_cli.io.results.xlsx.SHEET_ROWS", 9)
    assert "A sheet holds 8 rows" in refusal(*command, "long.xlsx")
    assert not Path("long.xlsx").exists()
