"""Which video a request's path belongs to: one file, or one of the many files of an HLS or DASH stream."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

_WHOLE, _MANIFESTS, _SEGMENTS = (
    ("mp4", "m4v", "mov", "webm", "mkv"),
    ("m3u8", "mpd"),
    ("ts", "m4s", "m4a", "aac", "cmfv", "cmfa"),
)
MEDIA_PATH = rf"^([^?]*/[^/?]+\.(?:{'|'.join(_WHOLE + _MANIFESTS + _SEGMENTS)}))(?:\?|$)"
SEGMENT_NUMBER = rf"\d+(\.(?:{'|'.join(_SEGMENTS)}))$"
_PART = (
    r"(?:init(?:ialization)?|seg(?:ment)?s?|chunk(?:list)?|frag(?:ment)?|filesequence|stream|index|prog|master|main|playlist"
    r"|manifest|media|out(?:put)?|dash|hls|cmaf|audio|video|avc1|mp4a|low|high|[sh]d|\d{3,4}p|\d+k(?:bps)?|\d+x\d+)\d*|[vaf]\d"
)
# A name that says which part of a stream a file or folder is, and not of which video.
_GENERIC = re.compile(rf"(?i)(?:{_PART})(?:[-_.](?:{_PART}|\d+))*")
_ENDING = re.compile(rf"(?i)(?:[-_.](?:{_PART}))+(?:[-_.]\d+)*$")


def _is_part(name: str) -> bool:
    """A whole video may well be called video7.mp4."""
    return bool(_GENERIC.fullmatch(name)) and not re.fullmatch(r"(?i)(video|media|stream)[-_]?\d+", name)


def _by_folder(folder: PurePosixPath) -> str:
    """The nearest that names a video. Below `video` or `audio`, a folder names a rendition."""
    names = list(folder.parts[1:])
    while len(names) > 1 and (
        _is_part(names[-1]) or (len(names) > 2 and names[-2] in ("audio", "video") and len(names[-1]) <= 2)
    ):
        names.pop()
    return names[-1] if names else ""


def _manifests(paths: Sequence[PurePosixPath]) -> dict[PurePosixPath, dict[str, str]]:
    """By folder: the start that a stream's files there share, and its video. The empty start takes all the rest."""
    found = {(path.parent, _ENDING.sub("", path.stem)) for path in paths if path.suffix[1:] in _MANIFESTS}
    uses, named = Counter(stem for _, stem in found), dict[PurePosixPath, dict[str, str]]()
    for folder, stem in sorted(found):
        names_it = not _is_part(stem) and uses[stem] == 1
        named.setdefault(folder, {})[stem if names_it else ""] = stem if names_it else _by_folder(folder)
    return named


def _video_of(path: PurePosixPath, manifests: dict[PurePosixPath, dict[str, str]], namesakes: int) -> str:
    for folder in reversed(path.parents):
        if folder.suffix[1:] in _WHOLE:  # a server that cuts a file up on request
            return folder.stem
        streams, below = manifests.get(folder, {}), path.parts[len(folder.parts)]
        starts = [below[: mark.start()] for mark in re.finditer(r"[-_.]|$|(?=0\.\w+$)", below)]
        if own := next((start for start in reversed(starts) if start and start in streams), None):
            return streams[own]
        is_whole = path.suffix[1:] in _WHOLE and not _is_part(path.stem) and not path.stem.isdigit()
        if len(streams) == 1 and not is_whole and ("" in streams or _is_part(PurePosixPath(below).stem)):
            return next(iter(streams.values()))
    if (
        path.suffix[1:] in _WHOLE
        and namesakes == 1
        and not re.match(r"(?i)(init|seg(ment)?|chunk)(\b|[\d_])", path.stem)
    ):
        return path.stem
    if _is_part(path.stem) or (path.suffix[1:] in _SEGMENTS and path.stem.isdigit()):
        return _by_folder(path.parent) or path.stem
    return path.stem if path.suffix[1:] in _WHOLE else _ENDING.sub("", re.sub(r"[-_]\d+$", "", path.stem))


def videos_of(paths: Sequence[str]) -> list[str]:
    """A stream's files go by the manifest that was asked for above them or, without one, by their own names."""
    parsed = list(map(PurePosixPath, paths))
    manifests, names = _manifests(parsed), Counter(path.name for path in parsed)
    return [_video_of(path, manifests, names[path.name]) for path in parsed]
