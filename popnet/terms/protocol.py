"""What a term is: a part of the score that fits, scores, saves and loads itself."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data.folds import Folds
from popnet.data.targets import Target
from popnet.encoders.sequences import Sequences
from popnet.evaluation.held_out import HeldOut
from popnet.inputs.collection import Inputs
from popnet.inputs.videos import Videos
from popnet.settings import Settings
from popnet.terms.baseline import Baseline, Floats
from popnet.terms.past import Past

if TYPE_CHECKING:
    from popnet.training.stages import Stages

Maps = NDArray[np.float32]


@dataclass(frozen=True)
class TrainingSet:
    """The train and val rows. Test rows never reach a term."""

    videos: Videos  # the frame has `y`, `label` and `split`
    known: Videos  # the rows of their history
    target: Target
    baseline: Baseline
    residuals: Floats  # [videos], what is left for the terms to explain
    folds: Folds
    held_out: HeldOut  # the rows that the folds hold out
    stages: "Stages"  # trains networks
    is_small: bool  # too few rows for a test split
    validates_only: bool  # an encoder has learned from the train rows, so only the val rows are held out


@dataclass(frozen=True)
class HeldOutScores:
    """Each row's scores by a fit that did not see it. All are [videos], on the outcome's scale."""

    by_input: dict[str, Floats]  # each input is judged by its entry
    rows: HeldOut | None = None  # where they are not those of the folds
    parts: dict[str, Floats] = field(default_factory=dict)  # as `Term.parts`


@dataclass(kw_only=True, eq=False)
class Term:
    """Its score is on the outcome's scale, and is added to the baseline with a weight from held-out rows.

    Further fields of the dataclass are arguments of its entry in the settings.
    """

    reads_vectors: ClassVar[bool] = True  # or the table's cells alone
    fits_on_all_ranks: ClassVar[bool] = False
    adds_inputs: ClassVar[bool] = False  # each input's part of its score is independent of the others
    leans: ClassVar[bool] = False  # it shrinks weak evidence, so it is also given inputs that are not ruled out
    shows_parts: ClassVar[bool] = False  # answers give each part's probability
    name: str
    settings: Settings
    inputs: Inputs

    def fit(self, training: TrainingSet) -> HeldOutScores | None:
        """None where it has nothing to learn from, which leaves it out of the model."""
        raise NotImplementedError

    def keep(self, proven: Collection[str], found: HeldOutScores, training: TrainingSet) -> tuple[list[str], Floats]:
        """Gives up every input but the `proven`. Returns those that it still reads, and its held-out score.

        A term that cannot part its inputs is kept only if all are proven.
        """
        is_proven = found.by_input.keys() <= set(proven)
        return list(found.by_input) if is_proven else [], np.sum(list(found.by_input.values()), axis=0)

    def held_out_lift(self, name: str, found: HeldOutScores, training: TrainingSet, twins: pl.Series | None) -> Floats:
        """What one input adds to the held-out score from `keep`; NaN on rows that the term learned from.

        `twins` labels pairs of rows that share a fold, and is null elsewhere. A term that looks at other held-out
        rows' outcomes must hide each row's twin from it.
        """
        return np.where((found.rows or training.held_out).rows, found.by_input.get(name, 0.0), np.nan)

    def score(self, videos: Videos, past: Past) -> Floats:
        """[videos]; 0 for a video without its inputs."""
        raise NotImplementedError

    def lifts(self, videos: Videos, past: Past, names: Collection[str]) -> tuple[Floats, dict[str, Floats]]:
        """Its score, and how much of that goes without each of these inputs."""
        score = self.score(videos, past)
        return score, {name: score - self.score(self.inputs.hiding(self.inputs[name], videos), past) for name in names}

    def parts(self, videos: Videos) -> dict[str, Floats]:
        """Scores of its parts, each of which an evaluation shows as a contender."""
        return {}

    def describe(self, videos: Videos) -> list[pl.Series]:
        """Columns for the history to keep of each video, named NAME_vector, NAME_cells or NAME_content."""
        return []

    def cam(self, video: Videos, past: Past, name: str, maps: Maps) -> Maps:
        """maps: [frames, rows, columns, width], of one picture input. Returns [frames, rows, columns]: the score that
        goes with each cell. A frame's features are the mean of its cells, so each is taken out and the term asked."""
        frames, rows, columns, width = maps.shape
        features = maps.mean(axis=(1, 2))
        lessened = (features[:, None, None] - maps / (rows * columns)).reshape(-1, width)
        if maps.min() >= 0:  # as after a ReLU, where nothing can be less than absent
            lessened = lessened.clip(0)
        cells = np.arange(len(lessened))
        index = np.tile(np.arange(frames, dtype=np.int32), (1 + len(cells), 1))  # the first version is whole
        index[1 + cells, cells // (rows * columns)] = frames + cells
        table = np.vstack([features, lessened]).astype(np.float16)
        versions = Sequences([table], np.zeros(len(index), np.intp), index, np.full(len(index), frames))
        if self.adds_inputs:
            texts = [column.name for column in self.inputs.columns if not column.is_file]
            blank = video.frame.with_columns(pl.lit(None, pl.String).alias(text) for text in texts)
            video = Videos(blank, video.inputs).without(video.inputs)
        scores = self.score(video.repeated(len(index)).showing(name, versions), past)
        return (scores[0] - scores[1:]).reshape(frames, rows, columns).astype(np.float32)

    def save(self, folder: Path) -> None:
        """Writes into a new, empty folder. Never pickles: loading a run must run no code of the files'."""
        raise NotImplementedError

    def load(self, files: Mapping[str, bytes]) -> None:
        """`files` are those that `save` wrote, by name."""
        raise NotImplementedError
