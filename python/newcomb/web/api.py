"""The JSON API, for other customs tools."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, HTTPException, Query, UploadFile
from fastapi.responses import Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field, create_model

from newcomb.api.model import MarketModel, Score
from newcomb.base.arrays import Record
from newcomb.base.model import Model
from newcomb.detectors.findings import Chart
from newcomb.reading.options import FileOptions
from newcomb.screening import across
from newcomb.screening.result import Order
from newcomb.screening.settings import ScreenSettings
from newcomb.web import results
from newcomb.web.workspace import Extras, Job, State, Upload, Workspace

Records = list[Record]


class Fault(BaseModel):
    """Why a request or a job failed."""

    code: str
    message: str


class Uploaded(BaseModel):
    """A stored file."""

    id: str
    name: str


class Preview(BaseModel):
    """A file's columns, those that fit each role best, and its first rows."""

    columns: list[str]
    candidates: dict[str, list[str]]
    rows: list[list[str | None]]


class PreviewRequest(FileOptions):
    """How the file is written."""

    # FastAPI needs the validators of a request's body when the route is made.
    model_config = ConfigDict(defer_build=False)


class JobRequest(Model):
    """A screen of one upload.

    Args:
        upload: The id of the upload.
        settings: The settings of the screen.
        options: How the file is to be read.
        reference: The id of an uploaded model or saved market.
        past_audits: The id of an uploaded table of past audits.
        common: Further columns in which to look for what the leads have in common.
    """

    model_config = ConfigDict(defer_build=False)

    upload: str
    settings: ScreenSettings = Field(default_factory=ScreenSettings)
    options: FileOptions = Field(default_factory=FileOptions)
    reference: str | None = None
    past_audits: str | None = None
    common: tuple[str, ...] = ()


class Summary(BaseModel):
    """The answer, and the account of the rows."""

    headline: str
    cautions: list[str]
    traders: int
    tested: int
    flagged: int
    rows_read: int
    rows_used: int
    set_aside: dict[str, int]
    columns: dict[str, str]
    notes: list[str]
    fingerprint: str


class JobStatus(BaseModel):
    """How far a job has come. `total` is 0 where it is not known."""

    id: str
    state: State
    stage: str
    done: int
    total: int
    error: Fault | None = None
    summary: Summary | None = None


class TraderPage(BaseModel):
    """Some rows of the ranked list."""

    total: int
    traders: Records


class ExhibitData(BaseModel):
    """A table, or the data of a plot."""

    title: str
    caption: str
    chart: Chart | None
    mark: float | None
    table: Records


class Evidence(BaseModel):
    """One trader's evidence."""

    trader: Record
    finding: str
    exhibits: list[ExhibitData]
    digits: Records
    declarations: Records
    repeated_values: Records
    recurring_amounts: Records


def _fields_of(call: Callable[..., object]) -> dict[str, Any]:
    """Give a function's keywords as the fields of a model, so that the two cannot drift."""
    return {
        name: (own.annotation, ... if own.default is own.empty else own.default)
        for name, own in inspect.signature(call, eval_str=True).parameters.items()
        if own.kind is own.KEYWORD_ONLY
    }


_STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
Declaration = create_model("Declaration", __config__=_STRICT, **_fields_of(MarketModel.score_one))
Scored = create_model("Score", **get_type_hints(Score))


def _status(job: Job) -> JobStatus:
    stage, done, total = job.progress
    status = JobStatus(id=job.id, state=job.state, stage=stage, done=done, total=total)
    if job.error:
        status.error = Fault(code=job.error.code, message=str(job.error))
    if result := job.result:
        quality = result.quality
        status.summary = Summary(
            headline=result.headline,
            cautions=result.cautions,
            traders=result.traders.height,
            tested=result.health.tested if "flagged" in result.traders else 0,
            flagged=result.flagged.height,
            rows_read=quality.rows_read,
            rows_used=quality.rows_used,
            set_aside=quality.reasons,
            columns=quality.columns,
            notes=quality.notes,
            fingerprint=result.fingerprint,
        )
    return status


def api(workspace: Workspace, model: MarketModel | None) -> APIRouter:
    """Make the routes under /api."""
    # The guard checks the token. This only tells OpenAPI about it.
    router = APIRouter(
        prefix="/api",
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Fault}},
    )

    def stored(upload: Upload) -> Uploaded:
        return Uploaded(id=upload.id, name=upload.name)

    @router.post("/score", response_model=Scored)
    def score_declaration(declaration: Declaration) -> object:
        if model is None:
            raise HTTPException(409, "The server has no model. Start it with --model.")
        return model.score_one(**dict(declaration))

    @router.post("/uploads", status_code=201)
    def upload_file(file: UploadFile) -> Uploaded:
        return stored(workspace.receive(file.filename, file.file))

    @router.get("/uploads")
    def list_uploads() -> list[Uploaded]:
        return [stored(upload) for upload in list(workspace.uploads.values())]

    @router.post("/demo", status_code=201)
    def upload_synthetic_demo() -> Uploaded:
        return stored(workspace.demo())

    @router.post("/uploads/{upload}/preview")
    def preview_upload(upload: str, options: PreviewRequest | None = None) -> Preview:
        found = workspace.upload(upload).inspected(options or FileOptions())
        choice = found.choice
        fitting = {role: [name] for role, name in choice.names.items()}
        fitting |= {role: list(map(choice.label, own)) for role, own in choice.ties.items()}
        names = list(map(choice.label, choice.columns))
        return Preview(columns=names, candidates=fitting, rows=found.table.preview())

    @router.delete("/uploads/{upload}", status_code=204)
    def delete_upload_and_its_jobs(upload: str) -> None:
        workspace.remove(workspace.upload(upload))

    @router.post("/jobs", status_code=202)
    def start_job(request: JobRequest) -> JobStatus:
        reference, audits = (
            workspace.upload(own) if own else None
            for own in (request.reference, request.past_audits)
        )
        extras = Extras(reference, audits, request.common)
        return _status(
            workspace.start(
                workspace.upload(request.upload), request.settings, request.options, extras
            )
        )

    @router.get("/jobs/{job}")
    def job_status(
        job: str,
        wait: Annotated[float, Query(ge=0, le=30, description="Seconds to wait for its end")] = 0,
    ) -> JobStatus:
        workspace.job(job).ended.wait(wait)
        return _status(workspace.job(job))

    @router.post("/jobs/{job}/cancel")
    def cancel_job(job: str) -> JobStatus:
        return _status(workspace.job(job).cancel())

    @router.get("/jobs/{job}/traders")
    def ranked_traders(
        job: str,
        search: str = "",
        offset: Annotated[int, Query(ge=0, le=2**32)] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    ) -> TraderPage:
        found = results.search(workspace.job(job).finished(), search)
        return TraderPage(total=found.height, traders=found.slice(offset, limit).to_dicts())

    @router.get("/jobs/{job}/audit-list")
    def audit_list(
        job: str,
        order: Order = "evidence",
        audits: Annotated[int | None, Query(ge=0, le=10_000)] = None,
    ) -> Records:
        return (
            workspace.job(job)
            .finished()
            .audit_list(order, audits)
            .head(100 if audits is None else audits)
            .to_dicts()
        )

    @router.get("/jobs/{job}/findings")
    def findings(job: str, limit: Annotated[int, Query(ge=1, le=10_000)] = 100) -> Records:
        return workspace.job(job).finished().ranked_findings.head(limit).to_dicts()

    @router.get("/jobs/{job}/traders/{trader}/case.html", response_class=Response)
    def download_case_file(job: str, trader: str) -> Response:
        return results.case_file(workspace.job(job).finished(), trader)

    @router.get("/jobs/{job}/shipments")
    def shipments(job: str, limit: Annotated[int, Query(ge=1, le=10_000)] = 100) -> Records:
        return across.shipments(workspace.job(job).finished(), limit).to_dicts()

    @router.get("/jobs/{job}/traders/{trader}")
    def trader_evidence(job: str, trader: str) -> Evidence:
        dossier = (result := workspace.job(job).finished()).dossier_of(
            results.trader(result, trader)
        )
        return Evidence(
            trader=dossier.row,
            finding=dossier.finding,
            exhibits=[
                ExhibitData(**vars(one) | {"table": one.table.to_dicts()})
                for one in dossier.exhibits
            ],
            digits=dossier.digits().to_dicts() if dossier.is_tested else [],
            declarations=dossier.declarations().to_dicts(),
            repeated_values=dossier.repeated_values().to_dicts(),
            recurring_amounts=dossier.recurring_amounts().to_dicts(),
        )

    @router.get("/jobs/{job}/files/{name}", response_class=Response)
    def download_file(
        job: str,
        name: results.Download,
        order: Order = "evidence",
        audits: Annotated[int | None, Query(ge=0)] = None,
    ) -> Response:
        return results.download(workspace.job(job).finished(), name, order, audits)

    return router
