"""The examples in the manual and in docstrings run, and the reference lists every public name."""

import doctest
import importlib
import pkgutil
import re
import shlex

import newcomb as nc
import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console|toml) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run_in_order(page, run, tmp_path, frame):
    frame.write_csv("declarations.csv")
    names = {"__name__": "__main__"}
    for language, file, code in BLOCK.findall(page.read_text()):
        if file:
            (tmp_path / file).write_text(code)
        if language == "python":
            exec(code, names)
        for command in re.findall(r"^\$ newcomb (.*)", code.replace("\\\n", ""), re.MULTILINE):
            status, _, error = run(*shlex.split(command))
            assert status == 0, error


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


def test_the_reference_is_complete_and_links_resolve():
    reference = (ROOT / "docs/api.md").read_text()
    assert [
        name for name in nc.__all__ if not (hasattr(nc, name) and f"`{name}" in reference)
    ] == []
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
