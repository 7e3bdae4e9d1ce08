"""A folder of fetched pictures that only grows. Each is whole once it has its name."""

import re
import tempfile
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import numpy as np

from popnet.console import progress
from popnet.errors import MediaError
from popnet.media.files import content_keys
from popnet.media.picture import picture_ending, whole_picture
from popnet.outputs import short_name
from popnet.pulling.addresses import Unfetchable
from popnet.pulling.fetcher import Fetcher

_AT_ONCE = 8
_PLACEHOLDER_SIZE, _GREY = (90, 120), 12  # YouTube's; the most that a grey pixel's colours differ by
_LEAST_SHARED = 5  # videos
PLACEHOLDER = "it is a placeholder, not a thumbnail"


class Pictures:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = {path.stem: path for path in folder.glob("[!.]*")}

    @staticmethod
    def _name(video: str) -> str:
        """Safe on any file system, also one that ignores case."""
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', video)[:40]}-{short_name(video)}"

    def get(self, video: str) -> Path | None:
        return self._files.get(self._name(video))

    def _keep(self, video: str, contents: bytes, drafts: str) -> None:
        draft = Path(drafts, self._name(video))
        draft.write_bytes(contents)
        try:
            pixels = whole_picture(draft, least=max(_PLACEHOLDER_SIZE))
            is_small = np.less_equal(pixels.shape[:2], _PLACEHOLDER_SIZE).all()
            if is_small and np.ptp(pixels, axis=2).max() <= _GREY:
                raise MediaError(PLACEHOLDER)
            self._files[draft.name] = draft.rename(self._folder / f"{draft.name}.{picture_ending(draft)}")
        finally:
            draft.unlink(missing_ok=True)

    def fetch(self, addresses: Mapping[str, str], fetcher: Fetcher) -> dict[str, str]:
        """By video, those that are missing. Returns why each failed."""
        missing, failed = {video: address for video, address in addresses.items() if not self.get(video)}, {}
        self._folder.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(prefix=".popnet-", dir=self._folder) as drafts,
            ThreadPoolExecutor(_AT_ONCE) as threads,
            progress("Fetching pictures", len(missing), "picture") as bar,
        ):

            def pull(video: str) -> None:
                try:
                    self._keep(video, fetcher.get(missing[video]), drafts)
                except (Unfetchable, MediaError) as error:
                    failed[video] = str(error)

            try:
                for done in as_completed([threads.submit(pull, video) for video in missing]):
                    done.result()
                    bar.update()
            finally:
                fetcher.stop.set()
                threads.shutdown(cancel_futures=True)
        return failed

    def placeholders(self, videos: list[str]) -> set[str]:
        """A few pictures that each stand for many videos are a server's "not found"."""
        paths = {video: str(path) for video in videos if (path := self.get(video))}
        keys = content_keys(paths.values())
        counts = Counter(keys.values())
        shared = {video for video, path in paths.items() if counts[keys[path]] >= _LEAST_SHARED}
        return shared if 2 * len(shared) < len(paths) else set()
