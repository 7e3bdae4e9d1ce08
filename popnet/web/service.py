"""A run's verbs on uploads. Each upload is decoded once, and no result names a path on the server."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from popnet.advice.headlines import candidate_rows, rank_headlines
from popnet.advice.thumbnails import Request, choose_thumbnails
from popnet.api.run import VIDEO_FIELDS, Run
from popnet.encoders.extraction import MEDIA_COLUMNS
from popnet.errors import MediaError
from popnet.explain.explanation import Explanation, Seen, as_video, explain_video, look
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.reports.explanation import PAGE_SIDE, frames_for_page, page_values
from popnet.reports.pages import embedded
from popnet.web.refusal import Refusal
from popnet.web.schemas import Candidates, Context, Sources, Video
from popnet.web.uploads import Item, UploadStore

_KINDS = {"video": "video", "thumbnail": "picture"}  # a request's field: the kind of upload that it names
_KEPT_DECODED = 8  # uploads, at about 25 MB a video


class Service:
    def __init__(self, run: Run, store: UploadStore) -> None:
        self.run, self.predictor, self.store = run, run.predictor, store
        self._decoded = lru_cache(_KEPT_DECODED)(self._decode)

    def _decode(self, path: Path, kind: str) -> Seen:
        return look(self.predictor, str(path), self.predictor.extractor.times(kind), longest=PAGE_SIDE)

    def decode_upload(self, item: Item) -> None:
        """A file that cannot be read is refused now. Its features stay, so that scoring never decodes."""
        try:
            seen = self._decoded(item.path, item.kind)
        except MediaError as error:
            raise Refusal(
                422, str(error).replace(str(item.path), f"The {item.kind} cannot be used"), item.kind
            ) from error
        item.seen = replace(seen, frames=[], pixels=np.zeros(0, np.uint8), maps=np.zeros(0, np.float32))

    def _uploads(self, asked: Context) -> dict[str, Item]:
        """By input, those that this run reads."""
        return {
            name: self.store.get(upload, _KINDS[column], column)
            for name, column in MEDIA_COLUMNS.items()
            if (upload := getattr(asked, column)) and name in self.predictor.model.widths
        }

    def _cells(self, asked: Context) -> dict[str, Any]:
        return asked.model_dump(include=set(VIDEO_FIELDS) - _KINDS.keys()) | {
            MEDIA_COLUMNS[name]: item.path for name, item in self._uploads(asked).items()
        }

    def _videos(self, rows: pl.DataFrame, asked: Context) -> Videos:
        seen = {name: item.seen for name, item in self._uploads(asked).items() if item.seen}
        return as_video(self.predictor, rows, seen, asked.age_days)

    def _video(self, asked: Video) -> Videos:
        return self._videos(self.predictor.typed(**self._cells(asked)), asked)

    def predict(self, asked: Video) -> list[dict[str, Any]]:
        return require_scored(answers(self.predictor, self._video(asked))).to_dicts()

    def headlines(self, asked: Candidates) -> list[dict[str, Any]]:
        rows = candidate_rows(self.predictor, asked.headlines, **self._cells(asked))
        return rank_headlines(self.predictor, self._videos(rows, asked))

    def _explanation(self, asked: Video) -> Explanation:
        seen = {name: self._decoded(item.path, item.kind) for name, item in self._uploads(asked).items()}
        return explain_video(self.predictor, self._video(asked), seen)

    def explain(self, asked: Video) -> dict[str, Any]:
        explanation = self._explanation(asked)
        heatmaps = {
            name: [embedded(frame["for"]) for frame in frames_for_page(explanation, name)] for name in explanation.seen
        }
        similar = [past | dict.fromkeys(_KINDS) for past in explanation.similar]
        return explanation.summary(heatmaps) | {"similar": similar}

    def reasons(self, asked: Video) -> dict[str, Any]:
        """What the explanation's page shows."""
        return page_values(self._explanation(asked), self.predictor)

    def thumbnails(self, asked: Sources) -> list[dict[str, Any]]:
        if not asked.video and not asked.pictures:
            raise Refusal(422, "Give a video or pictures.", "video")
        if asked.thumbnail:
            raise Refusal(422, "Give the thumbnail among the pictures to rank.", "thumbnail")
        uploads = [self.store.get(name, "picture", "pictures") for name in asked.pictures]
        uploads = uploads or [self.store.get(str(asked.video), "video", "video")]
        ids = {str(item.path): item.id for item in uploads}
        request = Request(list(map(Path, ids)), asked.top, asked.window, asked.aspect)
        video = self._videos(request.row(self.predictor, **self._cells(asked)), asked)
        with self.store.new("picks") as result:
            try:
                picks = choose_thumbnails(self.predictor, request, video, result.folder)
            except MediaError as error:
                message = str(error).replace(str(uploads[0].path), "The video cannot be searched")
                raise Refusal(422, message, "video") from error
        return [
            pick
            | {key: f"/api/files/{result.id}/{Path(pick[key]).name}" for key in ("file", "heatmap", "sheet")}
            | {"source": ids[pick["source"]]}
            for pick in picks
        ]
