"""The examples in the manual and in docstrings run and print what is shown, and the site builds."""

import doctest
import importlib
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import newcomb as nc
import pytest

from tests.conftest import ROOT
from tests.manual import BLOCK, generated

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def assert_shows(printed, shown, source):
    """A page may leave lines out, and writes `...` in their place."""
    if shown.strip():
        assert doctest.OutputChecker().check_output(shown.strip(), printed.strip(), _FLAGS), (
            f"{source}\nprints\n{printed}"
        )


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("^```(python|console)", page.read_text(), re.MULTILINE)],
    ids=lambda page: page.name,
)
def test_examples_run_in_order_and_print_what_is_shown(page, run, capsys):
    if "demo --export" not in page.read_text():
        run("demo", "--export", "declarations.csv")
    names, printed = {"__name__": "__main__"}, ""
    for language, file, code in BLOCK.findall(page.read_text()):
        if file:
            Path(file.removeprefix("title=").strip('"')).write_text(code)
        if language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        elif language == "text":
            assert_shows(printed, code, "The example before")
        elif language == "console":
            for example in re.split(r"^\$ ", code.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, _, shown = example.partition("\n")
                program, *arguments = shlex.split(command)
                status, printed, error = (
                    (0, Path(arguments[-1]).read_text(), "")
                    if program == "head"
                    else run(*arguments)
                )
                assert status == 0, error
                assert_shows(printed, shown + "..." * (program == "head"), command)


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [
        module.name
        for module in pkgutil.walk_packages(nc.__path__, "newcomb.")
        if "._" not in module.name
    ]
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert not any(outcome.failed for outcome in outcomes)


def test_the_reference_and_the_schema_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "run python -m tests.manual"


def test_the_site_builds_strictly_and_the_readme_links_into_it(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    for target in re.findall(r"\]\(([^)#:]+)[)#]", PAGES[0].read_text()):
        assert (ROOT / target).exists(), target
