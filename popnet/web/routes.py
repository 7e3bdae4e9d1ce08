"""The JSON API."""
# mypy: disable-error-code="valid-type"

from typing import Any, Literal

import anyio
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from popnet.launch import own_cores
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
    Video, Candidates, Sources, Packages = service.requests

    @router.post("/uploads/{kind}", openapi_extra=_FILE_BODY)
    async def upload(kind: Literal["video", "picture"], request: Request) -> schemas.Uploaded:
        """The body is the file itself."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise Refusal(415, "Send the file itself as the body, as curl --data-binary @FILE does.", kind)
        with queues.uploads.place(), service.store.new(kind) as item:
            await _receive(request, item, most_bytes)
            await anyio.to_thread.run_sync(service.decode_upload, item, limiter=queues.uploads.threads)
        return schemas.Uploaded(id=item.id, keep_seconds=service.store.keep_seconds)

    @router.get("/uploads/{kind}/{id}")
    async def kept(kind: Literal["video", "picture"], id: str) -> schemas.Uploaded:
        """Whether the server still has it. Asking counts as a use."""
        return schemas.Uploaded(id=service.store.get(id, kind).id, keep_seconds=service.store.keep_seconds)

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

    @router.post("/packages", response_model=list[schemas.Package])
    async def packages(packages: Packages) -> Any:
        return await queues.quick.run(service.packages, packages)

    @router.post("/openings", response_model=list[schemas.Opening])
    async def openings(video: Video) -> Any:
        return await queues.slow.run(service.openings, video)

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
