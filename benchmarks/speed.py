"""The time to the answer: whole commands, beside a script for hard k-means or a mixture."""

import sys
import warnings
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fcm_cli
from benchmarks.doubt import QUIET
from benchmarks.harness import SAMPLE_DATA, Cost, Figure, absent, as_table, fcm, run, timed
from benchmarks.images import plate
from fcm_cli.core.errors import counted

N_ROWS, JITTER, ROUNDS = 1_000_000, 0.05, 3
PEER = """
import sys, pandas as pd
from sklearn.preprocessing import StandardScaler
path, k, method, *out = sys.argv[1:]
table = pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)
numbers = pd.get_dummies(table, dtype=float)
rows = (scaler := StandardScaler()).fit_transform(numbers.fillna(medians := numbers.median()))
if method == "gaussian":
    from sklearn.mixture import GaussianMixture
    labels = GaussianMixture(int(k), random_state=0).fit_predict(rows)
else:
    from sklearn.cluster import KMeans
    labels = (model := KMeans(int(k), n_init=1, random_state=0)).fit_predict(rows)
if out:
    table.assign(cluster=labels).to_parquet(out[0])
    pd.to_pickle((medians, scaler, model), out[1])
"""
PEER_ASSIGNS = """
import sys, pandas as pd
table, (medians, scaler, model) = pd.read_parquet(sys.argv[1]), pd.read_pickle(sys.argv[2])
rows = scaler.transform(pd.get_dummies(table, dtype=float).fillna(medians))
table.assign(cluster=model.predict(rows)).to_parquet(sys.argv[3])
"""
PEER_EXPLAINS = """
import sys, pandas as pd
table = pd.get_dummies(pd.read_parquet(sys.argv[1]), dtype=float)
print(table.groupby("cluster").mean(), table.mean(), table.cluster.value_counts())
"""
PEER_DRAWS = """
from matplotlib import pyplot
from sklearn.decomposition import PCA
few = table.dropna().sample(5000, random_state=0)
numbers = few.drop(columns="cluster")
pyplot.scatter(*PCA(2).fit_transform(numbers / numbers.std()).T, c=few.cluster)
pyplot.savefig(sys.argv[2])
"""
PEER_COMPARES = """
import sys, pandas as pd
table, (medians, scaler, model) = pd.read_parquet(sys.argv[1]), pd.read_pickle(sys.argv[2])
numbers = pd.get_dummies(table, dtype=float)
a, b = (model.predict(scaler.transform(numbers.fillna(medians))) for _ in "ab")
print(pd.crosstab(a, b), numbers.groupby(a).mean(), numbers.groupby(b).mean())
"""
PEER_PAINTS = """
import sys, numpy as np
from PIL import Image
from sklearn.cluster import KMeans
picture = np.asarray(Image.open(sys.argv[1]))
labels = KMeans(5, n_init=1, random_state=0).fit_predict(picture.reshape(-1, 3).astype("float32"))
Image.fromarray(labels.reshape(picture.shape[:2]).astype("uint8")).save(sys.argv[2])
"""
PEER_PAINTS_A_FOLDER = """
import sys, pathlib, numpy as np, tifffile
from sklearn.cluster import KMeans
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
images = np.array([tifffile.imread(path) for path in paths], "float32")
labels = KMeans(3, n_init=1, random_state=0).fit_predict(images.reshape(-1, 1)).astype("uint8")
for path, own in zip(paths, labels.reshape(images.shape)):
    tifffile.imwrite(f"{sys.argv[2]}-{path.name}", own, compression="zlib")
"""
PEER_PREDICTS = """
import sys, pandas as pd
table, model = pd.read_parquet(sys.argv[1]), pd.read_pickle(sys.argv[2])
table.assign(predicted=model.predict(table[model.feature_names_in_])).to_parquet(sys.argv[3])
"""


def resampled(bench, name, n_rows=N_ROWS):
    """A real table without its ids, drawn to a size, with jitter on its numbers."""
    table, rng = pd.read_csv(bench.real(f"work/{name}"), na_values=" "), np.random.default_rng(0)
    table = table.drop(columns=[c for c in table if table[c].nunique() == len(table)])
    table = table.iloc[rng.integers(len(table), size=n_rows)].reset_index(drop=True)
    for column in table.select_dtypes("number"):
        table[column] += JITTER * table[column].std() * rng.normal(size=n_rows)
    table.to_parquet(path := bench.scratch / f"{name}.parquet")
    return path


def cloud(bench, n_rows, mixing):
    rows = np.random.default_rng(0).normal(size=(n_rows, len(mixing))) @ mixing
    as_table(rows).to_pandas().to_parquet(path := bench.scratch / f"cloud-{n_rows}.parquet")
    return path


def photograph(bench):
    """The small photograph, enlarged to 12 megapixels, with a sensor's grain."""
    large = Image.open(bench.real("images/coffee")).convert("RGB").resize((4_243, 2_829))
    grain = np.random.default_rng(0).normal(0, 3, (large.height, large.width, 3))
    cells = (np.asarray(large) + grain).clip(0, 255).astype("uint8")
    Image.fromarray(cells).save(path := bench.scratch / "photograph.jpg", quality=92)
    return path


def peer(path, k, method="kmeans", *out):
    return lambda: run(sys.executable, "-c", PEER, path, k, method, *out)


def ours(*arguments):
    return lambda: fcm(*arguments)


def against(work, first, second, most=None, name="the peer", rounds=ROUNDS):
    """The best times of two commands. The rounds alternate, so that both meet the same load."""
    mine, theirs = np.min([(first().seconds, second().seconds) for _ in range(rounds)], axis=0)
    text = f"{mine / theirs:.2f}× the time of {name} ({mine:.2g} s against {theirs:.2g})"
    return Figure(work, text, f"≤ {most}×", mine / theirs <= most) if most else Figure(work, text)


def in_this_process(function, *arguments):
    function(*arguments)  # so that neither side pays for its imports
    return lambda: Cost(timed(function, *arguments)[0], 0)


def measure(bench):
    iris, penguins = SAMPLE_DATA / "iris.csv", SAMPLE_DATA / "penguins.csv"
    yield against("`fit`, Iris", ours("fit", iris, "-k", 3), peer(iris, 3), 1)
    yield against("`auto-k`, penguins", ours("auto-k", penguins), peer(penguins, 3), 1)
    path = bench.blobs_csv(20_000, 12, 400)
    yield against("20,000 × 12 blobs, k = 400", ours("fit", path, "-k", 400), peer(path, 400), 1.5)
    path = cloud(bench, 20_000, np.eye(10))
    work = "A Gaussian cloud, 20,000 × 10, k = 200"
    yield against(work, ours("fit", path, "-k", 200), peer(path, 200), 2)
    if not bench.tables:
        yield absent("Real tables", "their folder")
        return

    fit = ("fit", path := resampled(bench, "telco"), "-k", 6)
    yield against("telco, 1,000,000 rows with categories, k = 6", ours(*fit), peer(path, 6), 0.5)
    fit = ("fit", path := resampled(bench, "cards"), "-k", 8)
    yield against("`auto-k`, cards, 1,000,000 rows", ours("auto-k", path), ours(*fit), 3, "`fit`")
    fit = ("fit", path := resampled(bench, "cards", 300_000), "-k", 8, "--shape", "gaussian")
    work = "Gaussians on 300,000 of those rows"
    yield against(work, ours(*fit), peer(path, 8, "gaussian"), 0.15, "GaussianMixture", 1)
    path = photograph(bench)
    painting = ours("fit", path, "-k", 5, "-o", bench.scratch / "photo")
    labelling = script(PEER_PAINTS, path, bench.scratch / "labels.png")
    yield against("A photograph of 12 megapixels, k = 5", painting, labelling, 0.5, rounds=2)
    folder, _ = plate(bench, 3)
    painting = ours("fit", folder, "-k", 3, "-o", bench.scratch / "maps")
    labelling = script(PEER_PAINTS_A_FOLDER, folder, bench.scratch / "labels")
    yield against("A folder of 60 images of 512 × 512, k = 3", painting, labelling, rounds=1)
    yield predicting(bench)
    for name in ("flow", "airbnb"):
        features = fcm_cli.fit(
            bench.real(f"work/{name}"), 2, memberships=False, **QUIET
        ).model.columns
        table = pd.read_parquet(path := resampled(bench, name), columns=list(features))
        table.to_parquet(path, row_group_size=50_000)
        for figure in chain(
            in_python(table.select_dtypes("number").dropna()), other_doors(bench, path)
        ):
            yield replace(figure, work=f"{name}: {figure.work}")
    yield errors_beside_plain_steps(bench)


def predicting(bench, target="median_house_value"):
    """Both learn from the real rows, and predict the resampled ones."""
    table, path = pd.read_csv(bench.real("work/housing")), resampled(bench, "housing")
    inputs = table.select_dtypes("number").drop(columns=target)
    rules, model, out = (bench.scratch / name for name in ("r.json", "r.pickle", "r.parquet"))
    fcm_cli.fit_rules(table, target, columns=list(inputs), listen=QUIET["listen"]).save(rules)
    pd.to_pickle(HistGradientBoostingRegressor(random_state=0).fit(inputs, table[target]), model)
    calls = (
        ours("rules", "predict", rules, path, "-o", out),
        script(PEER_PREDICTS, path, model, out),
    )
    return against("`rules predict`, housing, 1,000,000 rows", *calls, name="boosting", rounds=2)


def script(text, *arguments):
    return lambda: run(sys.executable, "-c", text, *arguments)


def k_means(k, n_starts=1):
    return make_pipeline(StandardScaler(), KMeans(k, n_init=n_starts, random_state=0))


def in_python(table, k=8):
    def labelled(rows):
        return fcm_cli.fit(rows, k, listen=QUIET["listen"]).memberships

    for n_rows, n_starts, most in (2_000, 10, 2), (200_000, 1, 1.3), (N_ROWS, 1, 0.8):
        calls = (
            in_this_process(each, table[:n_rows])
            for each in (labelled, k_means(k, n_starts).fit_predict)
        )
        name = "the peer" if n_starts == 1 else f"{n_starts} starts"
        yield against(f"`fcm_cli.fit` and its memberships, {n_rows:,} rows", *calls, most, name)
    with warnings.catch_warnings(action="ignore", category=fcm_cli.FcmWarning):
        mine, theirs = (each.fit(table[:20_000]) for each in (fcm_cli.FuzzyCMeans(k), k_means(k)))
    for rows, most, rounds in (table, 1.5, ROUNDS), (table[:1], 2, 100):
        calls = (in_this_process(each, rows) for each in (mine.predict_proba, theirs.transform))
        work = f"`predict_proba`, {counted(len(rows), 'row')}"
        yield against(work, *calls, most, "`transform`", rounds)


def other_doors(bench, path, k=8):
    folder, labelled = bench.scratch / path.stem, bench.scratch / "labelled.parquet"
    fit, model = ("fit", path, "-k", k), bench.scratch / "model.pickle"
    door = partial(against, rounds=2)
    writing = ours(*fit, "-o", folder, "--format", "parquet")
    yield door("`fit -o`, to Parquet", writing, peer(path, k, "kmeans", labelled, model), 0.65)
    assigning = ours("assign", folder, path, "-o", bench.scratch / "assigned.parquet")
    yield door("`assign`", assigning, script(PEER_ASSIGNS, path, model, labelled))
    yield door("`explain`", ours("explain", folder), script(PEER_EXPLAINS, labelled))
    drawing = script(PEER_EXPLAINS + PEER_DRAWS, labelled, bench.scratch / "peer.png")
    yield door("`report`", ours("report", folder, "-o", bench.scratch / "run.html"), drawing)
    comparing = script(PEER_COMPARES, path, model)
    yield door("`compare`, with the table", ours("compare", folder, folder, path), comparing)
    yield door("`--memory 16M`", ours(*fit, "--memory", "16M"), peer(path, k))
    yield door("`--scheduler local`", ours(*fit, "--scheduler", "local"), peer(path, k))


def errors_beside_plain_steps(bench):
    """Plain steps start from the same search, since `--tol 0` changes only the final fit."""
    excesses = []
    for name, k in (("cards", 8), ("telco", 6), ("housing", 12), ("flow", 8), ("airbnb", 8)):
        path, options = resampled(bench, name, 200_000), {"memberships": False, **QUIET}
        quick = fcm_cli.fit(path, k, **options).figures.error
        excesses.append(
            quick / fcm_cli.fit(path, k, tol=0, max_iter=300, **options).figures.error - 1
        )
    work = "E over that of 300 plain steps, five tables of 200,000 rows"
    return Figure(work, f"{max(excesses):+.0e} at most", "≤ 1e-5", max(excesses) <= 1e-5)
