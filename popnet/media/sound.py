"""The sound of a video's opening."""

from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from popnet.media.video import open_container


def read_sound(path: str | Path, seconds: float, rate: int) -> NDArray[np.float32]:
    """[samples], in mono. Empty for a video without sound."""
    parts, wanted = [np.zeros(0, np.float32)], round(seconds * rate)
    with open_container(path) as container:
        resampler = av.AudioResampler("flt", "mono", rate)
        for frame in container.decode(audio=0) if container.streams.audio else ():
            parts += [np.asarray(each.to_ndarray()[0], np.float32) for each in resampler.resample(frame)]
            if sum(map(len, parts)) >= wanted:
                break
    return np.concatenate(parts)[:wanted]
