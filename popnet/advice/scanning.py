"""Jobs that look at candidates for a thumbnail. Workers run them, so they import no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from popnet.craft.looks import MEASURED_SIDE, Look
from popnet.encoders import jobs
from popnet.media.bars import without_bars
from popnet.media.picture import whole_picture
from popnet.media.scaling import Pixels, resized, shrink
from popnet.media.video import Timeline, open_video

_FULL_SEARCH_EVERY = 4  # frames


@dataclass(frozen=True)
class Scanned:
    time: float
    look: Look
    pixels: Pixels | None  # [side, side, 3], for a backbone


def read_timeline(path: str) -> Timeline:
    with open_video(path) as video:
        return video.timeline()


def scan(path: str, times: Sequence[float], interpolation: str | None, *, keys_only: bool) -> list[Scanned]:
    """As far as the video lasts. `interpolation` is the backbone's, if there is one."""
    found: list[Scanned] = []
    with open_video(path) as video:
        for time, frame in video.key_frames_at(times) if keys_only else video.frames_at(times):
            pixels = video.pixels(frame, longest=MEASURED_SIDE)
            small = resized(pixels, jobs.SIDE, interpolation=interpolation) if interpolation else None
            # Trying every pose takes five times as long, so in footage without faces only some frames get that.
            all_poses = keys_only or len(found) % _FULL_SEARCH_EVERY == 0 or any(each.look.faces for each in found[-2:])
            found.append(Scanned(time, Look.of(pixels, all_poses=all_poses), small))
    return found


def scan_picture(path: str) -> tuple[Look, bool]:
    """Its look without bars, and whether it has any."""
    whole = whole_picture(path, 2 * MEASURED_SIDE)
    inside = without_bars(whole)
    return Look.of(shrink(inside, MEASURED_SIDE)), inside.shape != whole.shape


def read_whole(path: str, times: jobs.Times) -> list[Pixels]:
    """At full size, and with any bars."""
    if times is None:
        return [whole_picture(path)]
    with open_video(path) as video:
        return [video.whole(frame) for _, frame in video.frames_at(times)]
