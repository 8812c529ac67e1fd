"""Make the manual's pictures from its own examples: `python -m tests.pictures`."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import newcomb as nc
from newcomb.cli import main
from playwright.sync_api import sync_playwright

from tests.conftest import ROOT
from tests.manual import BLOCK

PICTURES = ROOT / "docs/pictures"
COMMANDS = [
    "demo --export declarations.csv",
    "demo --ledger payments.csv",
    "screen declarations.csv --audits 5 --report plan.html",
    "case declarations.csv --of 01342 --report case.html",
    "check payments.csv --report check.html",
]
HEIGHTS = {"plan": 900, "case": 880, "check": 900}


def photograph_reports():
    for command in COMMANDS:
        assert main(command.split()) == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, height in HEIGHTS.items():
            page = browser.new_page(viewport={"width": 1100, "height": height})
            page.goto(Path(f"{name}.html").resolve().as_uri())
            page.screenshot(path=PICTURES / f"{name}.png")


def draw_power():
    for _, title, code in BLOCK.findall((ROOT / "docs/statistician.md").read_text()):
        if title:
            Path(title.removeprefix("title=").strip('"')).write_text(code)
    nc.run_study("shaving.toml").plot_power(over="tau").figure.savefig(
        PICTURES / "power.png", dpi=110
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        photograph_reports()
        draw_power()
