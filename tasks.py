"""Install newcomb in .venv and run tasks on it: `python tasks.py TASK...`.

The tasks are test, wheel, lint, installs, site and bench.
`bench` passes the words after it on as the groups of benchmarks to run.
"""

import os
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
EXTRAS = {"wheel": "build", "installs": "build", "site": "test"}
MAIN_JOB = (
    "demo --export declarations.csv --overwrite",
    "screen declarations.csv --audits 5 --out plan.xlsx --report plan.html",
    "case declarations.csv --of 01342 --report case.html",
)


def python_in(folder: Path) -> Path:
    """Give the interpreter of a virtual environment, making that if need be."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
    return python


def call(*command: str | Path, folder: Path = ROOT) -> None:
    """Run a command, and stop with its status if it fails."""
    print("+", *command, flush=True)
    if status := subprocess.call(command, cwd=folder):
        sys.exit(status)


def lint(python: Path) -> None:
    """Check format, style, types, the stub and the layering."""
    call("cargo", "fmt", "--check")
    call("cargo", "clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings")
    call(python, "-m", "ruff", "format", "--check")
    call(python, "-m", "ruff", "check")
    # Each of these two is slow, and uses one core.
    with ThreadPoolExecutor() as pool:
        types = pool.submit(call, python, "-m", "mypy")
        call(python, "-m", "mypy.stubtest", "--mypy-config-file", "pyproject.toml", "newcomb._core")
        types.result()
    call(python.with_name("lint-imports"))


def test(python: Path) -> None:
    """Run the Rust tests, the crate's example and the Python tests."""
    call("cargo", "test", "--locked", "-p", "newcomb-core")
    call(
        "cargo", "run", "--locked", "--profile", "test", "-p", "newcomb-core", "--example", "screen"
    )
    call(python, "-m", "pytest", "-q", "--numprocesses=2", "--dist=loadfile")


def wheel(python: Path) -> None:
    """Run the tests on a built wheel, and then the main job with only that wheel, elsewhere."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call(python, "-m", "maturin", "build", "--release", "--locked", "--out", folder)
        (built,) = folder.glob("*.whl")
        fresh = python_in(folder / "environment")
        call(fresh, "-m", "pip", "install", "--quiet", built)
        for words in MAIN_JOB:
            call(fresh.with_name("newcomb"), *words.split(), folder=folder)
        call(fresh, "-m", "pip", "install", "--quiet", f"{built}[web,distributed,test]")
        test(fresh)


def site(python: Path) -> None:
    """Build the manual into the folder `site`."""
    call(python, "-m", "mkdocs", "build", "--strict")


def installs(python: Path) -> None:
    """Install the wheel, the sdist and the last commit, without extras, and run each elsewhere."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call(python, "-m", "maturin", "build", "--release", "--sdist", "--out", folder)
        sources = [*folder.glob("*.whl"), *folder.glob("*.tar.gz"), f"git+{ROOT.as_uri()}"]
        for number, source in enumerate(sources):
            fresh = python_in(folder / str(number))
            call(fresh, "-m", "pip", "install", "--quiet", source, folder=folder)
            for words in (*MAIN_JOB, "demo", "study cerioli-table-4", "study grendar-table-1"):
                call(fresh.with_name("newcomb"), *words.split(), folder=folder)


def main(words: list[str]) -> None:
    """Install what the named tasks need, once, and run them in order."""
    split = words.index("bench") + 1 if "bench" in words else len(words)
    names, groups = words[:split], words[split:]
    tasks = {"lint": lint, "test": test, "wheel": wheel, "installs": installs, "site": site}
    if not names or not set(names) <= {*tasks, "bench"}:
        sys.exit(__doc__)
    python = python_in(ROOT / ".venv")
    extras = ",".join(EXTRAS.get(name, name) for name in names)
    call(python, "-m", "pip", "install", "--quiet", "--editable", f".[web,distributed,{extras}]")
    for name in names:
        if name == "bench":
            call(python, "-m", "tests.benchmarks", *groups)
        else:
            tasks[name](python)


if __name__ == "__main__":
    main(sys.argv[1:])
