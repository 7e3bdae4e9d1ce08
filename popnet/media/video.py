"""The frames that are on screen at given moments, decoded forward by timestamp."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.video.reformatter import VideoReformatter

from popnet.errors import MediaError
from popnet.media import hdr
from popnet.media.bars import may_have_bars, without_bars
from popnet.media.files import MAX_PIXELS, check_pixels, require_file
from popnet.media.interlacing import one_field
from popnet.media.orientation import display_matrix, orient
from popnet.media.scaling import AS_SHOWN, Pixels, Preprocessing, resized

# Playlists and scripts are left out: they would make FFmpeg open other files, or the network.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,gif,ogg,asf,mxf,ivf,h264,hevc,m4v,yuv4mpegpipe,mp3,wav,flac,aac"
_CONTAINERS_WITH_TRUE_TIMES = ("mov", "matroska", "mpegts", "flv")
_CONTAINERS_THAT_SEEK_EXACTLY = ("mov", "matroska")
_DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS * 21 // 20)}  # decoders count the padding of their rows too
_SEEK_BEYOND = 1.0  # seconds
_LOOKAHEAD = 32  # packets; H.264 and HEVC reorder by at most 16
_UNTAGGED = 2  # FFmpeg's number for an unknown colour space
_TALLEST_SD, _WIDEST_SD = 576, 1279
_TOLERANCE = 1e-3  # Matroska rounds times to a millisecond


@contextmanager
def open_container(path: str | Path, **options: str) -> Iterator[av.container.InputContainer]:
    """Any failure to read, also later within the block, becomes a MediaError."""
    require_file(path)
    options |= {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        with av.open(f"file:{Path(path).absolute()}", options=options) as container:
            yield container
    except av.FFmpegError as error:
        raise MediaError(f"it is damaged, truncated or not a video ({error.strerror})") from error


@contextmanager
def open_video(path: str | Path, how: Preprocessing = AS_SHOWN) -> Iterator["Video"]:
    with open_container(path, **_DECODER_LIMIT) as container:
        video = Video(container, how)
        if not video.size[0]:  # a decoder that refuses a frame's size also hides it, so ask without one
            with open_container(path, codec_whitelist="none") as undecoded:
                check_pixels(*Video(undecoded, how).size)
        check_pixels(*video.size)
        yield video


@dataclass(frozen=True)
class Timeline:
    seconds: float
    key_times: list[float]
    seekable: bool

    @property
    def lead_seconds(self) -> float:
        """The time to allow for reaching a frame: a file that cannot be sought in is decoded from its start."""
        return 0 if self.seekable else self.seconds


class Video:
    """The first video stream of an open file. Times are seconds from its first frame."""

    def __init__(self, container: av.container.InputContainer, how: Preprocessing) -> None:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams:
            raise MediaError("it has no video stream")
        self._container, self._stream = container, streams[0]
        self._codec = self._stream.codec_context
        if self._codec is None:
            raise MediaError("its codec is not supported")
        self.size = self._codec.width, self._codec.height
        entries = self._stream.index_entries
        if (
            "mov" in container.format.name
            and len(entries)
            and entries[-1].pos + entries[-1].size > (container.size or math.inf)
        ):
            raise MediaError("it is truncated: its index lists frames beyond the end of the file")
        # Threaded decoding can hang, and the cores are better spent on other files.
        self._codec.thread_count = 1
        self._codec.options = dict(_DECODER_LIMIT)
        self._tick = float(self._stream.time_base or 0)
        self._frame_seconds = 1 / float(self._stream.guessed_rate or 25)
        self._has_true_times = container.format.name.startswith(_CONTAINERS_WITH_TRUE_TIMES)
        self._can_seek = container.format.name.startswith(_CONTAINERS_THAT_SEEK_EXACTLY)
        self._start: float | None = None
        self._scaler, self._how = VideoReformatter(), how

    @property
    def stated_seconds(self) -> float:
        return (self._container.duration or 0) / av.time_base

    def frames_at(self, times: Sequence[float]) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each of the rising `times` with its frame, as far as the video lasts."""
        if times[0] > _SEEK_BEYOND:
            # Early, since the frames just before an open key frame are stored after it.
            self._seek(times[0] - _SEEK_BEYOND / 2)
        waiting = deque(times)
        shown, shown_until = None, 0.0
        for start, frame in self._decode(times):
            while waiting and shown is not None and waiting[0] + _TOLERANCE < start:
                yield waiting.popleft(), shown
            shown, shown_until = frame, start + (frame.duration * self._tick or self._frame_seconds)
            while waiting and waiting[0] <= start + _TOLERANCE:
                yield waiting.popleft(), shown
            if not waiting:
                return
        if shown is None:
            raise MediaError("it has no frame that can be decoded")
        while waiting and waiting[0] + _TOLERANCE < shown_until:
            yield waiting.popleft(), shown

    def key_frames_at(self, times: Sequence[float]) -> Iterator[tuple[float, av.VideoFrame]]:
        """For `key_times` of a seekable timeline. Nothing between them is decoded."""
        start, waiting = self._seek(times[0]), deque(times)
        for packet in self._packets():
            if (
                packet.is_keyframe
                and packet.pts is not None
                and packet.pts * self._tick - start >= waiting[0] - _TOLERANCE
            ):
                time = waiting.popleft()
                for frame in (*self._codec.decode(packet), *self._codec.decode(None))[:1]:
                    yield time, frame
                self._codec.flush_buffers()
                if not waiting:
                    return

    def timeline(self) -> Timeline:
        """Measured from the packets, since a header's duration cannot be trusted."""
        start, keys, count, last = self._seek(0), [], 0, -math.inf
        for packet in self._packets():
            count += packet.size > 0
            if packet.pts is not None and not packet.is_discard:
                time = packet.pts * self._tick - start
                last = max(last, time + ((packet.duration or 0) * self._tick or self._frame_seconds))
                if packet.is_keyframe:
                    keys.append(time)
        return Timeline(last if last > 0 else count * self._frame_seconds, sorted(keys), self._can_seek)

    def _seek(self, time: float) -> float:
        """To the key frame before that time, where the container allows it. Returns the first frame's timestamp."""
        if self._can_seek and self._start is None:
            next(self.frames_at([0]))
        if self._can_seek and self._start is not None:
            self._container.seek(round((self._start + time) / self._tick), stream=self._stream)
            self._codec.skip_frame = "DEFAULT"
        return (self._stream.start_time or 0) * self._tick if self._start is None else self._start

    def _decode(self, times: Sequence[float]) -> Iterator[tuple[float, av.VideoFrame]]:
        """All frames, but for those that nothing refers to and that are on screen at none of the times."""
        may_skip = self._has_true_times and self._codec.name in ("h264", "hevc")
        counted = itertools.count()
        for packet, replaced_at in self._with_successors():
            if may_skip and self._start is not None and packet.pts is not None:
                begins, ends = (tick * self._tick - self._start - _TOLERANCE for tick in (packet.pts, replaced_at))
                wanted = bisect.bisect_left(times, begins) < bisect.bisect_left(times, ends) or ends == math.inf
                self._codec.skip_frame = "DEFAULT" if wanted else "NONREF"
            for frame in self._codec.decode(packet):
                if frame.is_corrupt:
                    raise MediaError("it is damaged: a frame could not be decoded whole")
                # AVI stamps frames in the order of decoding, so there only `dts` follows the order of display.
                stamp = frame.pts if self._has_true_times else frame.best_effort_timestamp
                index = next(counted)
                time = index * self._frame_seconds if stamp is None else stamp * self._tick
                if self._start is None:
                    self._start = time
                yield time - self._start, frame

    def _with_successors(self) -> Iterator[tuple[av.Packet, float]]:
        """Each packet, with the timestamp of the frame shown after it (infinite where none is known)."""
        packets, stamps = deque[av.Packet](), list[int]()

        def oldest() -> tuple[av.Packet, float]:
            packet = packets.popleft()
            after = len(stamps) if packet.pts is None else bisect.bisect_right(stamps, packet.pts)
            return packet, stamps[after] if after < len(stamps) else math.inf

        for packet in self._packets():
            packets.append(packet)
            if packet.pts is not None and not packet.is_discard:
                bisect.insort(stamps, packet.pts)
            if len(packets) > _LOOKAHEAD:
                yield oldest()
        while packets:
            yield oldest()

    def _packets(self) -> Iterator[av.Packet]:
        # Matroska has no index to show a cut. Its stated length covers all streams, so all are followed.
        is_matroska, end = "matroska" in self._container.format.name, 0.0
        for packet in self._container.demux() if is_matroska else self._container.demux(self._stream):
            if is_matroska and packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index == self._stream.index:
                yield packet
        if is_matroska and end < (stated := self.stated_seconds) - max(0.5, 2 * self._frame_seconds):
            raise MediaError(f"it is truncated: it ends at {end:.1f} s of {stated:.1f} s")

    def pixels(self, frame: av.VideoFrame, side: int | None = None, longest: float = math.inf) -> Pixels:
        """As displayed and without bars, shrunk to `longest`; or squeezed whole into a square of `side`."""
        pixels = self.whole(frame, side, longest)
        if not self._how.as_shown or not may_have_bars(pixels):
            return pixels
        # Bars may take most of the frame, and their edges must be found to the pixel.
        large = self.whole(frame, longest=4 * side if side else 2 * longest) if side or longest < math.inf else pixels
        trimmed = without_bars(large)
        return pixels if trimmed.shape == large.shape else resized(trimmed, side, longest, self._how.interpolation)

    def whole(self, frame: av.VideoFrame, side: int | None = None, longest: float = math.inf) -> Pixels:
        """As `pixels`, with any bars."""
        shown = frame.width * float(self._stream.sample_aspect_ratio or 1), frame.height
        width, height = (side or max(2, round(length * min(1, longest / max(shown)))) for length in shown)
        check_pixels(width, height)
        is_hdr, is_hd = frame.color_trc in (hdr.PQ, hdr.HLG), frame.height > _TALLEST_SD or frame.width > _WIDEST_SD
        is_untagged = frame.colorspace == _UNTAGGED and self._how.as_shown
        rgb: Any = self._scaler.reformat(
            one_field(frame, height) if frame.interlaced_frame and self._how.as_shown else frame,
            width,
            height,
            "rgb48le" if is_hdr else "rgb24",
            src_colorspace="ITU709" if is_untagged and is_hd else None,  # as players assume
            interpolation=self._how.interpolation.upper(),
            src_color_range=frame.color_range,
            threads=1,
        ).to_ndarray()
        return orient(hdr.tone_map(rgb, frame.color_trc) if is_hdr else rgb, display_matrix(frame))
