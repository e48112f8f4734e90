"""Does the answer stay when nothing that matters has changed? It needs no labels."""

import json
import shlex
import subprocess
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import fcm_cli
from benchmarks.harness import FCM, Figure, absent

SHUFFLED, MOST = "rows and columns in another order", "90% of the rows"
TARGETS = {
    f"`fit`: the same labels with {SHUFFLED}": 1,
    "`fit`: the same E from the command of `explain --methods`": 1,
    f"`auto-k`: the same k and structure with {SHUFFLED}": 1,
    "`auto-k`: the same k with another seed": 0.86,
    f"`auto-k`: the same k with {MOST}": 0.8,
    "`auto-k`: a k that it called plausible with another seed": 0.92,
    f"`auto-k`: a k that it called plausible with {MOST}": 0.88,
    "`auto-k`: more than two segments": 0.8,
    "`auto-k`: a third of the memberships or more are under 0.99": 0.85,
}


def unheard(event):
    """A listener that a worker process can be sent."""


fit = partial(fcm_cli.fit, threads=1, stability=False, listen=unheard)
auto_k = partial(fcm_cli.auto_k, threads=1, stability=False, listen=unheard)


def agree(first, second, least):
    labels, others = (run.memberships.cluster.fillna(-9) for run in (first, second))
    return adjusted_rand_score(labels[others.index], others) >= least


def of_fit(path, table, variants):
    run, from_file = fit(table, 3), fit(path, 3)
    yield f"the same labels with {SHUFFLED}", agree(run, fit(variants[SHUFFLED], 3), 0.99)
    yield f"like labels (ARI 0.8) with {MOST}", agree(run, fit(variants[MOST], 3), 0.8)
    yield "the same labels in a refit", agree(run, fit(table, init=run), 0.99)
    for name in measurements(table, run)[:1]:
        scaled = fit(table.assign(**{name: 2.54 * table[name]}), 3)
        yield "the same labels with a column in another unit", agree(run, scaled, 0.99)
    arguments = [*shlex.split(from_file.methods().figures["command"])[1:], "--print", "summary"]
    again = subprocess.run([*FCM, *arguments], capture_output=True, check=False).stdout
    is_same = again and json.loads(again)["error"] == from_file.summary["error"]
    yield "the same E from the command of `explain --methods`", bool(is_same)


def of_auto_k(path, table, variants):
    run = auto_k(table)
    found, again = run.figures, auto_k(variants[SHUFFLED]).figures
    is_same = (found.k, found.structure) == (again.k, again.structure)
    yield f"the same k and structure with {SHUFFLED}", is_same
    for how, other in ("another seed", auto_k(table, seed=1)), (MOST, auto_k(variants[MOST])):
        yield f"the same k with {how}", other.k == run.k
        yield f"a k that it called plausible with {how}", other.k in found.auto_k.plausible
    if found.structure == "segments":
        yield "more than two segments", run.k > 2
    if run.k > 1:
        is_fuzzy = (run.memberships.membership < 0.99).mean() >= 1 / 3
        yield "a third of the memberships or more are under 0.99", is_fuzzy


def of_assign(path, table, variants):
    old, new = variants[SHUFFLED][::2], variants[SHUFFLED][1::2]
    if len(new) < 100:
        return
    run = fit(old, 3)
    yield "no drift in the other half", not run.assign(new, listen=unheard).drift
    for name in measurements(old, run)[:1]:
        broken = {"zeros": 0, "8% in cents": new[name] * np.resize([100] + [1] * 11, len(new))}
        for how, column in broken.items():
            drift = run.assign(new.assign(**{name: column}), listen=unheard).drift
            yield f"drift in a column with {how}", bool(drift)


def measurements(table, run):
    numbers = table.select_dtypes("number")
    return [name for name in run.model.columns if name in numbers and numbers[name].nunique() > 10]


def check(path):
    table = pd.read_csv(path)
    variants = {
        SHUFFLED: table.sample(frac=1, random_state=1).iloc[:, ::-1],
        MOST: table.sample(frac=0.9, random_state=2).sort_index(),
    }
    commands = {"fit": of_fit, "auto-k": of_auto_k, "assign": of_assign}
    return [
        (f"`{command}`: {work}", holds)
        for command, checks in commands.items()
        for work, holds in checks(path, table, variants)
    ]


def measure(bench):
    paths = sorted(bench.tables.glob("corpus/*.csv*")) if bench.tables else []
    if not paths:
        yield absent("Answers that repeat", "the folder corpus/")
        return
    outcomes = defaultdict(list)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for found in pool.map(check, paths):
            for work, holds in found:
                outcomes[work].append(holds)
    for work, held in outcomes.items():
        text, least = f"{sum(held)} of {len(held)}", TARGETS.get(work)
        yield (
            Figure(work, text, f"≥ {least:.0%}", np.mean(held) >= least)
            if least
            else Figure(work, text)
        )
