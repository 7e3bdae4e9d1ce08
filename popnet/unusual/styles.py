"""Judges a headline by its channel's own or, where those are few, by the whole run's. Either set is a style."""

import threading
from dataclasses import dataclass

import numpy as np
import polars as pl
from cachetools import LRUCache, cached

from popnet.data.history import History, in_series, series_name
from popnet.encoders.lexicon import Lexicon
from popnet.evaluation.pairs import Floats
from popnet.unusual.limits import FAULTS, Limits
from popnet.unusual.measures import Earlier
from popnet.unusual.tokens import Indices

_LEAST, _MOST, _MOST_LATER, _MOST_HELD_OUT = 20, 5000, 1000, 600  # headlines of a style
_KEPT_HEADLINES = 50_000  # in the judges that are kept
_KNOWN_SHARE = 0.9  # of the headlines before a held-out one. New ones come some time after the table's last
_OUTLIER_DEVIATIONS = 2.0
_LEAST_TRUST = 0.1
_WHOLE_RUN = ""


@dataclass(frozen=True)
class Doubts:
    excesses: Floats  # [videos, faults]: how far past each limit

    @classmethod
    def none(cls, videos: int) -> "Doubts":
        return cls(np.zeros((videos, len(FAULTS))))

    @property
    def trust(self) -> Floats:
        """[videos]: the share of a headline's lift that stands. It leaves 1 smoothly, so a limit is no cliff."""
        return 1 + (1 - _LEAST_TRUST) * np.expm1(-0.5 * (self.excesses**2).sum(axis=1))

    def reasons(self) -> pl.Series:
        """Each video's list."""
        found = (
            pl.when(pl.Series(each > 0)).then(pl.lit(fault.reason))
            for fault, each in zip(FAULTS, self.excesses.T, strict=True)
        )
        return pl.select(unusual=pl.concat_list(found).list.drop_nulls()).to_series()


class _Judge:
    """For some styles. What it says of a headline does not depend on which others there are."""

    def __init__(self, rows: pl.DataFrame, lexicon: Lexicon | None) -> None:
        """`rows` are sorted by `style`, which counts from 0, and then by `since`."""
        is_fitted, surprise = pl.col("is_fitted"), pl.col("surprise")
        unit = surprise.filter(is_fitted).std().over("style") + 1e-9
        rows = rows.with_columns((surprise / unit).clip(-_OUTLIER_DEVIATIONS, _OUTLIER_DEVIATIONS))
        self._earlier = Earlier(rows, lexicon)
        self._order = in_series(rows["style"].to_numpy(), rows["since"].to_numpy())
        rank, counts = pl.int_range(pl.len()).over("style"), (is_fitted.sum().over("style"), pl.len().over("style"))
        newer_halves = [(rank < count) & (2 * rank >= count) & (rank + _MOST_HELD_OUT >= count) for count in counts]
        held_out = rows.with_columns(
            until=pl.int_range(pl.len()) - rank + (_KNOWN_SHARE * rank).cast(pl.Int64),
            of_fitted=newer_halves[0],
            of_all=newer_halves[1],
        ).filter(pl.col("of_fitted") | pl.col("of_all"))
        real = held_out.select("style", "of_fitted", "of_all", **self._earlier.measure(held_out))
        self._fitted_limits, self._latest_limits = (Limits(real.filter(half)) for half in ("of_fitted", "of_all"))
        self._ends = np.bincount(rows["style"]).cumsum()

    def __len__(self) -> int:
        return len(self._order)

    def excesses(self, videos: pl.DataFrame, styles: Indices, moments: np.ndarray) -> Floats:
        until = np.searchsorted(self._order, in_series(styles, moments), side="right")
        measures = pl.DataFrame(
            {"style": styles, **self._earlier.measure(videos.with_columns(style=styles, until=until))}
        )
        knows_all = (until == self._ends[styles])[:, None]
        return np.where(knows_all, self._latest_limits.excesses(measures), self._fitted_limits.excesses(measures))


class Styles:
    """A video knows the rows that the run was fitted on, and others that were mature in time.

    Unless it knows all, its limits come from the fitted rows alone, so that no test row learns of later ones.
    """

    def __init__(self, history: History, surprises: Floats, column: str, lexicon: Lexicon | None) -> None:
        self._history, self._column, self._lexicon = history, column, lexicon
        is_fitted, group = (
            pl.col("split").is_in(["train", "val"]).fill_null(False),
            pl.coalesce("test", "channel_series"),
        )
        level = pl.when(pl.col("test").is_not_null() | (not history.dated)).then(pl.col("surprise").mean().over(group))
        self._rows = (
            history.frame.with_columns(surprise=surprises, matured=history.matured)
            .select(
                "key",
                "published",
                name="channel_series",
                headline=column,
                is_fitted=is_fitted,
                since=pl.when(is_fitted).then(0).otherwise("matured"),
                surprise=pl.col("surprise") - level.fill_null(0),
                copies=pl.len().over("channel_series", "key"),
                lot=pl.coalesce("test", "key").hash(),
            )
            .drop_nulls("headline")
            .sort("since", "published", "lot", maintain_order=True)
            .unique(["name", "key"], keep="first", maintain_order=True)
        )
        counts = self._rows.filter("is_fitted")["name"].value_counts()
        self._own = counts.filter(pl.col("count") >= _LEAST)["name"]
        self._has_small = len(self._own) < self._rows["name"].n_unique()
        self._has_enough = counts["count"].sum() >= _LEAST
        self._judge = cached(LRUCache(_KEPT_HEADLINES, getsizeof=len), lock=threading.Lock())(self._new_judge)

    def _new_judge(self, names: tuple[str, ...]) -> _Judge:
        whole = self._rows.with_columns(name=pl.lit(_WHOLE_RUN)) if _WHOLE_RUN in names else self._rows.clear()
        from_end = pl.int_range(pl.len()).reverse().over("name", "is_fitted")
        rows = pl.concat([whole, self._rows.filter(pl.col("name").is_in(names))]).filter(
            from_end < pl.when("is_fitted").then(_MOST).otherwise(_MOST_LATER)
        )
        return _Judge(rows.with_columns(style=_numbers(rows["name"])).sort("style", maintain_order=True), self._lexicon)

    def fill_lexicon(self) -> None:
        """With the words of every style."""
        if self._lexicon and self._has_enough:
            self._judge(tuple(sorted({*self._own, *([_WHOLE_RUN] if self._has_small else [])})))

    def doubts(self, videos: pl.DataFrame) -> Doubts:
        doubts, rows = Doubts.none(videos.height), np.flatnonzero(videos[self._column].is_not_null())
        if len(rows) and self._has_enough:
            own = pl.when(series_name().is_in(self._own.implode())).then(series_name())
            asked = videos.select("key", "published", headline=self._column, name=own.otherwise(pl.lit(_WHOLE_RUN)))[
                rows
            ]
            judge = self._judge(tuple(asked["name"].unique().sort()))
            doubts.excesses[rows] = judge.excesses(asked, _numbers(asked["name"]), self._history.moments(asked))
        return doubts


def _numbers(names: pl.Series) -> Indices:
    return names.rank("dense").to_numpy().astype(np.intp) - 1
