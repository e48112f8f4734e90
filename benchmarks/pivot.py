"""`pivot` against pandas: the same tables, and the cost of a large log."""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import fcm_cli
from benchmarks.harness import Figure, absent, fcm, run

N_ROWS, N_CUSTOMERS, N_AISLES = 20_000_000, 200_000, 30

PEER_BY_TIME = """
import sys, pandas as pd
log = pd.read_csv(sys.argv[1], usecols=["customer", "time", "amount"], parse_dates=["time"])
found = log.groupby("customer").agg(
    recency=("time", "max"), tenure=("time", "min"), frequency=("time", "nunique"),
    total=("amount", "sum"), mean=("amount", "mean"),
)
for name in ("recency", "tenure"):
    found[name] = (log.time.max() - found[name]) / pd.Timedelta(days=1)
found.to_csv(sys.argv[2])
"""
PEER_ACROSS = """
import sys, pandas as pd
log = pd.read_csv(sys.argv[1], usecols=["customer", "aisle", "amount"])
log.groupby(["customer", "aisle"]).amount.sum().unstack(fill_value=0).to_csv(sys.argv[2])
"""
FORMS = {"--time time": PEER_BY_TIME, "--across aisle": PEER_ACROSS}


def write_log(path, n_rows, n_customers):
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(366 * 86_400, size=n_rows))
    columns = {
        "customer": pa.array([f"C{index:06}" for index in range(n_customers)]),
        "aisle": pa.array([f"aisle {index:02}" for index in range(N_AISLES)]),
    }
    columns = {
        name: each.take(rng.integers(len(each), size=n_rows)) for name, each in columns.items()
    }
    columns["time"] = np.datetime64("2024-01-01T00:00:00") + seconds
    columns["amount"] = rng.lognormal(3, 1, n_rows).round(2)
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path


def are_equal(found, expected):
    return found.shape == expected.shape and np.allclose(found, expected, equal_nan=True)


def measure(bench):
    ours, theirs = bench.scratch / "pivoted.csv", bench.scratch / "peer.csv"
    for share in (100, 1):
        n_rows, n_customers = N_ROWS // share, N_CUSTOMERS // share
        log = write_log(bench.scratch / "log.csv", n_rows, n_customers)
        for form, script in FORMS.items():
            cost = fcm(
                "pivot", log, "--per", "customer", "--value", "amount", *form.split(), "-o", ours
            )
            peer = run(sys.executable, "-c", script, log, theirs)
            same = are_equal(*(pd.read_csv(path, index_col=0) for path in (ours, theirs)))
            ratio = cost.seconds / peer.seconds
            yield Figure(
                f"`{form.split()[0]}`, {n_rows:,} rows for {n_customers:,} customers",
                f"{ratio:.2f}× the time of pandas ({cost} against {peer}); the same table: {same}",
                *(
                    ("≤ 1×, < 1 GB", same and ratio <= 1 and cost.megabytes < 1000)
                    if share == 1
                    else ()
                ),
            )
        log.unlink()
    if not bench.tables:
        yield absent("The real long tables", "the folder of tables")
        return
    same = [name for name, found, expected in real_pivots(bench) if are_equal(found, expected)]
    yield Figure("Equal to pandas", ", ".join(same), "all four", len(same) == 4)


def real_pivots(bench):
    """Each table's name, the figures of `pivot`, and those of pandas."""

    def compared(name, expected, per, **options):
        found = fcm_cli.pivot(bench.real(f"long/{name}"), per, listen=lambda _: None, **options)
        return name, found.iloc[:, -expected.shape[1] :].to_numpy(float), expected.to_numpy(float)

    log = pd.read_csv(bench.real("long/purchases"), parse_dates=["transaction_timestamp"])
    log["age"] = (log.transaction_timestamp.max() - log.transaction_timestamp) / pd.Timedelta(
        days=1
    )
    by = {"age": ["min", "max", "nunique"], "sales_value": ["sum", "mean"]}
    expected = log.groupby("household_id").agg(by)
    yield compared(
        "purchases", expected, "household_id", time="transaction_timestamp", value="sales_value"
    )

    log = pd.read_csv(bench.real("long/tourism"))
    expected = log.groupby(["Region", "Purpose", "Quarter"]).Trips.sum().unstack()
    expected = expected.sort_index(key=lambda level: level.str.casefold())
    yield compared("tourism", expected, "Region,Purpose", across="Quarter", value="Trips")

    log = pd.read_csv(bench.real("long/bank_calls"), parse_dates=["DateTime"])
    expected = (
        log.groupby([log.DateTime.dt.date, log.DateTime.dt.hour]).Calls.sum().unstack(fill_value=0)
    )
    yield compared("bank_calls", expected, "DateTime:date", across="DateTime:hour", value="Calls")

    expected = (
        pd.read_csv(bench.real("long/txhousing")).groupby(["city", "year"]).sales.mean().unstack()
    )
    expected = expected.sort_index(key=lambda level: level.str.casefold())
    yield compared("txhousing", expected, "city", across="year", value="sales", how="mean")
