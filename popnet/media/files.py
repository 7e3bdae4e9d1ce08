"""What holds for every media file: that it exists, how large its frames may be, and its identity."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from popnet.errors import MediaError

MAX_PIXELS = 8192 * 8192
VIDEO_SUFFIXES = (
    ".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".flv", ".wmv", ".gif"
)  # fmt: skip
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".avif", ".heic", ".heif", ".bmp", ".tif", ".tiff")
_HASHED_WHOLE = 4 << 20
_SAMPLES, _SAMPLE_BYTES = 64, 16 << 10


def require_file(path: str | Path) -> None:
    """Pipes and devices are refused too, since reading them may never end."""
    try:
        if not Path(path).is_file():
            raise MediaError("it is not an ordinary file" if Path(path).exists() else "the file does not exist")
    except OSError as error:
        raise MediaError(f"it cannot be opened ({error.strerror})") from error


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise MediaError(f"it is {width} × {height} pixels, over the limit of {MAX_PIXELS:,} a frame")


def content_key(path: str | Path) -> str:
    """Follows the bytes and not the path. Of a large file it reads the size, the start, and samples up to the end."""
    require_file(path)
    try:
        size = Path(path).stat().st_size
        with Path(path).open("rb") as file:
            digest = hashlib.sha256(b"%d:" % size + file.read(min(size, _HASHED_WHOLE)))
            if size > _HASHED_WHOLE:
                for sample in range(1, _SAMPLES + 1):
                    file.seek((size - _SAMPLE_BYTES) * sample // _SAMPLES)
                    digest.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise MediaError(f"it cannot be opened ({error.strerror})") from error
    return digest.hexdigest()[:32]


def content_keys(paths: Collection[str]) -> dict[str, str | MediaError]:
    from popnet.console import progress  # workers import this module, and need no bar

    keys = dict[str, str | MediaError]()
    with progress("Finding files", len(paths), "file") as bar:
        for path in paths:
            try:
                keys[path] = content_key(path)
            except MediaError as error:
                keys[path] = error
            bar.update()
    return keys
