"""From one column's media files to cached features."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from popnet.console import progress
from popnet.encoders import jobs
from popnet.encoders.cache import FeatureCache
from popnet.encoders.encoder import Encoder
from popnet.encoders.sequences import Sequences
from popnet.errors import MediaError, PopnetError
from popnet.media.files import content_keys
from popnet.media.scaling import AS_SHOWN, Preprocessing
from popnet.media.workers import Workers
from popnet.threads import meanwhile

if TYPE_CHECKING:
    from popnet.media.video import Timeline


_PIXELS_VERSION = 1  # raise it when decoding or scaling changes what the backbone sees
_GPU_BATCH_FRAMES, _FRAMES_A_JOB = 256, 30


def decoded(
    workers: Workers, times: jobs.Times, paths: Mapping[str, str], how: Preprocessing = AS_SHOWN
) -> Iterator[tuple[str, NDArray[np.uint8] | MediaError]]:
    """What the backbone would see of each file, by key, as each is finished."""
    return workers.map((key, partial(jobs.read_pixels, path, times, how)) for key, path in paths.items())


def try_decoding(workers: Workers, times: jobs.Times, paths: dict[str, str]) -> Iterator[tuple[str, MediaError | None]]:
    with progress("Opening files", len(paths), "file") as bar:
        for key, pixels in decoded(workers, times, paths):
            bar.update()
            yield key, pixels if isinstance(pixels, MediaError) else None


class Extractor:
    def __init__(
        self, encoder: Encoder, workers: Workers, column: str, times: jobs.Times, sampling: Mapping[str, Any]
    ) -> None:
        self.encoder, self._workers, self._column, self._times = encoder, workers, column, times
        self.recipe = {"media": column, "version": _PIXELS_VERSION, **encoder.recipe, **sampling}
        self._cache = FeatureCache(self.recipe, len(times or [0]), encoder.width)

    def sequences(self, keys: Sequence[str | None], paths: Sequence[str]) -> Sequences:
        """The features of files that went through `fill_cache`. What has been pruned since is extracted again."""
        try:
            return self._cached(keys)
        except (KeyError, FileNotFoundError):
            files = {key: path for key, path in zip(keys, paths, strict=True) if key}
        keys_now = content_keys(files.values())
        # A file that has changed must not be stored under its old key.
        list(self.fill_cache({key: path for key, path in files.items() if keys_now[path] == key}))
        try:
            return self._cached(keys)
        except (KeyError, FileNotFoundError) as error:
            raise PopnetError(
                f"Features were removed from {self._cache.folder} during this job, and cannot be made again. Repeat it."
            ) from error

    def _cached(self, keys: Sequence[str | None]) -> Sequences:
        if any(keys):
            self._cache.refresh()
        return self._cache.sequences(keys)

    def fill_cache(self, paths: dict[str, str]) -> Iterator[tuple[str, MediaError | None]]:
        self._cache.refresh()
        missing = {key: path for key, path in paths.items() if key not in self._cache}
        if not missing:
            return
        with (
            self._cache.writing(len(missing)) as add,
            progress(f"Extracting {self._column}s", len(missing), "file") as bar,
        ):
            for key, features in self._compute({key: (path, self._times) for key, path in missing.items()}):
                if not isinstance(features, MediaError) and not np.isfinite(features).all():
                    features = MediaError("the backbone's features of it are not finite")
                if not isinstance(features, MediaError):
                    add(key, features)
                bar.update()
                yield key, features if isinstance(features, MediaError) else None

    def at_times(self, path: str, times: list[float], timeline: "Timeline") -> NDArray[np.float16]:
        """[times, width], past the cache, as far as the video lasts. Workers share a file that can be sought in."""
        size = _FRAMES_A_JOB if timeline.seekable else len(times)
        parts = {first: (path, times[first : first + size]) for first in range(0, len(times), size)}
        found, timeout = {}, self._workers.timeout + timeline.lead_seconds
        with progress("Looking", len(times), "frame") as bar:
            for first, features in self._compute(parts, timeout):
                if isinstance(features, MediaError):
                    raise features
                found[first] = features
                bar.update(len(features))
        return np.concatenate([found[first] for first in parts])

    def _compute[Key](
        self, files: Mapping[Key, tuple[str, jobs.Times]], timeout: float | None = None
    ) -> Iterator[tuple[Key, NDArray[np.float16] | MediaError]]:
        """On a CPU each worker encodes what it decodes. A GPU is fed in large batches by all of them, and a lone
        file is encoded here too, on all cores."""
        how, graph = self.encoder.preprocessing, self.encoder.graph
        if graph and len(files) > 1:
            yield from self._workers.map(
                ((key, partial(jobs.read_features, *file, how, graph)) for key, file in files.items()), timeout
            )
            return
        batch: dict[Key, NDArray[np.uint8]] = {}

        def encoded() -> Iterator[tuple[Key, NDArray[np.float16]]]:
            features = self.encoder.features(np.concatenate(list(batch.values())))
            yield from zip(
                batch, np.split(features, np.cumsum([len(pixels) for pixels in batch.values()])[:-1]), strict=True
            )
            batch.clear()

        decodings = ((key, partial(jobs.read_pixels, *file, how)) for key, file in files.items())
        with meanwhile(self.encoder.warm_up):
            for key, pixels in self._workers.map(decodings, timeout):
                if isinstance(pixels, MediaError):
                    yield key, pixels
                    continue
                batch[key] = pixels
                if sum(map(len, batch.values())) >= _GPU_BATCH_FRAMES:
                    yield from encoded()
        if batch:
            yield from encoded()
