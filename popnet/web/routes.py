"""The JSON API, and the page with its fragments. Both take the same requests."""

from importlib import resources
from typing import Any, Literal

import anyio
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse, Response
from starlette.requests import ClientDisconnect

from popnet.launch import own_cores
from popnet.reports.pages import render
from popnet.web import shapes
from popnet.web.desk import Desk
from popnet.web.lanes import Lane
from popnet.web.refusal import Refusal
from popnet.web.shelf import Item

_SILENT_SECONDS = 30
_FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class Lanes:
    def __init__(self, workers: int) -> None:
        self.quick = Lane(anyio.CapacityLimiter(own_cores()), 32)
        self.slow = Lane(anyio.CapacityLimiter(workers), 2 * workers)
        self.uploads = Lane(self.slow.threads, 4 * workers)  # a slow connection holds a place, but no thread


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


def api_routes(desk: Desk, lanes: Lanes, most_bytes: int) -> APIRouter:
    router = APIRouter(prefix="/api", responses={status: {"model": shapes.Problem} for status in (404, 422, 503)})

    @router.post("/uploads/{kind}", openapi_extra=_FILE_BODY)
    async def upload(kind: Literal["video", "picture"], request: Request) -> shapes.Uploaded:
        """The body is the file itself."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise Refusal(415, "Send the file itself as the body, as curl --data-binary @FILE does.", kind)
        with lanes.uploads.place(), desk.shelf.new(kind) as item:
            await _receive(request, item, most_bytes)
            await anyio.to_thread.run_sync(desk.take_in, item, limiter=lanes.uploads.threads)
        return shapes.Uploaded(id=item.id, keep_seconds=desk.shelf.keep_seconds)

    @router.post("/predict", response_model=list[shapes.Answer])
    async def predict(video: shapes.Video) -> Any:
        return await lanes.quick.run(desk.predict, video)

    @router.post("/headlines", response_model=list[shapes.Ranked])
    async def headlines(candidates: shapes.Candidates) -> Any:
        return await lanes.quick.run(desk.headlines, candidates)

    @router.post("/explain", response_model=shapes.Explained)
    async def explain(video: shapes.Video) -> Any:
        return await lanes.slow.run(desk.explain, video)

    @router.post("/thumbnails", response_model=list[shapes.Pick])
    async def thumbnails(sources: shapes.Sources) -> Any:
        return await lanes.slow.run(desk.thumbnails, sources)

    @router.get("/files/{folder}/{name}", response_class=FileResponse)
    def file(folder: str, name: str) -> FileResponse:
        """A picture that /api/thumbnails has named."""
        for path in desk.shelf.get(folder, "picks").folder.iterdir():
            if path.name == name and path.suffix != ".json":
                return FileResponse(path)
        raise Refusal(404, "There is no such picture.")

    @router.get("/evaluate")
    def evaluate() -> dict[str, Any]:
        """The run's figures on its test rows."""
        return desk.run.metrics

    return router


def page_routes(desk: Desk, lanes: Lanes, most_bytes: int) -> APIRouter:
    router, model = APIRouter(include_in_schema=False, default_response_class=HTMLResponse), desk.predictor.model
    script = resources.files("popnet.reports").joinpath("templates", "editor.js").read_bytes()
    channels = desk.predictor.channels.choices()
    page = render(
        "editor.html",
        model=model,
        metrics=desk.run.metrics,
        channels=channels,
        categories=desk.predictor.facts["categories"],
        most_bytes=most_bytes,
    )
    router.get("/")(lambda: page)
    router.get("/editor.js")(lambda: Response(script, media_type="text/javascript"))
    router.get("/report")(lambda: desk.run.files["report.html"])

    @router.post("/page/headlines")
    async def ranking(candidates: shapes.Candidates) -> str:
        ranked = await lanes.quick.run(desk.headlines, candidates)
        return render("ranking.html", ranked=ranked, measure=model.target.measure)

    @router.post("/page/explain")
    async def reasons(video: shapes.Video) -> str:
        return await lanes.slow.run(lambda: render("reasons.html", **desk.reasons(video)))

    @router.post("/page/thumbnails")
    async def picks(sources: shapes.Sources) -> str:
        return render("picks.html", picks=await lanes.slow.run(desk.thumbnails, sources), model=model)

    return router
