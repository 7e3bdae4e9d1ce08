"""The precedent term: linear models on each representation of a video, and the outcomes of similar past videos."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy

from popnet.console import progress
from popnet.data.history import History, series_name
from popnet.evaluation.held_out import weighted_sum
from popnet.evaluation.metrics import group_numbers
from popnet.inputs.representations import Matrix, MeanVector, Representation
from popnet.inputs.videos import Videos
from popnet.terms.baseline import Floats, Trend
from popnet.terms.content_ridge import ContentRidge, RidgeFitter, content_signals, shown
from popnet.terms.kernel import Kernel
from popnet.terms.past import Past
from popnet.terms.protocol import HeldOutScores, Term, TrainingSet
from popnet.terms.similar import Similar

_OUTLIER_DEVIATIONS = 2.0  # a viral video counts, but only so far
_CHANNEL_PRIOR_COUNT = 1.2  # in videos
_PRIOR_WEIGHTS = {"similar": 0.6, "departure": 0.2, "newcomer": 0.0}  # what a signal gets where few rows are held out


def _similar_signals(frame: pl.DataFrame, matrices: dict[str, Matrix], similar: Similar) -> dict[str, Floats]:
    lifts = similar.lifts(frame, matrices) if matrices else {}
    return {f"{name}.similar": lift * shown(matrices[name]) for name, lift in lifts.items()}


@dataclass(kw_only=True, eq=False)
class Precedent(Term):
    adds_inputs = leans = True
    representations: dict[str, Representation] = field(init=False)
    weights: dict[str, float] = field(init=False)  # of each signal
    _kernels: list[Kernel] = field(init=False, default_factory=list)
    _ridges: dict[str, ContentRidge] = field(init=False, default_factory=dict)
    _signals: dict[str, dict[str, Floats]] = field(init=False, default_factory=dict)  # by input, out of fold
    _fitted_on: tuple[pl.DataFrame, History, Floats] = field(init=False)  # rows, their history, and its surprises

    def _offered(self) -> dict[str, Representation]:
        return {each.name: each for found in self.inputs.values() for each in found.representations()}

    def _with_columns(self, videos: Videos, names: Iterable[str]) -> pl.DataFrame:
        return videos.frame.with_columns(
            column for name in names for column in self.representations[name].columns(videos)
        )

    def _is_wanted(self, representation: Representation, videos: Videos) -> bool:
        parts = self.settings.model.precedent
        if isinstance(representation, MeanVector):
            return representation.part in parts and representation.input in videos.inputs
        return representation.part in parts or ("similar" in parts and representation.finds_similar)

    def _ridge_fitter(self, training: TrainingSet, frame: pl.DataFrame, history: History) -> RidgeFitter:
        held = training.held_out
        if training.target.divisor.compares_arms:
            surprises, groups, prior_count = held.residuals, held.tests, 0.0
        else:
            surprises = held.residuals if history.dated else training.baseline.above_trend(frame)
            groups, prior_count = group_numbers(frame.select(series_name()), "channel_series"), _CHANNEL_PRIOR_COUNT
        surprises = surprises.clip(*(surprises.mean() + _OUTLIER_DEVIATIONS * surprises.std() * np.array([-1, 1])))
        return RidgeFitter(frame, history, training.baseline, training.folds, surprises, groups, prior_count)

    def fit(self, training: TrainingSet) -> HeldOutScores | None:
        videos, parts = training.videos, self.settings.model.precedent
        self.representations = {name: each for name, each in self._offered().items() if self._is_wanted(each, videos)}
        if not self.representations:
            return None
        for name, representation in self.representations.items():
            representation.fit(videos)
            videos = Videos(self._with_columns(videos, [name]), videos.inputs)
        history = History(self._with_columns(training.known, self.representations), self.settings.min_age_days)
        fitter = self._ridge_fitter(training, videos.frame, history)
        surprises = training.baseline.surprises(history)
        compared = {name: each for name, each in self.representations.items() if each.variance and "similar" in parts}
        self._kernels, matrices = [Kernel.fit(history, surprises, compared)] if compared else [], {}
        with progress("Precedent", len(self.representations), "representation") as bar:
            for name, representation in self.representations.items():
                matrix, found = representation.matrix(videos.frame), self._signals.setdefault(representation.input, {})
                if shown(matrix).any() and representation.part in parts:
                    self._ridges[name], signals = fitter.fit(representation, matrix)
                    found |= signals
                if name in compared:
                    matrices[name] = matrix
                bar.update()
        self._fitted_on = videos.frame, history, surprises
        similar = Similar(history, surprises, self.representations, self._kernels)
        for key, signal in _similar_signals(videos.frame, matrices, similar).items():
            self._signals[self.representations[key.partition(".")[0]].input][key] = signal
        # An input is judged by the plain sum of its signals: weights chosen on these rows would flatter it.
        return HeldOutScores({name: np.sum([*each.values()], axis=0) for name, each in self._signals.items() if each})

    def _weighed(self) -> list[str]:
        """The representations that have a say."""
        names = {signal.partition(".")[0] for signal, weight in self.weights.items() if weight}
        return [name for name in self.representations if name in names]

    def _prior_weight(self, signal: str) -> float:
        """A ridge knows nothing of how much its input tends to matter, so that of a minor one starts lower."""
        name, _, kind = signal.partition(".")
        return _PRIOR_WEIGHTS[kind] * (1 if kind == "similar" else min(1, self.representations[name].variance))

    def keep(self, proven: Collection[str], found: HeldOutScores, training: TrainingSet) -> tuple[list[str], Floats]:
        signals = {key: signal for name in proven for key, signal in self._signals.get(name, {}).items()}
        self.weights = training.held_out.weigh(signals, {key: self._prior_weight(key) for key in signals})
        read = dict.fromkeys(self.representations[name].input for name in self._weighed())
        return list(read), weighted_sum(signals, self.weights, len(training.videos))

    def held_out_lift(self, name: str, found: HeldOutScores, training: TrainingSet, twins: pl.Series | None) -> Floats:
        signals = dict(self._signals.get(name, {}))
        consulted = [key.partition(".")[0] for key in signals if key.endswith(".similar") and self.weights.get(key)]
        if twins is not None and consulted:
            (frame, history, surprises), rows = self._fitted_on, np.flatnonzero(twins.is_not_null())
            # Arms of one test never meet.
            paired = frame.with_columns(test=twins)[rows]
            test = pl.col("key").replace_strict(paired["key"], paired["test"], default=None)
            apart = History(history.frame.with_columns(test=test), history.min_age_days)
            matrices = {each: self.representations[each].matrix(paired) for each in consulted}
            similar = Similar(apart, surprises, self.representations, self._kernels)
            for key, signal in _similar_signals(paired, matrices, similar).items():
                signals[key] = signals[key].copy()
                signals[key][rows] = signal
        lifts = weighted_sum(signals, self.weights, len(training.videos))
        return np.where(training.held_out.rows | (not training.validates_only), lifts, np.nan)

    def _similar(self, past: Past) -> Similar:
        if self.name not in past.memos:
            past.memos[self.name] = Similar(past.history, past.surprises, self.representations, self._kernels)
        return past.memos[self.name]

    def score(self, videos: Videos, past: Past) -> Floats:
        return weighted_sum(self._scored(videos, past), self.weights, len(videos))

    def lifts(self, videos: Videos, past: Past, names: Collection[str]) -> tuple[Floats, dict[str, Floats]]:
        signals = self._scored(videos, past)

        def of(readers: Collection[str]) -> Floats:
            own = {
                key: each
                for key, each in signals.items()
                if self.representations[key.partition(".")[0]].input in readers
            }
            return weighted_sum(own, self.weights, len(videos))

        return of(self.inputs), {name: of({name, *self.inputs.reading(self.inputs[name])}) for name in names}

    def _scored(self, videos: Videos, past: Past) -> dict[str, Floats]:
        """Each signal."""
        expectation, frame = past.expect(videos.frame), self._with_columns(videos, self.representations)
        matrices = {name: self.representations[name].matrix(frame) for name in self._weighed()}
        consulted = {name: matrix for name, matrix in matrices.items() if self.weights.get(f"{name}.similar")}
        signals = _similar_signals(frame, consulted, self._similar(past)) if consulted else {}
        for name, matrix in matrices.items():
            if name in self._ridges:
                usual = expectation.usual_content[:, past.content_columns.index(f"{name}_content")]
                signals |= content_signals(
                    name, self._ridges[name](matrix, frame), usual, expectation.known, shown(matrix)
                )
        return signals

    def nearest(self, video: Videos, past: Past, count: int) -> pl.DataFrame:
        """The past videos most like one video, with their `similarity`."""
        frame = self._with_columns(video, self.representations)
        matrices = {name: each.matrix(frame) for name, each in self.representations.items() if each.finds_similar}
        return self._similar(past).nearest(frame, matrices, count)

    def describe(self, videos: Videos) -> list[pl.Series]:
        frame = self._with_columns(videos, self.representations)
        contents = [
            pl.Series(f"{name}_content", ridge(self.representations[name].matrix(frame), frame), pl.Float64)
            for name, ridge in self._ridges.items()
        ]
        return [*frame.select(pl.selectors.ends_with("_vector", "_cells")), *contents]

    def save(self, folder: Path) -> None:
        centres = {name: asdict(ridge.centre) for name, ridge in self._ridges.items()}
        values = {
            "representations": list(self.representations),
            "centres": centres,
            "weights": self.weights,
            "kernels": list(map(asdict, self._kernels)),
        }
        arrays = {
            f"{name}.{key}": array
            for name, each in self.representations.items()
            for key, array in each.arrays().items()
        }
        arrays |= {f"{name}.slopes": ridge.slopes for name, ridge in self._ridges.items()}
        (folder / "term.json").write_text(json.dumps(values), encoding="utf-8")
        (folder / "arrays.safetensors").write_bytes(safetensors.numpy.save(arrays))

    def load(self, files: Mapping[str, bytes]) -> None:
        values, arrays = json.loads(files["term.json"]), safetensors.numpy.load(files["arrays.safetensors"])
        self.representations = {
            name: each for name, each in self._offered().items() if name in values["representations"]
        }
        for name, representation in self.representations.items():
            representation.load(
                {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}
            )
        self._ridges = {
            name: ContentRidge(arrays[f"{name}.slopes"], Trend(**centre)) for name, centre in values["centres"].items()
        }
        self.weights, self._kernels = values["weights"], [Kernel(**kernel) for kernel in values["kernels"]]
