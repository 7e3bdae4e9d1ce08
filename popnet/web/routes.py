"""The JSON API, and the page with its fragments. Both take the same requests."""
# mypy: disable-error-code="valid-type"

from importlib import resources
from typing import Any, Literal

import anyio
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse, Response
from starlette.requests import ClientDisconnect

from popnet.inputs.headline import Headline
from popnet.launch import own_cores
from popnet.reports.pages import render
from popnet.web import schemas
from popnet.web.queues import WorkQueue
from popnet.web.refusal import Refusal
from popnet.web.service import Service
from popnet.web.uploads import Item

_SILENT_SECONDS = 30
_WRITERS_AT_ONCE = 4
_FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class Queues:
    def __init__(self, workers: int) -> None:
        self.quick = WorkQueue(anyio.CapacityLimiter(own_cores()), 32)
        self.slow = WorkQueue(anyio.CapacityLimiter(workers), 2 * workers)
        self.uploads = WorkQueue(self.slow.threads, 4 * workers)  # a slow connection holds a place, but no thread
        self.suggesting = WorkQueue(anyio.CapacityLimiter(_WRITERS_AT_ONCE), 2 * _WRITERS_AT_ONCE)

    def for_headlines(self, asked: schemas.Candidates) -> WorkQueue:
        """A slow writer must not hold up anyone's typing."""
        return self.suggesting if asked.suggest else self.quick


async def _receive(request: Request, item: Item, most_bytes: int) -> None:
    too_large = Refusal(413, f"The {item.kind} is over the limit of {most_bytes / 1e6:,g} MB.", item.kind)
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    size = 0
    try:
        with item.path.open("wb") as file, anyio.fail_after(_SILENT_SECONDS) as patience:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > most_bytes:
                    raise too_large
                file.write(chunk)
                patience.deadline = anyio.current_time() + _SILENT_SECONDS
    except (TimeoutError, ClientDisconnect) as error:
        raise Refusal(408, "The upload stopped before its end. Send it again.", item.kind) from error


def api_routes(service: Service, queues: Queues, most_bytes: int) -> APIRouter:
    router = APIRouter(prefix="/api", responses={status: {"model": schemas.Problem} for status in (404, 422, 503)})
    # FastAPI reads these annotations, which depend on the run's inputs.
    Video, Candidates, Sources = service.requests

    @router.post("/uploads/{kind}", openapi_extra=_FILE_BODY)
    async def upload(kind: Literal["video", "picture"], request: Request) -> schemas.Uploaded:
        """The body is the file itself."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise Refusal(415, "Send the file itself as the body, as curl --data-binary @FILE does.", kind)
        with queues.uploads.place(), service.store.new(kind) as item:
            await _receive(request, item, most_bytes)
            await anyio.to_thread.run_sync(service.decode_upload, item, limiter=queues.uploads.threads)
        return schemas.Uploaded(id=item.id, keep_seconds=service.store.keep_seconds)

    @router.post("/predict", response_model=list[schemas.Answer])
    async def predict(video: Video) -> Any:
        return await queues.quick.run(service.predict, video)

    @router.post("/headlines", response_model=list[schemas.Ranked])
    async def headlines(candidates: Candidates) -> Any:
        return await queues.for_headlines(candidates).run(service.headlines, candidates)

    @router.post("/explain", response_model=schemas.Explained)
    async def explain(video: Video) -> Any:
        return await queues.slow.run(service.explain, video)

    @router.post("/thumbnails", response_model=list[schemas.Pick])
    async def thumbnails(sources: Sources) -> Any:
        return await queues.slow.run(service.thumbnails, sources)

    @router.get("/files/{folder}/{name}", response_class=FileResponse)
    def file(folder: str, name: str) -> FileResponse:
        """A picture that /api/thumbnails has named."""
        for path in service.store.get(folder, "picks").folder.iterdir():
            if path.name == name and path.suffix != ".json":
                return FileResponse(path)
        raise Refusal(404, "There is no such picture.")

    @router.get("/evaluate")
    def evaluate() -> Any:
        """The run's figures on its test rows."""
        return service.run.metrics

    return router


def page_routes(service: Service, queues: Queues, most_bytes: int) -> APIRouter:
    router, model = APIRouter(include_in_schema=False, default_response_class=HTMLResponse), service.predictor.model
    Video, Candidates, Sources = service.requests
    inputs, facts = service.predictor.inputs, service.predictor.facts
    reads = {each.column.kind for each in inputs.pictures.values()}
    fields = [column for column in inputs.columns if column not in Headline.columns]
    script = resources.files("popnet.reports").joinpath("templates", "editor.js").read_bytes()
    channels = service.predictor.channels.choices()
    page = render(
        "editor.html",
        reads=reads,
        reads_headlines=inputs.headline is not None,
        fields=[column for column in fields if not column.is_file],
        metrics=service.run.metrics,
        channels=channels,
        choices=facts["choices"],
        most_bytes=most_bytes,
    )
    router.get("/")(lambda: page)
    router.get("/editor.js")(lambda: Response(script, media_type="text/javascript"))
    router.get("/report")(lambda: service.run.files["report.html"])

    @router.post("/page/headlines")
    async def ranking(candidates: Candidates) -> str:
        ranked = await queues.for_headlines(candidates).run(service.headlines, candidates)
        return render("ranking.html", ranked=ranked, measure=model.target.measure)

    @router.post("/page/explain")
    async def reasons(video: Video) -> str:
        return await queues.slow.run(lambda: render("reasons.html", **service.reasons(video)))

    @router.post("/page/thumbnails")
    async def picks(sources: Sources) -> str:
        return render("picks.html", picks=await queues.slow.run(service.thumbnails, sources), model=model, reads=reads)

    return router
