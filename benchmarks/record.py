"""Record what the commands write and say on many inputs, to compare before and after a refactoring.

python -m benchmarks.record before/ --tables TABLES, the same for after/, and then diff -r.
"""

import argparse
import json
import os
import re
from multiprocessing import Pool
from pathlib import Path

from click.testing import CliRunner

from benchmarks.harness import SAMPLE_DATA
from fcm_cli.cli.main import fcm

FIXTURES = SAMPLE_DATA.parent / "tests/fixtures"
PENGUINS = SAMPLE_DATA / "penguins.csv"
OPTIONS = (
    "--shape gaussian",
    "--shape ellipsoid --missing drop",
    "--noise --min-membership 0.6",
    "--row-scale standard",
    "--weights body_mass_g --missing drop --na none",
    "--include species,island --order Biscoe,Dream,Torgersen",
    "--coordinates bill_length_mm,bill_depth_mm",
    "--init subtractive --scale range --format parquet",
)


def run(*words):
    """One command, whose exit code, output and messages are added to said.txt."""
    result = CliRunner().invoke(fcm, list(map(str, words)), env={"FCM_THREADS": "1"})
    with open("said.txt", "a") as said:
        print("$ fcm", *words, "->", result.exit_code, file=said)
        print(result.stdout, result.stderr, sep="", file=said)


def of_an_input(path, *options):
    run("fit", path, "-k", 3, "-o", "fit", *options)
    run("auto-k", path, "-o", "auto-k")
    if Path("fit/model.json").exists():
        of_a_run("fit", path)
        run("explain", "fit", "--methods")
        target = json.loads(Path("fit/model.json").read_text())["columns"][-1]
        run("rules", "fit", path, "--target", target, "-k", 2, "--tune", 3, "-o", "rules.json")
        of_rules("rules.json", path)


def of_a_run(folder, path):
    run("explain", folder)
    run("explain", folder, "--json")
    run("assign", folder, path, "-o", "assigned.csv", "--summary", "assigned.json")
    run("fit", path, "--init", folder, "-o", "refit")
    run("fit", path, "--init", folder, "-k", 2, "-o", "refit-anew")


def of_rules(model, path):
    run("rules", "show", model)
    run("rules", "predict", model, path, "-o", "predicted.csv")


def cases(tables, first):
    """Each has a name, a function above, and its arguments."""
    paths = [*FIXTURES.glob("cases/**/*.*"), *SAMPLE_DATA.glob("*.csv"), *SAMPLE_DATA.glob("*.png")]
    paths += sorted(tables.resolve().glob("corpus/*"))[:first] if tables else []
    for path in paths:
        yield f"{path.parent.name}-{path.name}", of_an_input, path
    for number, options in enumerate(OPTIONS):
        yield f"options-{number}", of_an_input, PENGUINS, *options.split()
    table = FIXTURES / "v2/table.csv"
    yield "v1", of_a_run, FIXTURES / "v1/run", SAMPLE_DATA / "iris.csv"
    yield "v1-rules", of_rules, FIXTURES / "v1/rules.json", SAMPLE_DATA / "mackey_glass_test.csv"
    yield "v3-image", of_a_run, FIXTURES / "v3/smoothed/run", FIXTURES / "v3/smoothed/noisy.png"
    for version in ("v2", "v3"):
        yield version, of_a_run, FIXTURES / version / "run", table
        yield f"{version}-rules", of_rules, FIXTURES / version / "rules.json", table


def record(folder, function, *arguments):
    folder.mkdir(parents=True)
    os.chdir(folder)
    function(*arguments)
    for log in folder.glob("*/log.jsonl"):
        log.write_text(re.sub(r', "time": "[^"]*"', "", log.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--tables", type=Path, help="a folder with corpus/")
    parser.add_argument("--first", type=int, help="only so many tables of the corpus")
    given = parser.parse_args()
    found = cases(given.tables, given.first)
    with Pool() as pool:
        pool.starmap(record, [(given.out.resolve() / name, *rest) for name, *rest in found], 1)


if __name__ == "__main__":
    main()
