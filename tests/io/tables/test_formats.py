"""Workbooks, Feather, ARFF, lake folders and transposed tables."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import fcm_cli
from fcm_cli.io.results import xlsx
from tests.helpers import (
    CASES,
    IRIS,
    PENGUINS,
    fcm,
    frame,
    posix_only,
    refusal,
    saved,
    summary,
    workbook,
    written,
)


def centers(*arguments):
    return fcm("fit", *arguments, "-k", 3).stdout


@pytest.mark.parametrize(
    ("name", "options", "sizes", "last_column"),
    [
        ("hours-header.csv", (), [10, 10], "24"),
        ("hours-header-r.tsv", (), [10, 10], "24"),
        ("year-header.csv", (), [6, 6], "2021"),
        ("time-row.tsv", (), [10, 10], "h24"),
        ("question-mark.csv", (), [6, 6], "b"),
        ("question-mark.data", (), [6, 6], "x3"),
        ("money-percent.csv", (), [6, 6], "margin"),
        ("workbook.xlsx", (), [6, 6], "b"),
        ("weka.arff", (), [6, 6], "b"),
        ("one-column.csv", (), [2, 3], "v"),
        ("transposed.csv", ("--transpose",), [10, 10, 10], "x2"),
    ],
)
def test_files_as_they_arrive(name, options, sizes, last_column):
    fcm("fit", CASES / name, "-k", len(sizes), *options, "-o", "run")
    assert (summary()["sizes"], summary()["columns"][-1]) == (sizes, last_column)


def test_commas_with_spaces_give_six_numbers():
    assert len(frame(fcm("fit", CASES / "comma-space.csv", "-k", 2)).columns) == 7


def test_a_transposed_table_keeps_its_names_and_is_pointed_to():
    table = pd.read_csv(IRIS).iloc[:, :4].rename(index="flower{}".format)
    table.T.to_csv("turned.csv")
    assert centers("turned.csv", "--transpose", "-o", "run", "--print", "centers") == centers(IRIS)
    assert pd.read_csv("run/memberships.csv").sample_id.tolist() == list(table.index)
    assert "--transpose" in refusal("fit", CASES / "transposed.csv", "-k", 3)


def genes(n_rows=40):
    """A sample in each column, of which the first three are alike."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, 6)) + np.repeat([0, 5], 3)
    return pd.DataFrame(values, columns=["ann", "bob", "cy", "di", "ed", "flo"])


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("entrez_id", [7, 3, 90, 41]),
        ("gene", [7, 3, 90, 41]),
        ("ENTREZID", [7, 3, 90, 41]),
        ("nm", range(400, 440)),
        ("accession", np.arange(40) ** 2),
    ],
)
def test_numbers_can_name_the_features_of_a_transposed_table(name, ids):
    table = genes(len(ids))
    table.insert(0, name, ids)
    run = fcm_cli.fit(saved(table), 2, transpose=True)
    assert run.summary["columns"] == list(map(str, ids))
    assert run.summary["sizes"] == [3, 3]


def test_ids_between_a_transposed_tables_names_and_its_samples_are_no_sample():
    table = genes()
    table.insert(0, "Entrez_Gene_Id", [0, 0, *range(500, 500 + 7 * 38, 7)])
    table.insert(0, "Hugo_Symbol", [f"g{row}" for row in range(40)])
    run = fcm_cli.fit(saved(table), 2, transpose=True)
    assert run.summary["columns"] == list(table.Hugo_Symbol)
    assert run.memberships.sample_id.tolist() == list(genes())


def test_distinct_numbers_beside_counts_that_repeat_name_the_features():
    table = genes().abs().round().astype(int)
    table.insert(0, "accession", np.arange(40) ** 2)
    run = fcm_cli.fit(saved(table), 2, transpose=True, listen=id)
    assert run.memberships.sample_id.tolist() == list(genes())


@pytest.mark.parametrize("first", [[1, 2, 3, 4], [9, 2, 7, 4], [1, 2] * 20])
def test_a_first_sample_of_whole_numbers_stays_a_sample(first):
    table = genes(len(first)).assign(ann=first)
    assert fcm_cli.fit(saved(table), 2, transpose=True, listen=id).summary["rows"] == 6


@pytest.mark.parametrize("tied", [[], ["bob", "cy", "di", "ed", "flo"]])
def test_samples_that_rank_the_items_are_no_ids(tied):
    table = genes().rank().astype(int)
    table[tied] = table[tied].clip(lower=2)
    run = fcm_cli.fit(saved(table), 2, transpose=True, listen=id)
    assert run.memberships.sample_id.tolist() == list(table)


def test_a_counter_beside_distinct_counts_names_the_features():
    table = (genes().abs() * 100_000).round().astype(int)
    table.insert(0, "nm", range(400, 440))
    assert fcm_cli.fit(saved(table), 2, transpose=True, listen=id).summary["rows"] == 6


def test_labels_that_never_repeat_name_the_features():
    table = genes(4)
    table.insert(0, "probe", ["p1", "p2", "p3", "p4"])
    table.insert(0, "symbol", ["TP53", "MYC", "TP53", "KRAS"])
    assert fcm_cli.fit(saved(table), 2, transpose=True).summary["columns"] == list(table.probe)


def test_an_index_names_the_features_of_a_transposed_table_and_text_is_preferred():
    table = genes().rename(index="g{}".format)
    table.to_parquet("indexed.parquet")
    table.reset_index().to_csv("counted.csv")
    for data in ("indexed.parquet", "counted.csv", table):
        run = fcm_cli.fit(data, 2, transpose=True)
        assert run.summary["columns"] == list(table.index)
        assert run.memberships.sample_id.tolist() == list(table)


def test_no_advice_for_a_transposed_total_cuts_a_feature():
    table = genes().abs().rename(index="g{}".format)
    table.assign(Total=table.sum(axis=1)).to_csv("total.csv")
    for options in ((), ("--skip-footer", 1)):
        message = refusal("fit", "total.csv", "--transpose", "-k", 2, *options)
        assert message.endswith("looks like a row of totals. Delete it.")
    fcm("fit", "total.csv", "--transpose", "-k", 2, "--skip-footer", 0)


def test_a_feature_named_twice_is_refused_in_the_terms_of_the_file():
    table = genes(4)
    table.insert(0, "gene", ["TP53", "MYC", "TP53", "KRAS"])
    message = refusal("fit", saved(table), "--transpose", "-k", 2)
    assert "column 'gene': 2 rows are called 'TP53'" in message


def test_a_sheet_is_read_as_its_text_would_be():
    table = pd.read_csv(IRIS)
    rows = [["Irises"], [], list(table), *table.to_numpy().tolist()]
    assert centers(workbook(blank=[], flowers=rows)) == centers(IRIS)
    data = workbook(notes=[["a note"]], flowers=[*rows, [876.5, 458.6, 563.7, 179.9, "Total"]])
    assert "notes, flowers. Choose one with --sheet" in refusal("fit", data, "-k", 3)
    assert "row 155: 'Total'" in refusal("fit", data, "-k", 3, "--sheet", "flowers")
    assert centers(data, "--sheet", 2, "--skip-footer", 1) == centers(IRIS)


def test_a_written_workbook_has_numbers_and_text_but_no_formula(monkeypatch):
    notes = ["=1+1", "007", "12345678901234567", "<r>&</r>", "@SUM(A1)"] * 30
    data = saved(pd.read_csv(IRIS).assign(note=notes))
    fcm("fit", data, "-k", 3, "-o", "run")
    fcm("assign", "run", data, "-o", "out.xlsx")
    written_back = pd.read_excel("out.xlsx", engine="calamine", dtype={"note": object})
    assert written_back.note.tolist() == notes
    expected = pd.read_csv("run/memberships.csv").drop(columns="note")
    pd.testing.assert_frame_equal(written_back.drop(columns="note"), expected, atol=1e-6)
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 150)
    assert "more than a sheet holds" in refusal("assign", "run", data, "-o", "long.xlsx")
    assert not Path("long.xlsx").exists()


def test_feather():
    pd.read_csv(PENGUINS).to_feather("data.feather", chunksize=100)
    assert centers("data.feather") == centers(PENGUINS)


@pytest.mark.parametrize(
    ("marker", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_lake_table_is_refused_by_name(marker, name):
    for folder in ("lake/data", Path("lake", marker).parent):
        Path(folder).mkdir(parents=True)
    written("{}", f"lake/{marker}")
    pd.read_csv(IRIS).to_parquet("lake/data/0.parquet")
    for folder in ("lake", "lake/data", "."):
        assert name in refusal("fit", folder, "-k", 3)


@posix_only
def test_parts_behind_a_link_or_with_another_ending_are_read_once():
    table = pd.read_csv(IRIS)
    for folder in ("parts", "elsewhere"):
        Path(folder).mkdir()
    table[:50].to_parquet("parts/a.parquet.gzip")
    table[50:].to_parquet("elsewhere/b.parquet")
    os.symlink("../elsewhere", "parts/b")
    os.symlink("../parts", "elsewhere/loop")
    assert centers("parts") == centers(IRIS)


def test_old_timestamps_and_null_partitions_come_out_as_stored():
    labelled = fcm("fit", CASES / "int96.parquet", "-k", 2, "--print", "memberships").stdout
    assert "9999-12-31" in labelled
    pq.write_to_dataset(pa.table({"a": [1, 5, 9], "site": ["x", None, "x"]}), "parts", ["site"])
    assert frame(fcm("fit", "parts", "-k", 2, "--print", "memberships")).site.isna().sum() == 1


def test_a_damaged_page_is_refused():
    options = {"compression": None, "use_dictionary": False, "write_page_checksum": True}
    pq.write_table(pa.table({"a": np.arange(500.0) ** 2}), "data.parquet", **options)
    content = bytearray(Path("data.parquet").read_bytes())
    content[2000] ^= 1
    assert "checksum" in refusal("fit", written(bytes(content), "data.parquet"), "-k", 2)


def test_a_ragged_list_is_no_feature_and_a_total_can_be_skipped():
    table = pd.read_csv(IRIS).assign(tags=[[1], [1, 2], [3, 4]] * 50)
    table.to_parquet("data.parquet")
    assert centers("data.parquet") == centers(IRIS)
    table.loc[150] = table.iloc[:, :4].sum()
    table.to_parquet("data.parquet", row_group_size=100)
    assert "as --skip-footer." in refusal("fit", "data.parquet", "-k", 3)
    assert centers("data.parquet", "--skip-footer", 1) == centers(IRIS)


def test_a_wide_table_passes_through_and_names_a_bad_cell():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 300)).round(3)).add_prefix("v")
    table.insert(
        0, "name", [f'row, "{index}"' if index == 7 else f"r{index}" for index in range(40)]
    )
    table.to_parquet("data.parquet")
    assert centers(saved(table), "-m", 1) == centers("data.parquet", "-m", 1)
    labelled = frame(fcm("fit", "data.csv", "-k", 2, "--print", "memberships"))
    assert labelled[list(table)].equals(table)
    table = table.astype(object)
    table.loc[9, "v250"] = "oops"
    assert "line 11, column 'v250'" in refusal("fit", saved(table), "-k", 2)


def test_a_workbook_written_in_batches_has_one_header_and_every_row():
    """A table this wide is cut into batches of 2,000 rows."""
    table = pd.DataFrame(np.random.default_rng(0).integers(10, size=(2100, 300))).add_prefix("v")
    table.insert(0, "name", [f"row {index}" for index in table.index])
    fcm("fit", saved(table[:50]), "-k", 2, "--columns", "v0,v1", "-o", "run")
    command = ("assign", "run", saved(table), "--keep", "name")
    fcm(*command, "-o", "out.xlsx")
    written_back = pd.read_excel("out.xlsx", engine="calamine")
    assert written_back.name.tolist() == table.name.tolist()
    pd.testing.assert_frame_equal(written_back, frame(fcm(*command)), atol=1e-6)


def test_a_sheets_numbers_keep_every_digit_and_whole_ones_get_no_point():
    numbers = [
        "0.123456789012345",
        "-98765.4321098765",
        "1.23456789012e-09",
        "123456789012345",
        "7",
    ]
    data = workbook(only=[["x", "y"], *([at**2, float(n)] for at, n in enumerate(numbers))])
    labelled = fcm("fit", data, "-k", 2, "--columns", "x", "--print", "memberships")
    found = frame(labelled, dtype=str).y.tolist()
    assert (list(map(float, found)), found[-1]) == (list(map(float, numbers)), "7")


@pytest.mark.parametrize("hide", ["hide", "very_hidden"])
def test_a_hidden_sheet_is_read_only_when_it_is_asked_for(hide):
    with xlsxwriter.Workbook("data.xlsx") as book:
        for name in ("old", "new"):
            book.add_worksheet(name).write_column(0, 0, [name, 1.5, 2.5, 8.5, 9.5])
        old, new = book.worksheets()
        new.activate()
        getattr(old, hide)()
    assert list(frame(fcm("fit", "data.xlsx", "-k", 2))) == ["cluster", "new"]
    assert list(frame(fcm("fit", "data.xlsx", "-k", 2, "--sheet", "old"))) == ["cluster", "old"]


def test_a_first_sample_of_distinct_counts_stays_one_beside_a_sample_that_repeats():
    table = (genes().abs() * 100_000).round().astype(int).assign(flo=[0, 1] * 20)
    assert table.ann.is_unique
    assert fcm_cli.fit(saved(table), 2, transpose=True, listen=id).summary["rows"] == 6
