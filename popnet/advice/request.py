"""What `thumbnails` is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from popnet.errors import MediaError, PopnetError, naming
from popnet.media.files import PICTURE_SUFFIXES, require_file
from popnet.media.picture import picture_format

if TYPE_CHECKING:
    import polars as pl

    from popnet.predictor.predictor import Predictor

ASPECTS = {"16:9": 16 / 9, "9:16": 9 / 16, "1:1": 1.0}


def check_window(top: int | None, window: tuple[float, float] | None) -> None:
    if top is not None and top < 1:
        raise PopnetError(f"--top is {top}, but must be at least 1.")
    if window is not None and not 0 <= window[0] < window[1]:
        raise PopnetError("--window must run forwards, in seconds, as in --window 10-40.")


def _is_picture(path: Path) -> bool:
    """By its content. Its ending counts only so that a damaged picture is called one."""
    return picture_format(path) is not None or (path.suffix.lower() in PICTURE_SUFFIXES and not _is_video(path))


def _is_video(path: Path) -> bool:
    from popnet.media.video import open_video

    try:
        with open_video(path):
            return True
    except MediaError:
        return False


def source_files(given: str | Path | Sequence[str | Path]) -> list[Path]:
    paths = [Path(each).expanduser() for each in ([given] if isinstance(given, str | Path) else given)]
    folders = {path: sorted(file for file in path.iterdir() if file.name[0] != ".") for path in paths if path.is_dir()}
    return [file for path in paths for file in (filter(_is_picture, folders[path]) if path in folders else [path])]


@dataclass(frozen=True)
class Request:
    files: list[Path]  # one video, or pictures
    top: int | None
    window: tuple[float, float] | None
    aspect: str | None

    def __post_init__(self) -> None:
        check_window(self.top, self.window)
        if self.aspect is not None and self.aspect not in ASPECTS:
            raise PopnetError(f"--aspect is {self.aspect}, but must be one of {', '.join(ASPECTS)}.")
        if not self.files or (len(self.files) > 1 and not self.has_pictures):
            for path in self.files:
                with naming(path):
                    require_file(path)
            raise PopnetError("Give one video, or any number of pictures, or a folder of pictures.")

    @cached_property
    def has_pictures(self) -> bool:
        return all(map(_is_picture, self.files))

    @property
    def ratio(self) -> float | None:
        return ASPECTS[self.aspect] if self.aspect else None

    def row(self, predictor: "Predictor", **video: object) -> "pl.DataFrame":
        """The video that the thumbnail is for, still without one."""
        import polars as pl

        files = {column.kind: column.name for column in reversed(predictor.inputs.table_columns) if column.is_file}
        if video.get(files["picture"]) is not None:
            raise PopnetError("thumbnails chooses the thumbnail. Give it among the pictures to rank.")
        if not self.has_pictures and video.get(files["video"]) is None:
            video[files["video"]] = self.files[0]
        row = predictor.typed(**video | {files["picture"]: self.files[0]})
        return row.with_columns(pl.lit(None, pl.String).alias(files["picture"]))
