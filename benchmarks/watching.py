"""What stability costs, and whether `--fail-on-drift` tells sound feeds from broken ones."""

import numpy as np
import pandas as pd

from benchmarks.harness import SAMPLE_DATA, Figure, absent, fcm, timed
from fcm_cli import FuzzyCMeans
from fcm_cli.api.run import Run
from fcm_cli.core.clustering import fit
from fcm_cli.core.data.dataset import Dataset
from fcm_cli.core.data.rows import Points
from fcm_cli.core.events import ignore
from fcm_cli.core.options import ClusterOptions
from fcm_cli.core.parallel import threads
from tests.mixtures import blobs

SPENDING = ["purchases", "oneoff_purchases", "installment_purchases", "cash_advance"]
MONEY = [*SPENDING, "balance", "credit_limit", "payments"]
SEASONAL = ["avg_price_per_room", "historical_adr", "arrival_date_num", "near_*"]
BY_WEEKDAY = ["stays_in_*", "lead_time"]


def stability_of(rows, k):
    """Each cluster's, and the seconds that it took."""
    with threads():
        result = fit.cluster(Dataset.from_points(Points.from_values(rows)), ClusterOptions(k=k))
        return timed(lambda: result.slow.stability)[::-1]


def drifts(model, feed, **options):
    return bool(Run(model.model_).assign(feed, keep="none", listen=ignore, **options).drift)


def measure(bench):
    values, seconds = stability_of(blobs(1_000_000, 10, 10), 10)
    yield Figure(
        "Stability, separate blobs", f"{values.min():.2f} at least", "> 0.9", values.min() > 0.9
    )
    whole = fcm(
        "fit", bench.blobs_csv(1_000_000, 10), "-k", 10, "-o", bench.scratch / "run"
    ).seconds
    share = seconds / (whole - seconds)
    yield Figure("What it adds to `fit -o`, 1,000,000 × 10", f"{share:.0%}", "≤ 15%", share <= 0.15)
    values, _ = stability_of(np.random.default_rng(0).normal(size=(5_000, 10)), 4)
    work = "Stability, four cuts of a Gaussian in 10 columns"
    yield Figure(work, f"{values.max():.2f} at most", "< 0.65", values.max() < 0.65)
    _, seconds = stability_of(
        pd.read_csv(SAMPLE_DATA / "iris.csv").to_numpy()[:, :4].astype(float), 3
    )
    yield Figure("Its time on Iris", f"{seconds:.2f} s", "< 1 s", seconds < 1)
    yield from feeds(bench) if bench.tables else [absent("Drift", "the folder of real tables")]


def feeds(bench):
    def work(name):
        return pd.read_csv(bench.real(f"work/{name}"))

    cards, passed = work("cards"), 0
    for seed in range(20):
        half = cards.sample(frac=0.5, random_state=seed)
        model, feed = FuzzyCMeans(4).fit(half), cards.drop(half.index)
        passed += not drifts(model, feed)
    yield Figure("Half of cards passes against the other", f"{passed} of 20", "20", passed == 20)

    blank = feed.copy()
    blank[np.arange(len(feed)) % 50 > 0] = np.nan
    for name, fitted, broken in (
        ("four spending columns zeroed", model, feed.assign(**dict.fromkeys(SPENDING, 0))),
        ("money in thousands", model, feed.assign(**feed[MONEY] / 1000)),
        ("98% of the rows blank", model, blank),
        (
            "rfm_june against rfm_december",
            FuzzyCMeans(4).fit(work("rfm_december")),
            work("rfm_june"),
        ),
    ):
        fails = drifts(fitted, broken)
        yield Figure(f"Drift: {name}", "fails" if fails else "passes", "fails", fails)
    alarms = [n for n in ("telco", "cards", "flow") if drifts(FuzzyCMeans(4).fit(work(n)), work(n))]
    yield Figure(
        "Alarms on the training file: telco, cards, flow", str(len(alarms)), "0", not alarms
    )

    hotel = work("hotel")
    model, dates = FuzzyCMeans(4).fit(hotel), hotel.arrival_date.drop_duplicates()
    days = [hotel[hotel.arrival_date == date] for date in dates.sample(25, random_state=0)]
    for name, ignored, most in (
        ("prices and dates", SEASONAL, None),
        ("those, the stays and the lead time", SEASONAL + BY_WEEKDAY, 3),
    ):
        alarms = sum(drifts(model, day, drift_ignore=ignored) for day in days)
        target = (f"≤ {most}", alarms <= most) if most else ()
        yield Figure(f"Alarms on 25 single days of hotel, ignoring {name}", str(alarms), *target)
