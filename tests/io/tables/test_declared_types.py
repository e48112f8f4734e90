"""Declared types hold: in ARFF, Parquet, Feather, Stata, SAS and frames."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fcm_cli
from tests.helpers import CASES, centers_of, fcm, frame, program, refusal, saved, summary, written

FILES = CASES / "files"
SHOPS = pd.DataFrame(
    {"a": np.arange(24) % 5 + 0.5, "shop": [1, 2, 90] * 8, "zone": [1, 1, 2, 90] * 6}
)
ARFF = "@relation r\n@attribute a numeric\n@attribute 'the note' string\n@data\n"


def in_each_form(table):
    table.to_parquet("data.parquet", row_group_size=2)
    table.to_feather("data.feather")
    return table, pa.Table.from_pandas(table), "data.parquet", "data.feather"


def test_categoricals_of_whole_numbers_are_categories():
    expected = fcm_cli.fit(
        SHOPS.assign(shop="s" + SHOPS.shop.astype(str), zone="s" + SHOPS.zone.astype(str)), 2
    )
    for data in in_each_form(SHOPS.astype({"shop": "category", "zone": "category"})):
        run = fcm_cli.fit(data, 2)
        assert list(run.centers)[1:4] == ["shop=1", "shop=2", "shop=90"]
        assert_allclose(run.centers, expected.centers)
        assert run.memberships.shop.tolist() == SHOPS.shop.tolist()
        assert run.assign(saved(SHOPS)).memberships.cluster.equals(run.memberships.cluster)


def test_ordered_ones_are_ranked():
    for data in in_each_form(SHOPS[["a"]].assign(shop=pd.Categorical(SHOPS.shop, ordered=True))):
        assert fcm_cli.fit(data, 2).model.encoding.orders == {"shop": ("1", "2", "90")}


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(100, 148, 2, name="n"), pd.Index(SHOPS.a * 7, name="n")]
)
def test_feather_keeps_a_named_index_as_parquet_does(index):
    *_, parquet, feather = in_each_form(SHOPS.set_axis(index))
    expected, found = (
        fcm("fit", each, "-k", 2, "--print", "memberships") for each in (parquet, feather)
    )
    assert (found.stdout, frame(found).n.tolist()) == (expected.stdout, index.tolist())
    assert "n (index)" in found.stderr


def test_arffs_levels_are_categories():
    levels = [f"{name}={level}" for name in ("shop", "zone") for level in (1, 2, 90)]
    assert list(frame(fcm("fit", FILES / "nominal-codes.arff", "-k", 2)))[1:] == ["a", *levels]


def test_arffs_weights_count():
    data = FILES / "weights.arff"
    table = frame(fcm("fit", data, "-k", 2, "--print", "memberships")).iloc[:, :3]
    assert table.instance_weight.tolist() == [1, 2, 3] * 8
    found, expected = (
        fcm("fit", data, "-k", 2),
        fcm("fit", saved(table), "-k", 2, "--weights", "instance_weight"),
    )
    assert_allclose(centers_of(found), centers_of(expected))


def test_arffs_weights_can_be_turned_off():
    options = ("-k", 2, "--exclude", "instance_weight")
    table = frame(fcm("fit", FILES / "weights.arff", "-k", 2, "--print", "memberships")).iloc[:, :3]
    found = fcm("fit", FILES / "weights.arff", *options, "--weights", "")
    assert_allclose(centers_of(found), centers_of(fcm("fit", saved(table), *options)))


def test_arffs_quotes_blanks_and_comments():
    lines = [
        "1.5, 'it\\'s 5%' % why",
        '2.5\t"a, b"',
        "9.5,plain text",
        "8.5 ?",
        "?,007",
        "7.5,x,{2}",
    ]
    rows = frame(
        fcm("fit", written(ARFF + "\n".join(lines)), "-k", 2, "--print", "memberships"), dtype=str
    )
    assert rows["the note"].tolist() == ["it's 5%", "a, b", "plain text", "?", "007", "x"]
    assert rows.instance_weight.tolist() == [*"111112"]


def test_an_arff_weight_that_first_comes_late_is_refused(monkeypatch):
    monkeypatch.setattr("fcm_cli.io.formats.text.chunks.CHUNK_CHARS", 200)
    data = written(ARFF + "1.5,x\n" * 50 + "2.5,y,{3}\n")
    assert "line 55 has a weight" in refusal("fit", data, "-k", 2)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_with_labels_for_all_values_or_for_a_code(version):
    labels = {"shop": {1: "north", 2: "south", 90: "web"}, "zone": {90: "90 or more"}}
    SHOPS.to_stata("data.dta", write_index=False, version=version, value_labels=labels)
    expected = saved(SHOPS.assign(shop=SHOPS.shop.map(labels["shop"])))
    options = ("-k", 2, "--include", "shop", "--print", "memberships", "--skip-footer", 2)
    assert fcm("fit", "data.dta", *options).stdout == fcm("fit", expected, *options).stdout


@pytest.mark.parametrize("name", ["table.xpt", "table.sas7bdat.gz"])
def test_sas(name):
    content = (FILES / name).read_bytes()
    content = gzip.decompress(content) if name.endswith(".gz") else content
    rows = frame(fcm("fit", written(content, "data"), "-k", 2, "--print", "memberships"))
    assert (rows.site[1], rows.a.tolist()) == ("s1", [0, 9.5, 1.5, 8.25] * 3)
    assert rows.b.isna().tolist() == [False, False, True, False] * 3
    assert "cannot be read as a SAS file" in refusal("fit", written(content[:500], "cut"), "-k", 2)


def test_durations_are_seconds_and_periods_are_text():
    table = SHOPS[["a"]].assign(
        took=pd.to_timedelta(SHOPS.shop * 1.5, "s"),
        month=pd.period_range("2020-01", periods=24, freq="M"),
    )
    for data in in_each_form(table):
        fcm_cli.fit(data, 2, out="run")
        rows = pd.read_csv("run/memberships.csv")
        assert (rows.took[2], rows.month[1], summary()["columns"]) == (
            135,
            "2020-02",
            ["a", "took"],
        )
    assert b",2020-02," in program("assign", "run", "data.parquet").stdout
    assert b",2020-02," in program("assign", "run", "data.feather").stdout
    SHOPS.assign(band=pd.cut(SHOPS.a, [0, 2, 10])).to_feather("data.feather")
    assert b"band (not numbers)" in program("fit", "data.feather", "-k", 2).stderr
