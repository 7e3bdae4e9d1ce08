"""From the media files of a table to features. Training and prediction both come through here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.console import progress
from popnet.errors import MediaError
from popnet.features import jobs
from popnet.features.cache import FeatureCache
from popnet.features.encoder import Encoder
from popnet.features.sequences import Sequences
from popnet.features.workers import Workers
from popnet.media.files import content_key
from popnet.settings import Settings

MEDIA_COLUMNS = {"frames": "video", "thumbnail": "thumbnail"}  # input: the column that names its file
_PIXELS_VERSION = 1  # raise it when decoding or scaling changes what the backbone sees
_GPU_BATCH_FRAMES = 256


@dataclass
class Extraction:
    """`frame` gains `video_key`, `thumbnail_key`, and `media_error` for rows with a file that failed."""

    frame: pl.DataFrame
    extracted: int = 0
    cached: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)


class Extractor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.workers = Workers(settings.features.workers, settings.features.timeout)
        self._caches: dict[str, FeatureCache] = {}

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self._settings.backbone, self._settings.features.precision)

    def times(self, column: str) -> list[float] | None:
        """The moments sampled from a video; None for a picture."""
        count, seconds = self._settings.features.frames, self._settings.features.seconds
        return [index * seconds / count for index in range(count)] if column == "video" else None

    def _cache(self, column: str) -> FeatureCache:
        if column not in self._caches:
            features = self._settings.features
            recipe = {"media": column, "version": _PIXELS_VERSION, "precision": self.encoder.precision}
            recipe |= {"backbone": self._settings.backbone.name, "revision": self._settings.backbone.revision}
            sampling = {"frames": features.frames, "seconds": features.seconds} if column == "video" else {"frames": 1}
            self._caches[column] = FeatureCache(recipe | sampling, int(sampling["frames"]), self.encoder.width)
        return self._caches[column]

    def sequences(self, frame: pl.DataFrame, column: str) -> Sequences:
        """The features of rows that went through `extract`."""
        cache = self._cache(column)
        cache.refresh()
        return cache.sequences(frame[f"{column}_key"].to_list())

    def extract(self, frame: pl.DataFrame) -> Extraction:
        """Fills the cache. A file that fails is reported, and is tried again next time."""
        result = Extraction(frame.with_columns(media_error=pl.lit(None, pl.String)))
        for column in MEDIA_COLUMNS.values():
            keys, errors = self._extract_files(frame[column], column, result)
            path = pl.col(column)
            reason = path.replace_strict(errors, default=None, return_dtype=pl.String)
            result.frame = result.frame.with_columns(
                path.replace_strict(keys, default=None, return_dtype=pl.String).alias(f"{column}_key"),
                pl.col("media_error").fill_null(pl.format("{}: {}", path, reason)),
            )
        result.failed = result.frame.select("id", reason="media_error").drop_nulls("reason").to_dicts()
        return result

    def _extract_files(self, paths: pl.Series, column: str, tally: Extraction) -> tuple[dict[str, str], dict[str, str]]:
        """The key of each path whose features are now cached, and the reason for each other path."""
        keys, errors = {}, {}
        distinct = paths.drop_nulls().unique(maintain_order=True)
        with progress(f"Finding {column}s", len(distinct), "file") as bar:
            for path in distinct:
                try:
                    keys[path] = content_key(path)
                except MediaError as error:
                    errors[path] = str(error)
                bar.update()
        if not keys:
            return keys, errors

        cache, failures = self._cache(column), {}
        cache.refresh()
        missing = {key: path for path, key in keys.items() if key not in cache}
        if missing:
            with cache.writing(len(missing)) as add, progress(f"Extracting {column}s", len(missing), "file") as bar:
                for key, features in self._compute(missing, self.times(column)):
                    if isinstance(features, MediaError):
                        failures[key] = str(features)
                    else:
                        add(key, features)
                    bar.update()
        errors |= {path: failures[key] for path, key in keys.items() if key in failures}
        keys = {path: key for path, key in keys.items() if key not in failures}
        tally.extracted += len(missing) - len(failures)
        tally.cached += len(keys) - (len(missing) - len(failures))
        return keys, errors

    def _compute(self, paths: dict[str, str], times: jobs.Times) -> Iterator[tuple[str, NDArray[np.float16] | MediaError]]:
        """On a CPU each worker encodes what it decodes. A GPU is fed in large batches by all of them."""
        if graph := self.encoder.graph:
            yield from self.workers.map((key, partial(jobs.read_features, path, times, graph)) for key, path in paths.items())
            return
        batch: dict[str, NDArray[np.uint8]] = {}

        def encoded() -> Iterator[tuple[str, NDArray[np.float16]]]:
            features = self.encoder.features(np.concatenate(list(batch.values())))
            yield from zip(batch, np.split(features, np.cumsum([len(pixels) for pixels in batch.values()])[:-1]), strict=True)
            batch.clear()

        for key, pixels in self.workers.map((key, partial(jobs.read_pixels, path, times)) for key, path in paths.items()):
            if isinstance(pixels, MediaError):
                yield key, pixels
                continue
            batch[key] = pixels
            if sum(map(len, batch.values())) >= _GPU_BATCH_FRAMES:
                yield from encoded()
        if batch:
            yield from encoded()
