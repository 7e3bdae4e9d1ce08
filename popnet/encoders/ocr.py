"""The words on a picture or on a video's frames, by RapidOCR. Workers run `read_text`."""

import difflib
from functools import cache
from typing import Any

import numpy as np

from popnet.encoders.jobs import Times, read_sizes

_LONGEST_SIDE = 640
_LEAST_CONFIDENCE, _SAME_LINE = 0.8, 0.8
_CHANGED_LEVELS, _CHANGED_SHARE = 40, 0.002


@cache
def _engine() -> Any:
    """Its models come in its own package, so it fetches nothing."""
    from rapidocr import RapidOCR

    settings = {"Global.log_level": "critical", "Global.use_cls": False, "Global.text_score": _LEAST_CONFIDENCE}
    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    return RapidOCR(params=settings | threads | {"Det.limit_type": "min", "Det.limit_side_len": 160})


def read_text(times: Times, path: str) -> str:
    """Each line once, in the order of its first showing."""
    lines, last = list[str](), np.zeros(0, np.int16)
    for pixels in read_sizes(path, times, [None], _LONGEST_SIDE)[0]:
        coarse = pixels[::3, ::3, 1].astype(np.int16)
        if last.shape == coarse.shape and (np.abs(coarse - last) > _CHANGED_LEVELS).mean() < _CHANGED_SHARE:
            continue
        last = coarse
        for line in _engine()(np.ascontiguousarray(pixels[..., ::-1])).txts or ():
            if len(line.strip()) > 1 and not difflib.get_close_matches(line.strip(), lines, 1, _SAME_LINE):
                lines.append(line.strip())
    return " ".join(lines)
