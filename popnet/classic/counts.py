"""N-gram counts, and the stack on them that `train` saves as a run."""

import warnings

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.classic.estimators import build_models, build_stack, linear_form
from popnet.errors import PopnetError
from popnet.settings import ClassicSettings
from popnet.terms.stack import Stack, counter, texts


class Counts:
    """Every n-gram of every row, counted once. Each fit then keeps those that recur in its own training rows."""

    def __init__(self, frame: pl.DataFrame) -> None:
        counters = {name: (counter(), cells) for name, cells in texts(frame).items() if cells.str.contains(r"\w").any()}
        self.matrix = sparse.hstack([each.fit_transform(cells) for each, cells in counters.values()], format="csr")
        self.grams = pl.concat(
            pl.DataFrame({"gram": each.get_feature_names_out().tolist()}).with_columns(text=pl.lit(name))
            for name, (each, _) in counters.items()
        )

    def recurring(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        columns = np.flatnonzero(np.bincount(self.matrix[rows].indices, minlength=self.grams.height) >= 2)
        if not len(columns):
            raise PopnetError("No word occurs in two training videos, so n-grams can learn nothing. Add videos.")
        return columns


def fit_stack(training: pl.DataFrame, settings: ClassicSettings, seed: int) -> Stack:
    counts, labels = Counts(training), training["label"].to_numpy()
    if min(labels.sum(), (~labels).sum()) < 3:
        raise PopnetError("The stack needs three training videos on each side of the cut. Change target.threshold.")
    columns = counts.recurring(np.arange(training.height))
    features = counts.matrix[:, columns]
    with warnings.catch_warnings(action="ignore"):
        stack = build_stack(build_models(settings, labels, seed), seed).fit(features, labels)
    forms = [form for member in stack.estimators_ if (form := linear_form(member))]
    if len(forms) < len(stack.estimators_):
        raise PopnetError("Only linear models can be saved as a run. Use popnet compare for the others.")
    slopes = np.column_stack([slopes for slopes, _ in forms]).astype(float)
    arrays = {
        "slopes": slopes,
        "intercepts": np.array([intercept for _, intercept in forms]),
        "scales": np.maximum((features @ slopes).std(axis=0), 1e-9) / 2,
        "shares": stack.final_estimator_.coef_[0].astype(float),
        "bias": stack.final_estimator_.intercept_.astype(float),
    }
    vocabularies = {
        name: grams["gram"].to_list() for (name,), grams in counts.grams[columns].group_by("text", maintain_order=True)
    }
    return Stack(
        vocabularies,
        {name: method == "predict_proba" for name, method in zip(settings.models, stack.stack_method_, strict=True)},
        arrays,
    )
