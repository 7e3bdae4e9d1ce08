"""The precedent term: linear models on each view of a video, and the outcomes of similar past videos."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.inputs.representations import INPUT_OF, Matrix, Views
from popnet.inputs.videos import Videos
from popnet.terms.baseline import Expectation, Floats, Trend
from popnet.terms.similar import Similar

SIMILAR_VIEWS = ("ngrams", "meaning", "frames", "thumbnail")


def shown(matrix: Matrix) -> NDArray[np.bool_]:
    """Which rows have anything in this view."""
    return np.diff(matrix.indptr) > 0 if hasattr(matrix, "indptr") else matrix.any(axis=1)


def content_signals(
    view: str, content: Floats, usual: Floats, known: Floats, present: NDArray[np.bool_]
) -> dict[str, Floats]:
    """A linear model's score counts as far as it departs from the channel's usual content, which the baseline holds
    already. For a channel with little history it also hints at the channel."""
    return {f"{view}.departure": (content - usual) * present, f"{view}.newcomer": content / (1 + known)}


@dataclass(frozen=True)
class Precedent:
    views: Views
    slopes: dict[str, NDArray[np.float32]]  # view: [features]
    centres: dict[str, Trend]  # view: its mean score by followers, which the baseline holds already
    weights: dict[str, float]  # signal: its weight

    def _content(self, view: str, matrix: Matrix, frame: pl.DataFrame) -> Floats:
        return (matrix @ self.slopes[view] - self.centres[view](frame)) * shown(matrix)

    def describe(self, videos: Videos) -> pl.DataFrame:
        """The frame with all that a history must keep of each video's content."""
        frame = self.views.with_vectors(videos)
        return frame.with_columns(
            pl.Series(f"{view}_content", self._content(view, self.views.matrix(view, frame), frame), pl.Float64)
            for view in self.slopes
        )

    def history_content(self, frame: pl.DataFrame) -> Floats | None:
        """[videos, views], from `describe`."""
        return frame.select(f"{view}_content" for view in self.slopes).to_numpy() if self.slopes else None

    def _used_views(self) -> set[str]:
        return {signal.partition(".")[0] for signal, weight in self.weights.items() if weight}

    def weighs(self, name: str) -> bool:
        return any(INPUT_OF[view] == name for view in self._used_views())

    def __call__(self, videos: Videos, expectation: Expectation, similar: Similar) -> Floats:
        used, frame = self._used_views(), self.views.with_vectors(videos)
        matrices = {view: self.views.matrix(view, frame) for view in self.views.names if view in used}
        signals = similar_signals(
            frame, {v: m for v, m in matrices.items() if self.weights.get(f"{v}.similar")}, similar
        )
        for view, usual in zip(self.slopes, expectation.usual_content.T, strict=True):
            if view in used:
                content = self._content(view, matrices[view], frame)
                signals |= content_signals(view, content, usual, expectation.known, shown(matrices[view]))
        return weighted_sum(signals, self.weights, len(videos))

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        values = {"views": self.views.names, "centres": self.centres, "weights": self.weights}
        return values, self.views.arrays() | {f"{view}.slopes": slopes for view, slopes in self.slopes.items()}

    @classmethod
    def from_stored(cls, values: Mapping[str, Any], arrays: dict[str, NDArray[Any]]) -> "Precedent":
        slopes = {view: arrays[f"{view}.slopes"] for view in values["centres"]}
        centres = {view: Trend(**centre) for view, centre in values["centres"].items()}
        return cls(Views.from_arrays(arrays, values["views"]), slopes, centres, values["weights"])


def similar_signals(frame: pl.DataFrame, matrices: dict[str, Matrix], similar: Similar) -> dict[str, Floats]:
    lifts = similar.lifts(frame, matrices) if matrices else {}
    return {f"{view}.similar": lift * shown(matrices[view]) for view, lift in lifts.items()}


def weighted_sum(signals: Mapping[str, Floats], weights: Mapping[str, float], count: int) -> Floats:
    return sum((weights.get(name, 0.0) * signal for name, signal in signals.items()), np.zeros(count))
