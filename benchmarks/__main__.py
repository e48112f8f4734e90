"""Run the benchmarks, and print a Markdown table for each."""

import argparse
import compileall
import importlib
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

import fcm_cli
from benchmarks.harness import Bench, hardware

NAMES = (
    "speed",
    "real",
    "structure",
    "doubt",
    "repeats",
    "images",
    "watching",
    "wide",
    "files",
    "pivot",
    "iteration",
    "command",
    "accuracy",
    "seeding",
    "counting",
    "rules",
    "rule_tables",
    "shapes",
    "large",
)
PACKAGES = ("numpy", "pandas", "pyarrow", "scikit-fuzzy", "scikit-learn")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--suite", type=Path, help="a clone of gagolews/clustering-data-v1")
    parser.add_argument(
        "--tables", type=Path, help="a folder with labelled/, work/, long/, corpus/ and images/"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(unknown)}")

    # pip compiles what it installs, as it did the peers; an editable install may not be compiled.
    compileall.compile_dir(Path(fcm_cli.__file__).parent, quiet=1)
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(f"{hardware()}; Python {platform.python_version()}, {versions}")
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or NAMES:
            print(f"\n## {name}\n\n| Work | Measured | Target |\n|---|---|---|")
            module = importlib.import_module(f"benchmarks.{name}")
            for figure in module.measure(Bench(Path(scratch), arguments.suite, arguments.tables)):
                is_missed = figure.met is not None and not figure.met
                missed += is_missed
                target = figure.target + " **MISSED**" * is_missed
                print(f"| {figure.work} | {figure.measured} | {target} |", flush=True)
    return bool(missed)


if __name__ == "__main__":
    raise SystemExit(main())
