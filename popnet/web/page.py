"""The editor's page, and the parts that its script asks for. They take the API's requests."""
# mypy: disable-error-code="valid-type"

import io
import json
import zipfile
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, JSONResponse, Response

from popnet.api.reviewing import review_run
from popnet.insights.summary import summarise
from popnet.media.picture import picture_ending, read_picture
from popnet.reports.explanation import PAGE_SIDE
from popnet.reports.figures import as_change
from popnet.reports.pages import render
from popnet.reports.publisher import report_values
from popnet.reports.trust import popular_in_views
from popnet.web import form, schemas
from popnet.web.refusal import Refusal
from popnet.web.routes import Queues
from popnet.web.service import Service


class Parts:
    """Every number is put into words here, as the commands put it."""

    def __init__(self, service: Service) -> None:
        self._service, self._predictor = service, service.predictor
        self._measure = service.predictor.model.target.measure
        self.insights, self.review = lru_cache(16)(self._insights), cache(self._review)

    def _change(self, lift: float | None) -> str | None:
        return as_change(lift, self._measure) if lift else None

    def headlines(self, asked: schemas.Candidates) -> dict[str, str]:
        ranked = self._service.headlines(asked)
        html = render(
            "ranking.html", ranked=ranked, measure=self._measure, **{"title": "Suggestions"} if asked.suggest else {}
        )
        return {"html": html, "best": ranked[0]["headline"]}

    def thumbnails(self, asked: schemas.Sources) -> list[dict[str, Any]]:
        keys = "source", "time", "file", "heatmap", "heatmap_faithful", "flaws"
        # What is said of the rest of the video belongs to the forecast.
        cautions = ("picture", "thumbnail", "frame", "left out")
        return [
            {key: pick[key] for key in keys}  # type: ignore[literal-required]
            | {
                "change": self._change(pick["lift"]),
                "cautions": [each for each in pick["warnings"] if any(word in each.lower() for word in cautions)],
            }
            for pick in self._service.thumbnails(asked)
        ]

    def packages(self, asked: schemas.Packages) -> dict[str, Any]:
        """The feed; and each picture's `rank` and `change` under the first headline, where the run reads them."""
        packages, reads = self._service.packages(asked), "picture" in self._service.kinds_read
        ordered = sorted(packages, key=lambda each: (bool(each["unusual"]), -round(each["score"] or 0, 5)))
        first = packages[: len(asked.thumbnails)]
        pictures = [
            {"rank": -round(each["score"], 5), "change": self._change(each["lift"])} if reads else {} for each in first
        ]
        scored = [each for each in ordered if each["score"] is not None]
        return {"html": render("feed.html", packages=scored, reads_thumbnails=reads), "pictures": pictures}

    def explain(self, asked: schemas.Context) -> str:
        return render("reasons.html", **self._service.reasons(asked))

    def openings(self, asked: schemas.Context) -> str:
        return render("openings.html", ranked=self._service.openings(asked), measure=self._measure)

    def forward(self, asked: schemas.Context) -> str:
        """`explain`'s own page. It shows the thumbnail also where the run reads none."""
        values, picture = self._service.reasons(asked), asked.model_dump()["thumbnail"]
        if picture and values["cover"] is None:
            values["cover"] = read_picture(
                self._service.store.get(picture, "picture", "thumbnail").path, longest=PAGE_SIDE
            )
        return render("explanation.html", **values)

    def package(self, asked: schemas.Context) -> Response:
        given, file = asked.model_dump(), io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("forecast.json", json.dumps(self._service.predict(asked)[0], ensure_ascii=False, indent=1))
            if given["headline"]:
                archive.writestr("headline.txt", given["headline"])
            if given["thumbnail"]:
                path = self._service.store.get(given["thumbnail"], "picture", "thumbnail").path
                archive.write(path, f"thumbnail.{picture_ending(path)}")
        return Response(file.getvalue(), media_type="application/zip")

    def _insights(self, channel: str | None) -> str:
        return render("insights.html", **report_values(summarise(self._predictor, channel, ()), self._predictor))

    def _review(self) -> str:
        return render("review.html", **report_values(review_run(self._predictor, None, ()), self._predictor))


def page_routes(service: Service, queues: Queues, most_bytes: int) -> APIRouter:
    router, parts = APIRouter(include_in_schema=False, default_response_class=HTMLResponse), Parts(service)
    Video, Candidates, Sources, Packages = service.requests
    fields, shown = form.fields(service.predictor)
    page = render(
        "editor.html",
        fields=fields,
        shown_fields=shown,
        facts=form.facts(service.predictor, most_bytes),
        has_writer=service.writer is not None,
        metrics=service.run.metrics,
        popular=popular_in_views(service.predictor),
    )
    scripts = {each.name: each.read_bytes() for each in resources.files("popnet.web").joinpath("static").iterdir()}
    router.get("/")(lambda: page)
    router.get("/report")(lambda: service.run.files["report.html"])

    @router.get("/static/{name}")
    async def script(name: str) -> Response:
        if name not in scripts:
            raise Refusal(404, "There is no such script.")
        return Response(scripts[name], media_type="text/javascript")

    @router.post("/page/headlines", response_class=JSONResponse)
    async def headlines(candidates: Candidates) -> Any:
        return await queues.for_headlines(candidates).run(parts.headlines, candidates)

    @router.post("/page/thumbnails", response_class=JSONResponse)
    async def thumbnails(sources: Sources) -> Any:
        return await queues.slow.run(parts.thumbnails, sources)

    @router.post("/page/packages", response_class=JSONResponse)
    async def packages(packages: Packages) -> Any:
        return await queues.quick.run(parts.packages, packages)

    @router.post("/page/insights")
    async def insights(asked: schemas.Context) -> str:
        return await queues.slow.run(parts.insights, asked.channel)

    @router.post("/page/review")
    async def review() -> str:
        return await queues.slow.run(parts.review)

    def of_one_video(work: Callable[[schemas.Context], Any]) -> None:
        @router.post(f"/page/{work.__name__}")
        async def part(video: Video) -> Any:
            return await queues.slow.run(work, video)

    for work in (parts.explain, parts.openings, parts.forward, parts.package):
        of_one_video(work)
    return router
