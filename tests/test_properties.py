import csv
import io

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from fcm_cli.core.errors import FcmError
from fcm_cli.core.options import ReadOptions
from fcm_cli.io.columns.features import Feature
from fcm_cli.io.columns.reader import FeatureReader
from fcm_cli.io.formats.open import open_table
from fcm_cli.io.results.write import SIX_DECIMALS, csv_bytes
from tests.helpers import CliRunner, command, frame, saved, succeeds_at_least, written

NUMBERS = st.floats(-1e50, 1e50)
SHAPES = st.tuples(st.integers(1, 14), st.integers(1, 4))
TABLES = st.one_of(
    arrays(float, (12, 3), elements=st.integers(-999, 999), unique=True),
    arrays(float, SHAPES, elements=st.floats(allow_nan=False, allow_infinity=False)),
    arrays(float, SHAPES, elements=NUMBERS | st.just(np.nan)),
    st.builds(
        np.multiply,
        arrays(float, SHAPES, elements=st.integers(-5, 5)),
        st.sampled_from([1e-300, 1e-45, 1, 1e45]),
    ),
)


def attempt(*arguments):
    """The result, or None after a clear refusal."""
    result = CliRunner().invoke(command, [*map(str, arguments), "-q"])
    if result.exit_code in (0, 3):
        return result
    assert result.exit_code == 1
    assert sum(not line.startswith("Warning: ") for line in result.stderr.splitlines()) == 1
    assert "Unexpected" not in result.stderr, result.stderr
    return None


@succeeds_at_least(0.15)
@settings(max_examples=150)
@given(
    TABLES,
    st.sampled_from(
        [
            "fit -k 1",
            "fit -k 2",
            "fit -k 3 --init random",
            "fit -k 2 --init subtractive",
            "fit -k 2 --init mountain",
            "auto-k",
            "auto-k --method anneal",
            "auto-k --method density",
            "auto-k --method sweep",
        ]
    ),
    st.sampled_from(
        [
            "",
            "-m 1",
            "-m 1.001",
            "-m 500",
            "--noise",
            "--shape ellipsoid",
            "--shape gaussian",
            "--scale none",
        ]
    ),
)
def test_any_table_gives_memberships_that_sum_to_1_or_a_refusal(count, rows, job, options):
    result = attempt(*job.split(), saved(rows), *options.split(), "--print", "memberships")
    count(result is not None)
    if result:
        labelled = frame(result).dropna(subset="cluster")
        assert len(labelled)
        assert np.isfinite(labelled.distance).all()
        assert_allclose(labelled.filter(like="u_").sum(axis=1, skipna=False), 1, atol=1e-5)


@succeeds_at_least(0.1)
@settings(max_examples=40)
@given(
    TABLES,
    st.sampled_from(["", "-k 2", "--radius 0.5 --output centers", "--init fcm --output constant"]),
)
def test_any_table_gives_finite_predictions_or_a_refusal(count, rows, options):
    options = f"--target v0 --tune 3 {options} -o rules.json"
    result = attempt("rules", "fit", saved(rows), *options.split())
    count(result is not None)
    if result:
        predicted = frame(attempt("rules", "predict", "rules.json", "data.csv"))
        assert np.isfinite(predicted.dropna(subset="outlier").v0_predicted).all()


@given(
    st.lists(
        st.tuples(st.text(st.characters(codec="utf-8")), NUMBERS, NUMBERS), min_size=1, max_size=8
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter, ending, quoting):
    text = ""
    for row in [("note", "a", "b"), *rows]:
        csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
        text += line.getvalue().removesuffix("\r\n") + ending
    with open_table(str(written(text)), ReadOptions(decimal=".")) as table:
        assert table.head.column("note").to_pylist() == [row[0] for row in rows]
        values = FeatureReader.from_features(table, list(map(Feature, ["a", "b"]))).values(
            table.head
        )
    assert_array_equal(values, [row[1:] for row in rows])


@succeeds_at_least(0.2)
@settings(max_examples=200)
@given(st.text('01.,;\t "\n\r-eaN#\0', max_size=50).map(str.encode) | st.binary(max_size=30))
def test_any_bytes_are_read_or_refused(count, content):
    try:
        with open_table(str(written(content)), ReadOptions()) as table:
            assert list(table.head.indices) == table.names
    except FcmError:
        count(False)
        return
    count(True)
    attempt("fit", "data.csv", "-k", 1)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_six_decimals(values):
    schema = pa.schema([pa.field("u", pa.float64(), metadata=SIX_DECIMALS)])
    cells = csv_bytes(pa.table([values], schema=schema)).split()[1:]
    assert {len(cell) for cell in cells} == {8}
    assert_allclose(list(map(float, cells)), values, atol=5.0001e-7, rtol=0)
