"""Which past videos a video may know about. Everything learned from history goes through here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

USUAL_VIDEOS = 30
USUAL_AT_LEAST = 3
_DAY = 86_400
_BLOCK_CELLS = 500_000
_SERIES_SHIFT = 34  # seconds since 1970 fit in 34 bits
_LATEST = 2**_SERIES_SHIFT - 1


@dataclass(frozen=True)
class Recall:
    """For some videos, their pasts, newest first. All arrays but `rows` are [videos, depth]."""

    rows: NDArray[np.intp]
    past: NDArray[np.intp]  # positions in the history
    known: NDArray[np.bool_]  # False on padding, on the video's duplicates, and on the other arms of its test


def series_name() -> pl.Expr:
    """Shorts and long videos of one channel are separate series, each with its own level."""
    return pl.concat_str("channel", "format", separator="\x1f").alias("channel_series")


def _seconds(times: pl.Series, missing: int) -> NDArray[np.int64]:
    seconds = times.to_numpy().astype("M8[s]")
    return np.where(np.isnat(seconds), missing, seconds.view(np.int64).clip(0, _LATEST))


def in_series(series: NDArray[np.integer], seconds: NDArray[np.int64]) -> NDArray[np.int64]:
    """One integer that sorts by series, then by time."""
    return (series.astype(np.int64) << _SERIES_SHIFT) + seconds


class History:
    """Videos with known outcomes.

    The frame needs `channel`, `format`, `published`, `value`, `key`, which duplicates share, and `test`.
    With dates a video knows those that were mature when it was published; without, it knows all.
    """

    def __init__(self, frame: pl.DataFrame, min_age_days: float) -> None:
        self.min_age_days = min_age_days
        self.frame = (
            frame.with_columns(series_name())
            .drop_nulls("channel_series")
            .sort("channel_series", "published", maintain_order=True)
        )
        self.dated = self.frame["published"].null_count() < self.frame.height
        series = self.frame["channel_series"].unique(maintain_order=True)
        self._numbers = dict(zip(series, range(len(series)), strict=True))
        self._keys, self._tests = (self.frame[column].hash().to_numpy() for column in ("key", "test"))
        # At least a second, so that videos published together never know each other.
        self.matured = _seconds(self.frame["published"], 0) + max(1, int(min_age_days * _DAY))
        self._order = in_series(self.frame["channel_series"].rle_id().to_numpy(), self.matured)

    def __len__(self) -> int:
        return self.frame.height

    def _series_numbers(self, videos: pl.DataFrame) -> NDArray[np.int64]:
        series = videos.select(series_name()).to_series()
        return np.fromiter((self._numbers.get(name, -1) for name in series.to_list()), np.int64, len(series))

    def moments(self, videos: pl.DataFrame) -> NDArray[np.int64]:
        """In seconds. A video may know those that had `matured` by its moment."""
        return _seconds(videos["published"], _LATEST) if self.dated else np.full(videos.height, _LATEST)

    def spans(self, videos: pl.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where each video's past starts and ends in the frame. Its own duplicates may lie between."""
        series = self._series_numbers(videos) << _SERIES_SHIFT
        return np.searchsorted(self._order, series), np.searchsorted(
            self._order, series + self.moments(videos), "right"
        )

    def recall(self, videos: pl.DataFrame, depth: int) -> Iterator[Recall]:
        """The newest `depth` known videos of each video that has any, in blocks of neighbouring videos."""
        start, end = self.spans(videos)
        keys, tests = (videos[column].hash().to_numpy() for column in ("key", "test"))
        is_arm = videos["test"].is_not_null().to_numpy()
        waiting = np.flatnonzero(end > start)
        waiting = waiting[np.argsort(end[waiting], kind="stable")]
        block = max(1, _BLOCK_CELLS // depth)
        for first in range(0, len(waiting), block):
            rows = waiting[first : first + block]
            past = end[rows, None] - 1 - np.arange(min(depth, int((end[rows] - start[rows]).max())))
            known = past >= start[rows, None]
            past = np.maximum(past, start[rows, None])
            known &= self._keys[past] != keys[rows, None]
            if is_arm.any():
                known &= (self._tests[past] != tests[rows, None]) | ~is_arm[rows, None]
            yield Recall(rows, past, known)

    @cached_property
    def _by_maturity(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        return (order := np.argsort(self.matured, kind="stable")), self.matured[order]

    def newest_mean(self, videos: pl.DataFrame, values: NDArray[np.float64], count: int) -> NDArray[np.float64]:
        """The mean of `values` [history] over the newest `count` videos of all channels that were mature by then.
        Where there are fewer, the rest count as 0."""
        order, matured = self._by_maturity
        end = np.searchsorted(matured, self.moments(videos), side="right")
        sums = np.concatenate([[0], values[order].cumsum()])
        return (sums[end] - sums[np.maximum(end - count, 0)]) / count

    def usual(self, videos: pl.DataFrame, column: str = "value") -> NDArray[np.float64]:
        """The median value of each video's previous 30 (without dates, all others); NaN with fewer than 3.

        With dates, `column` may name another figure of those videos.
        """
        if not self.dated:
            return self._median_of_others(videos)
        usual, values = np.full(videos.height, np.nan), self.frame[column].to_numpy()
        for block in self.recall(videos, USUAL_VIDEOS + 10):  # the extra ten stand in for duplicates
            known = block.known & (block.known.cumsum(axis=1, dtype=np.int8) <= USUAL_VIDEOS)
            count, ordered = known.sum(axis=1), np.sort(np.where(known, values[block.past], np.inf), axis=1)
            middle = np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2], axis=1), axis=1)
            usual[block.rows] = np.where(count >= USUAL_AT_LEAST, middle.mean(axis=1), np.nan)
        return usual

    def against_usual(self, videos: pl.DataFrame) -> NDArray[np.float64]:
        """For some of its own rows: each one's value less the usual of its day or, for an arm, its test's mean."""
        if not videos["test"].count():
            return videos["value"].to_numpy() - self.usual(videos)
        means = self.frame.group_by("test").agg(mean=pl.col("value").mean())
        return (videos["value"] - videos["test"].replace_strict(means["test"], means["mean"])).to_numpy()

    def newest_age(self, count: int) -> float:
        """The median age of the newest `count` videos of all channels."""
        return float(np.median(self.frame["age"].to_numpy()[self._by_maturity[0][-count:]]))

    @cached_property
    def _by_value(self) -> pl.DataFrame:
        return (
            self.frame.select("channel_series", "key", "value")
            .sort("channel_series", "value")
            .with_row_index("position")
        )

    def _median_of_others(self, videos: pl.DataFrame) -> NDArray[np.float64]:
        """Steps over each video's duplicates in the sorted series, which keeps large channels linear."""
        if not len(self):
            return np.full(videos.height, np.nan)
        ordered, (start, end) = self._by_value, self.spans(videos)
        twins = (
            videos.select(series_name(), "key")
            .with_row_index("video")
            .join(ordered.filter(pl.col("key").is_in(videos["key"].implode())), ["channel_series", "key"])
            .sort("video", "position")
            .select("video", others_before=pl.col("position").cast(pl.Int64) - pl.int_range(pl.len()).over("video"))
        )
        video, others_before = twins["video"].to_numpy(), twins["others_before"].to_numpy()
        count = end - start - np.bincount(video, minlength=videos.height)
        middles = []
        for rank in (start + (count - 1) // 2, start + count // 2):
            skipped = np.bincount(video[others_before <= rank[video]], minlength=videos.height)
            middles.append(ordered["value"].to_numpy()[np.clip(rank + skipped, 0, len(self) - 1)])
        return np.where(count >= USUAL_AT_LEAST, np.mean(middles, axis=0), np.nan)
