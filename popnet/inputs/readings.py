"""Cells that workers read out of media files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from popnet.console import progress
from popnet.encoders.cache import FeatureCache
from popnet.errors import MediaError
from popnet.inputs.protocol import Column
from popnet.launch import shared
from popnet.media.files import content_keys
from popnet.media.workers import Workers

_MOST_BYTES, _REMEMBERED = 1024, 256


class Readings:
    """`recipe` is all that decides a text besides its file. Without one, reading is too quick to be worth a cache."""

    def __init__(self, workers: Workers, title: str, recipe: Mapping[str, Any] | None) -> None:
        self._workers, self._title = workers, title
        self._cache = FeatureCache(recipe, _MOST_BYTES, 1) if recipe else None  # a byte in each number
        self._recent: dict[str, str] = {}  # by content key, so that a server reads an upload once

    def _stored(self, keys: list[str]) -> dict[str, str]:
        if self._cache is None:
            return {}
        self._cache.refresh()
        held = [key for key in keys if key in self._cache]
        if not held:
            return {}
        codes, present = self._cache.sequences(held).take(np.arange(len(held)))
        texts = (bytes(each[mask, 0].astype(np.uint8)) for each, mask in zip(codes, present, strict=True))
        return {key: text.decode(errors="ignore") for key, text in zip(held, texts, strict=True)}

    def _read(
        self, paths: dict[str, str], job: Callable[[str], str], *, cached: bool
    ) -> Iterator[tuple[str, str | MediaError]]:
        cache = self._cache if cached else None
        with (
            cache.writing(len(paths)) if cache else nullcontext() as add,
            progress(self._title, len(paths), "file") as bar,
        ):
            for key, text in self._workers.map((key, partial(job, path)) for key, path in paths.items()):
                if isinstance(text, str):
                    codes = text.encode()[:_MOST_BYTES]
                    text = codes.decode(errors="ignore")
                    if add:
                        add(key, np.frombuffer(codes, np.uint8).astype(np.float16)[:, None])
                bar.update()
                yield key, text

    def fill(self, frame: pl.DataFrame, column: Column, job: Callable[[str], str], *, cached: bool) -> pl.DataFrame:
        """The column's empty cells, from the files of its source. `job` must be picklable, and gives "" for nothing.
        A file that fails gives its rows a `media_error`."""
        source = pl.col(str(column.source))
        wanted = frame.filter(pl.col(column.name).is_null(), pl.col("media_error").is_null()).select(source).to_series()
        if not wanted.count():
            return frame
        files = dict.fromkeys(wanted.drop_nulls())
        # Hashing a file would take longer than a quick reading of it.
        keys = shared(files, content_keys) if self._cache or len(files) == 1 else {path: path for path in files}
        paths = {key: path for path, key in keys.items() if isinstance(key, str)}
        found: dict[str, str | MediaError] = {**self._recent, **self._stored(list(paths))}

        def read(own: dict[str, str]) -> dict[str, str | MediaError]:
            missing = {key: path for key, path in own.items() if key not in found}
            return {key: found[key] for key in own if key in found} | dict(
                self._read(missing, job, cached=cached) if missing else ()
            )

        found = shared(paths, read)
        if len(files) == 1:
            recent = self._recent | {key: text for key, text in found.items() if isinstance(text, str)}
            self._recent = dict(list(recent.items())[-_REMEMBERED:])
        results = {path: found[key] if isinstance(key, str) else key for path, key in keys.items()}
        texts = {path: text or None for path, text in results.items() if isinstance(text, str)}
        errors = {path: f"{path}: {error}" for path, error in results.items() if path not in texts}
        is_empty = pl.col(column.name).is_null()
        return frame.with_columns(
            pl.col(column.name).fill_null(source.replace_strict(texts, default=None, return_dtype=pl.String)),
            pl.col("media_error").fill_null(
                pl.when(is_empty).then(source.replace_strict(errors, default=None, return_dtype=pl.String))
            ),
        )
