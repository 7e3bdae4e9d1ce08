"""A run's verbs on uploads. Each upload is decoded once, and no result names a path on the server."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from popnet.advice.headlines import candidate_rows, rank_headlines
from popnet.advice.openings import opening_input, rank_openings
from popnet.advice.packages import score_packages
from popnet.advice.request import Request
from popnet.advice.suggestions import Wish
from popnet.advice.thumbnails import Picker
from popnet.advice.writer import Writer
from popnet.api.run import Run
from popnet.encoders import jobs
from popnet.errors import MediaError
from popnet.explain.explanation import Explanation, explain_video
from popnet.inputs.headline import Headline
from popnet.inputs.pictures import Seen
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.reports.explanation import PAGE_SIDE, frames_for_page, page_values, pictures_for_page
from popnet.reports.pages import embedded
from popnet.results import Answer, Explained, Opening, Package, PickedThumbnail, RankedHeadline
from popnet.web.refusal import Refusal
from popnet.web.schemas import Candidates, Context, Packages, Sources, with_inputs
from popnet.web.uploads import Item, UploadStore

_KEPT_DECODED = 8  # uploads, at about 25 MB a video


class Service:
    def __init__(self, run: Run, store: UploadStore, writer: Writer | None) -> None:
        self.run, self.predictor, self.store, self.writer = run, run.predictor, store, writer
        self.kinds_read = {each.column.kind for each in self.predictor.inputs.pictures.values()}
        self._decoded = lru_cache(_KEPT_DECODED)(self._decode)
        columns, headline = self.predictor.inputs.table_columns, {column.name for column in Headline.columns}
        others = [each for each in columns if each.name not in headline]
        self.requests = (
            with_inputs("Video", Context, columns),
            with_inputs("Candidates", Candidates, others),
            with_inputs("Sources", Sources, columns),
            with_inputs("Packages", Packages, (each for each in others if each.kind != "picture")),
        )

    def _decode(self, path: Path, name: str) -> Seen:
        pictures = self.predictor.inputs.pictures[name]
        return pictures.look(str(path), pictures.times, longest=PAGE_SIDE)

    def decode_upload(self, item: Item) -> None:
        """A file that cannot be read is refused now. Its features stay, so that scoring never decodes."""
        readers = [name for name, each in self.predictor.inputs.pictures.items() if each.column.kind == item.kind]
        try:
            seen = {name: self._decoded(item.path, name) for name in readers}
            if not readers:
                times = [0.0] if item.kind == "video" else None
                self.predictor.inputs.workers.call(partial(jobs.read_pixels, str(item.path), times))
        except MediaError as error:
            reason = str(error).removeprefix(f"{item.path}: ").rstrip(".")
            raise Refusal(422, f"The {item.kind} cannot be used: {reason}.", item.kind) from error
        without_pixels = {"frames": [], "pixels": np.zeros(0, np.uint8), "maps": np.zeros(0, np.float32)}
        item.seen = {name: replace(each, **without_pixels) for name, each in seen.items()}  # type: ignore[arg-type]

    def _uploads(self, asked: Context) -> dict[str, Item]:
        """By column, those that this run reads."""
        return {
            column.name: self.store.get(upload, column.kind, column.name)
            for column in self.predictor.inputs.table_columns
            if column.name in self.predictor.inputs.files_read and (upload := getattr(asked, column.name, None))
        }

    def _pictures(self, asked: Context) -> dict[str, Item]:
        """By input."""
        uploads, pictures = self._uploads(asked), self.predictor.inputs.pictures
        return {name: uploads[each.column.name] for name, each in pictures.items() if each.column.name in uploads}

    def _cells(self, asked: Context) -> dict[str, Any]:
        files = {column.name for column in self.predictor.inputs.table_columns if column.is_file}
        paths = {name: item.path for name, item in self._uploads(asked).items()}
        return asked.model_dump(include=set(self.run.video_fields) - files) | paths

    def _videos(self, rows: pl.DataFrame, asked: Context) -> Videos:
        seen = {name: item.seen[name] for name, item in self._pictures(asked).items()}
        return self.predictor.prepare(rows, asked.age_days, seen=seen)

    def _video(self, asked: Context) -> Videos:
        return self._videos(self.predictor.typed(**self._cells(asked)), asked)

    def predict(self, asked: Context) -> list[Answer]:
        return cast(list[Answer], require_scored(answers(self.predictor, self._video(asked))).to_dicts())

    def headlines(self, asked: Candidates) -> list[RankedHeadline]:
        rows = candidate_rows(self.predictor, asked.headlines, **self._cells(asked))
        return rank_headlines(self.predictor, self._videos(rows, asked), Wish(asked.suggest, self.writer))

    def packages(self, asked: Packages) -> list[Package]:
        uploads = [self.store.get(name, "picture", "thumbnails") for name in asked.thumbnails]
        # An id keeps a request that has nothing else from being refused as empty.
        rows = self.predictor.typed(**self._cells(asked) | {"headline": asked.headlines or None, "id": asked.id or "1"})
        videos = self._videos(rows.with_columns(given_id=pl.lit(asked.id, pl.String)), asked)
        return score_packages(self.predictor, videos, [item.seen for item in uploads], [item.path for item in uploads])

    def openings(self, asked: Context) -> list[Opening]:
        column = opening_input(self.predictor).column.name
        if (cut := self._uploads(asked).get(column)) is None:
            raise Refusal(422, "Give the video whose openings are to be tried.", column)
        try:
            return rank_openings(self.predictor, self._video(asked), None, None)
        except MediaError as error:
            raise Refusal(422, str(error).replace(str(cut.path), "The video cannot be searched"), column) from error

    def _explanation(self, asked: Context) -> Explanation:
        seen = {name: self._decoded(item.path, name) for name, item in self._pictures(asked).items()}
        return explain_video(self.predictor, self._video(asked), seen)

    def explain(self, asked: Context) -> Explained:
        explanation = self._explanation(asked)
        heatmaps = {
            name: [embedded(frame["for"]) for frame in frames_for_page(explanation, name)] for name in explanation.seen
        }
        result = explanation.summary(heatmaps)
        result["similar"] = [{**past, "video": None, "thumbnail": None} for past in explanation.similar]
        return result

    def reasons(self, asked: Context) -> dict[str, Any]:
        """What the explanation's page shows."""
        explanation = self._explanation(asked)
        return page_values(explanation, self.predictor) | {"pictures": pictures_for_page(explanation)}

    def thumbnails(self, asked: Sources) -> list[PickedThumbnail]:
        given = asked.model_dump()
        if not given["video"] and not asked.pictures:
            raise Refusal(422, "Give a video or pictures.", "video")
        if given["thumbnail"]:
            raise Refusal(422, "Give the thumbnail among the pictures to rank.", "thumbnail")
        uploads = [self.store.get(name, "picture", "pictures") for name in asked.pictures]
        uploads = uploads or [self.store.get(given["video"], "video", "video")]
        ids = {str(item.path): item.id for item in uploads}
        request = Request(list(map(Path, ids)), asked.top, asked.window, asked.aspect)
        video = self._videos(request.row(self.predictor, **self._cells(asked)), asked)
        with self.store.new("picks") as result:
            try:
                picks = Picker(request, self.predictor.inputs.workers, self.predictor, video).write(result.folder)
            except MediaError as error:
                message = str(error).replace(str(uploads[0].path), "The video cannot be searched")
                raise Refusal(422, message, "video") from error
        for pick in picks:
            pick["source"] = ids[pick["source"]]
            for key in ("file", "heatmap", "sheet"):
                if path := pick[key]:
                    pick[key] = f"/api/files/{result.id}/{Path(path).name}"
        return picks
