import pandas as pd

from fcm_cli.api.job import source_of, with_columns_of


def test_a_frame_with_other_names_is_not_matched_by_position():
    source = source_of(pd.DataFrame({"a": [1.0, 2.0], "c": [3.0, 4.0]}))
    assert list(with_columns_of(source, ["a", "b"]).names) == ["a", "c"]
    assert list(with_columns_of(source, ["a", "b"], named=False).names) == ["a", "b"]
