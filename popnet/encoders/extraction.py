"""From the media files of a table to features. Training and prediction both come through here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.console import progress
from popnet.encoders import jobs
from popnet.encoders.cache import FeatureCache
from popnet.encoders.encoder import Encoder
from popnet.encoders.sequences import Sequences
from popnet.errors import MediaError, PopnetError
from popnet.launch import shared
from popnet.media.files import content_key
from popnet.media.workers import Workers
from popnet.settings import Settings

MEDIA_COLUMNS = {"frames": "video", "thumbnail": "thumbnail"}  # input: the column that names its file
_PIXELS_VERSION = 1  # raise it when decoding or scaling changes what the backbone sees
_GPU_BATCH_FRAMES = 256

Reader = Callable[[dict[str, str], str], Iterator[tuple[str, MediaError | None]]]


@dataclass
class Extraction:
    """`frame` gains `video_key`, `thumbnail_key`, and `media_error` for rows with a file that failed."""

    frame: pl.DataFrame
    extracted: int = 0
    cached: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)


def _content_keys(paths: dict[str, None]) -> dict[str, str | MediaError]:
    keys = dict[str, str | MediaError]()
    with progress("Finding files", len(paths), "file") as bar:
        for path in paths:
            try:
                keys[path] = content_key(path)
            except MediaError as error:
                keys[path] = error
            bar.update()
    return keys


def _read_media(frame: pl.DataFrame, read: Reader) -> Extraction:
    """`read` gets one path for each distinct content, by key, and yields how each that it had to read went.

    Under a launcher the ranks share the files, and each ends with the whole result.
    """
    result = Extraction(
        frame.with_columns(**dict.fromkeys(("media_error", "video_key", "thumbnail_key"), pl.lit(None, pl.String)))
    )
    for column in [column for column in MEDIA_COLUMNS.values() if frame[column].count()]:
        found = shared(dict.fromkeys(frame[column].drop_nulls()), _content_keys)
        paths = {key: path for path, key in found.items() if isinstance(key, str)}
        outcomes = shared(paths, lambda own: dict(read(own, column))) if paths else {}  # noqa: B023
        found = {path: (outcomes.get(key) or key) if isinstance(key, str) else key for path, key in found.items()}
        keys = {path: key for path, key in found.items() if isinstance(key, str)}
        reasons = {path: f"{path}: {error}" for path, error in found.items() if path not in keys}
        result.frame = result.frame.with_columns(
            pl.col(column).replace_strict(keys, default=None, return_dtype=pl.String).alias(f"{column}_key"),
            pl.col("media_error").fill_null(
                pl.col(column).replace_strict(reasons, default=None, return_dtype=pl.String)
            ),
        )
        extracted = sum(error is None for error in outcomes.values())
        result.extracted += extracted
        result.cached += result.frame[f"{column}_key"].count() - extracted
    result.failed = result.frame.select("id", reason="media_error").drop_nulls("reason").to_dicts()
    return result


class Extractor:
    def __init__(self, settings: Settings, workers: Workers | None = None) -> None:
        self._settings = settings
        self.workers = workers or Workers(settings.features.workers, settings.features.timeout)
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
        """The features of rows that went through `extract`. What has been pruned since is extracted again."""
        cache, keys = self._cache(column), frame[f"{column}_key"].to_list()
        try:
            cache.refresh()
            return cache.sequences(keys)
        except (KeyError, FileNotFoundError):
            paths = dict(frame.select(f"{column}_key", column).drop_nulls().iter_rows())
        keys_now = _content_keys(dict.fromkeys(paths.values()))
        # A file that has changed must not be stored under its old key.
        list(self._fill_cache({key: path for key, path in paths.items() if keys_now[path] == key}, column))
        try:
            cache.refresh()
            return cache.sequences(keys)
        except (KeyError, FileNotFoundError) as error:
            raise PopnetError(
                f"Features were removed from {cache.folder} during this job, and cannot be made again. Repeat it."
            ) from error

    def extract(self, frame: pl.DataFrame) -> Extraction:
        """Fills the cache. A file that fails is reported, and is tried again next time."""
        return _read_media(frame, self._fill_cache)

    def inspect(self, frame: pl.DataFrame) -> Extraction:
        """Decodes what `extract` would, but neither encodes nor stores it."""
        return _read_media(frame, self._decode)

    def _fill_cache(self, paths: dict[str, str], column: str) -> Iterator[tuple[str, MediaError | None]]:
        cache = self._cache(column)
        cache.refresh()
        missing = {key: path for key, path in paths.items() if key not in cache}
        if not missing:
            return
        with cache.writing(len(missing)) as add, progress(f"Extracting {column}s", len(missing), "file") as bar:
            for key, features in self._compute(missing, self.times(column)):
                if not isinstance(features, MediaError):
                    add(key, features)
                bar.update()
                yield key, features if isinstance(features, MediaError) else None

    def _decode(self, paths: dict[str, str], column: str) -> Iterator[tuple[str, MediaError | None]]:
        with progress(f"Opening {column}s", len(paths), "file") as bar:
            for key, pixels in self._pixels(paths, self.times(column)):
                bar.update()
                yield key, pixels if isinstance(pixels, MediaError) else None

    def _pixels(self, paths: dict[str, str], times: jobs.Times) -> Iterator[tuple[str, NDArray[np.uint8] | MediaError]]:
        return self.workers.map((key, partial(jobs.read_pixels, path, times)) for key, path in paths.items())

    def _compute(
        self, paths: dict[str, str], times: jobs.Times
    ) -> Iterator[tuple[str, NDArray[np.float16] | MediaError]]:
        """On a CPU each worker encodes what it decodes. A GPU is fed in large batches by all of them."""
        if graph := self.encoder.graph:
            yield from self.workers.map(
                (key, partial(jobs.read_features, path, times, graph)) for key, path in paths.items()
            )
            return
        batch: dict[str, NDArray[np.uint8]] = {}

        def encoded() -> Iterator[tuple[str, NDArray[np.float16]]]:
            features = self.encoder.features(np.concatenate(list(batch.values())))
            yield from zip(
                batch, np.split(features, np.cumsum([len(pixels) for pixels in batch.values()])[:-1]), strict=True
            )
            batch.clear()

        for key, pixels in self._pixels(paths, times):
            if isinstance(pixels, MediaError):
                yield key, pixels
                continue
            batch[key] = pixels
            if sum(map(len, batch.values())) >= _GPU_BATCH_FRAMES:
                yield from encoded()
        if batch:
            yield from encoded()
