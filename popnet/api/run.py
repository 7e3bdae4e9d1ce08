"""The verbs of a trained run."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from popnet.console import note
from popnet.data import TableSource, each_table
from popnet.data.table import TableOptions
from popnet.errors import PopnetError
from popnet.outputs import Outputs, input_files, short_name
from popnet.predictor.files import EVALUATION_FILES, RunFiles
from popnet.reports import notebook
from popnet.reports.tables import TableFile
from popnet.results import Answer, Insights, Metrics, Opening, PickedThumbnail, RankedHeadline, Review, SideBySide

if TYPE_CHECKING:
    from popnet.nets.branches import Items
    from popnet.nets.network import Network
    from popnet.predictor.predictor import Predictor
    from popnet.terms.neural import NeuralTerm

_FACTS = ("id", "channel", "followers", "format", "published")  # of one video, besides its inputs


def load(run: str | Path, history: TableSource | None = None, *, trust: bool = False, **options: Any) -> "Run":
    """Opens a run folder. `history` is a table that brings its channels' results up to date.

    `trust` lets the run import a part from outside popnet.
    """
    opened = Run(Path(run).expanduser(), trust=trust)
    if history is not None:
        opened.predictor = opened.predictor.with_history(opened.predictor.read(history, TableOptions(**options)))
        opened._history = each_table(history)
    return opened


def evaluate(
    runs: "Run | str | Path | Sequence[Run | str | Path]", table: TableSource | None = None, **options: Any
) -> Metrics | SideBySide:
    """One run's figures; or several runs side by side, on the videos that all of them were tested on."""
    several = [runs] if isinstance(runs, Run | str | Path) else runs
    opened = [run if isinstance(run, Run) else load(run) for run in several]
    if len(opened) == 1:
        return opened[0].evaluate(table, **options)
    from popnet.api.evaluating import tested_rows
    from popnet.api.side_by_side import side_by_side

    def rows(run: Run) -> pl.DataFrame:
        return tested_rows(run.predictor, None if table is None else run.predictor.read(table, TableOptions(**options)))

    if len({run.path for run in opened}) < len(opened):
        raise PopnetError("A run is named twice. Give different runs to set side by side.")
    common = os.path.commonpath([run.path.parent for run in opened])
    return side_by_side(
        {str(run.path.relative_to(common)): rows(run) for run in opened}, opened[0].predictor.model.target
    )


class Run:
    """One video is described by keywords: see `video_fields`. A table's keywords are those of `TableOptions`."""

    def __init__(self, path: Path, *, trust: bool = False) -> None:
        self.files = RunFiles(path.absolute())
        self.path, self._trust = self.files.folder, trust
        self._history: list[TableSource] = []

    def __repr__(self) -> str:
        return f"popnet.load({str(self.path)!r})"

    @cached_property
    def predictor(self) -> "Predictor":
        from popnet.predictor.predictor import Predictor

        return Predictor(self.files, trust=self._trust)

    @property
    def metrics(self) -> Metrics:
        """The figures on the run's own test rows."""
        return notebook.shown_metrics(self.files.metrics())

    @property
    def video_fields(self) -> list[str]:
        return [*(column.name for column in self.predictor.inputs.table_columns), *_FACTS]

    def _check_video_fields(self, keywords: dict[str, Any]) -> None:
        if unknown := keywords.keys() - set(self.video_fields):
            raise PopnetError(f"A video has no {min(unknown)}; it takes {', '.join(self.video_fields)}.")

    def _neural(self) -> "NeuralTerm":
        from popnet.terms.neural import NeuralTerm

        if (neural := self.predictor.model.term(NeuralTerm)) is None:
            raise PopnetError("This run has no neural network.")
        return neural

    def network(self) -> "Network":
        """A copy of the trained network in PyTorch, on the CPU and in eval mode. It reads what `batch` gives."""
        return self._neural().new_copy("cpu")

    def batch(self, table: TableSource | None = None, **keywords: Any) -> dict[str, "Items"]:
        """The network's inputs for each row of the table, or for the one video. Silenced inputs are absent."""
        import numpy as np

        from popnet.nets.feeding import gather

        videos = self.predictor.prepare(self._rows(table, keywords)).without(self._neural().silenced)
        for error in videos.frame["media_error"].drop_nulls():
            raise PopnetError(f"{error}.")
        return gather(videos.inputs, np.arange(len(videos)))

    def _rows(self, table: TableSource | None, keywords: dict[str, Any]) -> pl.DataFrame:
        if table is None:
            self._check_video_fields(keywords)
            return self.predictor.typed(**keywords)
        if stray := keywords.keys() & set(self.video_fields) - {"followers", "channel"}:
            raise PopnetError(f"Give either a table or --{min(stray)}, not both.")
        channel = keywords.pop("channel", None)
        read = self.predictor.read(table, TableOptions(**keywords))
        for message in read.notes:
            note(message)
        if read.frame.is_empty():
            raise PopnetError(f"{read.name} has no videos below its header.")
        return self.predictor.with_collection_date(read.frame).with_columns(
            pl.col("channel").fill_null(pl.lit(channel, pl.String))
        )

    def predict(
        self,
        table: TableSource | None = None,
        *,
        out: str | Path | None = None,
        age_days: float | None = None,
        **keywords: Any,
    ) -> list[Answer]:
        """One answer for each row of the table, or for the one video. `out` also writes them to a file."""
        from popnet.predictor.answers import answers
        from popnet.review.said import for_the_record

        file = None if out is None else TableFile(out, "predict", [*each_table(table), *self._history])
        videos = self.predictor.prepare(self._rows(table, keywords), age_days)
        answered = answers(self.predictor, videos)
        if file and (guarded := file.write(for_the_record(answered, videos.frame, self.predictor))):
            note(
                f"{guarded:,} cells got a leading ' so that spreadsheets keep them as text; "
                ".parquet and .jsonl need none."
            )
        return notebook.Answers(cast(list[Answer], answered.to_dicts()))

    def explain(
        self,
        table: TableSource | None = None,
        *,
        out: str | Path,
        age_days: float | None = None,
        words: str = "deletion",
        **keywords: Any,
    ) -> Any:
        """Writes a page, heatmaps and more into `out`. A table gives a list, and a folder for each row."""
        from popnet.api.explaining import explain_row, explain_rows

        explain, rows = explain_row if table is None else explain_rows, self._rows(table, keywords)
        outputs = Outputs(out, "explain", input_files(self.predictor.inputs.files_of(rows)))
        return explain(self.predictor, rows, outputs, age_days, words)

    def thumbnails(
        self,
        source: str | Path | Sequence[str | Path],
        *,
        out: str | Path,
        top: int | None = None,
        window: tuple[float, float] | None = None,
        aspect: str | None = None,
        age_days: float | None = None,
        **video: Any,
    ) -> list[PickedThumbnail]:
        """The best frames of a video (three by default), or ready-made pictures in order. `window` is in seconds."""
        from popnet.advice.request import Request, source_files
        from popnet.advice.scoring import replaced_opening
        from popnet.advice.thumbnails import Picker

        self._check_video_fields(video)
        request, predictor = Request(source_files(source), top, window, aspect), self.predictor
        predictor.inputs.workers.start()
        row = request.row(predictor, **video)
        prepared = predictor.prepare(row, age_days, seen=replaced_opening(predictor, row))
        return notebook.Picks(Picker(request, predictor.inputs.workers, predictor, prepared).write(out))

    def openings(
        self,
        source: str | Path,
        *,
        top: int | None = None,
        window: tuple[float, float] | None = None,
        age_days: float | None = None,
        **video: Any,
    ) -> list[Opening]:
        """A cut's starting points, a second apart, best first. `window` holds the starts to try, in seconds."""
        from popnet.advice.openings import opening_input, rank_openings

        self._check_video_fields(video)
        row = self.predictor.typed(**video | {opening_input(self.predictor).column.name: source})
        return rank_openings(self.predictor, self.predictor.prepare(row, age_days), window, top)

    def headlines(
        self,
        candidates: Sequence[str],
        *,
        suggest: int = 0,
        writer: str | None = None,
        writer_model: str | None = None,
        writer_timeout: float | None = None,
        age_days: float | None = None,
        **video: Any,
    ) -> list[RankedHeadline]:
        """The candidates for one video, best first. `suggest` adds up to so many versions of the first.

        They are rewrites by the language model at the address `writer` or, without one, deletions.
        """
        from popnet.advice.headlines import candidate_rows, rank_headlines
        from popnet.advice.suggestions import Wish
        from popnet.advice.writer import Writer

        self._check_video_fields(video)
        wish = Wish(suggest, Writer.named(writer, writer_model, writer_timeout))
        if writer and not suggest:
            raise PopnetError("--writer needs --suggest N, the number of headlines to ask for.")
        videos = self.predictor.prepare(candidate_rows(self.predictor, candidates, **video), age_days)
        ranking = notebook.Ranking(rank_headlines(self.predictor, videos, wish))
        ranking.measure = self.predictor.model.target.measure
        return ranking

    def insights(self, *, out: str | Path, channel: str | None = None, concepts: Sequence[str] | str = ()) -> Insights:
        """What works in the videos that the run knows, as a page in `out`. `concepts` are looked for in pictures."""
        from popnet.insights.summary import summarise
        from popnet.reports.publisher import file_names, write_report

        outputs = Outputs(out, "insights", input_files(self._history))
        outputs.require_free(file_names("insights"))
        result = summarise(self.predictor, channel, [concepts] if isinstance(concepts, str) else concepts)
        return result | {"page": write_report("insights", result, self.predictor, outputs)}

    def review(
        self,
        table: TableSource | None = None,
        *,
        out: str | Path,
        predictions: TableSource | None = None,
        **options: Any,
    ) -> Review:
        """Predicted against actual, for a table's new videos or else the run's test rows, as a page in `out`.

        With `predictions`, from `predict(out=...)`, those are judged and nothing is scored again.
        """
        from popnet.api.reviewing import review_run
        from popnet.reports.publisher import file_names, write_report

        said = [] if predictions is None else each_table(predictions)
        outputs = Outputs(out, "review", input_files([*each_table(table), *said, *self._history]))
        outputs.require_free(file_names("review"))
        read = None if table is None else self.predictor.read(table, TableOptions(**options))
        result = review_run(self.predictor, read, said)
        return result | {"page": write_report("review", result, self.predictor, outputs)}

    def evaluate(
        self,
        table: TableSource | None = None,
        *,
        out: str | Path | None = None,
        explanations: bool = False,
        **options: Any,
    ) -> Metrics:
        """Figures on the run's own test rows, or on the rows of a table that it did not learn from.

        `explanations` also tests whether heatmaps and word effects are true of the model.
        """
        if table is None and out is None and not explanations:
            return self.metrics
        from popnet.api.evaluating import evaluate_run

        outputs = None
        if out is not None:  # each run has an evaluation of its own
            owner = f"evaluate-{short_name(str(self.path.resolve()))}"
            outputs = Outputs(out, owner, input_files([*each_table(table), *self._history]))
            outputs.require_free(EVALUATION_FILES)
        read = None if table is None else self.predictor.read(table, TableOptions(**options))
        return notebook.shown_metrics(evaluate_run(self.predictor, read, outputs, explanations))
