"""From a score to a probability and a range, as held-out rows turned out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popnet.evaluation.pairs import Floats

LOGITS_A_DEVIATION = 1.7  # the logistic curve that best follows the normal one
_COVERAGE = 0.8


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


@dataclass(frozen=True)
class Curve:
    """A logistic curve whose slope is positive, so the probability rises strictly with the score."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, scores: Floats, outcomes: Floats, cut: float) -> "Curve":
        """Starts from what normal errors would give, and holds on to that where rows are few."""
        from scipy.optimize import minimize

        normal = LOGITS_A_DEVIATION / max(
            float(np.sqrt(np.mean((outcomes - scores) ** 2))), 0.05 * outcomes.std(), 1e-6
        )
        margins, signs = normal * (scores - cut), np.where(outcomes > cut, 1, -1)

        def loss(change: Floats) -> float:
            return np.logaddexp(0, -signs * (np.exp(change[0]) * margins + change[1])).sum() + 4 * change @ change

        stretch, shift = minimize(loss, np.zeros(2), method="L-BFGS-B").x
        slope = float(normal * np.exp(stretch))
        return cls(slope, float(shift - slope * cut))

    def __call__(self, scores: Floats) -> Floats:
        return sigmoid(self.slope * scores + self.intercept)


@dataclass(frozen=True)
class Range:
    """An 80% range around the score. It is wider for channels that scatter more, or are less known."""

    widening: list[float]
    low: float
    high: float

    @staticmethod
    def _causes(spread: Floats, known: Floats) -> NDArray[np.float64]:
        return np.column_stack([np.log(spread), 1 / (1 + known)])

    @classmethod
    def fit(cls, errors: Floats, spread: Floats, known: Floats) -> "Range":
        causes = cls._causes(spread, known)
        centred, sizes = causes - causes.mean(axis=0), np.log(np.abs(errors) + 0.2 * errors.std() + 1e-9)
        widening = np.linalg.solve(centred.T @ centred + 5 * np.eye(2), centred.T @ sizes).clip(0, 1.5)
        # These quantiles cover a new row at the stated rate even when few rows were seen.
        tails = [(1 - _COVERAGE) / 2, (1 + _COVERAGE) / 2]
        low, high = np.quantile(errors / np.exp(causes @ widening), tails, method="weibull")
        return cls(widening.tolist(), min(float(low), 0.0), max(float(high), 0.0))

    def __call__(self, spread: Floats, known: Floats) -> tuple[Floats, Floats]:
        width = np.exp(self._causes(spread, known) @ self.widening)
        return self.low * width, self.high * width
