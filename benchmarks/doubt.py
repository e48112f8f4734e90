"""Whether `auto-k` claims only what holds, and whether memberships show a row's doubt."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import fcm_cli
from benchmarks.harness import Figure, absent

QUIET = {"listen": lambda event: None, "stability": False}


def misplaced(rows, labels):
    """The rows whose label is not the commonest in their cluster."""
    return labels != labels.groupby(rows.cluster).transform(lambda own: own.mode().iloc[0])


def measure(bench):
    for row_scale in ("none", "standard"):
        draws = [np.random.default_rng(100 + n).normal(size=(1000, 4 + n % 9)) for n in range(20)]
        runs = [fcm_cli.auto_k(rows, row_scale=row_scale, **QUIET) for rows in draws]
        clouds = sum(run.figures.structure == "none" for run in runs)
        work = f"Noise in 4 to 12 columns, `--row-scale {row_scale}`"
        yield Figure(work, f"`none` on {clouds} of 20", "≥ 19", clouds >= 19)
    yield from on_real_tables(bench) if bench.tables else [absent("Real tables", "their folder")]


def on_real_tables(bench):
    shares = []
    for table in bench.labelled_tables().values():
        run = fcm_cli.auto_k(table.drop(columns="label"), **QUIET)
        wrong = run.memberships.membership[misplaced(run.memberships, table.label)].dropna()
        if run.figures.shape == "gaussian" and len(wrong):
            shares.append((wrong > 0.99).mean())
    work = f"Misplaced rows over 0.99, on the {len(shares)} labelled tables that get Gaussians"
    yield Figure(work, f"{np.mean(shares):.0%}", "≤ 15%", np.mean(shares) <= 0.15)

    fcm_cli.auto_k(bench.real("work/intents"), out=bench.scratch / "run", **QUIET)
    rows = pd.read_csv(bench.scratch / "run/memberships.csv")
    auc = roc_auc_score(misplaced(rows, rows.label), -rows.membership)
    work = "intents: AUC of a low `membership` for misplaced rows"
    yield Figure(work, f"{auc:.2f}", "≥ 0.75", auc >= 0.75)

    run = fcm_cli.auto_k(bench.real("work/embryo"), row_scale="standard", **QUIET)
    sure, stages = run.memberships.query("membership > 0.9"), run.figures.columns
    centers = run.centers.loc[sure.cluster, stages].set_axis(sure.index)
    against = (sure[stages].corrwith(centers, axis=1) < 0).sum()
    work = "embryo: genes over 0.9 that correlate negatively with their center"
    yield Figure(work, f"{against} of {len(sure):,}, at k = {run.k}", "≤ 20", against <= 20)

    found = fcm_cli.auto_k(bench.real("work/wheat"), **QUIET).figures
    yield Figure("wheat", f"{found.k} {found.structure}", "≤ 10", found.k <= 10)
    found = fcm_cli.auto_k(bench.real("work/airbnb"), **QUIET).figures
    share = max(found.sizes) / found.rows
    text = f"{found.k} {found.structure}; the largest has {share:.0%}"
    yield Figure("airbnb", text, "≤ 60%", share <= 0.6)
