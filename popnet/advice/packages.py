"""Headlines and thumbnails together."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from popnet.advice.scoring import Scorer, picture_input
from popnet.inputs.pictures import Seen
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers
from popnet.predictor.predictor import Predictor
from popnet.results import Package


def score_packages(
    predictor: Predictor, videos: Videos, pictures: Sequence[dict[str, Seen]], paths: Sequence[Path]
) -> list[Package]:
    """Each of the videos, which differ in their headlines, with each picture, in that order. `pictures` are by input.

    The numbers are `predict`'s, but that `lift` is the picture's.
    """
    reader, packages = picture_input(predictor), list[Package]()
    for row, headline in enumerate(videos.frame["headline"]):
        video = videos.select(np.array([row]))
        if reader and not reader.times:
            found = Scorer(predictor, video, reader).answers([each[reader.name] for each in pictures], paths)
        else:
            found = answers(predictor, video).drop("id", "error").with_columns(lift=None).to_dicts() * len(paths)  # type: ignore[assignment]
        packages += [
            cast(Package, {**each, "headline": headline, "picture": number}) for number, each in enumerate(found)
        ]
    return packages
