from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from tests.helpers import (
    IRIS,
    IRIS_CENTERS,
    IRIS_ROWS,
    PENGUINS,
    centers_of,
    fcm,
    frame,
    program,
    refusal,
    written,
)


def model_of(data):
    return fcm("fit", data, "-k", 3, "--print", "model").stdout_bytes


def test_decimals_nullable_integers_and_row_groups_match_the_csv():
    table = pd.read_csv(PENGUINS, dtype={"body_mass_g": "Int64", "species": "category"})
    table["bill_depth_mm"] = [None if np.isnan(x) else Decimal(str(x)) for x in table.bill_depth_mm]
    table.to_parquet("data.parquet", row_group_size=50)
    assert model_of("data.parquet") == model_of(PENGUINS)
    piped = program(
        "fit", "-", "-k", 3, "--print", "model", input=Path("data.parquet").read_bytes()
    )
    assert piped.stdout == model_of(PENGUINS)


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(100, 400, 2, name="tag"), pd.Index(np.arange(150) ** 2, name="tag")]
)
def test_a_stored_index_is_passed_through_and_is_no_feature(index):
    pd.read_csv(IRIS).set_axis(index).to_parquet("data.parquet")
    assert model_of("data.parquet") == model_of(IRIS)
    assert frame(
        fcm("fit", "data.parquet", "-k", 3, "--print", "memberships")
    ).tag.tolist() == list(index)


def test_a_list_column_gives_features():
    pq.write_table(pa.table({"vector": IRIS_ROWS.tolist(), "words": [["a"]] * 150}), "data.parquet")
    result = fcm(
        "fit", "data.parquet", "-k", 3, "--columns", "vector", "-o", "run", "--print", "centers"
    )
    assert list(frame(result)) == ["cluster", "vector_0", "vector_1", "vector_2", "vector_3"]
    assert_allclose(centers_of(result), IRIS_CENTERS, atol=1e-5)
    assert frame(fcm("assign", "run", "data.parquet")).vector[0] == "[5.1, 3.5, 1.4, 0.2]"


def test_a_list_of_another_length_is_refused():
    pq.write_table(pa.table({"vector": [[1.0, 2], [3, 4], [5], [6, 7]]}), "data.parquet")
    assert "row 3, column 'vector'" in refusal("fit", "data.parquet", "-k", 2)


def test_parts_are_read_in_numeric_order():
    table = pd.read_csv(IRIS)
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number in range(15):
        table[10 * number : 10 * number + 10].to_parquet(f"parts/part-{number}.parquet")
    assert model_of("parts") == model_of(IRIS)
    assert frame(fcm("fit", "parts", "-k", 3, "--print", "memberships"))[list(table)].equals(table)


def test_partition_folders_keep_their_column():
    pd.read_csv(IRIS).to_parquet("parts", partition_cols=["species"])
    labelled = frame(fcm("fit", "parts", "-k", 3, "--print", "memberships"))
    assert labelled.species.equals(pd.read_csv(IRIS).species)


def test_parts_with_other_columns_and_truncated_files_are_refused():
    Path("parts").mkdir()
    assert "no table in it" in refusal("fit", "parts", "-k", 2)
    pd.DataFrame({"a": [1, 5]}).to_parquet("parts/0.parquet")
    pd.DataFrame({"b": [1, 5]}).to_parquet("parts/1.parquet")
    assert "differ in column 'a'" in refusal("fit", "parts", "-k", 2)
    assert "truncated" in refusal(
        "fit", written(Path("parts/0.parquet").read_bytes()[:-20]), "-k", 2
    )


def test_parquet_out_keeps_types_and_full_precision():
    table = pd.read_csv(PENGUINS).assign(seen=pd.Timestamp("2020-01-02"), blob=b"\xff")
    table.to_parquet("data.parquet")
    fcm("fit", "data.parquet", "-k", 3, "-o", "run", "--format", "parquet")
    labelled = pd.read_parquet("run/memberships.parquet")
    pd.testing.assert_frame_equal(labelled[list(table)], pd.read_parquet("data.parquet"))
    assert_allclose(labelled[["u_0", "u_1", "u_2"]].dropna().sum(axis=1), 1, atol=1e-14)
    fcm("assign", "run", "data.parquet", "-o", "again.parquet")
    assert pd.read_parquet("again.parquet").equals(labelled)
    assert frame(fcm("assign", "run", "data.parquet")).blob[0] == "ff"
