import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

from tests.helpers import (
    IRIS,
    IRIS_CENTERS,
    PENGUINS,
    centers_of,
    contents,
    fcm,
    frame,
    program,
    refusal,
    saved,
    summary,
    written,
)


def events(path="run/log.jsonl"):
    return list(map(json.loads, Path(path).read_text("utf-8").splitlines()))


def test_without_o_the_centers_go_to_stdout_and_nothing_to_disk():
    result = fcm("fit", IRIS, "-k", 3, "-q")
    assert_allclose(centers_of(result), IRIS_CENTERS, atol=1e-5)
    assert (result.stderr, os.listdir()) == ("", [])


def test_the_run_folder():
    result = fcm("fit", PENGUINS, "-k", 3, "-o", "run")
    assert result.stdout == ""
    for said in ("species (text)", "year (year)", "standard", "2, the usual value", "5,076"):
        assert said in result.stderr
    assert "\x1b" not in result.stderr
    assert set(os.listdir("run")) == {
        "model.json",
        "centers.csv",
        "memberships.csv",
        "sample.csv",
        "summary.json",
        "log.jsonl",
    }

    labelled = pd.read_csv("run/memberships.csv")
    assert list(labelled)[8:] == [
        "cluster",
        "membership",
        "distance",
        "outlier",
        "u_0",
        "u_1",
        "u_2",
    ]
    assert (len(labelled), labelled.cluster.isna().sum()) == (344, 2)
    assert adjusted_rand_score(labelled.species, labelled.cluster.fillna(-1)) >= 0.75
    assert summary()["sizes"] == labelled.cluster.value_counts().sort_index().tolist()
    assert (summary()["rows"], summary()["scale"], summary()["converged"]) == (
        344,
        "standard",
        True,
    )

    kinds = [event["event"] for event in events()]
    assert (kinds[0], kinds[-1]) == ("start", "end")
    assert {"search", "move", "iteration"} <= set(kinds)
    sample = pd.read_csv("run/sample.csv", index_col="row")
    assert np.array_equal(sample, labelled.loc[sample.index - 1, list(sample)])


@pytest.mark.parametrize(
    ("payload", "file"),
    [
        ("centers", "centers.csv"),
        ("memberships", "memberships.csv"),
        ("model", "model.json"),
        ("summary", "summary.json"),
    ],
)
def test_print_gives_the_runs_file(payload, file):
    printed = fcm("fit", IRIS, "-k", 3, "-o", "run", "--print", payload).stdout_bytes
    assert printed == Path("run", file).read_bytes()


@pytest.mark.parametrize("init", ["kmeans++", "random", "uniform"])
def test_other_starts_with_restarts_reach_the_same_numbered_centers(init):
    result = fcm("fit", IRIS, "-k", 3, "--init", init, "--restarts", 3, "--seed", 5)
    assert_allclose(centers_of(result), IRIS_CENTERS, atol=1e-4)


@pytest.mark.parametrize("method", ["mountain", "subtractive"])
def test_init_piped_into_fit_is_fit_with_that_init(method):
    centers = fcm("init", method, PENGUINS, "-k", 3, "--log", "init.jsonl")
    assert "potential" in centers.stderr
    assert [e["cluster"] for e in events("init.jsonl") if "potential" in e] == [0, 1, 2]
    program("fit", PENGUINS, "--init", "-", "-o", "piped", input=centers.stdout_bytes)
    fcm("fit", PENGUINS, "--init", method, "-k", 3, "-o", "direct")
    piped, direct = contents("piped", log=False), contents("direct", log=False)
    for files in (piped, direct):  # only what was asked for differs
        files["model.json"] = json.loads(files["model.json"]) | {"settings": None}
    assert piped == direct


def test_a_centers_table_gives_features_and_numbers():
    start = written("cluster, Petal_Length\n1,1.5\n0,5\n", "start.csv")
    assert centers_of(fcm("fit", IRIS, "--init", start)).round(1).tolist() == [[5.0], [1.5]]
    fcm("fit", IRIS, "--init", start, "-k", 3, code=2)
    assert "0 to 1" in refusal("fit", IRIS, "--init", written("cluster,petal_length\n1,1\n2,5\n"))


def test_a_feature_called_cluster_survives_the_centers_table():
    data = written("cluster,size\n1,1\n1,2\n7,9\n7,8\n")
    centers = written(fcm("fit", data, "-k", 2).stdout, "centers.csv")
    assert_allclose(
        centers_of(fcm("fit", data, "--init", centers)), pd.read_csv(centers).iloc[:, 1:], atol=1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_refit_keeps_the_cluster_numbers(seed):
    table = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    fcm("fit", saved(table[table.year <= 2008]), "-k", 3, "-o", "run", "--seed", seed)
    before, old = (
        pd.read_csv("run/memberships.csv"),
        json.loads(Path("run/model.json").read_text("utf-8")),
    )
    result = fcm(
        "fit", saved(table[table.year >= 2008]), "--init", "run", "-o", "run", "--seed", seed
    )
    after, new = (
        pd.read_csv("run/memberships.csv"),
        json.loads(Path("run/model.json").read_text("utf-8")),
    )

    assert (
        np.mean(
            before.cluster[before.year == 2008].values == after.cluster[after.year == 2008].values
        )
        >= 0.95
    )
    assert [new[key] for key in ("columns", "scaling", "m")] == [
        old[key] for key in ("columns", "scaling", "m")
    ]
    steps = np.subtract(new["centers"], old["centers"]) / old["scaling"]["spread"]
    assert_allclose(summary()["moved"], np.linalg.norm(steps, axis=1))
    assert "of the rows changed cluster" in result.stderr


def test_missing_cells():
    data = written("a,b\n1,1\n2,\n1.5,2\n9,9\n10,8\n")
    clusters = {
        policy: frame(
            fcm("fit", data, "-k", 2, "--missing", policy, "--print", "memberships")
        ).cluster
        for policy in ("partial", "drop")
    }
    assert clusters["partial"].tolist() == [0, 0, 0, 1, 1]
    assert clusters["drop"].fillna(-9).tolist() == [0, -9, 0, 1, 1]
    assert "line 3, column 'b'" in refusal("fit", data, "-k", 2, "--missing", "error")


def test_weights():
    assert centers_of(fcm("fit", written("a,w\n0,3\n8,1\n99,0\n"), "-k", 1, "--weights", "w")) == [
        [2]
    ]
    assert "line 3, column 'w'" in refusal(
        "fit", written("a,w\n0,3\n8,-1\n"), "-k", 1, "--weights", "w"
    )


@pytest.mark.parametrize(
    "options",
    [
        "-k 3 -m 0.8",
        "-k 3 -m nan",
        "-k 3 -m inf",
        "-k 0",
        "-k 9999",
        "",
        "-k 3 --tol nan",
        "-k 3 --init nothing",
        "-k 3 --memory lots",
        "-k 3 --encoding rot13",
        "-k 3 --noise -1",
    ],
)
def test_bad_usage(options):
    assert fcm("fit", IRIS, *options.split(), code=2).stdout == ""


def test_not_converged_is_written_but_in_doubt():
    result = fcm(
        "fit", IRIS, "-k", 3, "--init", "random", "--max-iter", 2, "-o", "run", "-q", code=3
    )
    assert "--max-iter" in result.stderr
    assert summary()["converged"] is False
    fcm("fit", IRIS, "-k", 3, "--init", "random", "--max-iter", 2, "--tol", 0, "-o", "run")
    assert [e["iteration"] for e in events() if e["event"] == "iteration"] == [1, 2]


def test_coinciding_centers_name_an_m_that_works():
    data = saved(load_digits().data[:600])
    warning = fcm("fit", data, "-k", 10, "-m", 2, "-q", code=3).stderr
    fcm("fit", data, "-k", 10, "-m", warning.split("-m ")[1].split()[0])


def test_options_from_the_environment():
    assert len(frame(fcm("fit", IRIS, env={"FCM_CLUSTERS": "2"}))) == 2
    assert len(frame(fcm("fit", IRIS, env={"FCM_CLUSTERS": "2", "FCM_FIT_CLUSTERS": "4"}))) == 4
    assert fcm("fit", IRIS, "-k", 3, env={"FCM_QUIET": "1"}).stderr == ""


def test_names_print_intact_and_control_characters_do_not():
    data = written('speed[km/h],rate[/s],"x\x1b[2J"\n1,1,1\n2,2,3\n9,9,9\n')
    result = fcm("fit", data, "-k", 2, "-o", "run", "--print", "centers")
    assert "x\x1b[2J" in result.stdout_bytes.decode()
    for text in (
        result.stderr_bytes,
        fcm("explain", "run").stdout_bytes,
        fcm("fit", data, "-k", 2, "--columns", "?", code=1).stderr_bytes,
    ):
        assert b"speed[km/h]" in text
        assert b"rate[/s]" in text
        assert b"\x1b" not in text


def test_auto_k_explains_itself_and_leaves_a_run():
    result = fcm("auto-k", PENGUINS, "-o", "run")
    assert (summary()["k"], summary()["scale"]) == (3, "standard")
    assert "k = 3" in result.stderr
    moves = [event for event in events() if event["event"] == "move" and event["action"] != "swap"]
    assert {move["accepted"] for move in moves} == {True, False}
    assert all("score" in move for move in moves)
    assert fcm("assign", "run", PENGUINS).stdout_bytes == Path("run/memberships.csv").read_bytes()
    assert "bound" in fcm("auto-k", PENGUINS, "--max-k", 2, "-q").stderr
    assert (
        "no structure found"
        in fcm("auto-k", saved(np.random.default_rng(0).normal(size=(200, 2)))).stderr
    )
    fcm("auto-k", PENGUINS, "--index", "xie-beni", code=2)


def test_a_refit_keeps_weights_noise_and_m_unless_told_otherwise():
    data = saved(pd.read_csv(IRIS).assign(w=np.arange(150) % 7 + 1))
    first = fcm(
        "fit",
        data,
        "-k",
        2,
        "--weights",
        "w",
        "--noise",
        "-m",
        1.3,
        "-o",
        "old",
        "--print",
        "centers",
    )
    assert_allclose(centers_of(fcm("fit", data, "--init", "old")), centers_of(first), atol=1e-4)
    fcm("fit", data, "--init", "old", "-m", "auto", "--noise", "none", "--weights", "", "-o", "run")
    model = json.loads(Path("run/model.json").read_text("utf-8"))
    assert [model[key] for key in ("m", "noise", "weights")] == [2, None, None]


def test_a_refit_warns_of_a_column_that_is_no_longer_constant():
    fcm("fit", written("a,b\n1,1\n2,1\n9,1\n"), "-k", 2, "-o", "run")
    warning = fcm("fit", written("a,b\n1,1\n2,50\n9,7\n"), "--init", "run", "-q").stderr
    assert "left out: b. Add --scale auto" in warning
    assert "would change the input" in refusal(
        "fit", "data.csv", "--init", "run/centers.csv", "-o", "run"
    )


def test_a_cluster_taken_by_a_typo_and_a_center_that_strays_are_warned_of():
    typo = written(PENGUINS.read_text("utf-8").replace("3750", "37500", 1))
    assert (
        "--noise" in fcm("fit", typo, "-k", 3, "--wild", "keep", "--scale", "standard", "-q").stderr
    )
    fcm("fit", IRIS, "-k", 3, "-o", "run")
    one_species = saved(pd.read_csv(IRIS)[:50])
    assert "earlier run's: 1, 2." in fcm("fit", one_species, "--init", "run", code=3).stderr


def test_the_order_of_columns_does_not_change_the_cluster_numbers():
    turned = saved(pd.read_csv(PENGUINS).iloc[:, ::-1])
    one, other = (
        frame(fcm("fit", data, "-k", 3, "--print", "memberships")) for data in (PENGUINS, turned)
    )
    assert one.cluster.equals(other.cluster)


@pytest.mark.parametrize("command", [("fit", "-k", 3), ("auto-k",)])
def test_noise_does_not_take_the_file_as_its_distance(command):
    assert fcm(*command, "--noise", IRIS).stdout == fcm(*command, IRIS, "--noise", "auto").stdout


def test_auto_k_makes_the_restarts_that_it_is_asked_for():
    def starts(*options):
        fcm("auto-k", IRIS, "-o", "run", *options)
        return sum((e.get("stage"), e.get("iteration")) == ("start", 1) for e in events())

    assert starts("--restarts", 5) == starts() + 4
