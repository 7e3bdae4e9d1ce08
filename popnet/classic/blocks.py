"""Blocks of features. What needs no fitting is computed once; the rest is fitted on each fold's training rows."""

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from popnet.classic.counts import Counts
from popnet.console import progress
from popnet.data.history import History
from popnet.data.table import EXTRA_PREFIX, has
from popnet.devices import gpu
from popnet.encoders.sequences import Rows
from popnet.encoders.word_files import prepared_words, resolved_words
from popnet.encoders.words import Words
from popnet.errors import MediaError, PopnetError
from popnet.inputs.collection import Inputs
from popnet.media.workers import Workers
from popnet.settings import Settings

_JOINED_WIDTH = 35
_DEEP_WIDTH = 128


@dataclass(frozen=True)
class Features:
    matrix: Any  # [videos, features]
    names: list[str]
    vectors_of: str | None = None  # set where the columns mean nothing one by one


Block = Callable[[Rows], Features]  # from the training rows of a fold


def _table(frame: pl.DataFrame, _: Rows) -> Features:
    return Features(frame.cast(pl.Float64).to_numpy(), frame.columns)


def _vectors(name: str, matrix: np.ndarray, _: Rows) -> Features:
    return Features(matrix, [name] * matrix.shape[1], name)


def _ngrams(counts: Counts, training: Rows) -> Features:
    columns = counts.recurring(training)
    return Features(
        counts.matrix[:, columns],
        counts.grams[columns].select(pl.format("{}: {}", "text", "gram")).to_series().to_list(),
    )


def _engineered(fixed: pl.DataFrame, counts: sparse.csr_matrix, seed: int, training: Rows) -> Features:
    from popnet.classic.engineered import TOPIC_NAMES, topics

    return Features(np.hstack([fixed.to_numpy(), topics(counts, training, seed)]), [*fixed.columns, *TOPIC_NAMES])


def _channel(frame: pl.DataFrame, min_age_days: float, training: Rows) -> Features:
    """The level comes from the training rows alone. Undated, it is coarse: a fine mean of a video's siblings falls as
    the video's own views rise, which a model would learn to invert."""
    usual = History(frame[training], min_age_days).usual(frame) - frame["offset"].to_numpy()
    logs = frame.select((pl.col("followers", "age") + 1).log(2).name.prefix("log "))
    return _table(
        logs.with_columns(pl.Series("channel's usual", usual if has(frame, "published") else (2 * usual).round() / 2)),
        training,
    )


def _deep(matrix: np.ndarray, seed: int, training: Rows) -> Features:
    return _vectors("deep features", _reduced(matrix, _DEEP_WIDTH, training, seed), training)


def _reduced(matrix: np.ndarray, width: int, training: Rows, seed: int) -> np.ndarray:
    return PCA(min(width, len(training), matrix.shape[1]), random_state=seed).fit(matrix[training]).transform(matrix)


def measure_cues(frame: pl.DataFrame, workers: Workers) -> pl.DataFrame:
    from popnet.classic.cues import cues_of

    files = enumerate(frame.select("video", "thumbnail").iter_rows())
    jobs = [
        (row, partial(cues_of, video or picture, is_video=bool(video)))
        for row, (video, picture) in files
        if video or picture
    ]
    found: list[dict[str, float]] = [{}] * frame.height
    with progress("Measuring cues", len(jobs), "file") as bar:
        for row, cues in workers.map(jobs):
            found[row] = {} if isinstance(cues, MediaError) else {name: float(value) for name, value in cues.items()}
            bar.update()
    return pl.DataFrame(found, infer_schema_length=None)


def prepare_blocks(frame: pl.DataFrame, names: Collection[str], settings: Settings, inputs: Inputs) -> dict[str, Block]:
    """Those of `names` that the table has the columns for."""
    media = [each for each in inputs.pictures.values() if has(frame, each.column.name)]
    texts = {
        block: column
        for block, column in (("title_vectors", "headline"), ("description_vectors", "description"))
        if has(frame, column)
    }
    extras = frame.select(pl.selectors.starts_with(EXTRA_PREFIX)).rename(lambda name: name.removeprefix(EXTRA_PREFIX))
    blocks: dict[str, Block] = {}
    if "ngrams" in names and texts:
        blocks["ngrams"] = partial(_ngrams, Counts(frame))
    if "engineered" in names and texts:
        from popnet.classic.engineered import fixed_features, word_counts

        blocks["engineered"] = partial(_engineered, fixed_features(frame), word_counts(frame), settings.seed)
    for block in texts.keys() & names:
        from popnet.classic.engineered import mean_vectors

        words = Words(prepared_words(resolved_words(settings.words)), 256, gpu(settings.trainer.accelerator))
        blocks[block] = partial(_vectors, block.replace("_", " "), mean_vectors(frame[texts[block]], words))
    if "deep" in names and media:
        means = np.hstack([np.sqrt(each.encode(frame).means().clip(0)) for each in media])
        blocks["deep"] = partial(_deep, means, settings.seed)
    if "cues" in names and media:
        blocks["cues"] = partial(_table, measure_cues(frame, inputs.workers))
    if "channel" in names and (has(frame, "followers") or frame["channel"].n_unique() > 1):
        kept = frame.select("channel", "format", "published", "key", "test", "value", "offset", "followers", "age")
        blocks["channel"] = partial(_channel, kept, settings.min_age_days)
    if "columns" in names and extras.width:
        blocks["columns"] = partial(_table, extras)
    if not blocks:
        raise PopnetError(
            f"The table has no columns for any of {', '.join(sorted(names))}. "
            "Choose another experiment, or add --features."
        )
    return blocks


def _standardised(part: Features, training: Rows, seed: int, *, joined: bool) -> np.ndarray:
    if not part.vectors_of:
        filled = SimpleImputer(strategy="median", keep_empty_features=True)
        return make_pipeline(filled, StandardScaler()).fit(part.matrix[training]).transform(part.matrix)
    # One scale for all columns: raising the faintest components to the strongest would drown these in noise.
    matrix = _reduced(part.matrix, _JOINED_WIDTH, training, seed) if joined else part.matrix
    matrix = matrix - matrix[training].mean(axis=0)
    return matrix / max(matrix[training].std(), 1e-9)


def join(parts: list[Features], training: Rows, seed: int) -> Features:
    """Dense features are standardised. Vectors that are joined to others are first cut to 35 by PCA."""
    if any(sparse.issparse(part.matrix) for part in parts):
        matrices = [sparse.csr_matrix(part.matrix) for part in parts]
        whole = sparse.hstack(matrices, format="csr")
    else:
        matrices = [_standardised(part, training, seed, joined=len(parts) > 1) for part in parts]
        whole = np.hstack(matrices, dtype=np.float32)
    names = [part.names[: matrix.shape[1]] for part, matrix in zip(parts, matrices, strict=True)]
    return Features(whole, list(itertools.chain(*names)))
