"""Which rows are the same video."""

from functools import cached_property

import numpy as np
import polars as pl

from popnet.data.table import has

_MOST_COPIES = 20  # a file that more rows share is a placeholder, and says nothing of which video this is


def _marks(frame: pl.DataFrame) -> pl.DataFrame:
    """What can identify each row. Files are told by content where they were read, otherwise by path."""
    files = {name: f"{name}_key" if f"{name}_key" in frame.columns else name for name in ("video", "thumbnail")}
    words = pl.concat_str(pl.col("channel").fill_null(""), pl.col("headline").str.to_lowercase(), separator="\x1f")
    return frame.select(**files, words=words)


def _unless_common(mark: str) -> pl.Expr:
    return pl.when(pl.len().over(mark) <= _MOST_COPIES).then(mark).alias(mark)


def _joined(marks: pl.DataFrame) -> pl.Series:
    """`key`, with one for all rows that a thumbnail or a headline links. Only video files can tell such rows apart."""
    links = pl.concat(
        marks.filter(pl.col("video").has_nulls().over(mark), pl.col("key").n_unique().over(mark) > 1)
        .select("key", link=_unless_common(mark))
        .drop_nulls()
        for mark in ("thumbnail", "words")
    )
    if links.is_empty():
        return marks["key"]
    from scipy.sparse import coo_array, csgraph

    ends = pl.concat([links["key"], links["link"]]).rank("dense").to_numpy().reshape(2, -1)
    graph = coo_array((np.ones(links.height), tuple(ends)), shape=(ends.max() + 1,) * 2)
    parts = links.with_columns(part=csgraph.connected_components(graph, directed=False)[1][ends[0]]).unique("key")
    shared = pl.col("key").replace_strict(
        parts["key"], parts.select(pl.col("key").min().over("part"))["key"], default=None
    )
    return marks.with_columns(shared=shared).select(pl.coalesce(_unless_common("shared"), "key")).to_series()


def with_keys(frame: pl.DataFrame) -> pl.DataFrame:
    """Adds `key`, which a table's duplicates share: rows of one video file or, where one has none, of one thumbnail
    or of one channel and headline."""
    marks, alone = _marks(frame), "\x1e" + frame["id"]
    if not has(marks, "video") and not has(marks, "thumbnail"):
        return frame.with_columns(key=marks["words"].fill_null(alone))
    marks = marks.with_columns(_unless_common("video"), _unless_common("thumbnail"))
    return frame.with_columns(key=_joined(marks.with_columns(key=pl.coalesce("video", "thumbnail", "words", alone))))


class KnownVideos:
    """Finds rows among a run's videos. What a row is taken for never depends on the rows that come with it."""

    def __init__(self, known: pl.DataFrame) -> None:
        self._known = known
        self._keys: dict[str, dict[str, str]] = {}

    @cached_property
    def _placeholders(self) -> pl.Series:
        files = pl.concat([self._known["video_key"].drop_nulls(), self._known["thumbnail_key"].drop_nulls()])
        return files.unique(maintain_order=True).filter(files.unique_counts() > _MOST_COPIES)

    def _clues(self, frame: pl.DataFrame) -> pl.DataFrame:
        """From the most to the least trusted. Each is null where a better one has told videos apart."""
        no_video, no_thumbnail = pl.col("video").is_null(), pl.col("thumbnail").is_null()
        files = (
            pl.when(~pl.col(name).is_in(self._placeholders.implode())).then(name) for name in ("video", "thumbnail")
        )
        return (
            _marks(frame)
            .with_columns(files)
            .select(
                id=frame["given_id"],
                video="video",
                thumbnail=pl.when(no_video).then("thumbnail"),
                words=pl.when(no_video & no_thumbnail).then("words"),
                words_under_any_thumbnail=pl.when(no_video).then("words"),
            )
        )

    @cached_property
    def _known_clues(self) -> pl.DataFrame:
        """A row without its video file is still found by its thumbnail."""
        return self._clues(self._known).with_columns(
            _unless_common("words_under_any_thumbnail"), thumbnail=self._known["thumbnail_key"], key=self._known["key"]
        )

    def _look_up(self, clues: pl.Series) -> pl.Series:
        if clues.name not in self._keys and clues.count():
            self._keys[clues.name] = dict(self._known_clues.select(clues.name, "key").drop_nulls().iter_rows())
        return pl.Series(clues.name, list(map(self._keys.get(clues.name, {}).get, clues.to_list())), pl.String)

    def _are_out(self, frame: pl.DataFrame) -> pl.Series:
        """True for rows that have been counted, or are dated within the known videos' time."""
        is_old = pl.col("published") <= pl.lit(self._known["published"].max(), pl.Datetime("us"))
        is_counted = (pl.col("views", "impressions") > 0, pl.col("outcome").is_not_null())
        return frame.select(pl.any_horizontal(is_old, *is_counted).fill_null(False)).to_series()

    def keys(self, frame: pl.DataFrame, *, published: bool) -> pl.Series:
        """Each row's known key, or null. A known id settles it, whatever has been edited since. A plan is never known
        by its headline. Among `published` videos, a known headline under another thumbnail is that video too."""
        clues = self._clues(frame)
        if not published:
            clues = clues.drop("words_under_any_thumbnail").with_columns(
                pl.when(self._are_out(frame)).then("words").name.keep()
            )
        return pl.select(key=pl.coalesce(map(self._look_up, clues))).to_series()


def superseded(frame: pl.DataFrame) -> pl.Series:
    """True for each observation of an id but its latest: the last collected or, undated, the most viewed."""
    repeated = (
        frame.select("given_id", "collected", "views", "impressions")
        .with_row_index("position")
        .filter(pl.col("given_id").is_duplicated() & pl.col("given_id").is_not_null())
    )
    older = repeated.sort("collected", "views", "impressions", "position").filter(
        ~pl.col("given_id").is_last_distinct()
    )
    return pl.repeat(False, frame.height, eager=True).scatter(older["position"], True)
