"""Blocks marked `sh` or `python` are run. Those marked `shell` install or serve, and are not."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.help_pages import contexts, page
from tests.helpers import ROOT, fcm, posix_only

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(path, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", path.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def bash(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stderr}"


@pytest.mark.parametrize(
    "path", [path for path in PAGES if blocks(path, "(?:sh|python)")], ids=lambda path: path.name
)
@posix_only
def test_the_examples_run(path):
    shutil.copytree(ROOT / "sample_data", "sample_data")
    for script in blocks(path, "sh"):
        bash(script)
    subprocess.run([sys.executable, "-c", "\n".join(blocks(path, "python"))], check=True)


@posix_only
def test_every_help_has_examples_that_run():
    shutil.copytree(ROOT / "sample_data", ".", dirs_exist_ok=True)
    examples = []
    for context in contexts():
        lines = re.split("Examples?:", context.command.help)[1].strip().splitlines()
        examples += map(str.strip, lines)
    bash("\n".join(dict.fromkeys(examples)))


def test_the_options_page_is_current():
    assert (ROOT / "docs/options.md").read_text("utf-8") == page(), "run `make docs`"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", path.read_text("utf-8"))
    assert [link for link in links if not (path.parent / link).exists()] == []


def test_the_readme_shows_what_its_first_command_says():
    shutil.copytree(ROOT / "sample_data", "sample_data")
    command, shown = (blocks(ROOT / "README.md", language)[0] for language in ("sh", "text"))
    assert fcm(*command.split()[1:]).stderr == shown
