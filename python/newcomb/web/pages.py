"""The pages for officers."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from fastapi import APIRouter, Query, Request, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from newcomb.base.arrays import Record
from newcomb.base.errors import NewcombError
from newcomb.data.roles import PERIODS, ROLES
from newcomb.inference.choices import Strategy
from newcomb.output import tables
from newcomb.output.pages import case_view, screen_view
from newcomb.output.sheets import reproduction
from newcomb.output.templating import render
from newcomb.reading.options import FileOptions, MarketOptions
from newcomb.screening.result import Order
from newcomb.screening.settings import ScreenSettings
from newcomb.web import results
from newcomb.web.workspace import Extras, Upload, Workspace

_PAGE_ROWS = 50
_NO_COLUMN = "#none"
_LAYOUT = [name for name in FileOptions.model_fields if name not in MarketOptions.model_fields]


def _filled(form: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: form[name].strip() for name in names if form.get(name, "").strip()}


def _configuration(form: Mapping[str, str]) -> tuple[ScreenSettings, FileOptions]:
    """Read the form. A role that is left as it was found is found again, as in the library."""
    options = _filled(form, FileOptions.model_fields)
    options |= {role: "" for role in ROLES if options.get(role) == _NO_COLUMN}
    settings: Record = _filled(form, ("test", "min_transactions", "seed"))
    settings["thresholds"] = list(_filled(form, ("threshold", "second_threshold")).values())
    settings["duty_rate"] = f"{percent}e-2" if (percent := form.get("duty_percent")) else None
    is_at_level = form.get("rule") == "alpha" or getattr(
        Strategy.kinds.get(form.get("test", "")), "own_level", None
    )
    settings["alpha" if is_at_level else "fdr"] = form.get("level")
    return ScreenSettings.parse(settings), FileOptions.parse(options)


def _setup_page(upload: Upload, form: Mapping[str, str], problem: str = "") -> HTMLResponse:
    """Show the preview and the form, or why the file cannot be read and the means to fix that."""
    found = None
    try:
        found = upload.inspected(FileOptions.parse(_filled(form, _LAYOUT)))
    except NewcombError as error:
        problem = str(error)
    context = {
        "upload": upload,
        "form": form,
        "found": found,
        "periods": PERIODS,
        "roles": ROLES,
        "tests": Strategy.kinds,
        "usual_test": ScreenSettings().test.kind,
    }
    return HTMLResponse(
        render("web/setup.html", **context, layout=_LAYOUT, problem=problem),
        400 if problem else 200,
    )


def pages(workspace: Workspace) -> APIRouter:
    """Make the routes that a browser uses."""
    router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)
    forms: dict[str, dict[str, str]] = {}

    @router.get("/")
    def home() -> str:
        return render("web/home.html", jobs=list(workspace.jobs.values())[::-1])

    @router.post("/uploads")
    def upload_file(file: UploadFile) -> Response:
        return RedirectResponse(f"/uploads/{workspace.receive(file.filename, file.file).id}", 303)

    @router.post("/demo")
    def upload_demo() -> Response:
        return RedirectResponse(f"/uploads/{workspace.demo().id}", 303)

    @router.get("/uploads/{upload}")
    def setup(upload: str, request: Request) -> Response:
        return _setup_page(
            workspace.upload(upload), dict(request.query_params) or forms.get(upload, {})
        )

    @router.post("/uploads/{upload}/remove")
    def remove_upload(upload: str) -> Response:
        workspace.remove(workspace.upload(upload))
        return RedirectResponse("/", 303)

    @router.post("/uploads/{upload}/jobs")
    async def start_job(upload: str, request: Request) -> Response:
        source = workspace.upload(upload)
        async with request.form(max_files=2) as fields:
            forms[upload] = {name: own for name, own in fields.items() if isinstance(own, str)}
            sent = {
                name: workspace.receive(own.filename, own.file)
                for name, own in fields.items()
                if not isinstance(own, str) and own.filename
            }
        common = tuple(_filled(forms[upload], ["common"]).values())
        extras = Extras(sent.get("reference"), sent.get("past_audits"), common)
        try:
            job = workspace.start(source, *_configuration(forms[upload]), extras)
        except NewcombError as error:
            return _setup_page(source, forms[upload], str(error))
        return RedirectResponse(f"/jobs/{job.id}", 303)

    @router.get("/jobs/{key}")
    def job_page(
        key: str,
        q: str = "",
        page: Annotated[int, Query(ge=1, le=2**24)] = 1,
        order: Order = "evidence",
        audits: Annotated[str, Query(pattern=r"^[0-9]{0,9}$")] = "",
    ) -> Response:
        job = workspace.job(key)
        # A small file is done by then, and its owner never sees the progress page.
        job.ended.wait(0.5)
        if job.error:
            return _setup_page(job.upload, forms.get(job.upload.id, {}), str(job.error))
        if job.result is None:
            return HTMLResponse(render("web/progress.html", job=job))
        result, found = job.result, results.search(job.result, q)
        listed = tables.trader_table(
            result.with_findings(found.slice((page - 1) * _PAGE_ROWS, _PAGE_ROWS))
        )

        def link(row: Record) -> str | None:
            return (
                f"/jobs/{key}/traders/{results.address(result, row['rank'])}"
                if "rank" in row and result.has_rows(row)
                else None
            )

        paging = {
            "q": q,
            "page": page,
            "pages": -(-found.height // _PAGE_ROWS),
            "found": found.height,
            "audits": audits,
        }
        view = screen_view(result, order, int(audits) if audits else None)
        return HTMLResponse(
            render(
                "web/result.html", **view, **paging, job=job, ranked=listed, link=link, notice=""
            )
        )

    @router.post("/jobs/{key}/cancel")
    def cancel_job(key: str) -> Response:
        return RedirectResponse(f"/jobs/{workspace.job(key).cancel().id}", 303)

    @router.get("/jobs/{key}/traders/{address}")
    def trader_page(key: str, address: str) -> str:
        result = (job := workspace.job(key)).finished()
        view, facts = case_view(result, results.trader(result, address)), reproduction(result)
        return render(
            "web/trader.html",
            job=job,
            view=view,
            address=address,
            result=result,
            reproduction=facts,
        )

    return router
