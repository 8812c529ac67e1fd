import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import newcomb as nc
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from python_calamine import CalamineWorkbook

from tests.test_report import MARKUP, assert_safe, marked_up


@contextmanager
def serving(folder, *flags):
    command = [
        sys.executable,
        "-m",
        "newcomb",
        "serve",
        "--port",
        "0",
        "--max-upload-mb",
        "5",
        "--max-jobs",
        "1",
        *flags,
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(folder))
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    with process:
        try:
            address, token = process.stdout.readline().split()[1].split("/?token=")
            with httpx.Client(
                base_url=address,
                headers={"Authorization": f"Bearer {token}"},
                timeout=60,
                trust_env=False,
            ) as client:
                yield client
        finally:
            process.send_signal(signal.SIGTERM)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as client:
        yield client


def upload(client, content, name="data.csv"):
    return (
        client.post("/api/uploads", files={"file": (name, content)}).raise_for_status().json()["id"]
    )


def finished(client, upload, **request):
    job = client.post("/api/jobs", json={"upload": upload, **request}).raise_for_status().json()
    return client.get(f"/api/jobs/{job['id']}?wait=30").json()


def test_the_api_gives_the_librarys_result(client, frame):
    source = upload(client, frame.write_csv())
    assert client.post(f"/api/uploads/{source}/preview").json()["candidates"]["value"] == ["value"]
    job, expected = (
        finished(client, source, settings={"test": {"kind": "rescaling"}, "seed": 3}),
        nc.screen(frame, seed=3),
    )
    assert job["summary"]["flagged"] == expected.flagged.height
    base = f"/api/jobs/{job['id']}"
    assert client.get(f"{base}/traders?limit=300").json()["traders"] == expected.traders.to_dicts()
    assert client.get(f"{base}/traders?search=t00").json()["total"] == 9
    assert len(client.get(f"{base}/audit-list?order=value&audits=2").json()) == 2
    assert len(client.get(f"{base}/traders/1").json()["declarations"]) == 10
    assert client.get(f"{base}/traders/300").json()["digits"] == []
    assert client.get(f"/jobs/{job['id']}/traders/300").status_code == 200
    assert expected.headline in client.get(f"{base}/files/report.html").text
    assert "/api/jobs/{job}/traders" in client.get("/openapi.json").json()["paths"]
    assert client.delete(f"/api/uploads/{source}").status_code == 204
    assert client.get(base).json()["code"] == "not_found"


def test_failures_are_structured(client):
    source = upload(client, "a,b\n1,2\n", "../../elsewhere.csv")
    error = finished(client, source)["error"]
    assert error["code"] == "bad_column"
    assert "newcomb-" not in error["message"]
    refused = client.post("/api/jobs", json={"upload": source, "settings": {"fdr": 9}})
    assert (refused.status_code, refused.json()["code"]) == (422, "bad_option")
    assert client.post("/api/jobs", json={"upload": __file__}).status_code == 404
    assert (
        client.post("/api/jobs", json={"upload": source, "options": {"path": __file__}}).status_code
        == 422
    )


def test_the_guard(client):
    assert client.base_url.host == "127.0.0.1"
    for path in ("/", "/openapi.json", "/api/uploads"):
        assert client.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/", headers={"Host": "attacker.example"}).status_code == 403
    for origin in ("https://attacker.example", "null", "http://127.0.0.1:1"):
        assert client.post("/api/demo", headers={"Origin": origin}).status_code == 403
    assert "default-src 'none'" in client.get("/").headers["content-security-policy"]
    assert client.get("/docs").status_code == 404
    assert client.post("/api/uploads", files={"file": ("big", bytes(6 * 2**20))}).status_code == 413
    unsized = iter(
        [
            b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n',
            *[bytes(2**20)] * 6,
        ]
    )
    assert (
        client.post(
            "/api/uploads",
            content=unsized,
            headers={"Content-Type": "multipart/form-data; boundary=x"},
        ).status_code
        == 413
    )


ENDLESS = {"alpha": 0.01, "test": {"kind": "basket", "replicates": 10_000_000}}


def test_jobs_are_capped_and_can_be_cancelled(client, frame):
    request = {"upload": upload(client, frame.write_csv()), "settings": ENDLESS}
    job = client.post("/api/jobs", json=request).json()["id"]
    assert client.post("/api/jobs", json=request).status_code == 429
    assert client.get(f"/api/jobs/{job}/traders").status_code == 409
    assert "<progress" in client.get(f"/jobs/{job}").text
    client.post(f"/api/jobs/{job}/cancel")
    assert client.get(f"/api/jobs/{job}?wait=30").json()["state"] == "cancelled"


def test_markup_is_text_on_every_page(client, frame):
    source = upload(client, marked_up(frame).write_csv(), f"{MARKUP}.csv")
    job = finished(client, source, options={"value": "#4"})["id"]
    for path in (
        "/",
        f"/uploads/{source}",
        f"/jobs/{job}",
        f"/jobs/{job}?q={MARKUP}",
        f"/jobs/{job}/traders/1",
    ):
        assert_safe(client.get(path).text)


def test_uploads_go_when_the_server_stops(tmp_path, frame):
    with serving(tmp_path) as client:
        client.post(
            "/api/jobs", json={"upload": upload(client, frame.write_csv()), "settings": ENDLESS}
        )
        assert list(tmp_path.glob("newcomb-*/*"))
    assert not list(tmp_path.glob("newcomb-*"))


def test_an_officer_goes_from_a_semicolon_file_to_a_download(client, frame, result, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    italian = frame.rename(
        {
            "trader": "Importatore",
            "product": "Codice NC",
            "quantity": "Massa netta",
            "value": "Costo €",
        }
    )
    (good := tmp_path / "dogana.csv").write_bytes(
        italian.write_csv(separator=";", decimal_comma=True).encode("cp1252")
    )
    (bad := tmp_path / "photo.csv").write_bytes(bytes(range(256)))
    address, leader = str(client.base_url).rstrip("/"), result.traders["trader"][0]
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        token = client.headers["Authorization"].split()[1]
        (other := tmp_path / "other.html").write_text(f'<a href="{address}/?token={token}">go</a>')
        page.goto(other.as_uri())
        page.get_by_role("link", name="go").click()
        for path in (bad, good):
            page.get_by_role("link", name="newcomb").click()
            page.get_by_label("File of declarations").set_input_files(path)
            page.get_by_role("button", name="Upload and preview").click()
            if path == bad:
                expect(page.get_by_role("alert")).to_contain_text("binary")
        page.get_by_label("Value of the item").select_option(label="Costo €")
        page.get_by_text("More settings").click()
        page.get_by_label("Duty rate in percent").fill("12.5")
        page.get_by_role("button", name="Screen", exact=True).click()
        expect(page.get_by_text(result.headline).first).to_be_visible(timeout=30_000)

        audit = page.locator("table.sortable").first
        audit.get_by_role("button", name="Rows").click()
        sizes = [
            int(text.replace(",", ""))
            for text in audit.locator("tbody td:nth-last-child(2)").all_inner_texts()
        ]
        assert sizes == result.audit_list()["n_transactions"].sort().to_list()

        page.get_by_label("Search traders").fill(leader.lower())
        page.get_by_role("button", name="Search").click()
        expect(page.get_by_text("1 trader", exact=True)).to_be_visible()
        page.get_by_role("link", name=leader).last.click()
        expect(page.get_by_text("Declarations to pull first")).to_be_visible()
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
        )
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the case file").click()
        download.value.save_as(case := tmp_path / "case.html")
        offline, row = page.context.browser.new_page(), result.traders.row(0, named=True)
        offline.goto(case.as_uri())
        assert offline.locator(".tile b").all_inner_texts() == [
            f"{row[name]:,.0f}"
            for name in ("n_transactions", "total_value", "value_gap", "value_in_doubt")
        ]
        expect(offline.get_by_text("Importatore", exact=True)).to_have_count(10)
        page.get_by_role("link", name="Back to the list").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the workbook").click()
        download.value.save_as(saved := tmp_path / "plan.xlsx")
    with CalamineWorkbook.from_path(saved) as workbook:
        header, *rows = workbook.get_sheet_by_name("Traders", load_merged_cells=False).to_python()
    assert pl.Series([row[header.index("trader")] for row in rows]).equals(result.traders["trader"])
    gaps, duties = (
        [row[header.index(name)] for row in rows] for name in ("value_gap", "duty_at_risk")
    )
    assert sum(duties) == pytest.approx(0.125 * sum(gaps))
    assert all(url.startswith((address, "data:", other.as_uri())) for url in requests)
