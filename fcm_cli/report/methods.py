"""A run as the methods section of a paper tells it."""

from collections.abc import Iterator, Sequence
from itertools import compress

from fcm_cli.core.clustering.model import Model
from fcm_cli.core.errors import FcmError, counted, listed
from fcm_cli.core.events import Choice, Event
from fcm_cli.core.option_base import Given
from fcm_cli.core.options import INDICES, ClusterOptions, ModelOptions
from fcm_cli.core.search.count.answer import KChoice
from fcm_cli.core.search.fuzzifier import LADDER
from fcm_cli.core.shapes.gaussian import ERROR_PER_ROW
from fcm_cli.io.formats.streams import STDIN
from fcm_cli.io.images.bias import DEGREE
from fcm_cli.io.store.summary import Summary
from fcm_cli.io.store.upgrades import is_repeatable, pinned_count
from fcm_cli.report.explanation import Explanation, relabelled_line, why_left_out
from fcm_cli.report.repeat import repeat_command

NAMES_SHOWN = 20
REFERENCES = {
    "Arthur and Vassilvitskii 2007": "k-means++: the advantages of careful seeding. "
    "Proceedings of the 18th ACM-SIAM Symposium on Discrete Algorithms, 1027-1035.",
    "Besag 1986": "On the statistical analysis of dirty pictures. "
    "Journal of the Royal Statistical Society B 48, 259-279.",
    "Bezdek 1981": "Pattern Recognition with Fuzzy Objective Function Algorithms. Plenum Press.",
    "Campello and Hruschka 2006": "A fuzzy extension of the silhouette width criterion for cluster "
    "analysis. Fuzzy Sets and Systems 157, 2858-2875.",
    "Chiu 1994": "Fuzzy model identification based on cluster estimation. "
    "Journal of Intelligent and Fuzzy Systems 2, 267-278.",
    "Davé 1991": "Characterization and detection of noise in clustering. "
    "Pattern Recognition Letters 12, 657-664.",
    "Fränti and Kivijärvi 2000": "Randomised local search algorithm for the clustering problem. "
    "Pattern Analysis and Applications 3, 358-369.",
    "Gath and Geva 1989": "Unsupervised optimal fuzzy clustering. "
    "IEEE Transactions on Pattern Analysis and Machine Intelligence 11, 773-780.",
    "Gustafson and Kessel 1978": "Fuzzy clustering with a fuzzy covariance matrix. "
    "Proceedings of the IEEE Conference on Decision and Control, 761-766.",
    "Hathaway and Bezdek 2001": "Fuzzy c-means clustering of incomplete data. "
    "IEEE Transactions on Systems, Man, and Cybernetics B 31, 735-744.",
    "Odeh, McBratney and Chittleborough 1992": "Soil pattern recognition with fuzzy-c-means: "
    "application to classification and soil-landform interrelationships. "
    "Soil Science Society of America Journal 56, 505-516.",
    "Xie and Beni 1991": "A validity measure for fuzzy clustering. "
    "IEEE Transactions on Pattern Analysis and Machine Intelligence 13, 841-847.",
    "Yager and Filev 1994": "Approximate clustering via the mountain method. "
    "IEEE Transactions on Systems, Man, and Cybernetics 24, 1279-1284.",
}
SHAPES = {
    "sphere": "with Euclidean distances",
    "ellipsoid": "with an ellipsoid of equal volume for each cluster (Gustafson and Kessel 1978)",
    "gaussian": "with Gaussian clusters (Gath and Geva 1989)",
}
SEARCH = (
    "k-means++ (Arthur and Vassilvitskii 2007), hard k-means and swaps of centers "
    "(Fränti and Kivijärvi 2000)"
)
STARTS = {
    "auto": f"the result of a search by {SEARCH}",
    "kmeans++": "centers drawn by k-means++ (Arthur and Vassilvitskii 2007)",
    "random": "random memberships",
    "uniform": "centers drawn uniformly within the range of the data",
    "mountain": "the peaks of the mountain method (Yager and Filev 1994)",
    "subtractive": "the centers of subtractive clustering (Chiu 1994)",
}
COUNTS = {
    "valley": "by the valleys in density between the clusters",
    "explained": "at the elbow of the variance that hard k-means explained, for k up to {}",
    "gain": "as no cut fitted clearly better than that of one smooth cloud with the same columns",
    "merit": "by how well cuts of random subsamples agree, how much better they fit than cuts of "
    "one smooth cloud, and any valleys in density between them",
    "smallest": "as no finer cut had enough rows in every cluster",
    "density": "by splitting round clusters for as long as their halves were at least as dense",
    "anneal": "by deleting small round clusters, splitting uneven ones, "
    "and merging those that overlap",
}

STRUCTURES = {
    "clusters": "A valley in density separated each cluster from its neighbours.",
    "segments": "Valleys in density did not separate all the clusters, so they are segments.",
    "none": "No structure was found, so the clusters are cuts of one smooth cloud.",
}
INDEX_NAMES = {name: name.replace("_", " ") for name in INDICES} | {
    "xie_beni": "Xie-Beni index (Xie and Beni 1991)",
    "fukuyama_sugeno": "Fukuyama-Sugeno index",
    "fuzzy_silhouette": "fuzzy silhouette (Campello and Hruschka 2006)",
    "fpi": "fuzziness performance index (Odeh, McBratney and Chittleborough 1992)",
    "nce": "normalised classification entropy (Odeh, McBratney and Chittleborough 1992)",
}
SCALES = {
    "none": "The features kept their own scale.",
    "range": "Each feature was divided by its range.",
    "standard": "Each feature was divided by its standard deviation (over n).",
}
ROW_SCALES = {"standard": "mean 0 and standard deviation 1", "unit": "length 1"}


def describe_methods(
    model: Model, summary: Summary, command: str, arguments: Given, events: Sequence[Event]
) -> Explanation:
    """The paragraph, the references that it cites, and on the last line the command."""
    if not is_repeatable(model, summary):
        problem = "This run is from an earlier release, whose defaults no command now repeats."
        raise FcmError(problem, "Fit again; its log has the options that it was given.")
    options = model.options
    sentences = [
        *_data(model, summary),
        *_preparation(model),
        *_clusters(model, summary, options, arguments),
        *(_count(summary.auto_k, options) if summary.auto_k else ()),
        *_fit(model, summary, options, arguments, events),
        *_smoothing(model, summary),
        *_caveats(summary, options),
        _software(summary.versions or {}, summary),
    ]
    text = " ".join(sentences)
    cited = [f"{key[:-5]} ({key[-4:]}). {rest}" for key, rest in REFERENCES.items() if key in text]
    repeat = repeat_command(model, command, arguments | pinned_count(summary))
    start = "" if arguments.get("init", "auto") in STARTS else ", as long as its start is unchanged"
    lines = [text, "", "References", *cited, "", f"To repeat the run{start}:", repeat]
    return Explanation.from_lines(lines, {"methods": text, "references": cited, "command": repeat})


def _data(model: Model, summary: Summary) -> Iterator[str]:
    unit, n_features = summary.noun, len(model.columns)
    rows = counted(summary.rows, unit)
    if summary.rows_fitted < summary.rows:
        rows = f"{summary.rows_fitted:,} of {rows}"
    if summary.image and summary.image.is_set:
        rows += f" of {counted(len(summary.image.images), 'image')}"
    features = f"{counted(n_features, 'feature')} ({listed(model.columns, NAMES_SHOWN)})"
    weighted = f", with the weights in {model.weights}" if model.weights else ""
    yield f"We clustered {rows} by {features}{weighted}."
    if answers := model.reading.answers:
        columns = listed(model.reading.columns_of(answers), NAMES_SHOWN)
        yield f"Each answer in {columns} was coded as 1 where it was given, and as 0 where not."
    if summary.image and summary.image.left_out:
        yield f"Another {counted(summary.image.left_out, unit)} had no data or were masked."
    if summary.wild_rows:
        far = counted(summary.wild_rows, unit)
        yield f"We left out {far} far from all others, and labelled such rows after the fit."
    if n_unused := summary.rows - summary.rows_fitted - summary.wild_rows:
        yield f"We left out {counted(n_unused, unit)} for {why_left_out(model)}."


def _preparation(model: Model) -> Iterator[str]:
    encoding, codes, names = model.encoding, model.preparation.codes, model.columns
    found = [f"{code:.12g} in {names[index]}" for index, own in codes.found.items() for code in own]
    if coded := [*(codes.declared or ()), *found]:
        yield f"These codes counted as missing: {listed(coded, NAMES_SHOWN)}."
    if model.options.bias_field:
        yield (
            "Each image was divided by a bias field of mean 1, whose logarithm was a polynomial "
            f"of degree {DEGREE} at most, fitted robustly to the ratios of pairs of pixels."
        )
    if model.baseline and model.baseline.counts.missing.any():
        source = " (Hathaway and Bezdek 2001)" if model.clusters.is_round else ""
        yield f"A row that lacked some values was measured by the others{source}."
    if formulas := [step.formula(names[index]) for index, step in encoding.transforms.items()]:
        yield f"We used {listed(formulas, NAMES_SHOWN)}."
    if encoding.row_scale != "none":
        yield f"Each row was scaled to {ROW_SCALES[encoding.row_scale]}."
    recoded = {
        "one indicator for each level": list(encoding.categories),
        "the ranks of its levels": list(encoding.ranks),
        "a point on a circle": [step.columns[0] for step, _ in encoding.cycles.values()],
    }
    for form, columns in recoded.items():
        if columns:
            own = listed([names[index] for index in columns], NAMES_SHOWN)
            yield f"We replaced {'each of ' if len(columns) > 1 else ''}{own} by {form}."
    for latitude, longitude in encoding.places:
        yield f"We replaced {names[latitude]} and {names[longitude]} by a point on the globe."
    if constant := list(compress(encoding.encoded_names, ~model.scaling.used)):
        own = listed(constant, NAMES_SHOWN)
        yield f"We left out what was constant when the scale was set: {own}."
    yield from _scale(model)


def _scale(model: Model) -> Iterator[str]:
    """A refit keeps an earlier scale, and `auto` treats some columns in their own way."""
    assert model.training is not None
    scaling, encoding = model.scaling, model.encoding
    formulas = {model.columns[at]: step for at, step in encoding.transforms.items()}
    names = [formulas[n].formula(n) if n in formulas else n for n in encoding.encoded_names]
    spreads = zip(names, scaling.spread, model.training.deviation, strict=True)
    divisors = [
        f"{name} by {spread:.4g}"
        for at, (name, spread, deviation) in enumerate(spreads)
        if spread and spread != deviation and at < len(encoding.measures)
    ]
    if scaling.name != "standard" or not (divisors or encoding.expansions):
        yield SCALES[scaling.name]
        return
    if len(divisors) < scaling.used[: len(encoding.measures)].sum():
        others = f", but {listed(divisors, NAMES_SHOWN)}" if divisors else ""
        yield f"Numbers were divided by their standard deviation (over n){others}."
    elif divisors:
        yield f"We divided {listed(divisors, NAMES_SHOWN)}."
    if encoding.expansions:
        yield "The columns that replace one feature shared one divisor."


def _clusters(
    model: Model, summary: Summary, options: ClusterOptions, arguments: Given
) -> Iterator[str]:
    yield (
        f"We ran fuzzy c-means (Bezdek 1981) {SHAPES[model.shape]}, "
        f"with k = {counted(model.k, 'cluster')} and the fuzziness m = {model.m:g}."
    )
    has_fixed_m = options.m or model.clusters.usual_m or arguments.get("is_refit")
    if not has_fixed_m and model.m < LADDER[0]:
        yield "We lowered m in steps from 2, as higher values blurred the hard clusters."
    if options.shape == "auto" or (
        summary.auto_k and not (options.shape or model.clusters.is_round)
    ):
        yield "The shape was chosen from the data."
    parameters = model.clusters.parameters()
    if "form" in parameters:
        yield f"The covariance matrices had the form '{parameters['form']}'."
    if "temperature" in parameters:
        yield f"Memberships are posteriors at a temperature of {parameters['temperature']:.4g}."
    if model.noise is not None:
        yield f"A noise cluster (Davé 1991) lay at a distance of {model.noise:.4g} from every row."


def _fit(
    model: Model,
    summary: Summary,
    options: ClusterOptions,
    arguments: Given,
    events: Sequence[Event],
) -> Iterator[str]:
    start = _start(model, summary, arguments)
    n_starts = 1 if _resumes(summary, arguments) else options.restarts or 1
    if n_starts > 1 and options.init != "auto":
        start = f"the best of {n_starts:,} trial fits, each from {start}"
    elif n_starts > 1:
        start += f", as the best of {n_starts:,} starts"
    yield f"The fit started from {start}, with the random seed {summary.seed}."
    choices = {event.topic: event.text for event in events if isinstance(event, Choice)}
    for width in ("radius", "sigma"):
        if width in choices:
            yield f"Its {width} was {choices[width]}, with each column scaled to a range of 1."
    if "k" in choices:
        yield "Chiu's rule gave k."
    if n_iterations := summary.search_iterations:
        yield f"The trial fits behind these choices took {counted(n_iterations, 'iteration')}."
    yield _stop(model, summary, options)


def _resumes(summary: Summary, arguments: Given) -> bool:
    """Is it a refit that started from the earlier clusters, without a search?"""
    return bool(arguments.get("is_refit")) and summary.moved_rows is None


def _start(model: Model, summary: Summary, arguments: Given) -> str:
    init, is_refit = arguments.get("init", "auto"), arguments.get("is_refit")
    name = "" if init == STDIN or init.startswith("<") else f" ({init})"  # as `<DataFrame>` does
    if _resumes(summary, arguments):
        return f"the clusters of an earlier run{name}"
    if init != "auto" and not is_refit:
        given = "memberships" if arguments.get("is_from_memberships") else "centers"
        return STARTS.get(init, f"given {given}{name}")
    search = "the clusters of that search" if summary.auto_k else STARTS["auto"]
    return search if model.clusters.is_round else f"the best of several starts, among them {search}"


def _count(count: KChoice, options: ModelOptions) -> Iterator[str]:
    if count.method == "sweep":
        ks = f"k = {count.by_k[0]['k']} to {count.by_k[-1]['k']}"
        index = INDEX_NAMES[count.criterion]
        m = count.m or count.by_k[0]["m"]
        yield f"Here k was chosen by the {index}, among round clusters with {ks} at m = {m:g}."
        if count.m:
            ms = ", ".join(f"{m:g}" for m in sorted({row["m"] for row in count.by_k}))
            rule = "the highest up to 2 that kept the hard clusters, or else the lowest"
            yield f"Of m = {ms}, we took {rule}."
    else:
        others = " and ".join(str(k) for k in count.plausible if k != count.k)
        doubt = f"; {others} would have been about as good" if others else ""
        how = COUNTS.get(count.criterion) or COUNTS[count.method]
        highest = max((row["k"] for row in count.by_k), default=count.k)
        yield f"Here k was chosen {how.format(highest)}{doubt}."
        if count.criterion == "explained" and count.elbow != count.k:
            yield "Limits on k or on sizes ruled out the elbow, so we took the nearest k."
        if options.min_k:
            yield f"We asked for at least {counted(options.min_k, 'cluster')}."
    if count.at_max_k:
        yield "This k was the highest that we allowed, and so may be only a lower bound."
    if count.method == "auto" and count.k > 1 and count.criterion != "smallest":
        yield STRUCTURES[count.structure or "segments"]


def _stop(model: Model, summary: Summary, options: ClusterOptions) -> str:
    tolerance = f"{options.tol:g} of E"
    if not model.clusters.costs_are_distances:
        tolerance = f"{options.tol * ERROR_PER_ROW:g} for each row"
    rules = {
        "tol": f"when its error E had converged to a tolerance of {tolerance}",
        "stop-below": f"when its error E was under {options.stop_below or 0:g}",
        "max-iter": "the most that were allowed" if options.tol else "as was set beforehand",
    }
    iterations, rule = counted(summary.iterations, "iteration"), rules[summary.stopped_by]
    return f"It stopped after {iterations} over all rows, {rule}, at E = {summary.error:.6g}."


def _smoothing(model: Model, summary: Summary) -> Iterator[str]:
    smooth = model.smoothing.smooth
    among = "each point's nearest others" if model.smoothing.coordinates else "neighbouring pixels"
    if smooth == "auto":
        yield (
            f"The labels were smoothed by a Potts prior over {among}, solved by mean field, with "
            "the noise and the prior's strength estimated from the data (Besag 1986)."
        )
    elif isinstance(smooth, int) and smooth:
        yield f"The memberships had {counted(smooth, 'round')} of averaging over {among}."
    if summary.relabelled_rows is not None:
        yield relabelled_line(summary.relabelled_rows, summary.rows_labelled)


def _caveats(summary: Summary, options: ClusterOptions) -> Iterator[str]:
    if summary.weak_rows:
        rows, least = counted(summary.weak_rows, summary.noun), options.min_membership
        yield f"We gave no cluster to {rows} whose largest membership was under {least:g}."
    for warning in summary.warnings:
        problem = warning.partition(". ")[0].removesuffix(".")  # the advice follows
        yield f"The run ended with a warning: {problem}."


def _software(versions: dict[str, str], summary: Summary) -> str:
    others = ", ".join(f"{name} {each}" for name, each in versions.items() if name != "fcm-cli")
    checksum = summary.input_sha256
    input_text = (
        f" The input has the SHA-256 checksum {checksum}." if isinstance(checksum, str) else ""
    )
    return f"We used fcm {versions.get('fcm-cli')} ({others}).{input_text}"
