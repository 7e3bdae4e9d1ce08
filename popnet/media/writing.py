"""Frames to an H.264 mp4 file."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

_BT709 = _LIMITED = 1  # FFmpeg's numbers


def write_video(path: Path, frames: Iterable[NDArray[np.uint8]], rate: int, **options: str) -> None:
    """frames: RGB [height, width, 3]. An odd last row or column is dropped, as players need even sizes."""
    with av.open(f"file:{path.absolute()}", "w", "mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", **options})
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = _LIMITED
        for index, pixels in enumerate(frames):
            if index == 0:
                codec.height, codec.width = (side - side % 2 for side in pixels.shape[:2])
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[: codec.height, : codec.width]), "rgb24")
            frame = frame.reformat(format=codec.pix_fmt, dst_colorspace="ITU709", dst_color_range=_LIMITED, threads=1)
            frame.pts, frame.time_base = index, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
