"""The term of experiment=ngrams: linear classifiers on n-gram counts, and their stack."""

import json
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse

from popnet.classic.counts import Counts, counter, texts
from popnet.errors import PopnetError
from popnet.evaluation.calibration import sigmoid
from popnet.inputs.videos import Videos
from popnet.terms.baseline import Floats
from popnet.terms.past import Past
from popnet.terms.protocol import HeldOutScores, Term, TrainingSet


@dataclass(kw_only=True, eq=False)
class Stack(Term):
    reads_vectors, shows_parts = False, True
    unit: float = field(init=False)  # of the outcome, for each logit
    vocabularies: dict[str, list[str]] = field(init=False)  # text: its n-grams, in the order of the columns
    gives_probability: dict[str, bool] = field(init=False)  # member: whether the stack sees that, or its margin
    # slopes [n-grams, members]; intercepts, scales, shares [members]; bias [1]
    arrays: dict[str, NDArray[np.float64]] = field(init=False)

    def fit(self, training: TrainingSet) -> HeldOutScores:
        if self.inputs.headline is None:
            raise PopnetError("experiment=ngrams needs a headline column.")
        is_val = training.videos.frame["split"] == "val"
        self.unit = training.stages.labels.unit
        self._fit_models(training.videos.frame.filter(~is_val))
        rows = replace(training.held_out, rows=is_val.to_numpy(), rolling=True)
        return HeldOutScores(
            {self.inputs.headline.name: self._total(training.videos)}, rows, self.parts(training.videos)
        )

    def _fit_models(self, rows: pl.DataFrame) -> None:
        from popnet.classic.estimators import build_models, build_stack, linear_form

        classic, seed = self.settings.classic, self.settings.seed
        if classic is None:
            raise PopnetError("The stack takes its models from the group classic. Add classic=ngrams.")
        counts, labels = Counts(rows), rows["label"].to_numpy()
        if min(labels.sum(), (~labels).sum()) < 3:
            raise PopnetError("The stack needs three training videos on each side of the cut. Change target.threshold.")
        columns = counts.recurring(np.arange(rows.height))
        features = counts.matrix[:, columns]
        with warnings.catch_warnings(action="ignore"):
            stack = build_stack(build_models(classic, labels, seed), seed).fit(features, labels)
        forms = [form for member in stack.estimators_ if (form := linear_form(member))]
        if len(forms) < len(stack.estimators_):
            raise PopnetError("Only linear models can be saved as a run. Use popnet compare for the others.")
        slopes = np.column_stack([slopes for slopes, _ in forms]).astype(float)
        self.arrays = {
            "slopes": slopes,
            "intercepts": np.array([intercept for _, intercept in forms]),
            "scales": np.maximum((features @ slopes).std(axis=0), 1e-9) / 2,
            "shares": stack.final_estimator_.coef_[0].astype(float),
            "bias": stack.final_estimator_.intercept_.astype(float),
        }
        by_text = counts.grams[columns].group_by("text", maintain_order=True)
        self.vocabularies = {name: grams["gram"].to_list() for (name,), grams in by_text}
        methods = zip(classic.models, stack.stack_method_, strict=True)
        self.gives_probability = {name: method == "predict_proba" for name, method in methods}

    def keep(self, proven: Collection[str], found: HeldOutScores, training: TrainingSet) -> tuple[list[str], Floats]:
        """Its texts are counted together, and are judged as the headline."""
        read, scores = super().keep(proven, found, training)
        return list(self.vocabularies) if read else [], scores

    @cached_property
    def _counters(self) -> dict[str, Any]:
        return {name: counter(vocabulary=grams) for name, grams in self.vocabularies.items()}

    def _margins(self, videos: Videos) -> Floats:
        """[videos, members]."""
        cells = texts(videos.frame)
        counts = sparse.hstack([each.transform(cells[name]) for name, each in self._counters.items()], format="csr")
        return counts @ self.arrays["slopes"] + self.arrays["intercepts"]

    def _total(self, videos: Videos) -> Floats:
        margins = self._margins(videos)
        seen = np.where(list(self.gives_probability.values()), sigmoid(margins), margins)
        return self.unit * (seen @ self.arrays["shares"] + self.arrays["bias"])

    def score(self, videos: Videos, past: Past) -> Floats:
        return self._total(videos)

    def parts(self, videos: Videos) -> dict[str, Floats]:
        """Each member's margin, scaled to be about a logit."""
        margins = self.unit * self._margins(videos) / self.arrays["scales"]
        return dict(zip(self.gives_probability, margins.T, strict=True))

    def save(self, folder: Path) -> None:
        values = {"unit": self.unit, "vocabularies": self.vocabularies, "gives_probability": self.gives_probability}
        (folder / "term.json").write_text(json.dumps(values), encoding="utf-8")
        (folder / "arrays.safetensors").write_bytes(safetensors.numpy.save(self.arrays))

    def load(self, files: Mapping[str, bytes]) -> None:
        values, self.arrays = json.loads(files["term.json"]), safetensors.numpy.load(files["arrays.safetensors"])
        self.unit, self.vocabularies = values["unit"], values["vocabularies"]
        self.gives_probability = values["gives_probability"]
