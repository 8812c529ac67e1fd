import base64
import re
from html.parser import HTMLParser

import newcomb as nc
import polars as pl
import pytest
from matplotlib.figure import Figure

from tests.conftest import STRATEGIES

MARKUP = "<img src=x onerror=alert(1)>$x^^$"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.addresses, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def marked_up(frame):
    return frame.with_columns(pl.col("trader", "product") + MARKUP).rename(
        {"value": f"value {MARKUP}"}
    )


def assert_safe(html):
    page = Page(html)
    assert MARKUP in page.text
    assert all(address.startswith(("data:", "#", "/")) for address in page.addresses)
    for address in page.addresses:
        if address.startswith("data:image"):
            assert b"<img" not in base64.b64decode(address.split(",")[1])


def test_markup_is_text_in_every_report(frame, tmp_path):
    marked_up(frame).write_csv(path := tmp_path / "<b>file.csv")
    files, page = nc.scan(path, value=f"value {MARKUP}"), tmp_path / "page.html"
    result = nc.screen(files)
    study = nc.Study(
        name=MARKUP,
        traders=[nc.BasketTraders(products={frame["product"][0] + MARKUP: 30})],
        tests=["exact"],
        contaminations=["dirac"],
        count=100,
    )
    studied = nc.run_study(study, nc.Market(files))
    for outcome in (result, nc.check(files, replicates=20), studied):
        outcome.report(page)
        assert_safe(page.read_text())
        assert "<b>file" not in page.read_text()
    for outcome in (result, result.dossier(result.traders["trader"][0]), studied):
        assert_safe(outcome._repr_html_())


@pytest.mark.parametrize("test", STRATEGIES)
def test_the_report_opens_with_the_answer_and_ends_with_the_settings(frame, test, tmp_path):
    result = nc.screen(frame, test, thresholds=[1000], duty_rate=0.1)
    result.report(tmp_path / "report.html", "value", 2)
    html = (tmp_path / "report.html").read_text()
    opening = html[html.index("<h1>") : html.index("<h2>")]
    assert result.advice(result.audit_list("value", 2)) in opening
    assert result.headline in opening
    assert re.findall(r"<h2>(.*?)</h2>", html)[-2:] == [
        "Data quality",
        "Settings to reproduce this",
    ]
    assert html.count('<section class="trader"') == 2
    assert "not a finding of fraud" in html
    assert result.fingerprint in html


@pytest.mark.parametrize(
    "rows",
    [
        {"trader": ["A"], "value": [12.5]},
        {"trader": ["A"] * 60, "value": [1234.56] * 60, "quantity": [1] * 60},
    ],
)
def test_reports_on_next_to_nothing(rows, tmp_path):
    for outcome in (
        nc.screen(rows),
        nc.screen(rows, nc.ExactTest(law="el")),
        nc.check(rows, replicates=20),
    ):
        outcome.report(tmp_path / "report.html")
        assert "rows read" in (tmp_path / "report.html").read_text()


def test_plots_draw_the_data_on_the_given_axes(frame, result):
    def drawn(plot, *arguments, **options):
        ax = Figure().subplots()
        assert plot(*arguments, ax=ax, **options) is ax
        return ax

    dossier = result.dossier(result.traders["trader"][0])
    assert drawn(dossier.plot_null).lines[0].get_xdata()[0] == dossier.row["statistic"]
    assert set(drawn(dossier.plot_market).lines[1].get_ydata()) <= set(
        dossier.transactions["value"]
    )
    for plot, table in (
        (dossier.plot_digits, dossier.digits()),
        ((fit := nc.conformance(frame["value"])).plot, fit.table),
    ):
        bars = [
            path.vertices[1, 1]
            for collection in drawn(plot).collections[1:]
            for path in collection.get_paths()
        ]
        assert sorted(bars) == sorted(table["observed"])
    assert drawn(nc.plots.plot_family, means=[2]).lines[0].get_ydata()[0] == pytest.approx(
        0.673, abs=1e-3
    )
    assert "chi2" in fit._repr_html_()
