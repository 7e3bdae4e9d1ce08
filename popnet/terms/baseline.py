"""What is expected before the content is seen: a trend in followers, age and format, plus the channel's level."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data.history import History

Floats = NDArray[np.float64]

_DEPTH = 400
# Means of a channel's past: how many videos back the weight falls to 1/e, and the prior's weight in videos.
_DATED_MEANS = ((2.0, 0.5), (8.0, 1.0), (30.0, 1.0), (np.inf, 4.0))
_UNDATED_MEANS = ((np.inf, 0.3), (np.inf, 1.5), (np.inf, 8.0))
_ROWS_A_SEGMENT, _MOST_SEGMENTS = 400, 5
DRIFT_VIDEOS = 400
_SMOOTHNESS = 10.0
_SPREAD_PRIOR_COUNT, _SITUATION_PRIOR_COUNT = 8.0, 50.0  # in videos


@dataclass(frozen=True)
class Trend:
    """Follows log followers and log age, in straight segments of which the outer ones go on."""

    knots: dict[str, list[float]]
    medians: dict[str, float]  # stand in where a cell is empty
    weights: list[float]

    @staticmethod
    def _logs(videos: pl.DataFrame, column: str, empty: float) -> Floats:
        cells = videos[column].cast(pl.Float64).to_numpy()
        return np.log2(cells + 1, out=np.full(len(cells), empty), where=cells >= 0)

    def _basis(self, videos: pl.DataFrame) -> Floats:
        columns = [np.ones(videos.height), videos["format"].eq_missing("short").to_numpy()]
        for name, knots in self.knots.items():
            logs = self._logs(videos, name, self.medians[name])
            columns += [np.clip(logs, low, high) for low, high in zip([-np.inf, *knots], [*knots, np.inf], strict=True)]
        return np.column_stack(columns)

    @classmethod
    def fit(cls, videos: pl.DataFrame, columns: tuple[str, ...], *, rising: bool) -> "Trend":
        """Views can only rise with either column; a measure such as retention may also fall."""
        from scipy.optimize import lsq_linear

        knots, medians = {}, {}
        for name in columns:
            logs = cls._logs(videos, name, np.nan)
            logs = logs[np.isfinite(logs)]
            if len(logs) >= videos.height / 2 and np.ptp(logs) > 0:
                segments = min(_MOST_SEGMENTS, 1 + len(logs) // _ROWS_A_SEGMENT, 1 + len(np.unique(logs)) // 10)
                knots[name] = np.unique(np.quantile(logs, np.linspace(0, 1, segments + 1)[1:-1])).tolist()
                medians[name] = float(np.median(logs))
        basis = cls(knots, medians, [])._basis(videos)
        owners = np.array(["intercept", "format", *(name for name in knots for _ in range(len(knots[name]) + 1))])
        identity = np.eye(len(owners))
        bends = _SMOOTHNESS * np.diff(identity, axis=0)[owners[1:] == owners[:-1]]
        penalties = np.vstack([bends, identity[1:]])
        lowest = np.where((np.arange(len(owners)) >= 2) & rising, 0, -np.inf)
        goal = np.concatenate([videos["value"].to_numpy(), np.zeros(len(penalties))])
        return cls(knots, medians, lsq_linear(np.vstack([basis, penalties]), goal, (lowest, np.inf), "bvls").x.tolist())

    def against_median(self, videos: pl.DataFrame, name: str) -> Floats:
        """In doublings; 0 where the cell is empty or the column unused."""
        if name not in self.medians:
            return np.zeros(videos.height)
        return self._logs(videos, name, self.medians[name]) - self.medians[name]

    def __call__(self, videos: pl.DataFrame) -> Floats:
        return self._basis(videos) @ self.weights


@dataclass(frozen=True)
class Expectation:
    value: Floats  # [videos]
    known: Floats  # [videos], how many past videos it rests on
    spread: Floats  # [videos], how far those scatter
    usual_content: Floats  # [videos, columns]: the history's `content`, averaged as its outcomes were


@dataclass(frozen=True)
class Baseline:
    trend: Trend
    weights: list[float]  # of the means of the channel's past
    spread: float  # for a channel without one
    corrections: list[float]  # weights of `_situations`

    def _means(self, videos: pl.DataFrame, history: History, values: Floats) -> tuple[Floats, Floats, Floats]:
        """values: [history, columns]. Returns means [videos, kinds, columns], counts, and the first column's spread."""
        kinds = _DATED_MEANS if history.dated else _UNDATED_MEANS
        means = np.zeros((videos.height, len(kinds), values.shape[1]))
        count, squares = np.zeros(videos.height), np.zeros(videos.height)
        for block in history.recall(videos, _DEPTH):
            past = values.take(block.past, axis=0)  # [videos, depth, columns]
            past[~block.known] = 0
            fading = np.stack([np.exp(-np.arange(past.shape[1]) / memory) for memory, _ in kinds])  # [kinds, depth]
            means[block.rows] = (
                fading @ past / (block.known @ fading.T + [prior_count for _, prior_count in kinds])[..., None]
            )
            count[block.rows] = block.known.sum(axis=1)
            # Differences of neighbours in time measure the scatter without the channel's growth.
            steps = np.diff(past[..., 0], axis=1) * (block.known[:, 1:] & block.known[:, :-1])
            squares[block.rows] = (steps**2).sum(axis=1) / 2
        spread = (squares + _SPREAD_PRIOR_COUNT * self.spread**2) / (np.maximum(count - 1, 0) + _SPREAD_PRIOR_COUNT)
        return means, count, np.sqrt(spread)

    def _situations(self, videos: pl.DataFrame, count: Floats) -> Floats:
        """[videos, 4]. Channels without a past follow a line of their own, and a small channel's views take longer."""
        size, age = (self.trend.against_median(videos, name) / 3 for name in ("followers", "age"))
        return np.column_stack([np.ones(len(count)), count == 0, (count == 0) * size, size * age])

    def growth(self, videos: pl.DataFrame, ages: Floats, later: Floats) -> Floats:
        """How much a known channel's videos gain between two ages, in days. 0 in a run without dates."""
        if "age" not in self.trend.knots:
            return np.zeros(videos.height)
        before, after = (
            self.trend(frame) + self._situations(frame, np.ones(videos.height)) @ self.corrections
            for frame in (videos.select("followers", "format", age=each) for each in (ages, later))
        )
        return after - before

    def above_trend(self, videos: pl.DataFrame) -> Floats:
        return videos["value"].to_numpy() - self.trend(videos)

    @classmethod
    def fit(cls, videos: pl.DataFrame, history: History, *, rising: bool) -> "Baseline":
        from scipy.optimize import lsq_linear

        draft = cls(Trend.fit(videos, ("followers", "age"), rising=rising), [], 1.0, [])
        above = draft.above_trend(videos)
        means, count, _ = draft._means(videos, history, draft.remembered(history))
        columns, kinds = np.hstack([means[..., 0], draft._situations(videos, count)]), means.shape[1]
        is_mean = np.arange(columns.shape[1]) < kinds
        penalty = np.diag(np.where(is_mean, above.std() + 1e-9, np.sqrt(_SITUATION_PRIOR_COUNT)))
        # A mean that leaves a video out runs against that video, which a negative weight would exploit.
        bounds = np.where(is_mean, 0, -np.inf), np.inf
        weights = lsq_linear(
            np.vstack([columns, penalty]), np.concatenate([above, np.zeros(len(penalty))]), bounds, "bvls"
        ).x
        spread = max(float((above - columns @ weights).std()), 1e-6)
        return cls(draft.trend, weights[:kinds].tolist(), spread, weights[kinds:].tolist())

    def remembered(self, history: History, content: Floats | None = None) -> Floats:
        """What is averaged over a channel's past: [history, 1 + columns], from content [history, columns]."""
        return np.column_stack([self.above_trend(history.frame), *([] if content is None else [content])])

    def __call__(self, videos: pl.DataFrame, history: History, values: Floats) -> Expectation:
        """`values` is from `remembered`."""
        means, count, spread = self._means(videos, history, values)
        levels = np.einsum("vkc,k->vc", means, self.weights)
        value = self.trend(videos) + levels[:, 0] + self._situations(videos, count) @ self.corrections
        return Expectation(value, count, spread, levels[:, 1:])

    def surprises(self, history: History) -> Floats:
        """How far each past video beat the trend and, where dates tell, its channel's level at the time."""
        if not history.dated:
            return self.above_trend(history.frame)
        return history.frame["value"].to_numpy() - self(history.frame, history, self.remembered(history)).value


def drifted(expectation: Expectation, videos: pl.DataFrame, history: History, surprises: Floats) -> Expectation:
    """Adds how far the newest videos of all channels beat the baseline. The trend has seen no period but its own."""
    if not history.dated:
        return expectation
    return replace(expectation, value=expectation.value + history.newest_mean(videos, surprises, DRIFT_VIDEOS))
